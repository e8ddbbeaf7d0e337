package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// maxListed bounds the tenants' throttles and pauses in Stats.
const maxListed = 1000

// Stats reads the state of the whole dispatcher.
type Stats struct{ Stats task.Stats }

func (m *Stats) apply(c *Core) bool {
	m.Stats = task.Stats{
		Time: Time(c.now), Totals: c.Totals(), Store: c.store, Notices: append([]task.Notice{}, c.notices...),
		Jobs: []task.JobStats{}, Downstreams: []task.DownstreamStats{}, Pauses: c.pauses(), Replicas: []task.Replica{},
	}
	s := &m.Stats
	for _, l := range c.lanes {
		if _, configured := c.config.Lanes[l.name]; configured || l.live > 0 {
			s.Lanes = append(s.Lanes, c.laneStats(l))
		}
	}
	for _, name := range sortedKeys(c.jobs) {
		j := c.jobs[name]
		if states := j.states.Counts(); j.declared || len(j.workers)+states.Waiting()+states.Running > 0 {
			s.Jobs = append(s.Jobs, task.JobStats{
				Name: name, Lane: j.Lane, Priority: j.Priority, Weight: j.Weight, Timeout: task.Duration(j.Timeout),
				Attempts: j.Retry.Attempts, MaxRunning: j.MaxRunning, Rate: j.Rate, Downstream: j.Downstream,
				Handled: len(j.workers) > 0, Paused: j.pause != nil, TenantSubmit: j.TenantSubmit,
				States: states, Typical: task.Duration(j.typical),
			})
		}
	}
	for _, name := range sortedKeys(c.downstreams) {
		s.Downstreams = append(s.Downstreams, c.downstreams[name].stats())
	}
	for _, name := range sortedKeys(c.workers) {
		w := c.workers[name]
		s.Replicas = append(s.Replicas, task.Replica{
			ID: name, Leader: w.local, Running: w.running, Jobs: append([]string{}, w.jobs...), Stopping: w.stopping, LastSeen: Time(w.lastSeen),
			Host: w.host, Config: w.config, MaxRunning: w.room,
		})
		if w.local {
			s.Replicas[len(s.Replicas)-1].LastSeen = s.Time
		}
	}
	return true
}

// Totals counts every task ever received.
func (c *Core) Totals() task.Totals {
	all := c.dropped
	for state, n := range c.states {
		all[state] += n
	}
	return task.Totals{Received: sum(&all), Counts: all.Counts()}
}

func (c *Core) laneStats(l *lane) task.LaneStats {
	s := task.LaneStats{
		Name: l.name, Capacity: l.capacity(), ConfiguredCapacity: l.Capacity, MaxCapacity: l.MaxCapacity,
		InUse: l.inUse, Depth: l.depth, MaxDepth: l.MaxDepth, Bytes: l.bytes, Paused: l.pause != nil,
		States: l.states.Counts(), Pressure: l.pressure, TimesHigh: l.timesHigh, TimesFull: l.timesFull,
		Rejections: l.rejections, PeakInUse: l.peakInUse, PeakDepth: l.peakDepth,
		Attempts: map[string]int{},
		Lateness: task.Histogram{Bounds: slices.Clone(latenessBounds[:]), Counts: slices.Clone(l.lateness[:]), Sum: l.latenessSum},
	}
	if resize := c.resizeOf(l); resize != nil {
		s.ResizedUntil = Time(resize.Until)
	}
	for class, n := range l.attempts {
		s.Attempts[cmp.Or(task.Class(class).String(), "succeeded")] = n
	}
	for t := range l.running.all() {
		if c.overdue(t) {
			s.Overdue++
		}
	}
	return s
}

func (c *Core) pauses() []task.Pause {
	pauses := []task.Pause{}
	for name, held := range c.controls {
		if name.Kind == KindPause {
			pauses = append(pauses, task.Pause{
				Scope: name.Scope, Name: name.Name, Note: held.Note, By: held.By, Since: Time(held.Since), Until: Time(held.Until),
			})
		}
	}
	// Tenants sort last, so only they can be cut off.
	slices.SortFunc(pauses, func(a, b task.Pause) int { return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.Name, b.Name)) })
	return pauses[:min(len(pauses), maxListed)]
}

func (d *downstream) allThrottles() []*throttle {
	slowed := slices.SortedFunc(maps.Keys(d.slowed), func(a, b *throttle) int {
		return cmp.Or(cmp.Compare(a.tenant.name, b.tenant.name), cmp.Compare(a.lane.name, b.lane.name))
	})
	return slices.Concat(d.throttles, slowed)
}

func (d *downstream) stats() task.DownstreamStats {
	s := task.DownstreamStats{Name: d.name, Running: d.running, MaxRunning: d.MaxRunning, Rate: d.Rate, Paused: d.pause != nil, Load: d.load}
	all := d.allThrottles()
	for _, th := range all[:min(len(all), maxListed)] {
		r := th.record()
		s.Throttles = append(s.Throttles, task.Throttle{
			Lane: r.Lane, Tenant: r.Tenant, Limit: r.Limit, Since: Time(r.Since), NextProbe: Time(r.Until), Cause: r.Note,
		})
	}
	return s
}

// Schedules reads the state of every schedule.
type Schedules struct{ Schedules []task.ScheduleStats }

func (m *Schedules) apply(c *Core) bool {
	m.Schedules = []task.ScheduleStats{}
	for _, name := range sortedKeys(c.schedules.groups) {
		m.Schedules = append(m.Schedules, c.scheduleStats(name))
	}
	return true
}

func (c *Core) scheduleStats(name string) task.ScheduleStats {
	const shown = 5
	groups, tally := c.schedules.named(name), c.schedules.tallies[name]
	largest := slices.MaxFunc(groups, func(a, b *group) int { return len(a.Tenants) - len(b.Tenants) })
	s := task.ScheduleStats{
		Name: name, Job: largest.Schedule.Job, When: largest.Timetable.String(), Zone: largest.Zone.String(),
		Timetables: len(groups), Deadline: task.Duration(largest.Schedule.Deadline), Next: []time.Time{},
		Paused: c.pauseOf(task.ScopeSchedule, name) != nil, Missed: tally.missed,
	}
	if tally.lastSlot != 0 {
		s.LastSlot = Time(tally.lastSlot).In(largest.Zone)
	}
	for _, g := range groups {
		if g.Tenants[0] != "" {
			s.Tenants += len(g.Tenants)
		}
		if g.slot != 0 && c.now-c.schedules.upcoming.entries[g.slot-1].key.major > int64(onTime) {
			s.Overdue = true
		}
		if g.Timetable.FixedDelay() != 0 {
			continue
		}
		for at := g.Timetable.Next(Time(c.now)); !at.IsZero(); at = g.Timetable.Next(at) {
			i, known := slices.BinarySearchFunc(s.Next, at, time.Time.Compare)
			if i >= shown {
				break
			}
			if !known {
				s.Next = slices.Insert(s.Next[:min(len(s.Next), shown-1)], i, at)
			}
		}
	}
	return s
}
