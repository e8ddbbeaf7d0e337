package core

import (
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
		if t := c.tasks.get(id); t == nil {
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

// header leaves out the payload, which would otherwise cross to a follower only to be dropped.
func header(s Snapshot) Snapshot {
	s.Payload = nil
	return s
}

// scan walks the tasks that match a filter, newest first, a slice at a time.
type scan struct {
	matcher *Matcher
	next    *Task
	// below and above bound the Seq of what can match.
	below, above uint64
	// few, oldest first, stands in for all the tasks when the filter can only match these.
	few []*Task
}

func (s *scan) open(c *Core, filter task.Filter, cursor string) (err *task.Error) {
	if s.matcher != nil {
		return nil
	}
	s.next, s.below = c.newest, Never
	if parent := c.tasks.get(filter.Parent); parent != nil {
		s.above = parent.Seq
	}
	if cursor != "" {
		seq, id, _ := strings.Cut(cursor, ".")
		last, idErr := task.ParseID(id)
		var seqErr error
		if s.below, seqErr = strconv.ParseUint(seq, 36, 64); seqErr != nil || idErr != nil {
			return task.Errorf(task.ErrInvalid, "%.60q is not a cursor; pass next_cursor as it came", cursor)
		}
		if t := c.tasks.get(last); t != nil && t.Seq == s.below {
			s.next = t.older
		}
	}
	if few, ok := c.shortlist(&filter); ok {
		s.few, s.next = inOrder(few), nil
	}
	s.matcher, err = NewMatcher(filter)
	return err
}

// shortlist returns all that a filter can match, if they can be found without a scan.
func (c *Core) shortlist(filter *task.Filter) (few map[*Task]struct{}, ok bool) {
	for _, id := range filter.IDs {
		if t := c.tasks.get(id); t != nil {
			include(&few, t)
		}
	}
	if len(filter.IDs) > 0 {
		return few, true
	}
	for _, state := range filter.States {
		if state != task.Running && (state == 0 || state > task.Skipped || c.states[state] > 0) {
			return nil, false
		}
	}
	if slices.Contains(filter.States, task.Running) {
		for _, l := range c.lanes {
			for t := range l.running.all() {
				include(&few, t)
			}
		}
	}
	return few, len(filter.States) > 0
}

// step visits the next slice's matches, and reports whether the scan is over or visit returned false.
func (s *scan) step(c *Core, visit func(*Task) bool) bool {
	reason := s.matcher.filter.Reason
	for range 8 * slice {
		t := s.next
		if last := len(s.few) - 1; last >= 0 {
			t, s.few = s.few[last], s.few[:last]
		} else if t == nil || t.Seq <= s.above {
			return true
		} else {
			s.next = t.older
		}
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
		s := c.explained(t)
		if !m.Bodies {
			s = header(s)
		}
		m.Tasks = append(m.Tasks, s)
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
	FinishedAt  int64
}

const sampleSize = 10

func (m *Select) apply(c *Core) bool {
	if m.Err = m.scan.open(c, m.Filter, ""); m.Err != nil {
		return true
	}
	return m.scan.step(c, func(t *Task) bool {
		if Allows(m.Action, t.State, m.Force) {
			if m.Matched++; !m.DryRun {
				m.Picks = append(m.Picks, Pick{t.ID, t.PayloadSize, t.FinishedAt})
			}
			if len(m.Sample) < sampleSize {
				m.Sample = append(m.Sample, header(c.explained(t)))
			}
		}
		return true
	})
}
