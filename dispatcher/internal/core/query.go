package core

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/dispatcher/task"
)

// Get reads tasks by id.
type Get struct {
	IDs     []task.ID
	Answers []Answer
}

func (m *Get) apply(c *Core) bool {
	m.Answers = make([]Answer, len(m.IDs))
	for i, id := range m.IDs {
		if t := c.tasks[id]; t == nil {
			m.Answers[i].Err = c.notFound(id)
		} else {
			m.Answers[i].Snapshot = c.explained(t)
		}
	}
	return true
}

func (c *Core) explained(t *Task) Snapshot {
	s := c.snapshot(t)
	s.Reason = c.cause(t).reason
	return s
}

// scan walks the tasks that match a filter, newest first, a slice at a time.
type scan struct {
	matcher *Matcher
	next    *Task
	// below and above bound the Seq of what can match.
	below, above uint64
}

func (s *scan) open(c *Core, filter task.Filter, cursor string) (err *task.Error) {
	if s.matcher != nil {
		return nil
	}
	s.next, s.below = c.newest, Never
	if parent := c.tasks[filter.Parent]; parent != nil {
		s.above = parent.Seq
	}
	if cursor != "" {
		seq, id, _ := strings.Cut(cursor, ".")
		last, idErr := task.ParseID(id)
		var seqErr error
		if s.below, seqErr = strconv.ParseUint(seq, 36, 64); seqErr != nil || idErr != nil {
			return task.Errorf(task.ErrInvalid, "%.60q is not a cursor; pass next_cursor as it came", cursor)
		}
		if t := c.tasks[last]; t != nil && t.Seq == s.below {
			s.next = t.older
		}
	}
	s.matcher, err = NewMatcher(filter)
	return err
}

// step visits the next slice's matches, and reports whether the scan is over or visit returned false.
func (s *scan) step(c *Core, visit func(*Task) bool) bool {
	reason := s.matcher.filter.Reason
	for range 8 * slice {
		t := s.next
		if t == nil || t.Seq <= s.above {
			return true
		}
		s.next = t.older
		if t.marks&gone == 0 && t.Seq < s.below && s.matcher.Match(&t.Record) &&
			(reason == "" || c.cause(t).reason == reason) && !visit(t) {
			return true
		}
	}
	return false
}

// maxPageBytes is where a page with bodies is cut short.
const maxPageBytes = 8 << 20

// List reads a page of tasks.
type List struct {
	task.Query

	Tasks      []Snapshot
	NextCursor string
	Err        *task.Error

	scan  scan
	bytes int
}

func (m *List) apply(c *Core) bool {
	if m.Err = m.scan.open(c, m.Filter, m.Cursor); m.Err != nil {
		return true
	}
	return m.scan.step(c, func(t *Task) bool {
		if n := len(m.Tasks); n == m.Limit || m.Bodies && m.bytes >= maxPageBytes {
			m.NextCursor = strconv.FormatUint(m.Tasks[n-1].Seq, 36) + "." + m.Tasks[n-1].ID.String()
			return false
		}
		m.bytes += int(t.PayloadSize + t.ResultSize)
		m.Tasks = append(m.Tasks, c.explained(t))
		return true
	})
}

// Select finds the tasks that a bulk action applies to.
type Select struct {
	task.Bulk

	Matched int
	// Picks is newest first. A dry run has none, since growing a list of a million would hold up dispatch.
	Picks  []Pick
	Sample []Snapshot
	Err    *task.Error

	scan scan
}

// Pick is a selected task.
type Pick struct {
	ID          task.ID
	PayloadSize int32
}

const sampleSize = 10

func (m *Select) apply(c *Core) bool {
	if m.Err = m.scan.open(c, m.Filter, ""); m.Err != nil {
		return true
	}
	return m.scan.step(c, func(t *Task) bool {
		if Allows(m.Action, t.State, m.Force) {
			if m.Matched++; !m.DryRun {
				m.Picks = append(m.Picks, Pick{t.ID, t.PayloadSize})
			}
			if len(m.Sample) < sampleSize {
				m.Sample = append(m.Sample, c.explained(t))
			}
		}
		return true
	})
}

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
	m.index = map[groupKeys]int{}
	return m.scan.open(c, m.Filter, "")
}

func (m *Summarize) apply(c *Core) bool {
	if m.index == nil {
		if m.Err = m.open(c); m.Err != nil {
			return true
		}
	}
	return m.scan.step(c, func(t *Task) bool {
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
		g := &m.Groups[m.last]
		g.States[t.State]++
		if t.State == task.Running {
			g.InUse += int(t.Weight)
		} else if t.State == task.Ready && (g.OldestDue == 0 || t.RunAt < g.OldestDue) {
			g.OldestDue = t.RunAt
		}
		return true
	})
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

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
