package dispatcher

import (
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// Job submits the tasks of a job whose payload is a P.
type Job[P any] struct {
	d    *Dispatcher
	name string
	err  error
}

// Register gives a job its handler. The payload travels as JSON. It may be called
// before or during Run. A fault in the options is returned by Run and by the Job's methods.
//
// The handler's context ends at the job's timeout, and when the task is cancelled
// or the dispatcher shuts down. An error is retried, unless it is Permanent.
func Register[P any](d *Dispatcher, name string, handler func(context.Context, *Run[P]) error, options JobOptions) *Job[P] {
	decode := func(payload []byte, into *P) error {
		if len(payload) == 0 {
			return nil
		}
		if err := jsonv2.Unmarshal(payload, into, payloadRules); err != nil {
			return fmt.Errorf("the payload does not fit job %s: %w", name, err)
		}
		return nil
	}
	return &Job[P]{d: d, name: name, err: d.register(name, registration{
		options: options,
		fits:    func(payload []byte) error { return decode(payload, new(P)) },
		handler: func(ctx context.Context, raw *Run[json.RawMessage]) error {
			run := &Run[P]{Execution: raw.Execution}
			if err := decode(raw.Payload, &run.Payload); err != nil {
				return Permanent(err)
			}
			return handler(ctx, run)
		},
	})}
}

// payloadRules are encoding/json's, but a number that the payload's type leaves untyped keeps every digit.
var payloadRules = jsonv2.JoinOptions(json.DefaultOptionsV1(),
	jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(func(from *jsontext.Decoder, into *any) error {
		if from.PeekKind() != jsontext.KindNumber {
			return errors.ErrUnsupported
		}
		digits, err := from.ReadValue()
		*into = json.Number(digits)
		return err
	})))

// Name returns the job's name.
func (j *Job[P]) Name() string { return j.name }

// Submit queues a task, and returns once it is committed. See Dispatcher.Submit.
func (j *Job[P]) Submit(ctx context.Context, payload P, options ...SubmitOption) (Task, error) {
	if j.err != nil {
		return Task{}, j.err
	}
	return j.d.submitOne(ctx, func(r *task.Request) *task.Error { return buildRequest(r, j.name, &payload, options) })
}

// Item is one task of a batch.
type Item[P any] struct {
	Payload P
	Options []SubmitOption
}

// SubmitBatch queues up to 1,000 tasks. See Dispatcher.SubmitBatch.
func (j *Job[P]) SubmitBatch(ctx context.Context, items []Item[P]) ([]task.Outcome, error) {
	if j.err != nil {
		return nil, j.err
	}
	return j.d.submitMany(ctx, len(items), func(i int, r *task.Request) *task.Error {
		return buildRequest(r, j.name, &items[i].Payload, items[i].Options)
	})
}

func buildRequest(r *task.Request, job string, payload any, options []SubmitOption) *task.Error {
	r.Job = job
	for _, option := range options {
		option(r)
	}
	encoded, err := json.Marshal(payload)
	if err != nil {
		return task.Errorf(ErrInvalid, "the payload cannot be written as JSON: %v", err)
	}
	if string(encoded) != "null" {
		r.Payload = encoded
	}
	return nil
}

// SubmitOption sets one field of a task.Request, which describes each.
type SubmitOption func(*task.Request)

// Tenant says whose task it is. Tenants share a lane fairly.
func Tenant(name string) SubmitOption { return func(r *task.Request) { r.Tenant = name } }

// Priority overrides the job's.
func Priority(p task.Priority) SubmitOption { return func(r *task.Request) { r.Priority = p } }

// Weight overrides the job's.
func Weight(n int) SubmitOption { return func(r *task.Request) { r.Weight = n } }

// Delay holds the task for so long.
func Delay(d time.Duration) SubmitOption { return func(r *task.Request) { r.Delay = task.Duration(d) } }

// RunAt holds the task until then.
func RunAt(t time.Time) SubmitOption { return func(r *task.Request) { r.RunAt = t } }

// Jitter adds a random delay below d, in place of the job's.
func Jitter(d time.Duration) SubmitOption {
	return func(r *task.Request) { r.Jitter = new(task.Duration(d)) }
}

// ExpiresAfter skips the task if it is still waiting this long after it was due.
func ExpiresAfter(d time.Duration) SubmitOption {
	return func(r *task.Request) { r.ExpiresAfter = task.Duration(d) }
}

// UniqueKey returns the earlier task with this key, tenant and job while that one is live.
func UniqueKey(key string) SubmitOption { return func(r *task.Request) { r.UniqueKey = key } }

// IdempotencyKey returns the earlier task with this key, tenant and job for 24 hours, ended or not.
func IdempotencyKey(key string) SubmitOption { return func(r *task.Request) { r.IdempotencyKey = key } }

// After holds the task until these have succeeded. If one does not, it is skipped, until that one is retried.
func After(ids ...ID) SubmitOption {
	return func(r *task.Request) { r.After = append(r.After, ids...) }
}

// Overflow accepts the task even if its lane is at its MaxDepth.
func Overflow() SubmitOption { return func(r *task.Request) { r.OnFull = task.Overflow } }

// WithID gives the task an id: the one in an ErrUnavailable, to send an uncertain submission again.
func WithID(id ID) SubmitOption { return func(r *task.Request) { r.ID = id } }

// Step names a spawned child.
func Step(name string) SubmitOption { return func(r *task.Request) { r.Step = name } }
