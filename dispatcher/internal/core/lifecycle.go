package core

import (
	"fmt"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// Task is a Record and its place in the core's structures.
type Task struct {
	Record
	job   *job
	lane  *lane
	flow  *flow  // while live
	queue *queue // while ready, unless set aside
	run   *run   // while running
	links *links // nil for a task with no relatives and no expiry
	sheet *Sheet // nil while the store has its Status with its Spec

	prev, next   *Task
	older, newer *Task
	slot         slot // in the delay heap, or in its queue
	marks        marks
}

type marks uint16

const (
	dirty        marks = 1 << iota // listed for the next Changes
	specDirty                      // its Spec or payload must be written
	counted                        // in its lane's depth
	filed                          // in a history list
	spared                         // in history's list of that name
	awaitsWorker                   // pinned and ready, but set aside until its worker says Hello
	holdsRetry                     // its children are retried only once it may go on itself
	gone                           // dropped from history
)

// farOff is the delay beyond which a task is not counted in the depth until due.
const farOff = int64(time.Hour)

// newTask makes a task and its Spec in one allocation.
func newTask(spec *Spec, payload []byte) *Task {
	both := &struct {
		task Task
		spec Spec
	}{spec: *spec}
	both.spec.PayloadSize = int32(len(payload))
	both.task.Record = Record{Spec: &both.spec, Trail: NoTrail, Payload: payload}
	return &both.task
}

// move is the only way that a task changes state.
func (c *Core) move(t *Task, to task.State) {
	from := t.State
	if !from.CanBecome(to) {
		panic(fmt.Sprintf("core: task %s cannot go from %q to %q", t.ID, from, to))
	}
	if from != 0 {
		c.leave(t)
	}
	if from.Live() && to.Ended() {
		c.deactivate(t)
	} else if !from.Live() && to.Live() {
		c.activate(t)
	}
	t.State = to
	c.enter(t)
	c.touch(t)
}

// enter puts t where its state belongs.
func (c *Core) enter(t *Task) {
	c.count(t, 1)
	switch t.State {
	case task.Delayed, task.Retrying:
		t.lane.delayed.set(t, &t.slot, key{major: t.RunAt, seq: t.Seq})
	case task.Ready:
		c.enqueue(t)
	case task.Running:
		t.lane.running.push(t)
	case task.Blocked:
	default:
		c.file(t)
	}
	if !t.State.Waiting() {
		return
	}
	distant := t.State == task.Delayed && t.Starts == 0 && t.RunAt-t.CreatedAt > farOff
	if !distant && (t.State != task.Blocked || t.Origin != Backfilled) {
		t.marks |= counted
		t.lane.depth++
		t.flow.depth++
	}
	if t.ExpiresAt != 0 && t.Reported == 0 {
		c.arm(c.expiryTimer(t), t.ExpiresAt)
	}
}

// leave undoes enter.
func (c *Core) leave(t *Task) {
	c.count(t, -1)
	switch t.State {
	case task.Delayed, task.Retrying:
		t.lane.delayed.remove(&t.slot)
	case task.Ready:
		c.dequeue(t)
	case task.Running:
		t.lane.running.remove(t)
	case task.Blocked:
	default:
		c.unfile(t)
	}
	if t.marks&counted != 0 {
		t.marks &^= counted
		t.lane.depth--
		t.flow.depth--
	}
	if t.links != nil {
		c.disarm(&t.links.expiry)
	}
}

func (c *Core) count(t *Task, n int) {
	c.states[t.State] += n
	t.lane.states[t.State] += n
	t.job.states[t.State] += n
	if t.links != nil && t.links.parent != nil {
		t.links.parent.links.childStates[t.State] += n
	}
}

// activate claims what a task holds for as long as it is live.
func (c *Core) activate(t *Task) {
	owner := c.tenant(t.Tenant)
	owner.live++
	t.flow = owner.flowIn(t.lane)
	t.lane.live++
	t.lane.bytes += t.bytes()
	if t.UniqueKey != "" {
		c.unique[KeyName{t.Job, t.Tenant, t.UniqueKey}] = t
	}
	if t.pinned() {
		include(&c.worker(t.Step).pinned, t)
	}
	c.keepPredecessors(t, 1)
	c.joinLine(t)
}

// deactivate undoes activate.
func (c *Core) deactivate(t *Task) {
	t.flow.tenant.live--
	c.noteIdle(t.flow.tenant)
	t.flow = nil
	t.lane.live--
	t.lane.bytes -= t.bytes()
	if t.UniqueKey != "" {
		delete(c.unique, KeyName{t.Job, t.Tenant, t.UniqueKey})
	}
	if t.pinned() {
		delete(c.workers[t.Step].pinned, t)
	}
	c.keepPredecessors(t, -1)
	c.leaveLine(t)
}

// bytes is what a task counts for against MaxBytes: its payload and its keys.
func (s *Spec) bytes() int64 {
	return int64(int(s.PayloadSize) + len(s.UniqueKey) + len(s.IdempotencyKey) + len(s.After)*len(s.ID))
}

// release makes a task wait only for its time and its turn.
func (c *Core) release(t *Task) {
	if t.RunAt > c.now {
		c.move(t, task.Delayed)
	} else {
		c.move(t, task.Ready)
	}
}

// place gives a new or revived task its first waiting state.
func (c *Core) place(t *Task) {
	if t.links == nil && t.Origin != Serial && t.Origin != Backfilled {
		c.release(t)
		return
	}
	c.move(t, task.Blocked)
	c.reconsider(t)
}

// end finishes a task and tells whatever waits for it.
func (c *Core) end(t *Task, state task.State, why string) {
	family := t.family()
	if why != t.Error || family != t.Children {
		trail := t.editTrail()
		trail.Error, trail.Children = why, family
	}
	t.FinishedAt, t.Stop = c.now, 0
	c.move(t, state)
	c.tellRelatives(t)
	switch state {
	case task.Succeeded:
		c.followUp(t, t.job.OnSuccess)
	case task.Failed:
		c.followUp(t, t.job.OnFailure)
	default:
	}
}

func (c *Core) expiryTimer(t *Task) *timer {
	expiry := &t.linked().expiry
	if expiry.fire == nil {
		expiry.fire = func() {
			why := "expired at " + c.clock(t.ExpiresAt) + " while it was still waiting"
			if c.yieldPeriod(t) || !c.mustBeCovered(t) {
				c.end(t, task.Skipped, why)
			} else { // a hole in the reports must raise an alert
				c.end(t, task.Failed, why+", and no later run covers its period")
			}
		}
	}
	return expiry
}

// editTrail gives t a Trail of its own, to change before anyone else sees it.
func (t *Task) editTrail() *Trail {
	trail := *t.Trail
	t.Trail = &trail
	return t.Trail
}

// editSpec does the same for the Spec. The payload must be in memory, since the two are stored together.
func (c *Core) editSpec(t *Task) *Spec {
	spec := *t.Spec
	t.Spec = &spec
	t.marks |= specDirty
	c.touch(t)
	return t.Spec
}

func (c *Core) snapshot(t *Task) Snapshot {
	return Snapshot{Record: t.Record, Family: t.family(), Overdue: c.overdue(t)}
}

func (c *Core) overdue(t *Task) bool {
	return t.State == task.Running && c.now > t.StartedAt+int64(t.run.timeout)
}
