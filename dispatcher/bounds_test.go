package dispatcher_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

func between(t *testing.T, what string, got, least, most int) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s: got %d, want %d to %d", what, got, least, most)
	}
}

func storedBytes(t *testing.T, s store.Store) (n int) {
	for space := range store.Space(store.Spaces) {
		check(t, s.Load(t.Context(), space, func(key, value []byte) error {
			n += len(key) + len(value)
			return nil
		}))
	}
	return n
}

// liveHeap includes what a memstore holds.
func liveHeap() int {
	// It takes two collections to empty a sync.Pool.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestHistoryIsBoundedInBytesWhateverFillsIt(t *testing.T) {
	const most, each = 1 << 20, 40_000
	long := strings.Repeat("x", each/20)
	for name, c := range map[string]struct {
		request task.Request
		handler dispatcher.Handler
		kept    int
	}{
		"payloads": {task.Request{Payload: sized(each)}, sleeper(0), most},
		"results":  {task.Request{}, func(_ context.Context, run *rawRun) error { return run.SetResult(sized(each)) }, most},
		"errors":   {task.Request{}, func(context.Context, *rawRun) error { return errors.New(long) }, most},
		"logs": {task.Request{}, func(_ context.Context, run *rawRun) error {
			for range 20 {
				run.Log.Info(long)
			}
			return nil
		}, most},
		"rejections": {task.Request{Payload: sized(2 * each)}, sleeper(0), most / 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				data := memstore.New()
				settings := oneJob(c.handler, dispatcher.JobOptions{Retry: dispatcher.RetryPolicy{Attempts: 20, Backoff: 1}})
				settings.History.MaxBytes, settings.Lanes = most, map[string]dispatcher.LaneOptions{"default": {MaxBytes: each}}
				p := launch(t, dispatcher.Options{Store: data, Logger: quiet, Settings: settings})
				p.stats()
				before := liveHeap()
				for c.request.Job = "work"; p.stats().Totals.Received < 200; pass(time.Second) {
					_, err := p.Submit(t.Context(), c.request)
					equal(t, "rejected", errors.Is(err, task.ErrFull), name == "rejections")
				}
				between(t, "bytes in the store", storedBytes(t, data), c.kept*8/10, c.kept*11/10)
				between(t, "bytes in memory", max(0, liveHeap()-before), 0, 3*most)
			})
		})
	}
}

func TestATaskKeepsOnlyItsLatestErrorsAndLogs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data, long := memstore.New(), strings.Repeat("é", 10_000)
		p := launch(t, dispatcher.Options{Store: data, Logger: quiet, Settings: oneJob(func(_ context.Context, run *rawRun) error {
			for range 20 {
				run.Log.Info(long)
				run.Progress(long, 1, 2)
			}
			return errors.New(long)
		}, dispatcher.JobOptions{Retry: dispatcher.RetryPolicy{Attempts: 50, Backoff: 1}})})
		ended := p.wait(p.submit(task.Request{}), task.Failed)
		equal(t, "errors kept, and the oldest", []int{len(ended.Attempts), ended.Attempts[0].Number}, []int{20, 31})
		between(t, "bytes of an error", len(ended.Attempts[0].Error), 1990, 2010)
		between(t, "bytes of a step", len(ended.Progress.Step), 250, 260)
		lines := must(p.Logs(t.Context(), ended.ID, 0))(t).Lines
		equal(t, "the oldest attempt with a log", lines[0].Attempt, 41)
		between(t, "bytes of a line", len(lines[0].Message), 8<<10-10, 8<<10+10)
		between(t, "bytes in the store", storedBytes(t, data), 10*48<<10, 10*64<<10+20*2100)
	})
}

func TestTenantsAreForgottenOnceIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := oneJob(sleeper(0), dispatcher.JobOptions{SubmitRate: task.Rate{Count: 1, Per: 5 * time.Minute}})
		settings.History.Max = 10
		p := launch(t, dispatcher.Options{Settings: settings})
		requests, tenants := make([]task.Request, task.MaxBatch), 0
		flood := func() int {
			for range 10 {
				for i := range requests {
					tenants++
					requests[i] = task.Request{Job: "work", Tenant: fmt.Sprintf("%256d", tenants)}
				}
				check(t, must(p.SubmitBatch(t.Context(), requests))(t)[0].Err)
			}
			pass(2 * time.Minute)
			refused(t, errorOf(p.Submit(t.Context(), requests[0])), task.ErrRateLimited, "try again")
			pass(5 * time.Minute)
			return liveHeap()
		}
		// The first flood sizes the maps and queues. The names alone of the next two are 5 MB.
		first := flood()
		flood()
		between(t, "bytes gained", max(0, flood()-first), 0, 1<<20)
	})
}

