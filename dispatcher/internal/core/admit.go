package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// Answer is a task, or the reason that there is none. A rejection has both.
type Answer struct {
	Snapshot
	Err *task.Error
}

// Submit admits tasks. Each request has passed CheckRequest and has its ID.
type Submit struct {
	Requests []task.Request
	Trace    string
	// Answers has room for one answer to each request.
	Answers []Answer
}

func (m *Submit) apply(c *Core) bool {
	for i := range m.Requests {
		r, answer := &m.Requests[i], &m.Answers[i]
		if c.duplicate(r, answer) {
			continue
		}
		t, err := c.submit(r, m.Trace)
		if *answer = (Answer{Err: err}); t != nil {
			answer.Snapshot = c.snapshot(t)
		}
	}
	return true
}

// duplicate answers a request that names an earlier task by its id or a key.
func (c *Core) duplicate(r *task.Request, answer *Answer) bool {
	t := c.tasks.get(r.ID)
	if t == nil || t.State == task.Rejected {
		t = nil
		if r.IdempotencyKey != "" {
			if held := c.keys.find(KeyName{r.Job, r.Tenant, r.IdempotencyKey}, c.now); held != nil {
				if t = c.tasks.get(held.ID); t == nil {
					*answer = Answer{Snapshot: held.snapshot()}
					return true
				}
			}
		}
		if t == nil && r.UniqueKey != "" {
			t = c.unique[KeyName{r.Job, r.Tenant, r.UniqueKey}]
		}
	}
	if t != nil {
		*answer = Answer{Snapshot: c.snapshot(t)}
		answer.Duplicate = true
	}
	return t != nil
}

func (c *Core) submit(r *task.Request, trace string) (*Task, *task.Error) {
	j, err := c.checkAgainstState(r, nil)
	if err != nil {
		return nil, err
	}
	owner := c.tenant(r.Tenant)
	if err = owner.checkSubmitRate(j, c.now); err != nil {
		return nil, err
	}
	if r.IdempotencyKey != "" && len(c.keys.byName) >= c.config.History.MaxKeys {
		err = task.Errorf(task.ErrFull, "%d idempotency keys were used in the last 24 hours, which is history.max_keys", len(c.keys.byName))
		err.RetryAfter = time.Minute
		return nil, err
	}
	t := c.build(r, j, nil, trace)
	overflow := cmp.Or(r.OnFull, j.OnFull) == task.Overflow || t.RunAt-c.now > farOff
	if earlier := c.tasks.get(r.ID); earlier == nil {
		err = c.admit(t, overflow)
	} else {
		// It was rejected before, and is being sent again.
		if err = c.room(t, overflow); err == nil {
			err = c.revive(earlier, revival{payload: r.Payload, runAt: t.RunAt, expiresAt: t.ExpiresAt})
		}
		t = earlier
	}
	if err == nil {
		owner.noteSubmission(j, c.now)
	}
	return t, err
}

// checkAgainstState finds the faults that CheckRequest cannot. siblings are ids that are about to exist.
func (c *Core) checkAgainstState(r *task.Request, siblings map[task.ID]bool) (*job, *task.Error) {
	j := c.jobs[r.Job]
	switch {
	case j == nil || !j.declared && len(j.workers) == 0:
		return nil, task.Errorf(task.ErrUnknownJob, "there is no job %q", r.Job)
	case c.store.Full:
		err := task.Errorf(task.ErrFull, "the store is nearly out of room, so no new task is accepted")
		err.RetryAfter = 10 * time.Second
		return nil, err
	case r.Weight > j.lane.base:
		return nil, task.Errorf(task.ErrInvalid, "weight %d is more than lane %s's capacity of %d", r.Weight, j.Lane, j.lane.base)
	}
	for _, id := range r.After {
		// Another tenant's task is not told from a missing one, and its result stays its own.
		if p := c.tasks.get(id); !siblings[id] && (p == nil || p.Tenant != r.Tenant && p.Tenant != "" && r.Tenant != "") {
			return nil, task.Errorf(task.ErrInvalid, "after names task %s, which does not exist, has left history, or is another tenant's", id)
		}
	}
	return j, nil
}

