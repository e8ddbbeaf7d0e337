package dispatcher_test

import (
	"context"
	"errors"
	"fmt"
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

func TestResultsWaitOutAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := memstore.New()
		var ran runs
		settings := oneJob(ran.counting(sleeper(3*time.Second)), dispatcher.JobOptions{})
		settings.Lanes = capacity(3)
		p := launch(t, dispatcher.Options{Store: data, Settings: settings})
		var ids []task.ID
		for range 4 {
			ids = append(ids, p.submit(task.Request{}))
		}
		pass(time.Second / 2)
		data.Fail(errCut)
		pass(5 * time.Second)

		began := time.Now()
		_, err := p.Submit(t.Context(), task.Request{Job: "work"})
		refused, _ := errors.AsType[*task.Error](err)
		if !errors.Is(err, dispatcher.ErrUnavailable) || !refused.Task.IsZero() || time.Since(began) != 5*time.Second {
			t.Errorf("Submit gave %v after %s, want a definite ErrUnavailable after 5s", err, time.Since(began))
		}
		stats := p.stats()
		equal(t, "shown as ended, and started", []int{stats.Totals.Succeeded, ran.total()}, []int{0, 3})
		equal(t, "reachable or ready", stats.Store.Reachable || p.Health().Ready, false)
		equal(t, "reason", must(p.Why(t.Context(), ids[3]))(t).Reason, task.ReasonStoreUnreachable)

		pass(10 * time.Second)
		data.Heal()
		for _, id := range ids {
			equal(t, "attempt", p.wait(id, task.Succeeded).Attempt, 1)
		}
		equal(t, "runs and tasks", []int{ran.total(), p.stats().Totals.Received}, []int{4, 4})
	})
}

func TestLostRepliesMakeOneTaskAndOneAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := memstore.New()
		var ran runs
		p := launch(t, dispatcher.Options{Store: data, Settings: oneJob(ran.counting(sleeper(0)), dispatcher.JobOptions{})})
		p.stats()
		data.LoseReplies(3)
		equal(t, "attempt", p.wait(p.submit(task.Request{}), task.Succeeded).Attempt, 1)

		data.LoseReplies(1000)
		_, err := p.Submit(t.Context(), task.Request{Job: "work"})
		uncertain, _ := errors.AsType[*task.Error](err)
		if !errors.Is(err, dispatcher.ErrUnavailable) || uncertain.Task.IsZero() {
			t.Fatalf("got %v, want ErrUnavailable with an id", err)
		}
		equal(t, "runs before the start is known to be stored", ran.of(uncertain.Task), 0)
		data.Heal()
		equal(t, "sent again", must(p.Submit(t.Context(), task.Request{Job: "work", ID: uncertain.Task}))(t).Duplicate, true)
		p.wait(uncertain.Task, task.Succeeded)
		equal(t, "runs and records", []int{ran.total(), data.Len(store.Tasks)}, []int{2, 2})
	})
}

func TestAStoreThatLostCommitsIsRewrittenFromMemory(t *testing.T) {
	for _, loss := range []string{"flush", "failover"} {
		synctest.Test(t, func(t *testing.T) {
			data, ctx := memstore.New(), t.Context()
			settings := oneJob(func(_ context.Context, run *rawRun) error { return run.SetResult(run.Payload) }, dispatcher.JobOptions{})
			settings.Schedules = []schedule.Schedule{
				{Name: "a", Job: "work", Every: time.Hour}, {Name: "b", Job: "work", Every: time.Hour},
			}
			options := dispatcher.Options{Store: data, Settings: settings}
			leader := launch(t, options)
			ended := leader.wait(leader.submit(task.Request{Payload: []byte("1")}), task.Succeeded).ID
			standby := launch(t, options)
			before := data.Snapshot()
			var live []task.ID
			for i := range 5 {
				live = append(live, leader.submit(task.Request{Payload: fmt.Append(nil, i), Delay: task.Duration(2 * time.Hour)}))
			}
			check(t, leader.Pause(ctx, task.ScopeTenant, "acme", task.Terms{}))
			pass(70*time.Minute + time.Second/10)
			if data.Wipe(); loss == "failover" {
				data.Rewind(before)
			}
			pass(time.Minute)
			equal(t, "notice", leader.stats().Notices[0].Kind, task.NoticeRewritten)
			equal(t, "the other's role", standby.Health().Role, task.Standby)

			leader.stop()
			pass(time.Second)
			stats := standby.stats()
			equal(t, "tasks and pauses after a "+loss, []int{stats.Totals.Received, len(stats.Pauses)}, []int{8, 1})
			_, err := standby.Retry(ctx, ended, task.RetryOptions{Force: true})
			if lost := err != nil && strings.Contains(err.Error(), "lost its payload"); lost != (loss == "flush") {
				t.Errorf("retry of an ended task after a %s: %v", loss, err)
			}
			for i, id := range live {
				equal(t, "result", string(standby.wait(id, task.Succeeded).Result), fmt.Sprint(i))
			}
		})
	}
}