func TestEveryWayIntoALaneStopsAtItsLimits(t *testing.T) {
	payload := sized(1000)
	// Each tries to put 20 tasks with the payload in the lane, and returns how many were visibly refused.
	for name, fill := range map[string]func(*process) int{
		"overflow": func(p *process) int {
			for range 20 {
				_, _ = p.Submit(p.t.Context(), task.Request{Job: "held", Payload: payload, OnFull: task.Overflow})
			}
			return p.stats().Totals.Rejected
		},
		"a schedule": func(p *process) int {
			pass(20*time.Hour + 30*time.Minute)
			return p.stats().Totals.Rejected
		},
		"a backfill": func(p *process) int {
			return must(p.Backfill(p.t.Context(), "hourly", task.Backfill{From: "1999-12-31", To: "1999-12-31"}))(p.t).Rejected - 4
		},
		"children": func(p *process) int {
			for range 20 {
				p.submit(task.Request{Job: "parent"})
			}
			pass(time.Second)
			return p.stats().Totals.Failed
		},
		"a tenant's retries": func(p *process) (n int) {
			for range 20 {
				made, _ := p.Submit(p.t.Context(), task.Request{Job: "held", Payload: payload})
				if errors.Is(errorOf(p.Retry(p.t.Context(), made.ID, task.RetryOptions{Metered: true})), task.ErrFull) {
					n++
				}
			}
			return n
		},
		"retries with a larger payload": func(p *process) int {
			for range 20 {
				must(p.Cancel(p.t.Context(), p.submit(task.Request{Job: "held"})))(p.t)
			}
			bulk := task.Bulk{Action: task.Retry, Filter: task.Filter{Job: "held"}, Payload: payload}
			return len(must(p.Apply(p.t.Context(), bulk))(p.t).Errors)
		},
	} {
		for limit, lane := range map[string]dispatcher.LaneOptions{"max_tasks": {MaxTasks: 10}, "max_bytes": {MaxBytes: 10_000}} {
			t.Run(name+"/"+limit, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					p := launch(t, dispatcher.Options{Logger: quiet,
						Lanes: map[string]dispatcher.LaneOptions{"small": lane},
						Jobs:  map[string]dispatcher.JobOptions{"held": {Lane: "small"}, "parent": {Retry: dispatcher.RetryPolicy{Attempts: 1}}},
						Handlers: map[string]dispatcher.Handler{
							"parent": func(_ context.Context, run *rawRun) error { return errorOf(run.Spawn("held", payload)) },
						},
						Schedules: []schedule.Schedule{
							{Name: "hourly", Job: "held", Payload: payload, Every: time.Hour, Overlap: schedule.OverlapAllow},
						}})
					equal(t, "refusals", fill(p), 10)
					equal(t, "bytes in the lane", p.stats().Lanes[2].Bytes, 10_000)
				})
			})
		}
	}
}

func TestAFollowUpMeetsItsLanesLimitAndCanBeRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := oneJob(func(_ context.Context, run *rawRun) error { return run.SetResult(1) }, dispatcher.JobOptions{OnSuccess: "tell"})
		settings.Lanes = map[string]dispatcher.LaneOptions{"small": {MaxDepth: 1, MaxTasks: 10}}
		settings.Jobs["tell"] = dispatcher.JobOptions{Lane: "small"}
		settings.Handlers["tell"] = func(ctx context.Context, run *rawRun) error { return errorOf(run.Predecessors(ctx)) }
		p := launch(t, dispatcher.Options{Settings: settings})
		check(t, p.Pause(t.Context(), task.ScopeLane, "small", task.Terms{}))
		for range 20 {
			p.wait(p.submit(task.Request{}), task.Succeeded)
		}
		equal(t, "follow-ups", p.stats().Lanes[2].States, task.Counts{Ready: 10, Rejected: 10})
		must(p.Apply(t.Context(), task.Bulk{Action: task.Retry, Filter: task.Filter{Job: "tell"}}))(t)
		check(t, p.Resume(t.Context(), task.ScopeLane, "small"))
		pass(time.Second)
		equal(t, "follow-ups, once retried", p.stats().Lanes[2].States, task.Counts{Succeeded: 20})
	})
}

// metered counts the bytes that a replica sends.
type metered struct {
	store.Shared
	inner store.Transport
	sent  atomic.Int64
}

func (m *metered) Transport() store.Transport { return m }

func (m *metered) Send(ctx context.Context, to string, message []byte) error {
	m.sent.Add(int64(len(message)))
	return m.inner.Send(ctx, to, message)
}

func (m *metered) Listen(ctx context.Context, self string, receive func([]byte)) error {
	return m.inner.Listen(ctx, self, receive)
}

func TestAFollowerIsSentNoPayloadThatItDidNotAskFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ctx := newFleet(t), t.Context()
		shared := f.network.Join(f.data.Connect())
		leader := &metered{Shared: shared, inner: shared.Transport()}
		settings := dispatcher.Settings{
			Jobs:      map[string]dispatcher.JobOptions{"work": {}},
			Schedules: []schedule.Schedule{{Name: "hourly", Job: "work", Payload: sized(task.MaxPayload), Every: time.Hour}},
		}
		launch(t, dispatcher.Options{Store: leader, Settings: settings}).stats()
		follower := f.add(dispatcher.Options{Settings: settings})
		for what, call := range []func() error{
			func() error {
				return errorOf(follower.Backfill(ctx, "hourly", task.Backfill{From: "1999-12-31", To: "1999-12-31"}))
			},
			func() error { return errorOf(follower.List(ctx, task.Query{})) },
			func() error { return errorOf(follower.Apply(ctx, task.Bulk{Action: task.Cancel, DryRun: true})) },
		} {
			leader.sent.Store(0)
			check(t, call())
			between(t, fmt.Sprint("bytes sent for call ", what), int(leader.sent.Load()), 1, 100_000)
		}
		page := must(follower.List(ctx, task.Query{Bodies: true}))(t)
		equal(t, "tasks in a page with bodies, and bytes in one", []int{len(page.Tasks), len(page.Tasks[0].Payload)}, []int{8, task.MaxPayload})
	})
}
