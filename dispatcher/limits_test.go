package dispatcher_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// quiet is for tests that would log a line for each of thousands of calls.
var quiet = slog.New(slog.DiscardHandler)

// sized returns JSON of exactly n bytes.
func sized(n int) json.RawMessage { return json.RawMessage(`"` + strings.Repeat("x", n-2) + `"`) }

func nested(levels int) json.RawMessage {
	return json.RawMessage(strings.Repeat("[", levels) + strings.Repeat("]", levels))
}

func errorOf[T any](_ T, err error) error { return err }

func refused(t *testing.T, err error, code task.Code, names string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), names) {
		t.Errorf("got %.300v, want %s with %q", err, code, names)
	}
}

// cost returns the bytes that do allocates, and its time.
func cost(do func()) (uint64, time.Duration) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	began := time.Now()
	do()
	took := time.Since(began)
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc, took
}

// TestInputIsTakenAtEachLimitAndRefusedCheaplyPastIt tries each limit, one more, and far more.
func TestInputIsTakenAtEachLimitAndRefusedCheaplyPastIt(t *testing.T) {
	const mostBytes, mostTime, mostText = 2 << 20, 2 * time.Second, 400
	ctx := t.Context()
	p := launch(t, dispatcher.Options{Logger: quiet, Settings: oneJob(sleeper(0), dispatcher.JobOptions{})})
	ended := p.wait(p.submit(task.Request{}), task.Succeeded).ID
	check(t, p.Pause(ctx, task.ScopeJob, "work", task.Terms{}))
	submit := func(r task.Request) func() error {
		r.Job = "work"
		return func() error { return errorOf(p.Submit(ctx, r)) }
	}
	text := func(n int) string { return strings.Repeat("x", n) }
	const days = int(task.MaxDelay / (24 * time.Hour))
	span := func(days int) task.Duration { return task.Duration(time.Duration(days) * 24 * time.Hour) }

	for name, c := range map[string]struct {
		most, far int
		names     string
		// prepare builds the input, so that what is measured is the call alone.
		prepare func(n int) func() error
	}{
		"payload":         {task.MaxPayload, 32 << 20, "1 MiB", func(n int) func() error { return submit(task.Request{Payload: sized(n)}) }},
		"nesting":         {task.MaxNesting, 500_000, "1000 levels", func(n int) func() error { return submit(task.Request{Payload: nested(n)}) }},
		"tenant":          {task.MaxName, 8 << 20, "256", func(n int) func() error { return submit(task.Request{Tenant: text(n)}) }},
		"unique key":      {task.MaxName, 8 << 20, "256", func(n int) func() error { return submit(task.Request{UniqueKey: text(n)}) }},
		"idempotency key": {task.MaxName, 8 << 20, "256", func(n int) func() error { return submit(task.Request{IdempotencyKey: text(n)}) }},
		"delay":           {days, 100_000, "ten years", func(n int) func() error { return submit(task.Request{Delay: span(n)}) }},
		"jitter":          {days, 100_000, "ten years", func(n int) func() error { return submit(task.Request{Jitter: new(span(n))}) }},
		"expiry":          {days, 100_000, "ten years", func(n int) func() error { return submit(task.Request{ExpiresAfter: span(n)}) }},
		"predecessors": {task.MaxAfter, 1_000_000, "1000", func(n int) func() error {
			after := make([]task.ID, n)
			for i := range after {
				after[i] = ended
			}
			return submit(task.Request{After: after})
		}},
		"batch": {task.MaxBatch, 100_000, "1000", func(n int) func() error {
			requests := make([]task.Request, n)
			return func() error { return errorOf(p.SubmitBatch(ctx, requests)) }
		}},
		"page": {task.MaxBatch, 1 << 30, "1000", func(n int) func() error {
			return func() error { return errorOf(p.List(ctx, task.Query{Limit: n})) }
		}},
		"payload of a retry": {task.MaxPayload, 32 << 20, "1 MiB", func(n int) func() error {
			options := task.RetryOptions{Payload: sized(n), Force: true}
			return func() error { return errorOf(p.Retry(ctx, ended, options)) }
		}},
		"payload of a bulk retry": {task.MaxPayload, 32 << 20, "1 MiB", func(n int) func() error {
			bulk := task.Bulk{Action: task.Retry, Filter: task.Filter{Job: "work"}, Payload: sized(n)}
			return func() error { return errorOf(p.Apply(ctx, bulk)) }
		}},
		"capacity": {task.MaxCapacity, 1 << 30, "1000000", func(n int) func() error {
			return func() error { return p.Resize(ctx, "default", n, task.Terms{}) }
		}},
		"note": {task.MaxNote, 8 << 20, "1000", func(n int) func() error {
			terms := task.Terms{Note: text(n)}
			return func() error { return p.Pause(ctx, task.ScopeTenant, "acme", terms) }
		}},
		"paused tenant": {task.MaxName, 8 << 20, "256", func(n int) func() error {
			name := text(n)
			return func() error { return p.Pause(ctx, task.ScopeTenant, name, task.Terms{}) }
		}},
		"remembered value": {1 << 20, 32 << 20, "1 MiB", func(n int) func() error {
			value := sized(n)
			return func() error { return p.Remember(ctx, "key", value) }
		}},
		"remembered key": {1024, 8 << 20, "1024", func(n int) func() error {
			key := text(n)
			return func() error { return p.Remember(ctx, key, []byte("1")) }
		}},
		"steps": {1000, 100_000, "1000", func(n int) func() error {
			steps := make([]dispatcher.WorkflowStep, n)
			for i := range steps {
				steps[i] = dispatcher.WorkflowStep{Name: fmt.Sprint(i), Job: "work"}
			}
			return func() error { return errorOf(dispatcher.Workflow(steps)) }
		}},
		"name of a step": {task.MaxName, 8 << 20, "256", func(n int) func() error {
			steps := []dispatcher.WorkflowStep{{Name: text(n), Job: "work"}}
			return func() error { return errorOf(dispatcher.Workflow(steps)) }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			check(t, c.prepare(c.most)())
			for _, n := range []int{c.most + 1, c.far} {
				var call func() error
				var err error
				input, _ := cost(func() { call = c.prepare(n) })
				spent, took := cost(func() { err = call() })
				if err == nil || !strings.Contains(err.Error(), c.names) || len(err.Error()) > mostText {
					t.Errorf("%d gave %.500v, want a short refusal that names %q", n, err, c.names)
				}
				// A call may copy its input once, before it looks at it.
				if spent > input+mostBytes || took > mostTime {
					t.Errorf("refusing %d took %d bytes and %s", n, spent, took)
				}
			}
		})
	}
}

