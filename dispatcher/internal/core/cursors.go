package core

import (
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// cursorLife is how long a cursor outlives its place in the settings.
const cursorLife = int64(30 * 24 * time.Hour)

// CursorName is one tenant of one schedule.
type CursorName struct{ Schedule, Tenant string }

// Cursor is how far a schedule has come for a tenant. It is committed with the
// task that moves it, so a slot fires at most once.
type Cursor struct {
	CursorName
	// Fingerprint is the timetable's; another one means that the schedule was edited.
	Fingerprint uint64
	// Slot is the time up to which slots are accounted for. With a fixed delay it is when the last run ended.
	Slot int64
	// PeriodEnd is where the next since_last period starts; zero before the first.
	PeriodEnd int64
	// DroppedAt is when it left the settings; zero while it is in them.
	DroppedAt int64
}

type cursor struct {
	Cursor
	group *group
	// line and backfills are the live tasks that must run in turn.
	line, backfills []*Task
	// beside is those that wait for none.
	beside map[*Task]struct{}
	delay  *timer
	// emptiedAt is when its line last emptied, which after a restart may be before it has a group.
	emptiedAt     int64
	index         int // in schedules.all
	stored, dirty bool
}

// group is the cursors that share a timetable.
type group struct {
	*schedule.Group
	plan    *schedule.Plan
	cursors []*cursor
	order   uint64
	slot    slot
}

type schedules struct {
	plan    *schedule.Plan
	groups  map[string][]*group
	byName  map[CursorName]*cursor
	all     []*cursor
	tallies map[string]*scheduleTally

	// upcoming orders the groups by their next slot.
	upcoming heap[group]
	// rested lists the cursors whose fixed delay is over.
	rested   fifo[*cursor]
	adoption *adoption
	firing   *firing
}

type scheduleTally struct {
	lastSlot int64
	missed   int
}

// adoption is a new plan being matched with the cursors, a slice at a time.
type adoption struct {
	at     int64
	groups []*group
	// unswept counts the cursors at the front of schedules.all that are yet to be checked for having left the plan.
	unswept int
}

func (s *schedules) named(name string) []*group { return s.groups[name] }

func (s *schedules) aim(g *group, at int64) {
	s.upcoming.set(g, &g.slot, key{major: at, seq: g.order})
}

func (s *schedules) busy(c *Core) bool {
	return s.adoption != nil || !c.store.Full && (s.firing != nil || s.rested.len() > 0 || s.upcoming.due(c.now))
}

// NextSlot is when a schedule next fires. NextWake leaves it out, since wake-ups for slots come from outside.
func (c *Core) NextSlot() int64 { return c.schedules.upcoming.next() }

func (s *schedules) cursor(name CursorName) *cursor {
	k := s.byName[name]
	if k == nil {
		k = &cursor{CursorName: name, index: len(s.all)}
		s.byName[name], s.all = k, append(s.all, k)
	}
	return k
}

func (s *schedules) discardIfUnused(k *cursor) {
	if k.stored || k.dirty || len(k.line)+len(k.backfills)+len(k.beside) > 0 {
		return
	}
	last := len(s.all) - 1
	s.all[k.index], s.all[last].index = s.all[last], k.index
	s.all[last] = nil
	s.all = s.all[:last]
	delete(s.byName, k.CursorName)
}

func (c *Core) saveCursor(k *cursor) {
	if !k.dirty {
		k.dirty = true
		c.pending.cursors = append(c.pending.cursors, k)
	}
}

func (c *Core) adopt(plan *schedule.Plan) {
	s := &c.schedules
	if plan == nil {
		plan = noPlan
	}
	if plan == s.plan {
		return
	}
	s.plan, s.groups, s.upcoming, s.firing = plan, map[string][]*group{}, heap[group]{}, nil
	s.adoption = &adoption{at: c.now, unswept: len(s.all)}
	tallies := map[string]*scheduleTally{}
	for i, planned := range plan.Groups {
		g := &group{Group: planned, plan: plan, order: uint64(i), cursors: make([]*cursor, 0, len(planned.Tenants))}
		name := g.Schedule.Name
		s.groups[name] = append(s.groups[name], g)
		s.adoption.groups = append(s.adoption.groups, g)
		if tallies[name] = s.tallies[name]; tallies[name] == nil {
			tallies[name] = new(scheduleTally)
		}
	}
	s.tallies = tallies
}

var noPlan = new(schedule.Plan)

func (c *Core) stepAdoption() {
	s := &c.schedules
	a := s.adoption
	for range 4 * slice {
		switch {
		case len(a.groups) > 0 && len(a.groups[0].cursors) == len(a.groups[0].Tenants):
			s.aim(a.groups[0], c.now)
			a.groups = a.groups[1:]
		case len(a.groups) > 0:
			c.enrol(a.groups[0], a.at)
		case a.unswept > 0:
			// A discard moves the last cursor forward, so going backwards misses none.
			if a.unswept--; a.unswept < len(s.all) {
				c.sweepCursor(s.all[a.unswept])
			}
		default:
			s.adoption = nil
			return
		}
	}
}

// enrol gives a group its next tenant's cursor. A new or edited one starts from now.
func (c *Core) enrol(g *group, now int64) {
	k := c.schedules.cursor(CursorName{g.Schedule.Name, g.Tenants[len(g.cursors)]})
	k.group, g.cursors = g, append(g.cursors, k)
	before, fingerprint := k.Cursor, g.Timetable.Fingerprint()
	switch {
	case !k.stored || k.DroppedAt != 0 && now-k.DroppedAt > cursorLife:
		k.Slot, k.PeriodEnd = now, 0
	case k.Fingerprint != fingerprint:
		k.Slot = max(k.Slot, now)
	case g.Timetable.FixedDelay() != 0:
		k.Slot = max(k.Slot, k.emptiedAt)
	}
	k.Fingerprint, k.DroppedAt, k.stored = fingerprint, 0, true
	if k.Cursor != before {
		c.saveCursor(k)
	}
}

func (c *Core) sweepCursor(k *cursor) {
	if k.group != nil && k.group.plan == c.schedules.plan || !k.stored {
		return
	}
	if k.group = nil; k.delay != nil {
		c.disarm(k.delay)
	}
	if k.DroppedAt == 0 {
		k.DroppedAt = c.now
		c.saveCursor(k)
	} else if c.now-k.DroppedAt > cursorLife {
		k.stored = false
		c.saveCursor(k)
	}
}

// lineOf returns the line that t runs in, or nil.
func (c *Core) lineOf(t *Task) (*cursor, *[]*Task) {
	if t.Origin != Serial && t.Origin != Backfilled {
		return nil, nil
	}
	k := c.schedules.cursor(CursorName{t.Schedule, t.Tenant})
	if t.Origin == Backfilled {
		return k, &k.backfills
	}
	return k, &k.line
}

func (c *Core) joinLine(t *Task) {
	if t.Origin == Concurrent {
		include(&c.schedules.cursor(CursorName{t.Schedule, t.Tenant}).beside, t)
	}
	if _, line := c.lineOf(t); line != nil {
		*line = append(*line, t)
	}
}

func (c *Core) leaveLine(t *Task) {
	if t.Origin == Concurrent {
		k := c.schedules.cursor(CursorName{t.Schedule, t.Tenant})
		delete(k.beside, t)
		c.schedules.discardIfUnused(k)
	}
	k, line := c.lineOf(t)
	if line == nil {
		return
	}
	// A bulk cancel comes from the back, and a finish from the front.
	i := len(*line) - 1
	if (*line)[i] != t {
		i = slices.Index(*line, t)
	}
	if i > 0 {
		*line = slices.Delete(*line, i, i+1)
		return
	}
	(*line)[0] = nil
	if *line = (*line)[1:]; len(*line) > 0 {
		c.chores.push(chore{task: (*line)[0]})
		return
	}
	*line = nil
	if t.Origin == Serial {
		if k.emptiedAt = c.now; k.group != nil && k.group.Timetable.FixedDelay() != 0 {
			k.Slot = c.now
			c.saveCursor(k)
			c.schedules.rested.push(k)
		}
	}
	c.schedules.discardIfUnused(k)
}

// aheadInLine returns the task that t must wait for, or nil.
func (c *Core) aheadInLine(t *Task) *Task {
	if _, line := c.lineOf(t); line != nil && (*line)[0] != t {
		return (*line)[0]
	}
	return nil
}

// mustBeCovered reports whether the loss of t's period would leave a hole. It may, if its schedule is gone for now.
func (c *Core) mustBeCovered(t *Task) bool {
	groups := c.schedules.named(t.Schedule)
	return (t.Origin == Serial || t.Origin == Concurrent) && (len(groups) == 0 || groups[0].Schedule.Period == schedule.SinceLast)
}

// yieldPeriod hands the period of a task that will not run to the next one, so that periods still tile.
// It reports whether one took it.
func (c *Core) yieldPeriod(t *Task) bool {
	if t.Origin != Serial && t.Origin != Concurrent {
		return false
	}
	k := c.schedules.byName[CursorName{t.Schedule, t.Tenant}]
	if k == nil {
		return false
	}
	if k.PeriodEnd == t.PeriodEnd {
		k.PeriodEnd = t.PeriodStart
		c.saveCursor(k)
		return true
	}
	// The cursor may have no group yet: what expired during downtime goes before the plan is adopted.
	if groups := c.schedules.named(t.Schedule); len(groups) == 0 || groups[0].Schedule.Period != schedule.SinceLast {
		return false
	}
	for _, next := range slices.Concat(k.line, inOrder(k.beside)) {
		if next != t && next.PeriodStart == t.PeriodEnd && next.Starts == 0 && next.State != task.Running {
			c.editOccasion(next).PeriodStart = t.PeriodStart
			return true
		}
	}
	return false
}

// reclaimPeriod undoes yieldPeriod for a skipped task that is retried, unless a later one has been given its period.
func (c *Core) reclaimPeriod(t *Task) {
	if t.Origin != Serial && t.Origin != Concurrent {
		return
	}
	if k := c.schedules.byName[CursorName{t.Schedule, t.Tenant}]; k != nil && k.PeriodEnd == t.PeriodStart {
		k.PeriodEnd = t.PeriodEnd
		c.saveCursor(k)
	}
}

func (c *Core) editOccasion(t *Task) *Occasion {
	occasion := *t.Occasion
	c.editSpec(t).Occasion = &occasion
	return t.Occasion
}
