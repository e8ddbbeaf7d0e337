package dispatcher_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/store/backup"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

// fleet is replicas on one store, on the fake clock.
type fleet struct {
	t       *testing.T
	data    *memstore.Store
	network memstore.Network
}

type replica struct {
	*process
	link *memstore.Store
}

var errCut = errors.New("the link is cut")

func newFleet(t *testing.T) *fleet { return &fleet{t: t, data: memstore.New()} }

func (f *fleet) add(options dispatcher.Options) replica {
	link := f.data.Connect()
	options.Store = f.network.Join(link)
	r := replica{launch(f.t, options), link}
	pass(time.Second)
	return r
}

func (f *fleet) three(settings dispatcher.Settings) (leader, second, third replica) {
	options := dispatcher.Options{Settings: settings}
	leader, second, third = f.add(options), f.add(options), f.add(options)
	equal(f.t, "roles", []task.Role{leader.Health().Role, second.Health().Role, third.Health().Role},
		[]task.Role{task.Leader, task.Follower, task.Follower})
	return leader, second, third
}

func (r replica) submitMany(n int) []task.ID {
	var ids []task.ID
	for range n {
		ids = append(ids, r.submit(task.Request{}))
	}
	return ids
}

func TestWorkIsSpreadOverReplicasUnderOneLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := oneJob(sleeper(time.Second), dispatcher.JobOptions{})
		settings.Lanes = capacity(6)
		_, second, third := newFleet(t).three(settings)
		second.submitMany(12)
		pass(time.Second / 2)
		for _, r := range third.stats().Replicas {
			equal(t, "running on "+r.ID, r.Running, 2)
		}
		pass(2 * time.Second)
		stats := third.stats()
		equal(t, "succeeded and peak", []int{stats.Totals.Succeeded, stats.Lanes[1].PeakInUse}, []int{12, 6})
	})
}

func TestEveryKindOfCallWorksOnAFollower(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ctx := newFleet(t), t.Context()
		settings := oneJob(func(ctx context.Context, run *rawRun) error {
			run.Log.Info("began", "n", 1)
			run.Progress("half", 1, 2)
			if string(run.Payload) == `"slow"` {
				<-ctx.Done()
				return ctx.Err()
			}
			return run.SetResult(run.Payload)
		}, dispatcher.JobOptions{Jitter: time.Hour})
		f.add(dispatcher.Options{Jobs: settings.Jobs})
		follower := f.add(dispatcher.Options{Settings: settings})

		changes := must(follower.Watch(ctx, task.Filter{States: []task.State{task.Cancelled}}))(t)
		slow := must(follower.Submit(ctx, task.Request{Job: "work", Payload: []byte(`"slow"`), Jitter: new(task.Duration)}))(t)
		equal(t, "submitted", fmt.Sprint(slow.State, string(slow.Payload)), `ready"slow"`)
		pass(time.Second)
		equal(t, "progress", follower.get(slow.ID).Progress, task.Progress{Step: "half", Done: 1, Total: 2})
		equal(t, "log", must(follower.Logs(ctx, slow.ID, 0))(t).Lines[0].Message, "began n=1")
		equal(t, "cancelled", must(follower.Cancel(ctx, slow.ID))(t).State, task.Cancelled)
		for change, err := range changes {
			equal(t, "event", must(change, err)(t).ID, slow.ID)
			break
		}

		check(t, follower.Pause(ctx, task.ScopeJob, "work", task.Terms{}))
		must(follower.Retry(ctx, slow.ID, task.RetryOptions{Payload: []byte(`7`)}))(t)
		equal(t, "reason", must(follower.Why(ctx, slow.ID))(t).Reason, task.ReasonPaused)
		equal(t, "groups", must(follower.Summarize(ctx, task.Filter{}, task.ByReason))(t)[0].Keys, []string{"paused"})
		equal(t, "dry run", must(follower.Apply(ctx, task.Bulk{Action: task.Cancel, DryRun: true}))(t).Matched, 1)
		check(t, follower.Resume(ctx, task.ScopeJob, "work"))
		equal(t, "result", string(follower.wait(slow.ID, task.Succeeded).Result), "7")
		equal(t, "listed", string(must(follower.List(ctx, task.Query{Bodies: true}))(t).Tasks[0].Payload), "7")
		if _, err := follower.Get(ctx, task.NewID()); !errors.Is(err, dispatcher.ErrNotFound) {
			t.Errorf("Get of an unknown id: %v", err)
		}

		var file bytes.Buffer
		check(t, follower.Export(ctx, &file))
		other := memstore.New()
		equal(t, "tasks restored", must(backup.Restore(ctx, other, &file))(t), 1)
		equal(t, "restored task", launch(t, dispatcher.Options{Store: other}).get(slow.ID), follower.get(slow.ID))
	})
}

