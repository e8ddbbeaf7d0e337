package core

import (
	"bytes"
	"slices"

	"github.com/weir/weir/dispatcher/task"
)

// retry runs an ended task again, with those of its children that ended badly, or with force all of them.
func (c *Core) retry(t *Task, payload []byte, force bool) *task.Error {
	if p := c.unmet(t); p != nil && p.State.Ended() {
		return conflict(t, "its predecessor "+p.ID.String()+" did not succeed; retry that one, and this one follows")
	}
	if err := c.revivable(t, payload); err != nil {
		return err
	}
	r := revival{payload: payload}
	if t.links != nil && len(t.links.children) > 0 {
		if r.flags = RetriesChildren; force {
			r.flags |= ForcesChildren
		}
	}
	return c.revive(t, r)
}

// holdRetry reports whether t's children must wait, as t does, for its predecessors or its schedule's last run.
func (c *Core) holdRetry(t *Task) bool {
	if t.marks &^= holdsRetry; c.unmet(t) != nil || c.aheadInLine(t) != nil {
		t.marks |= holdsRetry
	}
	return t.marks&holdsRetry != 0
}

// retryChildren goes a slice at a time. The parent's flags stay until the last, so that a new leader carries on.
func (c *Core) retryChildren(t *Task, children []*Task, force bool) {
	for _, child := range children {
		c.chores.push(chore{task: child, retry: true, force: force})
	}
	c.chores.push(chore{task: t, last: true})
}

// resumeRetry takes up a retry that was held, or that an earlier leader began. A child that has ended since then has had its turn.
func (c *Core) resumeRetry(t *Task) {
	if t.State == task.Blocked && c.holdRetry(t) {
		return
	}
	left := slices.DeleteFunc(t.children(), func(child *Task) bool {
		return child.State.Live() && child.Stop != StopCancel || child.FinishedAt > t.RunAt
	})
	c.retryChildren(t, left, t.Flags&ForcesChildren != 0)
}

func (c *Core) revivable(t *Task, payload []byte) *task.Error {
	held := c.keys.find(KeyName{t.Job, t.Tenant, t.IdempotencyKey}, c.now)
	twin := c.unique[KeyName{t.Job, t.Tenant, t.UniqueKey}]
	switch {
	case payload == nil && t.Payload == nil && (t.PayloadSize > 0 || t.Flags&PayloadLost != 0):
		return conflict(t, "the store has lost its payload; retry it with a new one")
	case payload != nil && t.links != nil && len(t.links.children) > 0 && t.Flags&PayloadLost == 0 && !bytes.Equal(payload, t.Payload):
		return conflict(t, "its children were made from its payload, so a new one would not reach them; retry a child with one, or submit a new task")
	case c.lostItsOrder(t):
		return conflict(t, "a child that others come after has left history, so it cannot go on from there; submit a new task")
	case t.parent() != nil && t.parent().State == task.Cancelled:
		return conflict(t, "its parent "+t.Parent.String()+" was cancelled; retry that one, and this one follows")
	case twin != nil:
		return conflict(t, "task "+twin.ID.String()+" is live with the same unique key")
	case held != nil && held.ID != t.ID && t.State == task.Rejected:
		return conflict(t, "it was submitted again, and accepted as task "+held.ID.String())
	}
	return nil
}

// lostItsOrder reports whether t would spawn anew a predecessor of a child that it still has, which would not wait for it.
func (c *Core) lostItsOrder(t *Task) bool {
	if t.links == nil || len(t.links.children) == t.Children.Total {
		return false
	}
	for child := range t.links.children {
		if slices.ContainsFunc(child.After, func(id task.ID) bool { return c.tasks.get(id) == nil }) {
			return true
		}
	}
	return false
}

// revival is what a task takes on as it is revived. The zero one keeps its payload, and does not expire.
type revival struct {
	payload          []byte
	flags            Flags
	runAt, expiresAt int64
}

// revive makes an ended task wait again, with today's settings and fresh attempts.
func (c *Core) revive(t *Task, r revival) *task.Error {
	if err := c.revivable(t, r.payload); err != nil {
		return err
	}
	if t.State == task.Rejected {
		c.keys.claim(c, t)
	}
	if t.State == task.Skipped {
		c.reclaimPeriod(t)
	}
	// The history lists and the lane's counts hold it by its old size and lane.
	c.unfile(t)
	c.count(t, -1)
	if r.payload != nil {
		t.Payload = r.payload
	}
	j, spec := t.job, c.editSpec(t)
	t.lane, spec.Lane, spec.PayloadSize = j.lane, j.lane.name, int32(len(t.Payload))
	spec.Flags = spec.Flags&^(PayloadLost|RetriesChildren|ForcesChildren) | r.flags
	c.count(t, 1)
	if spec.Flags&OwnPriority == 0 {
		spec.Priority = j.Priority
	}
	if spec.Flags&OwnWeight == 0 {
		spec.Weight = int32(j.Weight)
	}
	if spec.ExpiresAt != r.expiresAt {
		extra := *spec.Extra
		extra.ExpiresAt, spec.Extra = r.expiresAt, &extra
	}
	if t.ResultSize > 0 {
		c.pending.detail(ResultKey(t.ID), nil)
	}
	trail := &Trail{Attempts: slices.Clip(t.Attempts), Logs: t.Logs}
	// With children missing from history, the handler must spawn them again.
	if t.links != nil && len(t.links.children) == t.Children.Total {
		trail.Reported = t.Reported
	}
	if r.runAt != 0 {
		t.RunAt = r.runAt
	} else if t.Starts > 0 || t.RunAt < c.now {
		t.RunAt = c.now
	}
	t.Trail, t.Attempt, t.StartedAt, t.FinishedAt = trail, 0, 0, 0

	t.marks &^= holdsRetry
	if trail.Reported > 0 || r.flags&RetriesChildren != 0 {
		// It looks at its children only after they have had their turn to be retried.
		c.move(t, task.Blocked)
		if r.flags&RetriesChildren != 0 && !c.holdRetry(t) {
			c.retryChildren(t, t.children(), r.flags&ForcesChildren != 0)
		}
		c.chores.push(chore{task: t})
	} else {
		c.place(t)
	}
	c.tellRelatives(t)
	if parent := t.parent(); parent != nil && parent.State == task.Failed {
		// The parent gets to see the new outcome, if it can run again.
		_ = c.revive(parent, revival{})
	}
	return nil
}
