// Package dispatchertest helps to test code that uses a dispatcher: Call runs one
// handler, and Start runs a whole dispatcher.
//
// For a fake clock, call Start inside [testing/synctest.Test]. Delays, back-off,
// rates and schedules then take no real time: synctest.Sleep moves the clock, and
// returns once everything that is due has been done.
package dispatchertest

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"testing"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

// Start runs a dispatcher until the test ends. Unless the options say otherwise, its store is in
// memory, it logs to the test, and at the end handlers are cancelled at once. Jobs
// may be registered afterwards; those that a schedule names must be declared in Settings.Jobs.
func Start(t testing.TB, options dispatcher.Options) *dispatcher.Dispatcher {
	t.Helper()
	if options.Store == nil {
		options.Store = memstore.New()
	}
	if options.Logger == nil {
		options.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	if options.ShutdownGrace == 0 {
		options.ShutdownGrace = 1
	}
	d, err := dispatcher.New(options)
	if err != nil {
		t.Fatalf("make the dispatcher: %v", err)
	}
	stopped := make(chan error)
	go func() { stopped <- d.Run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Errorf("run the dispatcher: %v", err)
		}
	})
	if _, err := d.Stats(t.Context()); errors.Is(err, dispatcher.ErrStopped) {
		t.FailNow()
	}
	return d
}

// Outcome is what a handler did.
type Outcome struct {
	// Err is what it returned, or its panic. task.ClassOf tells how it would be treated.
	Err      error
	Result   json.RawMessage
	Progress task.Progress
	Logs     []task.LogLine
	// Spawned is the children that it asked for. They are not run.
	Spawned []task.Request
}

// Call runs a handler once, as a dispatcher would. Each of prepare may first set
// fields of the execution, such as its Tenant, Period or Attempt.
func Call[P any](t testing.TB, handler func(context.Context, *dispatcher.Run[P]) error, payload P, prepare ...func(*dispatcher.Execution)) Outcome {
	t.Helper()
	var outcome Outcome
	returned := false
	d := Start(t, dispatcher.Options{Logger: slog.New(slog.DiscardHandler)})
	job := dispatcher.Register(d, "test", func(ctx context.Context, run *dispatcher.Run[P]) error {
		for _, set := range prepare {
			set(run.Execution)
		}
		outcome.Err = handler(ctx, run)
		outcome.Spawned, returned = run.Spawned(), true
		return dispatcher.Permanent(errors.New("ending here keeps the children from being submitted"))
	}, dispatcher.JobOptions{Retry: dispatcher.RetryPolicy{Attempts: 1}})

	ended, err := job.Submit(t.Context(), payload)
	if err == nil {
		ended, err = d.Wait(t.Context(), ended.ID)
	}
	var logs task.Logs
	if err == nil {
		logs, err = d.Logs(t.Context(), ended.ID, 0)
	}
	if err != nil {
		t.Fatalf("call the handler: %v", err)
	}
	if !returned {
		outcome.Err = &task.Failure{Class: ended.Attempts[0].Class, Err: errors.New(ended.Error)}
	}
	outcome.Result, outcome.Progress, outcome.Logs = ended.Result, ended.Progress, logs.Lines
	return outcome
}