func TestAFollowersTaskRunsOnThroughTheLeadersDeath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran runs
		leader, second, third := newFleet(t).three(oneJob(ran.counting(sleeper(40*time.Second)), dispatcher.JobOptions{}))
		ids := second.submitMany(3)
		pass(time.Second)
		leader.link.Fail(errCut)

		during, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		late := must(third.Submit(during, task.Request{Job: "work"}))(t)
		if waited := time.Since(began); waited > 7*time.Second {
			t.Errorf("a call waited %s for the new leader", waited)
		}
		for _, id := range append(ids, late.ID) {
			second.wait(id, task.Succeeded)
		}
		equal(t, "runs: four, and the leader's own again", ran.total(), 5)
		leader.link.Heal()
		pass(2 * time.Second)
		equal(t, "the old leader's role", leader.Health().Role, task.Follower)
		equal(t, "its view", leader.stats().Totals.Succeeded, 4)
	})
}

func TestARollingRestartRepeatsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran runs
		settings := oneJob(ran.counting(sleeper(3*time.Second)), dispatcher.JobOptions{})
		f := newFleet(t)
		first, second, third := f.three(settings)
		ids := first.submitMany(100)
		var newest replica
		for _, old := range []replica{first, second, third} {
			go old.stop()
			pass(time.Second / 2)
			if old.Health().Role == task.Leader {
				t.Fatal("a stopping leader still leads after half a second")
			}
			old.stop()
			newest = f.add(dispatcher.Options{Settings: settings})
		}
		for _, id := range ids {
			equal(t, "attempts that went wrong", newest.wait(id, task.Succeeded).Attempts, nil)
		}
		equal(t, "runs", ran.total(), len(ids))
		equal(t, "replicas", len(newest.stats().Replicas), 3)
	})
}

func TestReplicasThatAllStopAtOnceStoreTheirResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		first, second, third := f.three(oneJob(func(ctx context.Context, run *rawRun) error {
			return sleeper(time.Duration(run.ID[15]%10)*time.Second+time.Second)(ctx, run)
		}, dispatcher.JobOptions{}))
		first.submitMany(9)
		pass(time.Millisecond)
		go second.stop()
		go third.stop()
		for _, r := range []replica{first, second, third} {
			r.stop()
		}
		equal(t, "succeeded", f.add(dispatcher.Options{}).stats().Totals.Succeeded, 9)
	})
}

func TestACutOffFollowerStopsBeforeItsTaskRunsElsewhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		var stoppedAt, rerunAt time.Time
		leader := f.add(dispatcher.Options{Jobs: map[string]dispatcher.JobOptions{"work": {}}})
		follower := f.add(dispatcher.Options{Settings: oneJob(func(ctx context.Context, _ *rawRun) error {
			<-ctx.Done()
			stoppedAt = time.Now()
			return ctx.Err()
		}, dispatcher.JobOptions{})})
		id := leader.submit(task.Request{})
		pass(time.Second)
		follower.link.Fail(errCut)
		dispatcher.Register(leader.Dispatcher, "work", func(context.Context, *rawRun) error {
			rerunAt = time.Now()
			return nil
		}, dispatcher.JobOptions{})

		pass(5 * time.Second)
		for _, other := range leader.submitMany(4) {
			equal(t, "attempts of a task kept from the silent follower", leader.wait(other, task.Succeeded).Attempt, 1)
		}
		leader.wait(id, task.Succeeded)
		follower.link.Heal()
		pass(5 * time.Second)
		if stoppedAt.IsZero() || !stoppedAt.Before(rerunAt) {
			t.Errorf("the first run stopped at %s, the second began at %s", stoppedAt, rerunAt)
		}
		equal(t, "state after the late report", follower.get(id).State, task.Succeeded)
	})
}

