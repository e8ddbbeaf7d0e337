package dispatcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

// maxSpawnBytes bounds the payloads and predecessors of the children of one attempt.
const maxSpawnBytes = 1 << 30

// spawning is the children that an attempt has asked for.
type spawning struct {
	requests []task.Request
	// alike counts the children with the same step, or the same job, tenant and payload.
	alike map[ID]int
	bytes int
}

// Spawn asks for a child task, which takes this one's tenant, priority and
// period unless an option says otherwise. Children are submitted only if the
// handler returns nil, and are accepted as overflow. This task then waits, holding
// no permit, and its handler is called again once they have all ended, with Children set.
//
// A child's id follows from its Step, or else from its job and payload, so a later attempt
// that spawns it again makes no second one. Within an attempt each call makes a child.
func (e *Execution) Spawn(job string, payload any, options ...SubmitOption) (ID, error) {
	d := e.pool.d
	var r task.Request
	err := buildRequest(&r, job, payload, options)
	r.Tenant, r.Priority = cmp.Or(r.Tenant, e.spec.Tenant), cmp.Or(r.Priority, e.spec.Priority)
	if keepJitterOff(&r); err == nil {
		err = core.CheckRequest(&r, d.options.Now)
	}
	if err == nil && r.UniqueKey+r.IdempotencyKey != "" {
		err = task.Errorf(ErrInvalid, "a child takes no key; name it with Step")
	}
	if err != nil {
		return ID{}, Permanent(fmt.Errorf("spawn %s: %w", job, err))
	}
	if r.ID = e.spec.ID.Derive("step " + r.Step); r.Step == "" {
		r.ID = e.spec.ID.Derive("job " + job + "\n" + r.Tenant + "\n" + string(r.Payload))
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.spawning == nil {
		e.spawning = &spawning{alike: map[ID]int{}}
	}
	s := e.spawning
	before, size := s.alike[r.ID], len(r.Payload)+len(r.After)*len(r.ID)
	switch {
	case e.returned:
		return ID{}, errors.New("spawn: the handler has returned")
	case before > 0 && r.Step != "":
		return ID{}, Permanent(task.Errorf(ErrInvalid, "spawn: two children are named %q", r.Step))
	case len(s.requests) >= task.MaxChildren || s.bytes+size > maxSpawnBytes:
		return ID{}, Permanent(task.Errorf(ErrTooLarge, "spawn: a task may have %d children, with 1 GiB of payloads", task.MaxChildren))
	}
	if s.alike[r.ID]++; before > 0 {
		r.ID = r.ID.Derive(strconv.Itoa(before))
	}
	s.requests, s.bytes = append(s.requests, r), s.bytes+size
	return r.ID, nil
}

// Spawned returns the children that this attempt has asked for so far.
func (e *Execution) Spawned() []task.Request {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.spawning == nil {
		return nil
	}
	return append([]task.Request(nil), e.spawning.requests...)
}

// submitChildren sends what Spawn gathered. It outlasts the store's outages, since the handler's work is done.
func (e *Execution) submitChildren() error {
	for requests := range parts(e.Spawned(), func(r *task.Request) int { return len(r.Payload) }) {
		for {
			m := &core.Spawn{Ref: e.ref(), Requests: requests, Pinned: e.pinsChildren}
			err := e.pool.d.call(e.pool.base, m, repeatable)
			if err == nil && m.Err == nil {
				break
			}
			e.mu.Lock()
			interrupted := e.interrupted
			e.mu.Unlock()
			switch {
			case err == nil && (m.Err.Code == ErrFull || m.Err.Code == ErrConflict):
				return fmt.Errorf("spawn: %w", m.Err)
			case err == nil:
				return Permanent(fmt.Errorf("spawn: %w", m.Err))
			case interrupted || !errors.Is(err, ErrUnavailable):
				return fmt.Errorf("spawn: %w", err)
			}
		}
	}
	return nil
}

// Predecessors returns the tasks that this one came after, with their results.
func (e *Execution) Predecessors(ctx context.Context) ([]Task, error) {
	if len(e.After) == 0 {
		return nil, nil
	}
	m := &core.Get{IDs: e.After}
	if err := e.pool.d.call(ctx, m, repeatable); err != nil {
		return nil, err
	}
	found := make([]core.Snapshot, len(m.Answers))
	for i, answer := range m.Answers {
		if found[i] = answer.Snapshot; answer.Err != nil {
			return nil, Permanent(fmt.Errorf("read a predecessor: %w", answer.Err))
		}
		if answer.State != task.Succeeded && e.spec.Flags&core.FollowUp == 0 {
			return nil, fmt.Errorf("read a predecessor: task %s was retried, and is now %s", answer.ID, answer.State)
		}
	}
	return e.pool.d.withBodies(ctx, found)
}

// EachChild yields this task's children, newest first, with their results.
func (e *Execution) EachChild(ctx context.Context) iter.Seq2[Task, error] {
	return e.pool.d.All(ctx, Query{Parent: e.spec.ID, Bodies: true})
}
