package dispatcher_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

func classes(t task.Task) []task.Class {
	var all []task.Class
	for _, attempt := range t.Attempts {
		all = append(all, attempt.Class)
	}
	return all
}

func TestAHandlerPastItsTimeoutKeepsItsPermit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran runs
		settings := oneJob(ran.counting(func(ctx context.Context, _ *rawRun) error {
			time.Sleep(10 * time.Second)
			return ctx.Err()
		}), dispatcher.JobOptions{Timeout: time.Second, Retry: dispatcher.RetryPolicy{Attempts: 2, Backoff: time.Millisecond}})
		settings.Lanes = capacity(1)
		p := launch(t, dispatcher.Options{Settings: settings})
		id := p.submit(task.Request{})
		pass(9 * time.Second)
		lane := p.stats().Lanes[1]
		equal(t, "runs, permits and overdue handlers", []int{ran.total(), lane.InUse, lane.Overdue}, []int{1, 1, 1})
		equal(t, "overdue", p.get(id).Overdue, true)
		equal(t, "attempts", classes(p.wait(id, task.Failed)), []task.Class{task.ClassTimeout, task.ClassTimeout})
	})
}

type brokenError struct{ text *string }

func (e *brokenError) Error() string { return *e.text }

func TestAHandlerThatBreaksFailsOneAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		breaks func() error
		want   string
	}{
		"panic":              {func() error { panic("boom") }, "panic: boom"},
		"goexit":             {func() error { runtime.Goexit(); return nil }, "runtime.Goexit"},
		"panic in its error": {func() error { return new(brokenError) }, "nil pointer"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				settings := oneJob(func(_ context.Context, run *rawRun) error {
					if run.Attempt == 1 {
						return c.breaks()
					}
					return nil
				}, dispatcher.JobOptions{})
				settings.Lanes = capacity(1)
				p := launch(t, dispatcher.Options{Settings: settings})
				ended := p.wait(p.submit(task.Request{}), task.Succeeded)
				equal(t, "attempts", classes(ended), []task.Class{task.ClassPanic})
				if got := ended.Attempts[0].Error; !strings.Contains(got, c.want) {
					t.Errorf("error %q lacks %q", got, c.want)
				}
			})
		})
	}
}

func TestEachClassOfErrorHasItsOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran runs
		p := launch(t, dispatcher.Options{Settings: oneJob(ran.counting(func(_ context.Context, run *rawRun) error {
			err := errors.New("no")
			return map[string]error{"1": err, "2": dispatcher.Permanent(err), "3": dispatcher.UnavailableFor(err, time.Hour)}[string(run.Payload)]
		}), dispatcher.JobOptions{})})
		for payload, want := range map[string]int{"1": 5, "2": 1, "3": 25} {
			ended := p.wait(p.submit(task.Request{Payload: []byte(payload)}), task.Failed)
			equal(t, "runs with payload "+payload, ran.of(ended.ID), want)
		}
	})
}

func TestShutdownGivesAttemptsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := memstore.New()
		var ran runs
		settings := oneJob(ran.counting(func(ctx context.Context, run *rawRun) error {
			if run.Attempt < 3 {
				return errors.New("not yet")
			}
			return sleeper(time.Minute)(ctx, run)
		}), dispatcher.JobOptions{Retry: dispatcher.RetryPolicy{Attempts: 3, Backoff: time.Millisecond}})
		settings.Handlers["once"], settings.Jobs["once"] = sleeper(time.Minute), dispatcher.JobOptions{Retry: dispatcher.RetryPolicy{Attempts: 1}}
		settings.Handlers["brief"] = sleeper(2 * time.Second)
		options := dispatcher.Options{Store: data, Settings: settings, ShutdownGrace: 2 * time.Second}
		first := launch(t, options)
		last, once, brief := first.submit(task.Request{}), first.submit(task.Request{Job: "once"}), first.submit(task.Request{Job: "brief"})
		dueInGrace := first.submit(task.Request{Delay: task.Duration(2 * time.Second)})
		pass(time.Second)

		began := time.Now()
		first.stop()
		equal(t, "time to stop", time.Since(began), 2*time.Second)
		equal(t, "starts during the grace", ran.of(dueInGrace), 0)
		if _, err := first.Submit(t.Context(), task.Request{Job: "work"}); !errors.Is(err, dispatcher.ErrStopped) {
			t.Errorf("Submit after the end: %v", err)
		}

		second := launch(t, options)
		synctest.Wait()
		again := second.get(last)
		equal(t, "the last attempt, at once", fmt.Sprint(again.State, again.Attempt), "running 3")
		second.wait(once, task.Failed)
		equal(t, "attempts of one that fitted the grace", second.wait(brief, task.Succeeded).Attempt, 1)
		second.wait(last, task.Succeeded)
	})
}

func TestACancelledTaskStaysCancelledThroughACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := memstore.New()
		var ran runs
		settings := oneJob(ran.counting(func(ctx context.Context, _ *rawRun) error {
			<-ctx.Done()
			time.Sleep(10 * time.Second)
			return errors.New("worth a retry")
		}), dispatcher.JobOptions{})
		link := data.Connect()
		first := launch(t, dispatcher.Options{Store: link, Settings: settings})
		id := first.submit(task.Request{})
		synctest.Wait()
		equal(t, "stopping", must(first.Cancel(dispatcher.WithActor(t.Context(), "ops"), id))(t).Stopping, true)
		link.Fail(errCut)

		second := launch(t, dispatcher.Options{Store: data, Settings: settings})
		pass(time.Minute)
		equal(t, "error", second.wait(id, task.Cancelled).Error, "cancelled by ops")
		equal(t, "runs", ran.total(), 1)
	})
}

func TestATaskCancelledWhileItsStartCommitsIsNotLaunched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := memstore.New()
		var ran runs
		p := launch(t, dispatcher.Options{Store: data, Settings: oneJob(ran.counting(sleeper(0)), dispatcher.JobOptions{})})
		id := p.submit(task.Request{Delay: task.Duration(time.Second)})
		data.Hold()
		pass(time.Second)
		time.AfterFunc(time.Millisecond, data.Heal)
		equal(t, "state", must(p.Cancel(t.Context(), id))(t).State, task.Cancelled)
		equal(t, "runs", ran.total(), 0)
	})
}

func TestAPayloadKeepsItsValuesThroughRetryAndRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const payload = `{"id":9007199254740993,"tags":[]}`
		data := memstore.New()
		start := func() *process {
			p := launch(t, dispatcher.Options{Store: data})
			dispatcher.Register(p.Dispatcher, "work", func(_ context.Context, run *dispatcher.Run[map[string]any]) error {
				if run.Attempt == 1 {
					return errors.New("once more")
				}
				return run.SetResult(run.Payload)
			}, dispatcher.JobOptions{})
			return p
		}
		first := start()
		id := first.submit(task.Request{Payload: []byte(payload), Delay: task.Duration(time.Second)})
		pass(2 * time.Second)
		first.stop()
		second := start()
		second.wait(id, task.Succeeded)
		ended := second.get(id)
		equal(t, "payload and result", []string{string(ended.Payload), string(ended.Result)}, []string{payload, payload})
	})
}

func TestALogKeepsItsHeadAndItsTail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lines = 20_000
		p := launch(t, dispatcher.Options{Settings: oneJob(func(_ context.Context, run *rawRun) error {
			log := run.Log.With("job", run.Job).WithGroup("row")
			for i := range lines {
				if log.Info("read", "n", i); i == 0 {
					time.Sleep(time.Second)
				}
			}
			return nil
		}, dispatcher.JobOptions{})})
		id := p.submit(task.Request{})
		pass(time.Second / 2)
		early := must(p.Logs(t.Context(), id, 0))(t)
		equal(t, "while running", fmt.Sprint(len(early.Lines), early.Ended, early.Lines[0].Message), "1 falseread job=work row.n=0")

		p.wait(id, task.Succeeded)
		rest := must(p.Logs(t.Context(), id, early.Next))(t).Lines
		equal(t, "the next line", rest[0].Message, "read job=work row.n=1")
		equal(t, "the last line", rest[len(rest)-1].Message, fmt.Sprint("read job=work row.n=", lines-1))
		gap := fmt.Sprintf("%d lines were left out here", lines-len(rest))
		if text := string(must(json.Marshal(rest))(t)); len(rest) > lines/5 || !strings.Contains(text, gap) {
			t.Errorf("%d lines were kept, and none says %q", len(rest), gap)
		}
	})
}

