package dispatcher_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

func TestFiftySlowTasksFillTheLaneTheSameWayHoweverTheyCome(t *testing.T) {
	for name, submit := range map[string]func(*process, []task.Request) []task.Outcome{
		"as a batch": func(p *process, requests []task.Request) []task.Outcome {
			return must(p.SubmitBatch(p.t.Context(), requests))(p.t)
		},
		"at the same time": func(p *process, requests []task.Request) []task.Outcome {
			outcomes := make([]task.Outcome, len(requests))
			var callers sync.WaitGroup
			for i, r := range requests {
				callers.Go(func() { outcomes[i].Task, outcomes[i].Err = p.Submit(p.t.Context(), r) })
			}
			callers.Wait()
			return outcomes
		},
	} {
		for tenant, want := range map[string]task.Counts{"": {Running: 4, Ready: 20, Rejected: 26}, "acme": {Running: 4, Ready: 16, Rejected: 30}} {
			t.Run(name+"/"+tenant, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					settings := oneJob(sleeper(time.Hour), dispatcher.JobOptions{})
					settings.Lanes = map[string]dispatcher.LaneOptions{"default": {Capacity: 4, MaxDepth: 20}}
					p := launch(t, dispatcher.Options{Settings: settings})
					requests := make([]task.Request, 50)
					for i := range requests {
						requests[i] = task.Request{Job: "work", Tenant: tenant}
					}
					refused := 0
					for _, outcome := range submit(p, requests) {
						if full, ok := errors.AsType[*task.Error](outcome.Err); ok && errors.Is(full, dispatcher.ErrFull) &&
							full.RetryAfter > 0 && outcome.Task.State == task.Rejected {
							refused++
						}
					}
					equal(t, "totals", p.stats().Totals, task.Totals{Received: 50, Counts: want})
					equal(t, "typed refusals", refused, want.Rejected)
				})
			})
		}
	}
}

func TestAKeyMakesOneTaskUnderARace(t *testing.T) {
	for _, key := range []dispatcher.SubmitOption{dispatcher.UniqueKey("k"), dispatcher.IdempotencyKey("k")} {
		synctest.Test(t, func(t *testing.T) {
			p := launch(t, dispatcher.Options{})
			job := dispatcher.Register(p.Dispatcher, "work", sleeper(time.Second), dispatcher.JobOptions{})
			answers := make([]task.Task, 64)
			var callers sync.WaitGroup
			for i := range answers {
				callers.Go(func() { answers[i], _ = job.Submit(t.Context(), nil, key) })
			}
			callers.Wait()
			duplicates := 0
			for _, answer := range answers {
				if equal(t, "id", answer.ID, answers[0].ID); answer.Duplicate {
					duplicates++
				}
			}
			equal(t, "duplicates and tasks", []int{duplicates, p.stats().Totals.Received}, []int{63, 1})
		})
	}
}

func TestABadRequestIsRefusedWithItsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := launch(t, dispatcher.Options{})
		dispatcher.Register(p.Dispatcher, "work", func(context.Context, *dispatcher.Run[Invoice]) error { return nil }, dispatcher.JobOptions{})
		for _, c := range []struct {
			request task.Request
			code    task.Code
			cause   string
		}{
			{task.Request{Job: "other"}, task.ErrUnknownJob, `"other"`},
			{task.Request{Job: "work", Payload: []byte(`{"Month":`)}, task.ErrInvalid, "not valid JSON"},
			{task.Request{Job: "work", Payload: []byte(`{"Month":1}`)}, task.ErrInvalid, "Month"},
			{task.Request{Job: "work", Payload: make([]byte, task.MaxPayload+1)}, task.ErrTooLarge, "1 MiB"},
			{task.Request{Job: "work", Weight: 11}, task.ErrInvalid, "capacity of 10"},
			{task.Request{Job: "work", Tenant: "a\nb"}, task.ErrInvalid, "control character"},
			{task.Request{Job: "work", Delay: 1, RunAt: time.Now()}, task.ErrInvalid, "not both"},
			{task.Request{Job: "work", RunAt: time.Now().AddDate(500, 0, 0)}, task.ErrInvalid, "ten years"},
			{task.Request{Job: "work", After: []task.ID{task.NewID()}}, task.ErrInvalid, "does not exist"},
		} {
			if _, err := p.Submit(t.Context(), c.request); !errors.Is(err, c.code) || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("got %v, want %s with %q", err, c.code, c.cause)
			}
		}
		if _, err := p.SubmitBatch(t.Context(), make([]task.Request, task.MaxBatch+1)); !errors.Is(err, task.ErrTooLarge) {
			t.Errorf("an oversized batch: %v", err)
		}
		equal(t, "tasks made", p.stats().Totals.Received, 0)
	})
}

func TestListPagesThroughEveryTaskNewestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := launch(t, dispatcher.Options{Settings: oneJob(sleeper(0), dispatcher.JobOptions{})})
		var want, got []string
		for i := range 250 {
			if p.submit(task.Request{Tenant: fmt.Sprint(i % 2), Payload: fmt.Append(nil, i)}); i%2 == 1 {
				want = append([]string{fmt.Sprint(i)}, want...)
			}
		}
		pass(time.Second)
		for found, err := range p.All(t.Context(), task.Query{Tenants: []string{"1"}, Limit: 50, Bodies: true}) {
			got = append(got, string(must(found, err)(t).Payload))
		}
		equal(t, "payloads", got, want)
	})
}

func TestBulkActionsTouchOnlyWhatMatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		healed := false
		p := launch(t, dispatcher.Options{Settings: oneJob(func(_ context.Context, run *rawRun) error {
			if !healed {
				return dispatcher.Permanent(errors.New("broken"))
			}
			return run.SetResult(run.Payload)
		}, dispatcher.JobOptions{})})
		mine, other := p.submit(task.Request{Tenant: "acme", Payload: []byte("1")}), p.submit(task.Request{Tenant: "globex"})
		pass(time.Second)
		healed = true
		bulk := task.Bulk{Action: task.Retry, Filter: task.Filter{Tenants: []string{"acme"}}, DryRun: true}
		dry := must(p.Apply(t.Context(), bulk))(t)
		bulk.DryRun = false
		done := must(p.Apply(t.Context(), bulk))(t)
		equal(t, "matched and changed", []int{dry.Matched, dry.Changed, done.Matched, done.Changed}, []int{1, 0, 1, 1})
		equal(t, "its own payload", string(p.wait(mine, task.Succeeded).Result), "1")
		p.wait(other, task.Failed)

		for _, empty := range []task.Filter{{}, {Text: " "}, {IDs: []task.ID{}}, {States: []task.State{0}}, {Since: time.Time{}.Local()}} {
			if _, err := p.Apply(t.Context(), task.Bulk{Action: task.Cancel, Filter: empty}); !errors.Is(err, task.ErrInvalid) {
				t.Errorf("the empty filter %+v: %v", empty, err)
			}
		}
		if _, err := p.Retry(t.Context(), mine, task.RetryOptions{}); !errors.Is(err, task.ErrConflict) {
			t.Errorf("a retry of a success without force: %v", err)
		}
	})
}

func TestAWatcherHearsOfChangesUntilItFallsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := oneJob(sleeper(time.Second), dispatcher.JobOptions{OnFull: task.Overflow})
		p := launch(t, dispatcher.Options{Settings: settings})
		changes := must(p.Watch(t.Context(), task.Filter{}))(t)
		p.submit(task.Request{Delay: task.Duration(time.Second)})
		var states []task.State
		for change, err := range changes {
			if err != nil {
				equal(t, "cut off", errors.Is(err, dispatcher.ErrCutOff), true)
				break
			}
			if states = append(states, change.State); change.State == task.Succeeded {
				flood := make([]task.Request, task.MaxBatch)
				for i := range flood {
					flood[i].Job = "work"
				}
				for range 21 {
					must(p.SubmitBatch(t.Context(), flood))(t)
				}
			}
		}
		equal(t, "states", states, []task.State{task.Delayed, task.Running, task.Succeeded})
	})
}

func TestHistoryLevelsOffInTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := memstore.New()
		settings := oneJob(func(_ context.Context, run *rawRun) error {
			run.Log.Info("working")
			return run.SetResult(1)
		}, dispatcher.JobOptions{})
		settings.History.Max = 100
		p := launch(t, dispatcher.Options{Store: data, Settings: settings})
		for i := range 1000 {
			p.submit(task.Request{Payload: fmt.Append(nil, i)})
		}
		pass(time.Second)
		equal(t, "records", []int{data.Len(store.Tasks), data.Len(store.Details)}, []int{100, 200})
		pass(8 * 24 * time.Hour)
		equal(t, "records after a week", data.Len(store.Tasks)+data.Len(store.Statuses)+data.Len(store.Details), 0)
		p.stop()
		equal(t, "totals", launch(t, dispatcher.Options{Store: data}).stats().Totals, task.Totals{Received: 1000, Succeeded: 1000})
	})
}

func TestSchedulesAndDelaysSurviveRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var periods []task.Period
		settings := oneJob(func(_ context.Context, run *rawRun) error {
			periods = append(periods, run.Period)
			return nil
		}, dispatcher.JobOptions{})
		var ran runs
		settings.Handlers["later"] = ran.counting(sleeper(0))
		settings.Schedules = []schedule.Schedule{{Name: "hourly", Job: "work", Every: time.Hour}}
		options := dispatcher.Options{Store: memstore.New(), Settings: settings}
		midnight := time.Now()
		pass(10 * time.Minute)
		for i := range 9 {
			p := launch(t, options)
			if i == 0 {
				p.submit(task.Request{Job: "later", Delay: task.Duration(2 * time.Hour)})
			}
			pass(20 * time.Minute)
			p.stop()
		}
		at := func(hour int) time.Time { return midnight.Add(time.Duration(hour) * time.Hour) }
		equal(t, "periods", periods, []task.Period{{Start: at(0), End: at(1)}, {Start: at(1), End: at(2)}, {Start: at(2), End: at(3)}})
		equal(t, "runs of the delayed task", ran.total(), 1)
	})
}

func TestAMeteredRetryCountsAsASubmission(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := launch(t, dispatcher.Options{Settings: oneJob(func(context.Context, *rawRun) error { return dispatcher.Permanent(errCut) },
			dispatcher.JobOptions{SubmitRate: task.Rate{Count: 2, Per: time.Minute}})})
		id := p.submit(task.Request{Tenant: "acme"})
		var limited []bool
		for _, metered := range []bool{true, true, false} {
			p.wait(id, task.Failed)
			_, err := p.Retry(t.Context(), id, task.RetryOptions{Metered: metered})
			limited = append(limited, errors.Is(err, task.ErrRateLimited))
		}
		equal(t, "refused", limited, []bool{false, true, false})
	})
}

func TestRegisteringAJobDoesNotCompileTheSchedulesAgain(t *testing.T) {
	settings := dispatcher.Settings{Timezone: "UTC", Schedules: []schedule.Schedule{{Name: "daily", Job: "job0", Every: time.Hour}}}
	d := must(dispatcher.New(dispatcher.Options{Store: memstore.New(), Settings: settings}))(t)
	plan := core.ConfigOf(d).Plan
	dispatcher.Register(d, "job0", sleeper(0), dispatcher.JobOptions{})
	if config := core.ConfigOf(d); config.Plan != plan || len(config.Jobs) != 1 {
		t.Errorf("after a Register the plan is the same: %v; jobs: %v", config.Plan == plan, config.Jobs)
	}
}
