package dispatcher

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

type actorKey struct{}

// WithActor names who is making the changes asked for with ctx. The name goes in
// the log's audit lines, on pauses, and on cancelled tasks.
func WithActor(ctx context.Context, who string) context.Context {
	return context.WithValue(ctx, actorKey{}, clip(who, task.MaxName))
}

func actor(ctx context.Context) string {
	who, _ := ctx.Value(actorKey{}).(string)
	return who
}

func (d *Dispatcher) audit(ctx context.Context, action string, attrs ...any) {
	d.log.InfoContext(ctx, "audit", append([]any{"action", action, "by", cmp.Or(actor(ctx), "the program")}, attrs...)...)
}

// stopWait is how long Cancel gives a handler to return, so that its answer usually shows the outcome.
const stopWait = time.Second

// Cancel ends a task, and its children; its dependents are skipped. A running
// handler's context is cancelled. If it has not returned within a second, the
// task is returned as still running and Stopping, and ends as cancelled when it does.
func (d *Dispatcher) Cancel(ctx context.Context, id ID) (Task, error) {
	t, err := d.actOn(ctx, &core.Act{Action: task.Cancel, Targets: []core.Target{{ID: id}}})
	if err == nil && t.State == task.Running {
		brief, cancel := context.WithTimeout(ctx, stopWait)
		defer cancel()
		if ended, err := d.Wait(brief, id); err == nil {
			return ended, nil
		}
	}
	return t, err
}

// Requeue stops a running task and gives its attempt back, or ends a task's back-off.
func (d *Dispatcher) Requeue(ctx context.Context, id ID) (Task, error) {
	return d.actOn(ctx, &core.Act{Action: task.Requeue, Targets: []core.Target{{ID: id}}})
}

// Retry runs an ended task again, with its id and period, today's settings and fresh
// attempts. Its children that did not succeed are retried too, and the dependents that were skipped for it are revived.
// A new payload for a task that has children is an ErrConflict.
func (d *Dispatcher) Retry(ctx context.Context, id ID, options task.RetryOptions) (Task, error) {
	t, err := d.Get(ctx, id)
	if err != nil {
		return Task{}, err
	}
	if len(options.Payload) > 0 {
		if err := d.setup.Load().checkPayload(t.Job, options.Payload); err != nil {
			return Task{}, err
		}
		t.Payload = bytes.Clone(options.Payload)
	}
	return d.actOn(ctx, &core.Act{Action: task.Retry, Force: options.Force, Metered: options.Metered, Targets: []core.Target{{ID: id, Payload: t.Payload}}})
}

func (d *Dispatcher) actOn(ctx context.Context, m *core.Act) (Task, error) {
	m.By = actor(ctx)
	if err := d.call(ctx, m, 0); err != nil {
		return Task{}, err
	}
	answer := &m.Answers[0]
	if answer.Err != nil {
		return Task{}, answer.Err
	}
	d.audit(ctx, string(m.Action), "task", answer.ID, "job", answer.Job, "tenant", answer.Tenant)
	return answer.View(), nil
}

// maxBulkErrors is how many refusals a BulkResult quotes.
const maxBulkErrors = 10

// Apply cancels, retries or requeues every task that matches a filter and is in a
// state that allows it. An empty filter is refused, but for a dry run. After an
// error, the result says how many had been changed.
func (d *Dispatcher) Apply(ctx context.Context, bulk task.Bulk) (task.BulkResult, error) {
	if err := d.checkBulk(&bulk); err != nil {
		return task.BulkResult{}, err
	}
	selected := &core.Select{Bulk: bulk}
	if err := d.call(ctx, selected, patient|readOnly); err != nil {
		return task.BulkResult{}, err
	}
	result := task.BulkResult{Matched: selected.Matched, Sample: headers(selected.Sample)}
	if selected.Err != nil || bulk.DryRun {
		return result, refusal(selected.Err)
	}
	defer func() { d.audit(ctx, string(bulk.Action), "matched", result.Matched, "changed", result.Changed) }()
	if bulk.Action == task.Retry {
		// Predecessors must be revived before their dependents.
		slices.Reverse(selected.Picks)
	}
	for picks := range parts(selected.Picks, func(p *core.Pick) int { return max(int(p.PayloadSize), len(bulk.Payload)) }) {
		if err := d.applyTo(ctx, &bulk, picks, &result); err != nil {
			return result, err
		}
	}
	return result, nil
}

func (d *Dispatcher) checkBulk(bulk *task.Bulk) *task.Error {
	matcher, err := core.NewMatcher(bulk.Filter)
	switch {
	case err != nil:
		return err
	case bulk.Action != task.Cancel && bulk.Action != task.Retry && bulk.Action != task.Requeue:
		return task.Errorf(ErrInvalid, "%.40q is not an action; use cancel, retry or requeue", bulk.Action)
	case !bulk.DryRun && matcher.MatchesAll():
		return task.Errorf(ErrInvalid, "the filter is empty; to %s every task, list the states", bulk.Action)
	case len(bulk.Payload) == 0:
		return nil
	case bulk.Action != task.Retry || bulk.Filter.Job == "":
		return task.Errorf(ErrInvalid, "a new payload goes only with a retry whose filter names a job")
	}
	bulk.Payload = bytes.Clone(bulk.Payload)
	return d.setup.Load().checkPayload(bulk.Filter.Job, bulk.Payload)
}

func (d *Dispatcher) applyTo(ctx context.Context, bulk *task.Bulk, picks []core.Pick, result *task.BulkResult) error {
	m := &core.Act{Action: bulk.Action, Force: bulk.Force, Metered: bulk.Metered, By: actor(ctx), Targets: make([]core.Target, len(picks))}
	ids := make([]ID, len(picks))
	for i, pick := range picks {
		ids[i], m.Targets[i] = pick.ID, core.Target{ID: pick.ID, FinishedAt: pick.FinishedAt}
		if len(bulk.Payload) > 0 {
			m.Targets[i].Payload = bulk.Payload
		}
	}
	if bulk.Action == task.Retry && len(bulk.Payload) == 0 {
		payloads, err := d.payloads(ctx, ids)
		if err != nil {
			return err
		}
		for i, payload := range payloads {
			m.Targets[i].Payload = payload
		}
	}
	if err := d.call(ctx, m, 0); err != nil {
		return err
	}
	for i := range m.Answers {
		// One that a relative's retry has revived already counts as changed.
		if answer := &m.Answers[i]; answer.Err == nil || bulk.Action == task.Retry && answer.State.Live() {
			result.Changed++
		} else if len(result.Errors) < maxBulkErrors {
			result.Errors = append(result.Errors, answer.Err.Message)
		}
	}
	return nil
}