func TestMiddlewareWrapsInOrderAndSeesTheTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen []string
		named := func(name string) dispatcher.Middleware {
			return func(next dispatcher.Handler) dispatcher.Handler {
				return func(ctx context.Context, run *rawRun) error {
					seen = append(seen, name+" "+run.Trace)
					return next(ctx, run)
				}
			}
		}
		p := launch(t, dispatcher.Options{
			Settings: oneJob(sleeper(0), dispatcher.JobOptions{}), Middleware: []dispatcher.Middleware{named("outer"), named("inner")},
			Trace: func(context.Context) string { return "trace" },
		})
		p.wait(p.submit(task.Request{}), task.Succeeded)
		equal(t, "calls", seen, []string{"outer trace", "inner trace"})
	})
}

func TestAFaultyRegistrationStopsRun(t *testing.T) {
	d := must(dispatcher.New(dispatcher.Options{Store: memstore.New()}))(t)
	job := dispatcher.Register(d, "work", sleeper(0), dispatcher.JobOptions{Lane: "nowhere"})
	_, submitErr := job.Submit(t.Context(), nil)
	for _, err := range []error{d.Run(t.Context()), submitErr} {
		if err == nil || !strings.Contains(err.Error(), `jobs.work.lane: there is no lane "nowhere"`) {
			t.Errorf("got %v, want the lane named", err)
		}
	}
}

type stamp struct{ At time.Time }

type awkward struct {
	*Invoice
	stamp
	Renamed  int64 `json:"n,string"`
	Small    int8
	Ratio    float64
	Bytes    []byte
	Pair     [2]string
	ByNumber map[int]*bool
	Raw      json.RawMessage
	Loose    any
	Priority task.Priority
	Next     *awkward
	// encoding/json/v2 would refuse these.
	task.Reason
	Opaque struct{ _ int }
}

func TestAPayloadIsDecodedAsEncodingJSONWould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := launch(t, dispatcher.Options{})
		dispatcher.Register(p.Dispatcher, "work", func(_ context.Context, run *dispatcher.Run[awkward]) error {
			return run.SetResult(run.Payload)
		}, dispatcher.JobOptions{})
		for _, payload := range []string{
			`{"Month":"\u00e9\ud83d\ude00\n\"","At":"2027-01-25T17:00:00.5+08:00","n":"9007199254740993","Small":-128,"Ratio":1e-7}`,
			` { "month" : "lower" , "unknown" : [{"a":null}], "Bytes":"AAE=", "Pair":["a"], "ByNumber":{"-1":true,"2":null} } `,
			`{"Raw":[1, 2],"Loose":{"big":12345678901234567890,"none":[],"f":1.10},"Priority":"HIGH","Next":{"Next":{"Small":1}}}`,
			`{"Small":1,"Small":2,"Pair":["a","b","c"],"Next":null,"Loose":null}`,
			`{"Reason":"delay","Opaque":{"a":1}}`, `{"Small":128}`, `{"Small":1.5}`, `{"Month":1}`, `{"At":"today"}`, `{"Priority":"soon"}`, `{"n":1}`, `[]`,
		} {
			var want awkward
			decoder := json.NewDecoder(strings.NewReader(payload))
			decoder.UseNumber()
			wantErr := decoder.Decode(&want)
			submitted, err := p.Submit(t.Context(), task.Request{Job: "work", Payload: []byte(payload)})
			if equal(t, "refusal of "+payload, err != nil, wantErr != nil); err == nil {
				equal(t, payload, string(p.wait(submitted.ID, task.Succeeded).Result), string(must(json.Marshal(want))(t)))
			}
		}
	})
}