func TestAFullStoreAdmitsNothingAndStillDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := memstore.New()
		p := launch(t, dispatcher.Options{Store: data, Settings: oneJob(sleeper(0), dispatcher.JobOptions{})})
		id := p.submit(task.Request{Delay: task.Duration(time.Minute)})
		data.SetFull(true)
		pass(2 * time.Second)
		if _, err := p.Submit(t.Context(), task.Request{Job: "work"}); !errors.Is(err, dispatcher.ErrFull) {
			t.Errorf("Submit to a full store: %v", err)
		}
		p.wait(id, task.Succeeded)
		data.SetFull(false)
		pass(2 * time.Second)
		p.submit(task.Request{})
	})
}

func TestADeposedLeadersLateResultIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := memstore.New()
		link := data.Connect()
		var cancelled atomic.Bool
		frozen := launch(t, dispatcher.Options{Store: link, Lease: 2 * time.Second, OrphanAfter: 3 * time.Second,
			Settings: oneJob(func(ctx context.Context, _ *rawRun) error {
				time.Sleep(8 * time.Second)
				cancelled.Store(ctx.Err() != nil)
				return dispatcher.Permanent(errors.New("late failure"))
			}, dispatcher.JobOptions{})})
		id := frozen.submit(task.Request{})
		other := launch(t, dispatcher.Options{Store: data, Lease: 2 * time.Second, OrphanAfter: 3 * time.Second, Settings: oneJob(sleeper(0), dispatcher.JobOptions{})})
		synctest.Wait()
		link.Fail(errCut)
		pass(7 * time.Second)
		link.Heal()
		pass(3 * time.Second)
		equal(t, "its handler was cancelled", cancelled.Load(), true)
		equal(t, "its role", frozen.Health().Role, task.Standby)
		other.wait(id, task.Succeeded)
		other.stop()
		pass(time.Second)
		equal(t, "state once it leads again", frozen.get(id).State, task.Succeeded)
	})
}

// flaky fails its first loads, part-way.
type flaky struct {
	*memstore.Store
	failures atomic.Int32
}

func (f *flaky) Load(ctx context.Context, space store.Space, visit func(key, value []byte) error) error {
	if space == store.Statuses && f.failures.Add(-1) >= 0 {
		return errCut
	}
	return f.Store.Load(ctx, space, visit)
}

func TestNothingIsDispatchedFromAHalfLoadedStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran runs
		data := &flaky{Store: memstore.New()}
		options := dispatcher.Options{Store: data, Settings: oneJob(ran.counting(sleeper(0)), dispatcher.JobOptions{})}
		first := launch(t, options)
		id := first.wait(first.submit(task.Request{}), task.Succeeded).ID
		first.stop()

		data.Fail(errCut)
		data.failures.Store(3)
		second := launch(t, options)
		pass(10 * time.Second)
		equal(t, "role while the lease gives errors", second.Health().Role, task.Starting)
		data.Heal()
		pass(10 * time.Second)
		equal(t, "state", second.get(id).State, task.Succeeded)
		equal(t, "runs, and loads still to fail", []int{ran.total(), int(max(0, data.failures.Load()))}, []int{1, 0})
	})
}

func TestAnUnreadableRecordIsSetAsideAndTheRestRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := memstore.New()
		options := dispatcher.Options{Store: data, Settings: oneJob(sleeper(0), dispatcher.JobOptions{})}
		first := launch(t, options)
		var bad task.ID
		for range 100 {
			bad = first.submit(task.Request{Delay: task.Duration(time.Minute)})
		}
		first.stop()
		data.Put(store.Op{Space: store.Tasks, Key: bad[:], Value: []byte("scribble")})

		second := launch(t, options)
		pass(2 * time.Minute)
		stats := second.stats()
		equal(t, "succeeded, and set aside", []int{stats.Totals.Succeeded, data.Len(store.Damaged)}, []int{99, 1})
		if !strings.Contains(stats.Notices[0].Message, bad.String()) {
			t.Errorf("the notice %q does not name %s", stats.Notices[0].Message, bad)
		}
	})
}

func TestAStalledLoopIsUnhealthyAndYieldsTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := memstore.New()
		// The loop reads the clock in every round, so a clock that blocks stalls it.
		var stall atomic.Bool
		resume := make(chan struct{})
		stalled := launch(t, dispatcher.Options{Store: data, Now: func() time.Time {
			if stall.CompareAndSwap(true, false) {
				<-resume
			}
			return time.Now()
		}})
		synctest.Wait()
		idle := launch(t, dispatcher.Options{Store: data})
		stall.Store(true)
		pass(15 * time.Second)
		equal(t, "stalled and ready", []bool{stalled.Health().Stalled, stalled.Health().Ready}, []bool{true, false})
		pass(time.Hour)
		equal(t, "the idle one", fmt.Sprint(idle.Health().Role, idle.Health().Stalled), "leaderfalse")
		close(resume)
		pass(time.Second)
		equal(t, "after it moves again", fmt.Sprint(stalled.Health().Role, stalled.Health().Stalled), "standbyfalse")
	})
}