func TestAFollowersEmptyViewDoesNotWinAfterAFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		leader, second, _ := f.three(oneJob(sleeper(0), dispatcher.JobOptions{}))
		id := second.submit(task.Request{Delay: task.Duration(time.Minute)})
		pass(time.Second)
		f.data.Wipe()
		pass(20 * time.Second)
		equal(t, "role", leader.Health().Role, task.Leader)
		leader.stop()
		second.wait(id, task.Succeeded)
	})
}

func TestANeverLeadFollowerWaitsForALeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, settings := newFleet(t), oneJob(sleeper(time.Second), dispatcher.JobOptions{})
		worker := f.add(dispatcher.Options{Settings: settings, NeverLead: true, MaxRunning: 2})
		pass(time.Minute)
		equal(t, "role", worker.Health().Role, task.Standby)
		leader := f.add(dispatcher.Options{Jobs: settings.Jobs, Version: "old"})
		worker.submitMany(5)
		pass(time.Second / 2)
		stats := leader.stats()
		equal(t, "running", stats.Totals.Running, 2)
		if stats.Replicas[0].Config == stats.Replicas[1].Config {
			t.Errorf("two configs look the same: %+v", stats.Replicas)
		}
		pass(5 * time.Second)
	})
}

func TestABroadcastRunsOnceOnEveryReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		var all []replica
		for i := range 3 {
			all = append(all, f.add(dispatcher.Options{Settings: oneJob(func(_ context.Context, run *rawRun) error {
				if i == 2 && string(run.Payload) == "true" {
					return dispatcher.Permanent(errors.New("no cache here"))
				}
				return run.SetResult(i)
			}, dispatcher.JobOptions{Broadcast: true})}))
		}
		parent := all[1].wait(all[1].submit(task.Request{}), task.Succeeded)
		got := map[string]string{}
		for child, err := range all[0].All(t.Context(), task.Query{Parent: parent.ID, Bodies: true}) {
			got[child.Step] = string(must(child, err)(t).Result)
		}
		equal(t, "results", got, map[string]string{all[0].Health().ID: "0", all[1].Health().ID: "1", all[2].Health().ID: "2"})

		failed := all[0].wait(all[0].submit(task.Request{Payload: []byte("true")}), task.Failed)
		equal(t, "error", failed.Error, "on replica "+all[2].Health().ID+": no cache here")
	})
}

func TestLargePayloadsCrossRedisStreams(t *testing.T) {
	server := testserver.NewRedis(t)
	open := func(settings dispatcher.Settings) *process {
		p := launch(t, dispatcher.Options{Store: openRedis(t, server.URL()), Settings: settings})
		p.stats()
		return p
	}
	settings := oneJob(func(_ context.Context, run *rawRun) error { return run.SetResult(run.Payload) }, dispatcher.JobOptions{})
	open(dispatcher.Settings{Jobs: settings.Jobs})
	follower := open(settings)

	requests := make([]task.Request, 12)
	for i := range requests {
		requests[i] = task.Request{Job: "work", Payload: must(json.Marshal(strings.Repeat(fmt.Sprint(i%10), task.MaxPayload-2)))(t)}
	}
	for i, outcome := range must(follower.SubmitBatch(t.Context(), requests))(t) {
		check(t, outcome.Err)
		if !bytes.Equal(follower.wait(outcome.Task.ID, task.Succeeded).Result, requests[i].Payload) {
			t.Errorf("task %d came back changed", i)
		}
	}
}
