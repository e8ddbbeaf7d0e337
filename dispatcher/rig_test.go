package dispatcher_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

type rawRun = dispatcher.Run[json.RawMessage]

// process is a dispatcher that a test can stop by itself.
type process struct {
	*dispatcher.Dispatcher
	t    *testing.T
	stop func()
}

// launch starts a dispatcher, and stops it when the test ends.
func launch(t *testing.T, options dispatcher.Options) *process {
	t.Helper()
	if options.Store == nil {
		options.Store = memstore.New()
	}
	if options.Logger == nil {
		options.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	d, err := dispatcher.New(options)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := d.Run(ctx); err != nil {
			t.Errorf("Run: %v", err)
		}
	}()
	p := &process{Dispatcher: d, t: t, stop: func() {
		cancel()
		<-stopped
	}}
	t.Cleanup(p.stop)
	return p
}

// oneJob is settings with a single job, "work".
func oneJob(handler dispatcher.Handler, options dispatcher.JobOptions) dispatcher.Settings {
	return dispatcher.Settings{
		Handlers: map[string]dispatcher.Handler{"work": handler},
		Jobs:     map[string]dispatcher.JobOptions{"work": options},
	}
}

func capacity(n int) map[string]dispatcher.LaneOptions {
	return map[string]dispatcher.LaneOptions{"default": {Capacity: n}}
}

// pass moves the fake clock, and lets everything that came due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// sleeper is a handler that takes so long, unless it is cancelled.
func sleeper(d time.Duration) dispatcher.Handler {
	return func(ctx context.Context, _ *rawRun) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// runs counts the calls of a handler, by task.
type runs struct {
	mu sync.Mutex
	by map[task.ID]int
}

func (r *runs) counting(handler dispatcher.Handler) dispatcher.Handler {
	return func(ctx context.Context, run *rawRun) error {
		r.mu.Lock()
		if r.by == nil {
			r.by = map[task.ID]int{}
		}
		r.by[run.ID]++
		r.mu.Unlock()
		return handler(ctx, run)
	}
}

func (r *runs) of(id task.ID) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.by[id]
}

func (r *runs) total() (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, count := range r.by {
		n += count
	}
	return n
}

// must unwraps a call that a test needs to work: must(p.Get(ctx, id))(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// submit queues a task of the job "work", unless the request names another.
func (p *process) submit(r task.Request) task.ID {
	p.t.Helper()
	if r.Job == "" {
		r.Job = "work"
	}
	return must(p.Submit(p.t.Context(), r))(p.t).ID
}

func (p *process) get(id task.ID) task.Task {
	p.t.Helper()
	return must(p.Get(p.t.Context(), id))(p.t)
}

// wait returns a task once it has ended in the given state.
func (p *process) wait(id task.ID, want task.State) task.Task {
	p.t.Helper()
	ended := must(p.Wait(p.t.Context(), id))(p.t)
	if ended.State != want {
		p.t.Fatalf("task ended as %s (%s), want %s", ended.State, ended.Error, want)
	}
	return ended
}

func (p *process) stats() task.Stats {
	p.t.Helper()
	return must(p.Stats(p.t.Context()))(p.t)
}