func TestAHandlerIsHeldToTheSameLimits(t *testing.T) {
	for name, c := range map[string]struct {
		most  int
		make  func(int) json.RawMessage
		names string
	}{"size": {task.MaxPayload, sized, "1 MiB"}, "nesting": {task.MaxNesting, nested, "1000 levels"}} {
		t.Run(name, func(t *testing.T) {
			outcome := dispatchertest.Call(t, func(_ context.Context, run *rawRun) error {
				for _, err := range []error{run.SetResult(c.make(c.most + 1)), errorOf(run.Spawn("test", c.make(c.most+1)))} {
					if refused(t, err, task.ErrTooLarge, c.names); task.ClassOf(err) != task.ClassPermanent {
						t.Errorf("%v would be retried", err)
					}
				}
				return errors.Join(run.SetResult(c.make(c.most)), errorOf(run.Spawn("test", c.make(c.most))))
			}, nil)
			check(t, outcome.Err)
			equal(t, "children", len(outcome.Spawned), 1)
		})
	}
}

// A payload that is too deep for a page to be decoded would hide every other task on that page.
func TestAPageWithTheDeepestPayloadCanBeDecoded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := launch(t, dispatcher.Options{})
		job := dispatcher.Register(p.Dispatcher, "work", sleeper(0), dispatcher.JobOptions{})
		refused(t, errorOf(job.Submit(t.Context(), nested(9999))), task.ErrTooLarge, "1000 levels")
		must(job.Submit(t.Context(), nested(task.MaxNesting)))(t)
		// Brackets that are side by side, or in a string, are no nesting.
		must(job.Submit(t.Context(), json.RawMessage(`["\\","\"`+strings.Repeat("[", 2000)+`"`+strings.Repeat(",{}", 2000)+"]")))(t)

		var page task.Page
		check(t, json.Unmarshal(must(json.Marshal(must(p.List(t.Context(), task.Query{Bodies: true}))(t)))(t), &page))
		equal(t, "tasks", len(page.Tasks), 2)
	})
}

func TestPausesWatchersAndRememberedValuesAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ctx := launch(t, dispatcher.Options{Logger: quiet}), t.Context()
		for _, c := range []struct {
			most int
			code task.Code
			add  func(name string) error
		}{
			{1000, task.ErrFull, func(string) error { return errorOf(p.Watch(ctx, task.Filter{})) }},
			{10_000, task.ErrTooLarge, func(name string) error { return p.Remember(ctx, name, []byte("1")) }},
			{100_000, task.ErrTooLarge, func(name string) error { return p.Pause(ctx, task.ScopeTenant, name, task.Terms{}) }},
		} {
			for i := range c.most {
				check(t, c.add(fmt.Sprint(i)))
			}
			refused(t, c.add("one more"), c.code, fmt.Sprint(c.most))
			// This ends the watches, whose readers never asked.
			pass(2 * time.Minute)
			check(t, c.add("0"))
		}
		// Paused tenants must not take away the means to deal with an incident.
		check(t, p.Pause(ctx, task.ScopeLane, "default", task.Terms{}))
		check(t, p.Resize(ctx, "default", 1, task.Terms{}))
	})
}

func TestKeysAreRefusedAtTheirLimitUntilADayHasPassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := oneJob(sleeper(0), dispatcher.JobOptions{})
		settings.History = dispatcher.HistoryOptions{Max: 1, MaxKeys: 3}
		p := launch(t, dispatcher.Options{Settings: settings})
		first := p.submit(task.Request{IdempotencyKey: "a"})
		p.submit(task.Request{IdempotencyKey: "b"})
		p.submit(task.Request{IdempotencyKey: "c"})
		pass(time.Hour)
		refused(t, errorOf(p.Submit(t.Context(), task.Request{Job: "work", IdempotencyKey: "d"})), task.ErrFull, "max_keys")
		equal(t, "a repeat", p.submit(task.Request{IdempotencyKey: "a"}), first)
		p.submit(task.Request{})
		pass(23*time.Hour + time.Minute)
		p.submit(task.Request{IdempotencyKey: "d"})
	})
}

func TestABackfillPastItsLimitMakesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := oneJob(sleeper(0), dispatcher.JobOptions{})
		tenants := make([]string, 1000)
		for i := range tenants {
			tenants[i] = fmt.Sprint(i)
		}
		settings.Schedules = []schedule.Schedule{{Name: "hourly", Job: "work", Every: time.Hour, Tenants: tenants}}
		p := launch(t, dispatcher.Options{Settings: settings})
		for _, backfill := range []task.Backfill{
			{Tenant: "1", From: "1971-01-01", To: "1999-12-31"},
			{All: true, From: "1999-12-01", To: "1999-12-21"},
		} {
			refused(t, errorOf(p.Backfill(t.Context(), "hourly", backfill)), task.ErrTooLarge, "10000 slots and 500000 tasks")
		}
		equal(t, "tasks", p.stats().Totals.Received, 0)
	})
}
