package core

import (
	"maps"
	"slices"

	"github.com/weir/weir/dispatcher/task"
)

// Spawn adds children to a running task: all of these, or none. A child that it already has is passed over.
type Spawn struct {
	Ref
	Requests []task.Request
	// Pinned has each child run only on the worker that its Step names.
	Pinned bool

	Err *task.Error
}

func (m *Spawn) apply(c *Core) bool {
	m.Err = nil
	parent := c.running(m.Ref)
	if parent == nil || parent.Stop >= StopReplace {
		m.Err = task.Errorf(task.ErrConflict, "the task was stopped")
		return true
	}
	if parent.family().Total+len(m.Requests) > 2*task.MaxChildren {
		m.Err = task.Errorf(task.ErrTooLarge, "a task may have %d children over all its attempts", 2*task.MaxChildren)
		return true
	}
	var fresh []*Task
	var waiters map[*Task]bool
	siblings := map[task.ID]bool{}
	tasks, bytes := map[*lane]int{}, map[*lane]int64{}
	for i := range m.Requests {
		r := &m.Requests[i]
		if child := c.tasks.get(r.ID); child != nil {
			reclaim(parent, child)
			continue
		}
		j, err := c.checkAgainstState(r, siblings)
		if m.Err = err; err != nil {
			return true
		}
		for _, id := range r.After {
			if p := c.tasks.get(id); p != nil && p.parent() != parent {
				if waiters == nil {
					waiters = waitersOf(parent)
				}
				if waiters[p] {
					m.Err = task.Errorf(task.ErrInvalid, "a child cannot come after task %s, which would wait for that child; a handler is called again once its children have ended", id)
					return true
				}
			}
		}
		t := c.build(r, j, parent, parent.Trace)
		if m.Pinned {
			t.Flags |= Pinned
		}
		tasks[t.lane]++
		bytes[t.lane] += t.bytes()
		if m.Err = t.lane.lacksRoom(tasks[t.lane], bytes[t.lane]); m.Err != nil {
			return true
		}
		siblings[r.ID], fresh = true, append(fresh, t)
	}
	for _, t := range fresh {
		c.add(t)
		c.place(t)
	}
	return true
}

// waitersOf returns t and the live tasks that cannot end before it does.
func waitersOf(t *Task) map[*Task]bool {
	found := map[*Task]bool{}
	for next := []*Task{t}; len(next) > 0; next = next[1:] {
		t := next[0]
		if t == nil || found[t] || !t.State.Live() {
			continue
		}
		if found[t] = true; t.links != nil {
			next = slices.AppendSeq(append(next, t.links.parent), maps.Keys(t.links.dependents))
		}
	}
	return found
}

// followUp makes the task that a job asks for when one of its own ends. It is overflow.
func (c *Core) followUp(ended *Task, job string) {
	if job == "" {
		return
	}
	t := c.build(&task.Request{ID: c.newID(), Tenant: ended.Tenant, After: []task.ID{ended.ID}}, c.job(job), nil, ended.Trace)
	t.Flags |= FollowUp
	t.Occasion = ended.inherited()
	// A rejection stays in history, and can be retried.
	_ = c.admit(t, true)
}
