package dispatcher

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

// Submit queues a task of any job, and returns once it is committed. If a key
// names an earlier task, that one is returned, marked Duplicate.
//
// With ErrFull the task is returned too, as rejected. With ErrUnavailable, a
// task.Error whose Task is set may yet be stored: look it up, or submit again WithID.
func (d *Dispatcher) Submit(ctx context.Context, request task.Request) (Task, error) {
	return d.submitOne(ctx, func(r *task.Request) *task.Error { return d.adoptRequest(r, &request) })
}

// SubmitBatch queues up to 1,000 tasks, sharing commits. Each is accepted or
// refused alone, and has its outcome in its place. The error is for a batch that is too large.
func (d *Dispatcher) SubmitBatch(ctx context.Context, requests []task.Request) ([]task.Outcome, error) {
	return d.submitMany(ctx, len(requests), func(i int, r *task.Request) *task.Error { return d.adoptRequest(r, &requests[i]) })
}

// adoptRequest checks a payload that came as bytes, and copies what the caller might change.
func (d *Dispatcher) adoptRequest(r, given *task.Request) *task.Error {
	if err := d.setup.Load().checkPayload(given.Job, given.Payload); err != nil {
		return err
	}
	*r = *given
	if r.Payload, r.After = bytes.Clone(r.Payload), slices.Clone(r.After); len(r.Payload) == 0 || string(r.Payload) == "null" {
		r.Payload = nil
	}
	return nil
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
	return minted, core.CheckRequest(r, d.options.Now)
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

// submission is a Submit with room for its requests. It is reused once it has been answered.
type submission struct {
	core.Submit
	// minted says of each request whether its id is new, and places where its outcome goes.
	minted []bool
	places []int
	bytes  int
	call   pendingCall
}

var submissions = sync.Pool{New: func() any { return new(submission) }}

// add builds and checks a request.
func (s *submission) add(d *Dispatcher, place int, build func(*task.Request) *task.Error) *task.Error {
	n := len(s.Requests)
	s.Requests = append(s.Requests, task.Request{})
	r, minted := &s.Requests[n], false
	err := build(r)
	if err == nil {
		minted, err = d.prepare(r)
	}
	if err != nil {
		s.Requests = s.Requests[:n]
		return err
	}
	s.Answers, s.minted, s.places = append(s.Answers, core.Answer{}), append(s.minted, minted), append(s.places, place)
	s.bytes += len(r.Payload)
	return nil
}

// collect waits for the answers, unless the call has failed already, and puts them in their places.
func (s *submission) collect(ctx context.Context, outcomes []task.Outcome, failed error) error {
	if s.call.call != nil {
		failed = s.call.await(ctx)
	}
	for i, place := range s.places {
		outcomes[place] = outcome(s.Requests[i].ID, s.minted[i], &s.Answers[i], failed)
	}
	if failed == nil {
		clear(s.Requests)
		clear(s.Answers)
		*s = submission{Requests: s.Requests[:0], Answers: s.Answers[:0], minted: s.minted[:0], places: s.places[:0]}
		submissions.Put(s)
	}
	return failed
}

func (d *Dispatcher) submitOne(ctx context.Context, build func(*task.Request) *task.Error) (Task, error) {
	s, _ := submissions.Get().(*submission)
	if err := s.add(d, 0, build); err != nil {
		return Task{}, err
	}
	s.Trace = d.trace(ctx)
	s.call = d.begin(ctx, &s.Submit, repeatable|slight)
	var result [1]task.Outcome
	// The outcome has the error.
	_ = s.collect(ctx, result[:], nil)
	return result[0].Task, result[0].Err
}

// A batch goes to the loop in parts, so that one is committed while the next is prepared.
const (
	partTasks = 250
	maxParts  = task.MaxBatch / partTasks
)

func (d *Dispatcher) submitMany(ctx context.Context, n int, build func(int, *task.Request) *task.Error) ([]task.Outcome, error) {
	if n > task.MaxBatch {
		return nil, task.Errorf(ErrTooLarge, "the batch has %d tasks; the limit is %d", n, task.MaxBatch)
	}
	outcomes, trace := make([]task.Outcome, n), d.trace(ctx)
	var sent []*submission
	var failed error
	collect := func() {
		if err := sent[0].collect(ctx, outcomes, failed); err != nil {
			failed = notSent(err)
		}
		sent = sent[1:]
	}
	for i := 0; i < n; {
		s, _ := submissions.Get().(*submission)
		for s.Trace = trace; i < n && len(s.Requests) < partTasks && s.bytes < partBytes; i++ {
			if err := s.add(d, i, func(r *task.Request) *task.Error { return build(i, r) }); err != nil {
				outcomes[i].Err = err
			}
		}
		if len(sent) == maxParts {
			collect()
		}
		// After a failure the rest is not sent, so that the batch fails within one deadline.
		if failed == nil && len(s.Requests) > 0 {
			s.call = d.begin(ctx, &s.Submit, repeatable)
		}
		sent = append(sent, s)
	}
	for len(sent) > 0 {
		collect()
	}
	return outcomes, nil
}

// notSent is err for a submission that never left.
func notSent(err error) error {
	if failed, ok := errors.AsType[*unanswered](err); ok {
		return &unanswered{reason: failed.reason, cause: failed.cause}
	}
	return err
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

// parts cuts items into runs that each fit a commit.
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
