package core

import "github.com/weir/weir/dispatcher/task"

// history lists the ended tasks that may be dropped, each list oldest first.
type history struct {
	// routine is the successes; trouble is the failed, cancelled and skipped.
	routine, trouble, rejected list
	bytes, rejectedBytes       int64
}

func (h *history) shelf(t *Task) (*list, *int64) {
	switch t.State {
	case task.Succeeded:
		return &h.routine, &h.bytes
	case task.Rejected:
		return &h.rejected, &h.rejectedBytes
	default:
		return &h.trouble, &h.bytes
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

func (c *Core) file(t *Task) {
	if t.marks&filed == 0 {
		t.marks |= filed
		tasks, bytes := c.history.shelf(t)
		tasks.push(t)
		*bytes += t.StoredBytes()
	}
}

func (c *Core) unfile(t *Task) {
	if t.marks&filed != 0 {
		t.marks &^= filed
		tasks, bytes := c.history.shelf(t)
		tasks.remove(t)
		*bytes -= t.StoredBytes()
	}
}

// surplus returns the next task to drop, or nil.
func (c *Core) surplus() *Task {
	h, limits := &c.history, &c.config.History
	if h.rejected.len > limits.MaxRejected || h.rejectedBytes > limits.MaxBytes/4 {
		return h.rejected.head
	}
	over := h.routine.len+h.trouble.len > limits.Max || h.bytes > limits.MaxBytes
	for _, oldest := range [...]*Task{h.routine.head, h.trouble.head} {
		if oldest != nil && (over || c.now-oldest.FinishedAt > int64(limits.Keep)) {
			return oldest
		}
	}
	if oldest := h.rejected.head; oldest != nil && c.now-oldest.FinishedAt > int64(limits.Keep) {
		return oldest
	}
	return nil
}

// trim drops surplus tasks: somewhat more than this batch could have added, so
// that it keeps up without ever making a large commit of its own. It runs only as
// Changes are taken, so one batch never both drops an id and uses it again.
func (c *Core) trim() {
	// A cascade under way may be about to revive or blame what looks like surplus.
	if c.chores.len() > 0 && c.history.routine.len+c.history.trouble.len < 2*c.config.History.Max {
		return
	}
	for n := len(c.pending.tasks) + slice; n > 0; n-- {
		t := c.surplus()
		if t == nil {
			return
		}
		// A kept task stays outside the lists until its last live relative ends.
		if c.unfile(t); !t.kept() {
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
	c.pending.drops = append(c.pending.drops, t)
}
