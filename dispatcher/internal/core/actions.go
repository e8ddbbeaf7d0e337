package core

import (
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// Target is a task to act on.
type Target struct {
	ID task.ID
	// Payload is the one to retry with: the task's own, read from the store, or a new one.
	Payload []byte
}

// Act applies an action to some tasks.
type Act struct {
	Action  task.Action
	Targets []Target
	Force   bool
	Metered bool
	By      string

	Answers []Answer
}

// Allows reports whether an action applies to a task in a state.
func Allows(action task.Action, state task.State, force bool) bool {
	switch action {
	case task.Cancel:
		return state.Live()
	case task.Retry:
		return state.Ended() && (force || state != task.Succeeded)
	case task.Requeue:
		return state == task.Running || state == task.Retrying
	}
	return false
}

func (m *Act) apply(c *Core) bool {
	m.Answers = make([]Answer, len(m.Targets))
	for i, target := range m.Targets {
		t, answer := c.tasks.get(target.ID), &m.Answers[i]
		if t == nil {
			answer.Err = c.notFound(target.ID)
			continue
		}
		answer.Err = m.applyTo(c, t, target.Payload)
		answer.Snapshot = c.snapshot(t)
	}
	return true
}

func (m *Act) applyTo(c *Core, t *Task, payload []byte) *task.Error {
	switch {
	case m.Action == task.Cancel && t.State == task.Cancelled:
	case m.Action == task.Retry && t.State == task.Succeeded && !m.Force:
		return conflict(t, "it succeeded; force runs it again")
	case !Allows(m.Action, t.State, m.Force):
		return conflict(t, "cannot "+string(m.Action)+" it while it is "+t.State.String())
	case m.Action == task.Cancel:
		why := "cancelled"
		if m.By != "" {
			why += " by " + m.By
		}
		c.cancel(t, why)
	case m.Action == task.Retry:
		return m.retry(c, t, payload)
	case t.State == task.Running:
		c.stop(t, StopRequeue)
	default:
		t.RunAt = c.now
		c.move(t, task.Ready)
	}
	return nil
}

func (m *Act) retry(c *Core, t *Task, payload []byte) (err *task.Error) {
	// History bounds what an operator brings back, but not what a tenant asks for, nor a larger payload.
	if growth := max(0, len(payload)-int(t.PayloadSize)); m.Metered || growth > 0 {
		if err = t.job.lane.lacksRoom(1, t.bytes()+int64(growth)); err != nil {
			err.Task, err.RetryAfter = t.ID, time.Minute
			return err
		}
	}
	if !m.Metered {
		return c.retry(t, payload, m.Force)
	}
	owner := c.tenant(t.Tenant)
	if err = owner.checkSubmitRate(t.job, c.now); err == nil {
		err = c.retry(t, payload, m.Force)
	}
	if err == nil {
		owner.noteSubmission(t.job, c.now)
	}
	return err
}

func conflict(t *Task, why string) *task.Error {
	err := task.Errorf(task.ErrConflict, "task %s: %s", t.ID, why)
	err.Task = t.ID
	return err
}

func (c *Core) notFound(id task.ID) *task.Error {
	history := c.config.History
	return task.Errorf(task.ErrNotFound, "there is no task %s; ended tasks are kept for %s, and %d of them at most",
		id, task.Duration(history.Keep), history.Max)
}

func (c *Core) cancel(t *Task, why string) {
	if t.State != task.Running {
		c.end(t, task.Cancelled, why)
	} else if t.Stop != StopCancel {
		t.editTrail().Error = why
		c.stop(t, StopCancel)
	}
}

// retry runs an ended task again, with those of its children that ended badly, or with force all of them.
func (c *Core) retry(t *Task, payload []byte, force bool) *task.Error {
	if p := c.unmet(t); p != nil && p.State.Ended() {
		return conflict(t, "its predecessor "+p.ID.String()+" did not succeed; retry that one, and this one follows")
	}
	if err := c.revivable(t, payload); err != nil {
		return err
	}
	for _, child := range t.children() {
		c.chores.push(chore{task: child, retry: true, force: force})
	}
	return c.revive(t, payload)
}

func (c *Core) revivable(t *Task, payload []byte) *task.Error {
	held := c.keys.find(KeyName{t.Job, t.Tenant, t.IdempotencyKey}, c.now)
	twin := c.unique[KeyName{t.Job, t.Tenant, t.UniqueKey}]
	switch {
	case payload == nil && t.Payload == nil && (t.PayloadSize > 0 || t.Flags&PayloadLost != 0):
		return conflict(t, "the store has lost its payload; retry it with a new one")
	case t.links != nil && t.links.parent != nil && t.links.parent.State == task.Cancelled:
		return conflict(t, "its parent "+t.Parent.String()+" was cancelled; retry that one, and this one follows")
	case twin != nil:
		return conflict(t, "task "+twin.ID.String()+" is live with the same unique key")
	case held != nil && held.ID != t.ID && t.State == task.Rejected:
		return conflict(t, "it was submitted again, and accepted as task "+held.ID.String())
	}
	return nil
}

// revive makes an ended task wait again, with today's settings and fresh attempts.
func (c *Core) revive(t *Task, payload []byte) *task.Error {
	if err := c.revivable(t, payload); err != nil {
		return err
	}
	if t.State == task.Rejected {
		c.keys.claim(c, t)
	}
	// The history lists and the lane's counts hold it by its old size and lane.
	c.unfile(t)
	c.count(t, -1)
	if payload != nil {
		t.Payload = payload
	}
	j, spec := t.job, c.editSpec(t)
	t.lane, spec.Lane, spec.PayloadSize = j.lane, j.lane.name, int32(len(t.Payload))
	spec.Flags &^= PayloadLost
	c.count(t, 1)
	if spec.Flags&OwnPriority == 0 {
		spec.Priority = j.Priority
	}
	if spec.Flags&OwnWeight == 0 {
		spec.Weight = int32(j.Weight)
	}
	if spec.ExpiresAt != 0 {
		extra := *spec.Extra
		extra.ExpiresAt, spec.Extra = 0, &extra
	}
	if t.ResultSize > 0 {
		c.pending.detail(ResultKey(t.ID), nil)
	}
	trail := &Trail{Attempts: slices.Clip(t.Attempts), Logs: t.Logs}
	// With children missing from history, the handler must spawn them again.
	if t.links != nil && len(t.links.children) == t.Children.Total {
		trail.Reported = t.Reported
	}
	if t.Starts > 0 || t.RunAt < c.now {
		t.RunAt = c.now
	}
	t.Trail, t.Attempt, t.StartedAt, t.FinishedAt = trail, 0, 0, 0

	if trail.Reported > 0 {
		// It looks at its children only after they have had their turn to be retried.
		c.move(t, task.Blocked)
		c.chores.push(chore{task: t})
	} else {
		c.place(t)
	}
	c.tellRelatives(t)
	if t.links != nil && t.links.parent != nil && t.links.parent.State == task.Failed {
		// The parent gets to see the new outcome, if it can run again.
		_ = c.revive(t.links.parent, nil)
	}
	return nil
}
