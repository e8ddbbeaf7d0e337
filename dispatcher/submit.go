package dispatcher

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

// Submit queues a task of any job, and returns once it is committed. If a key
// names an earlier task, that one is returned, marked Duplicate.
//
// With ErrFull the task is returned too, as rejected. With ErrUnavailable, a
// task.Error whose Task is set may yet be stored: look it up, or submit again WithID.
func (d *Dispatcher) Submit(ctx context.Context, request task.Request) (Task, error) {
	request, err := d.adoptRequest(request)
	if err != nil {
		return Task{}, err
	}
	return d.submitOne(ctx, request)
}

// SubmitBatch queues up to 1,000 tasks, sharing commits. Each is accepted or
// refused alone, and has its outcome in its place. The error is for a batch that is too large.
func (d *Dispatcher) SubmitBatch(ctx context.Context, requests []task.Request) ([]task.Outcome, error) {
	return d.submitMany(ctx, len(requests), func(i int) (task.Request, *task.Error) { return d.adoptRequest(requests[i]) })
}

// adoptRequest checks a payload that came as bytes, and copies what the caller might change.
func (d *Dispatcher) adoptRequest(r task.Request) (task.Request, *task.Error) {
	if err := d.setup.Load().checkPayload(r.Job, r.Payload); err != nil {
		return r, err
	}
	if r.Payload, r.After = bytes.Clone(r.Payload), slices.Clone(r.After); len(r.Payload) == 0 || string(r.Payload) == "null" {
		r.Payload = nil
	}
	return r, nil
}

// prepare checks a request and gives it its id. It reports whether that id is new.
func (d *Dispatcher) prepare(r *task.Request) (minted bool, err *task.Error) {
	if minted = r.ID.IsZero(); minted {
		r.ID = task.NewID()
	}
	keepJitterOff(r)
	if r.Step != "" {
		return minted, task.Errorf(ErrInvalid, "only a spawned child has a step")
	}
	return minted, core.CheckRequest(r, d.options.Now())
}

// keepJitterOff spells "no jitter" as one below a nanosecond, since gob drops a pointer to zero on the way to the leader.
func keepJitterOff(r *task.Request) {
	if r.Jitter != nil && *r.Jitter == 0 {
		r.Jitter = new(task.Duration(1))
	}
}

func (d *Dispatcher) trace(ctx context.Context) string {
	if d.options.Trace == nil {
		return ""
	}
	return clip(d.options.Trace(ctx), 4*task.MaxName)
}

func (d *Dispatcher) submitOne(ctx context.Context, request task.Request) (Task, error) {
	minted, refused := d.prepare(&request)
	if refused != nil {
		return Task{}, refused
	}
	one := &struct {
		core.Submit
		request [1]task.Request
		answer  [1]core.Answer
	}{request: [1]task.Request{request}}
	one.Submit = core.Submit{Requests: one.request[:], Answers: one.answer[:], Trace: d.trace(ctx)}
	err := d.call(ctx, &one.Submit, repeatable)
	result := outcome(request.ID, minted, &one.answer[0], err)
	return result.Task, result.Err
}

func (d *Dispatcher) submitMany(ctx context.Context, n int, request func(int) (task.Request, *task.Error)) ([]task.Outcome, error) {
	if n > task.MaxBatch {
		return nil, task.Errorf(ErrTooLarge, "the batch has %d tasks; the limit is %d", n, task.MaxBatch)
	}
	outcomes, minted := make([]task.Outcome, n), make([]bool, n)
	requests, places := make([]task.Request, 0, n), make([]int, 0, n)
	for i := range n {
		r, err := request(i)
		if err == nil {
			minted[i], err = d.prepare(&r)
		}
		if err != nil {
			outcomes[i].Err = err
			continue
		}
		requests, places = append(requests, r), append(places, i)
	}
	var err error
	for part := range commitSized(requests) {
		m := &core.Submit{Requests: part, Answers: make([]core.Answer, len(part)), Trace: d.trace(ctx)}
		if err == nil {
			err = d.call(ctx, m, repeatable)
		} else if failed, ok := errors.AsType[*unanswered](err); ok {
			// The rest is not sent, so the batch fails within one deadline.
			err = &unanswered{reason: failed.reason, cause: failed.cause}
		}
		for i := range part {
			outcomes[places[i]] = outcome(part[i].ID, minted[places[i]], &m.Answers[i], err)
		}
		places = places[len(part):]
	}
	return outcomes, nil
}

// outcome is what a submission's caller gets. The answer is read only if err is nil.
func outcome(id ID, minted bool, answer *core.Answer, err error) task.Outcome {
	if err != nil {
		if failed, ok := errors.AsType[*unanswered](err); ok && failed.maybe {
			reason := task.Errorf(ErrUnavailable, "%s; task %s may yet be stored", failed.reason.Message, id)
			reason.Task = id
			err = &unanswered{reason: reason, cause: failed.cause, maybe: true}
		}
		return task.Outcome{Err: err}
	}
	if answer.Spec == nil {
		return task.Outcome{Err: answer.Err}
	}
	// A submission that was put to a second leader finds itself there.
	answer.Duplicate = answer.Duplicate && (!minted || answer.ID != id)
	return task.Outcome{Task: answer.View(), Err: refusal(answer.Err)}
}

// partBytes is about the most payload that one command carries.
const partBytes = 4 << 20

// commitSized cuts requests into parts that each fit a commit.
func commitSized(requests []task.Request) iter.Seq[[]task.Request] {
	return parts(requests, func(r *task.Request) int { return len(r.Payload) })
}

func parts[T any](items []T, size func(*T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for len(items) > 0 {
			n := 0
			for total := 0; n < len(items) && n < task.MaxBatch && total < partBytes; n++ {
				total += size(&items[n])
			}
			if !yield(items[:n:n]) {
				return
			}
			items = items[n:]
		}
	}
}
