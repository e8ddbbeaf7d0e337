package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// maxCatchUp is how many missed slots get a task each.
	maxCatchUp = 100
	// onTime is how late a slot may be noticed without counting as missed.
	onTime = time.Minute
)

// firing is a group whose slot has come, being fired a slice at a time.
type firing struct {
	group *group
	at    int64
	done  int
	// due is worked out once for all the cursors that stand at the same slot.
	due     map[int64]*dueSlots
	dropped int
}

// dueSlots is the tasks that a cursor owes.
type dueSlots struct {
	slots []dueSlot
	// through is the last slot that they account for; missed counts those without a task of their own.
	through int64
	missed  int
}

type dueSlot struct {
	schedule.Slot
	// shared is the Occasion of the last task made, which the next tenant's most likely equals.
	shared *Occasion
}

func (c *Core) stepSchedules() {
	s := &c.schedules
	if s.adoption != nil {
		if c.stepAdoption(); s.adoption != nil {
			return
		}
	}
	// On a full store the cursors wait, and catch up once there is room.
	for limit := len(c.pending.tasks) + slice; s.busy(c) && len(c.pending.tasks) < limit && !c.Saturated(); limit-- {
		switch f := s.firing; {
		case s.rested.len() > 0:
			c.fireAfterDelay(s.rested.pop())
		case f == nil:
			g := s.upcoming.top()
			s.upcoming.remove(&g.slot)
			if c.pauseOf(task.ScopeSchedule, g.Schedule.Name) == nil {
				s.firing = &firing{group: g, at: c.now, due: map[int64]*dueSlots{}}
			}
		case f.done < len(f.group.cursors):
			f.done++
			c.fireCursor(f, f.group.cursors[f.done-1])
		default:
			c.endFiring(f)
		}
	}
}

func (c *Core) endFiring(f *firing) {
	g := f.group
	c.schedules.firing = nil
	if f.dropped > 0 {
		c.Notify(task.NoticeSlotsDropped, fmt.Sprintf(
			"Schedule %s missed more than %d slots, so %d older runs were not made. Backfill them if they are needed.",
			g.Schedule.Name, maxCatchUp, f.dropped))
	}
	if g.Timetable.FixedDelay() == 0 && g.slot == 0 {
		if next := g.Timetable.Next(Time(f.at)); !next.IsZero() {
			c.schedules.aim(g, Nanos(next))
		}
	}
}

func (c *Core) fireCursor(f *firing, k *cursor) {
	g := f.group
	if g.Timetable.FixedDelay() != 0 {
		c.fireAfterDelay(k)
		return
	}
	due := f.due[k.Slot]
	if due == nil {
		due = g.owed(k.Slot, f.at)
		f.due[k.Slot] = due
	}
	if due.through == 0 {
		return
	}
	if g.Schedule.CatchUp == schedule.CatchUpAll && due.missed > 0 {
		// The periods of the dropped slots are left for a backfill.
		f.dropped += due.missed
		k.PeriodEnd = 0
	}
	c.schedules.tallies[k.Schedule].missed += due.missed
	for i := range due.slots {
		overlap := g.Schedule.Overlap
		if i > 0 || len(due.slots) > 1 && overlap == schedule.OverlapAllow {
			overlap = schedule.OverlapQueue
		}
		c.fire(k, &due.slots[i], overlap)
	}
	k.Slot = due.through
	c.saveCursor(k)
}

// owed applies the catch-up policy to the slots after a cursor.
func (g *group) owed(cursor, now int64) *dueSlots {
	keep := 1
	if g.Schedule.CatchUp == schedule.CatchUpAll {
		keep = maxCatchUp
	}
	earliest, slots, total := g.Timetable.Between(Time(cursor), Time(now), keep)
	if total == 0 {
		return &dueSlots{}
	}
	latest := slots[len(slots)-1]
	if g.Schedule.CatchUp == schedule.CatchUpSkip && Time(now).Sub(latest) > onTime {
		slots = nil
	}
	due := &dueSlots{through: Nanos(latest), missed: total - len(slots)}
	for _, at := range slots {
		due.slots = append(due.slots, dueSlot{Slot: g.Slot(at)})
	}
	if g.Schedule.CatchUp == schedule.CatchUpOnce {
		due.slots[0].Period.Start = g.Slot(earliest).Period.Start
	}
	return due
}

