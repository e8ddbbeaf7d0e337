package core

import (
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// Target is a task to act on.
type Target struct {
	ID task.ID
	// Payload is the one to retry with: the task's own, read from the store, or a new one.
	Payload []byte
	// FinishedAt, if set, is the ending that a retry is meant for.
	FinishedAt int64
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
		// A relative's retry may have run it again since it was picked.
		if m.Action != task.Retry || target.FinishedAt == 0 || target.FinishedAt == t.FinishedAt {
			answer.Err = m.applyTo(c, t, target.Payload)
		}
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
