package core

import (
	"cmp"

	"github.com/weir/weir/dispatcher/task"
)

// history lists the ended tasks that may be dropped, each list oldest first.
type history struct {
	// routine is the successes; trouble is the failed, cancelled and skipped.
	routine, trouble, rejected shelf
	// spared is the successes that would have been dropped, had a parent or a dependent not ended badly. A retry goes on from them.
	spared shelf
}

type shelf struct {
	list
	bytes int64
}

// len counts what History.Max bounds.
func (h *history) len() int { return h.routine.len + h.spared.len + h.trouble.len }

func (h *history) shelf(t *Task) *shelf {
	switch {
	case t.marks&spared != 0:
		return &h.spared
	case t.State == task.Succeeded:
		return &h.routine
	case t.State == task.Rejected:
		return &h.rejected
	default:
		return &h.trouble
	}
}

// StoredBytes is about how much of the store a task takes beyond its header.
func (t *Record) StoredBytes() int64 {
	n := t.bytes() + int64(t.ResultSize)
	for _, span := range t.Logs {
		n += int64(span.Bytes)
	}
	for i := range t.Attempts {
		n += int64(len(t.Attempts[i].Error))
	}
	return n
}

// file lists a task that has just ended.
func (c *Core) file(t *Task) { c.shelve(t, (*list).push) }

// refile lists a task that was due to be dropped while it was kept, and so is older than the rest.
// One that was spared is judged afresh.
func (c *Core) refile(t *Task) {
	if t.marks&spared != 0 {
		c.unfile(t)
	}
	c.shelve(t, (*list).pushFront)
}

func (c *Core) shelve(t *Task, add func(*list, *Task)) {
	if t.marks&filed == 0 {
		t.marks |= filed
		s := c.history.shelf(t)
		add(&s.list, t)
		s.bytes += t.StoredBytes()
	}
}

func (c *Core) unfile(t *Task) {
	if t.marks&filed != 0 {
		s := c.history.shelf(t)
		t.marks &^= filed | spared
		s.remove(t)
		s.bytes -= t.StoredBytes()
	}
}

// surplus returns the next task to drop, or nil.
func (c *Core) surplus() *Task {
	h, limits := &c.history, &c.config.History
	// A task is stored as it ended before it is dropped, since a waiter reads its result from that batch.
	oldest := func(s *shelf, over bool) *Task {
		if t := s.head; t != nil && t.marks&dirty == 0 && (over || c.now-t.FinishedAt > int64(limits.Keep)) {
			return t
		}
		return nil
	}
	return cmp.Or(
		oldest(&h.rejected, h.rejected.len > limits.MaxRejected || h.rejected.bytes > limits.MaxBytes/4),
		oldest(&h.routine, h.len() > limits.Max || h.routine.bytes+h.spared.bytes+h.trouble.bytes > limits.MaxBytes),
		oldest(&h.spared, h.spared.len+h.trouble.len > limits.Max || h.spared.bytes+h.trouble.bytes > limits.MaxBytes),
		oldest(&h.trouble, h.trouble.len > limits.Max || h.trouble.bytes > limits.MaxBytes),
	)
}

// trim drops surplus tasks: somewhat more than this batch could have added, so
// that it keeps up without ever making a large commit of its own. It runs only as
// Changes are taken, so one batch never both drops an id and uses it again.
func (c *Core) trim() {
	// A cascade under way may be about to revive or blame what looks like surplus.
	if c.chores.len() > 0 && c.history.len() < 2*c.config.History.Max {
		return
	}
	for n := len(c.pending.tasks) + slice; n > 0; n-- {
		t := c.surplus()
		if t == nil {
			return
		}
		spare := c.history.shelf(t) == &c.history.routine && t.servesRetry()
		switch c.unfile(t); {
		case t.kept(): // it stays outside the lists until its last live relative ends
		case spare:
			t.marks |= spared
			c.file(t)
		default:
			c.drop(t)
		}
	}
}

func (c *Core) drop(t *Task) {
	c.count(t, -1)
	c.dropped[t.State]++
	c.pending.dropped = true
	c.keys.outlive(c, t)
	for _, name := range t.Details() {
		c.pending.detail(name, nil)
	}
	c.unlink(t)
	c.forget(t)
	c.leaveSheet(t)
	c.pending.drops = append(c.pending.drops, t.ID)
}
