package core

import (
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// maxBackfill is the most tasks that one backfill makes.
const maxBackfill = 500_000

// Trigger makes a schedule's tasks by hand: one now for each tenant or, with
// From, one for each past slot. It moves no cursor.
type Trigger struct {
	Schedule string
	task.Backfill

	Count, Rejected int
	Made            []Snapshot
	Err             *task.Error

	planned bool
	todo    []triggerWork
}

// triggerWork is the tasks to make for one group: each slot for each tenant.
type triggerWork struct {
	group     *group
	tenants   []string
	occasions []*Occasion
	done      int
}

func (m *Trigger) apply(c *Core) bool {
	if !m.planned {
		m.planned = true
		if m.Err = m.plan(c); m.Err != nil || m.DryRun {
			return true
		}
	}
	for n := 0; n < slice && len(m.todo) > 0 && !c.Saturated(); n++ {
		w := &m.todo[0]
		if w.done == len(w.tenants)*len(w.occasions) {
			m.todo = m.todo[1:]
			continue
		}
		t := c.buildScheduled(w.group, w.tenants[w.done%len(w.tenants)], w.occasions[w.done/len(w.tenants)], Time(c.now))
		w.done++
		if t.Origin == Backfilled {
			t.Priority, t.Flags = task.Low, t.Flags|OwnPriority
		}
		if c.admit(t, true) != nil {
			m.Rejected++
		}
		if len(m.Made) < task.MaxBatch {
			m.Made = append(m.Made, header(c.snapshot(t)))
		}
	}
	return len(m.todo) == 0
}

func (m *Trigger) plan(c *Core) *task.Error {
	groups := c.schedules.named(m.Schedule)
	switch {
	case len(groups) == 0:
		return task.Errorf(task.ErrNotFound, "there is no schedule %.300q with anyone to run for", m.Schedule)
	case m.All && m.Tenant != "":
		return task.Errorf(task.ErrInvalid, "name one tenant or ask for all, not both")
	case c.store.Full:
		return task.Errorf(task.ErrFull, "the store is nearly out of room, so no new task is accepted")
	}
	for _, g := range groups {
		w := triggerWork{group: g, tenants: g.Tenants}
		if !m.All {
			if !slices.Contains(g.Tenants, m.Tenant) {
				continue
			}
			w.tenants = []string{m.Tenant}
		}
		var err *task.Error
		if w.occasions, err = m.occasions(g, Time(c.now), (maxBackfill-m.Count)/len(w.tenants)); err != nil {
			return err
		}
		m.Count += len(w.tenants) * len(w.occasions)
		m.todo = append(m.todo, w)
	}
	switch {
	case len(m.todo) > 0:
		return nil
	case m.Tenant == "":
		return task.Errorf(task.ErrInvalid, "schedule %s has tenants: name one, or ask for all", m.Schedule)
	}
	return task.Errorf(task.ErrNotFound, "schedule %s does not run for tenant %.300q", m.Schedule, m.Tenant)
}

func (m *Trigger) occasions(g *group, now time.Time, most int) ([]*Occasion, *task.Error) {
	if m.From == "" && m.To == "" {
		return []*Occasion{new(g.occasion(g.Slot(now), Manual))}, nil
	}
	from, fromErr := time.Parse(time.DateOnly, m.From)
	to, toErr := time.Parse(time.DateOnly, m.To)
	switch {
	case fromErr != nil || toErr != nil || from.Year() < 1971:
		return nil, task.Errorf(task.ErrInvalid, "from and to must be days after 1970, written like 2027-01-25")
	case to.Before(from):
		return nil, task.Errorf(task.ErrInvalid, "to (%s) is before from (%s)", m.To, m.From)
	case g.Timetable.FixedDelay() != 0:
		return nil, task.Errorf(task.ErrInvalid, "schedule %s has a fixed delay, so it has no slots to backfill", m.Schedule)
	}
	most = min(most, schedule.MaxCounted)
	start, end := schedule.Clock(0).On(from, g.Zone), schedule.Clock(0).On(to.AddDate(0, 0, 1), g.Zone)
	var occasions []*Occasion
	for at := g.Timetable.Next(start.Add(-time.Nanosecond)); !at.IsZero() && at.Before(end) && !at.After(now); at = g.Timetable.Next(at) {
		if len(occasions) == most {
			return nil, task.Errorf(task.ErrTooLarge, "a backfill may have %d slots and %d tasks at most; take fewer days or tenants",
				schedule.MaxCounted, maxBackfill)
		}
		occasions = append(occasions, new(g.occasion(g.Slot(at), Backfilled)))
	}
	return occasions, nil
}