// build makes the task that a request asks for.
func (c *Core) build(r *task.Request, j *job, parent *Task, trace string) *Task {
	spec := Spec{
		ID: r.ID, Job: j.name, Tenant: c.tenant(r.Tenant).name, Lane: j.lane.name, CreatedAt: c.now,
		Weight: int32(cmp.Or(r.Weight, j.Weight)), Priority: cmp.Or(r.Priority, j.Priority),
		Occasion: NoOccasion, Extra: NoExtra,
	}
	if r.Priority != 0 {
		spec.Flags |= OwnPriority
	}
	if r.Weight != 0 {
		spec.Flags |= OwnWeight
	}
	due := c.now + int64(r.Delay)
	if r.RunAt.After(Time(due)) {
		due = Nanos(r.RunAt)
	}
	jitter := j.Jitter
	if r.Jitter != nil {
		jitter = time.Duration(*r.Jitter)
	}
	if jitter > 0 {
		due += c.random.Int64N(int64(jitter))
	}
	expiry := cmp.Or(time.Duration(r.ExpiresAfter), j.ExpiresAfter)
	if parent != nil || len(r.After) > 0 || r.UniqueKey != "" || r.IdempotencyKey != "" || trace != "" || expiry != 0 {
		spec.Extra = &Extra{Step: r.Step, After: slices.Clone(r.After), UniqueKey: r.UniqueKey, IdempotencyKey: r.IdempotencyKey, Trace: trace}
		if expiry != 0 {
			spec.ExpiresAt = due + int64(expiry)
		}
		if parent != nil {
			spec.Parent, spec.Occasion = parent.ID, parent.inherited()
		}
	}
	t := newTask(&spec, r.Payload)
	t.RunAt, t.job, t.lane = due, j, j.lane
	return t
}

func (o *Occasion) inherited() *Occasion {
	if o.Schedule == "" || o.Origin == Inherited {
		return o
	}
	passed := *o
	passed.Origin = Inherited
	return &passed
}

// admit adds a built task, as waiting or as rejected.
func (c *Core) admit(t *Task, overflow bool) *task.Error {
	err := c.room(t, overflow)
	c.add(t)
	if err != nil {
		c.end(t, task.Rejected, err.Message)
		return err
	}
	c.keys.claim(c, t)
	c.place(t)
	return nil
}

// add makes a built task known. It has no state yet.
func (c *Core) add(t *Task) {
	c.seq++
	t.Seq = c.seq
	t.marks |= specDirty
	c.tasks.add(t)
	c.remember(t)
	c.link(t)
}

// room returns the rejection that t's lane has for it, if any.
func (c *Core) room(t *Task, overflow bool) *task.Error {
	l := t.lane
	err := l.lacksRoom(1, t.bytes())
	if err == nil && !overflow {
		err = c.depthRoom(t)
	}
	if err == nil {
		return nil
	}
	l.rejections++
	// The time that a fifth of the queue should take is a fair guess at when there is room again.
	drain := float64(t.job.typical) * float64(l.depth) / float64(5*l.capacity())
	err.Task, err.RetryAfter = t.ID, max(time.Second, time.Duration(min(drain, float64(time.Minute))))
	return err
}

// lacksRoom refuses what would take the lane past its MaxTasks or MaxBytes.
func (l *lane) lacksRoom(tasks int, bytes int64) (err *task.Error) {
	switch {
	case l.live+tasks > l.MaxTasks:
		err = task.Errorf(task.ErrFull, "lane %s is full: it holds its max_tasks of %d", l.name, l.MaxTasks)
	case l.bytes+bytes > l.MaxBytes:
		err = task.Errorf(task.ErrFull, "lane %s is full: it holds its max_bytes of %d", l.name, l.MaxBytes)
	default:
		return nil
	}
	l.markFull()
	return err
}

func (c *Core) depthRoom(t *Task) *task.Error {
	l := t.lane
	f := c.tenant(t.Tenant).flowIn(l)
	share := max(1, l.MaxDepth*4/5)
	if l.depth < l.MaxDepth && (t.Tenant == "" || f.depth < share) {
		return nil
	}
	// Tasks that can start now do not wait, so they take no room.
	c.dispatch()
	l.gauge()
	switch {
	case l.depth >= l.MaxDepth:
		return task.Errorf(task.ErrFull, "lane %s is full: its max_depth of %d tasks are waiting", l.name, l.MaxDepth)
	case t.Tenant != "" && f.depth >= share:
		return task.Errorf(task.ErrFull, "lane %s is full for tenant %s, which may have %d tasks waiting", l.name, t.Tenant, share)
	}
	return nil
}