// fireAfterDelay starts a fixed-delay schedule's next run, or aims a timer at it.
func (c *Core) fireAfterDelay(k *cursor) {
	g := k.group
	if g == nil || g.Timetable.FixedDelay() == 0 || len(k.line) > 0 || c.pauseOf(task.ScopeSchedule, k.Schedule) != nil {
		return
	}
	at := c.now
	if k.PeriodEnd != 0 {
		at = max(at, k.Slot+int64(g.Timetable.FixedDelay()))
	}
	if at = Nanos(g.Timetable.Allows(Time(at))); at == 0 {
		return
	}
	if at <= c.now {
		c.fire(k, &dueSlot{Slot: g.Slot(Time(c.now))}, schedule.OverlapQueue)
		k.Slot = c.now
		c.saveCursor(k)
		// A rejected task never joined the line, so nothing else would bring the next run.
		at = c.now + int64(g.Timetable.FixedDelay())
	}
	if k.delay == nil {
		k.delay = &timer{fire: func() { c.schedules.rested.push(k) }}
	}
	c.arm(k.delay, at)
}

// fire makes one slot's task for one tenant, under an overlap policy.
func (c *Core) fire(k *cursor, slot *dueSlot, overlap schedule.Overlap) {
	g, s := k.group, k.group.Schedule
	tally := c.schedules.tallies[s.Name]
	tally.lastSlot = max(tally.lastSlot, Nanos(slot.At))
	if overlap == schedule.OverlapReplace {
		c.replaceLine(k)
	}
	occasion := g.occasion(slot.Slot, Serial)
	if overlap == schedule.OverlapAllow {
		occasion.Origin = Concurrent
	}
	if s.Period == schedule.SinceLast && k.PeriodEnd != 0 {
		occasion.PeriodStart = min(k.PeriodEnd, occasion.PeriodEnd)
	}
	if n := len(k.line); n > 0 && overlap == schedule.OverlapQueue && s.CatchUp == schedule.CatchUpOnce {
		if last := k.line[n-1]; last.Starts == 0 && last.Slot == k.Slot && last.Job == s.Job {
			merged := c.editOccasion(last)
			merged.Slot, merged.PeriodEnd, k.PeriodEnd = occasion.Slot, occasion.PeriodEnd, occasion.PeriodEnd
			tally.missed++
			return
		}
	}
	if slot.shared == nil || *slot.shared != occasion {
		slot.shared = new(occasion)
	}
	t := c.buildScheduled(g, k.Tenant, slot.shared, slot.At.Add(slot.Delay(k.Tenant)))
	if len(k.line) > 0 && overlap == schedule.OverlapSkip {
		c.add(t)
		c.end(t, task.Skipped, "the run before it, "+k.line[0].ID.String()+", had not ended")
		// The first period's start is known only now, and the next task must cover it.
		k.PeriodEnd = occasion.PeriodStart
		return
	}
	k.PeriodEnd = occasion.PeriodEnd
	// A rejection stays in history, where it can be retried.
	_ = c.admit(t, !s.RejectWhenFull)
}

// replaceLine stops a cursor's live tasks, and takes their periods back.
func (c *Core) replaceLine(k *cursor) {
	const why = "replaced by a later run"
	for _, t := range slices.Backward(slices.Clone(k.line)) {
		if t.Stop >= StopReplace {
			continue
		}
		if !c.yieldPeriod(t) && k.group.Schedule.Period == schedule.SinceLast && k.PeriodEnd != 0 {
			// It is the retry of an older period, which the new run does not cover.
			continue
		}
		for _, child := range t.children() {
			if child.State.Live() {
				c.cancel(child, why)
			}
		}
		if t.State == task.Running {
			t.editTrail().Error = why
			c.stop(t, StopReplace)
		} else {
			c.end(t, task.Skipped, why)
		}
	}
}

func (g *group) occasion(slot schedule.Slot, origin Origin) Occasion {
	return Occasion{
		Schedule: g.Schedule.Name, Zone: g.Zone.String(), Origin: origin,
		Slot: Nanos(slot.At), PeriodStart: Nanos(slot.Period.Start), PeriodEnd: Nanos(slot.Period.End),
	}
}

var noJitter = new(task.Duration)

func (c *Core) buildScheduled(g *group, tenant string, occasion *Occasion, due time.Time) *Task {
	request := task.Request{ID: c.newID(), Tenant: tenant, Payload: g.Schedule.Payload, RunAt: due, Jitter: noJitter}
	t := c.build(&request, c.job(g.Schedule.Job), nil, "")
	t.Occasion, t.RunAt = occasion, Nanos(due)
	return t
}
