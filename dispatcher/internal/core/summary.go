package core

import (
	"cmp"
	"slices"

	"github.com/weir/weir/dispatcher/task"
)

// Summarize counts the matching tasks by the values of some dimensions.
type Summarize struct {
	Filter task.Filter
	By     []task.Dimension

	// Groups is in no order; see View.
	Groups []Group
	Err    *task.Error

	scan    scan
	readers []func(*Core, *Task) string
	index   map[groupKeys]int
	last    int
	// number tells this summary from others.
	number     uint64
	byPriority bool
}

type groupKeys [task.MaxDimensions]string

// Group is a task.Group being counted.
type Group struct {
	Keys      groupKeys
	States    task.Tally
	InUse     int
	OldestDue int64
	Newest    task.ID
}

var dimensions = map[task.Dimension]func(*Core, *Task) string{
	task.ByTenant:   func(_ *Core, t *Task) string { return t.Tenant },
	task.ByJob:      func(_ *Core, t *Task) string { return t.Job },
	task.ByLane:     func(_ *Core, t *Task) string { return t.Lane },
	task.BySchedule: func(_ *Core, t *Task) string { return t.Schedule },
	task.ByState:    func(_ *Core, t *Task) string { return t.State.String() },
	task.ByPriority: func(_ *Core, t *Task) string { return t.Priority.String() },
	task.ByReason:   func(c *Core, t *Task) string { return string(c.cause(t).reason) },
	task.ByError:    func(_ *Core, t *Task) string { return t.Error },
}

func (m *Summarize) open(c *Core) *task.Error {
	if len(m.By) > task.MaxDimensions {
		return task.Errorf(task.ErrInvalid, "tasks can be grouped by %d things at most", task.MaxDimensions)
	}
	for _, by := range m.By {
		if dimensions[by] == nil {
			return task.Errorf(task.ErrInvalid, "tasks cannot be grouped by %.40q; use tenant, job, lane, schedule, state, priority, reason or error", by)
		}
		m.readers = append(m.readers, dimensions[by])
	}
	c.summaries++
	m.index, m.number, m.byPriority = map[groupKeys]int{}, c.summaries, slices.Contains(m.By, task.ByPriority)
	return m.scan.open(c, m.Filter, "")
}

func (m *Summarize) apply(c *Core) bool {
	if m.index == nil {
		if m.Err = m.open(c); m.Err != nil {
			return true
		}
	}
	return m.scan.step(c, func(t *Task) bool {
		g := m.groupOf(c, t)
		g.States[t.State]++
		if t.State == task.Running {
			g.InUse += int(t.Weight)
		} else if t.State == task.Ready && (g.OldestDue == 0 || t.RunAt < g.OldestDue) {
			g.OldestDue = t.RunAt
		}
		return true
	})
}

// sighting is the group that one of a flow's tasks fell in. Its next is most likely
// alike in all that any dimension reads, which saves working out its reason and keys.
type sighting struct {
	like  likeness
	group int
}

type likeness struct {
	summary  uint64
	job      *job
	schedule string
	state    task.State
	priority task.Priority
}

func (m *Summarize) groupOf(c *Core, t *Task) *Group {
	// The others have reasons or errors of their own.
	plain := (t.State == task.Delayed || t.queue != nil && t.slot > 1) && t.Trail == NoTrail &&
		t.lane.reserved != t && int(t.Weight) <= t.lane.base && !t.pinned()
	like := likeness{summary: m.number, job: t.job, schedule: t.Schedule, state: t.State}
	if m.byPriority {
		like.priority = t.Priority
	}
	if plain && t.flow.sighting.like == like {
		return &m.Groups[t.flow.sighting.group]
	}
	var keys groupKeys
	for i, read := range m.readers {
		keys[i] = read(c, t)
	}
	if len(m.Groups) == 0 || m.Groups[m.last].Keys != keys {
		var known bool
		if m.last, known = m.index[keys]; !known {
			m.last, m.index[keys] = len(m.Groups), len(m.Groups)
			m.Groups = append(m.Groups, Group{Keys: keys, Newest: t.ID})
		}
	}
	if plain {
		t.flow.sighting = sighting{like, m.last}
	}
	return &m.Groups[m.last]
}

// View returns the answer, largest group first.
func (m *Summarize) View() []task.Group {
	groups := make([]task.Group, len(m.Groups))
	for i := range m.Groups {
		g := &m.Groups[i]
		groups[i] = task.Group{Keys: g.Keys[:len(m.By)], Count: sum(&g.States), States: g.States.Counts(),
			InUse: g.InUse, OldestDue: Time(g.OldestDue), Newest: g.Newest}
	}
	slices.SortFunc(groups, func(a, b task.Group) int {
		return cmp.Or(b.Count-a.Count, slices.Compare(a.Keys, b.Keys))
	})
	return groups
}

func sum(tally *task.Tally) (n int) {
	for _, count := range tally {
		n += count
	}
	return n
}
