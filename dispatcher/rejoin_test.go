package dispatcher_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
)

// deaf is a shared store on which a process stops hearing the others, or the store itself.
type deaf struct {
	store.Shared
	toReplicas, toStore atomic.Bool
}

type deafTransport struct {
	store.Transport
	deaf *atomic.Bool
}

func (d *deaf) Transport() store.Transport { return deafTransport{d.Shared.Transport(), &d.toReplicas} }

func (d deafTransport) Listen(ctx context.Context, self string, receive func([]byte)) error {
	return d.Transport.Listen(ctx, self, func(message []byte) {
		if !d.deaf.Load() {
			receive(message)
		}
	})
}

func (d *deaf) Acquire(ctx context.Context, claim store.Claim) (store.Lease, error) {
	return d.heard(d.Shared.Acquire(ctx, claim))
}

func (d *deaf) Renew(ctx context.Context, token string, at store.Position, ttl time.Duration) (store.Lease, error) {
	return d.heard(d.Shared.Renew(ctx, token, at, ttl))
}

func (d *deaf) heard(lease store.Lease, err error) (store.Lease, error) {
	if d.toStore.Load() {
		return store.Lease{}, errors.New("no reply came")
	}
	return lease, err
}

func (f *fleet) deafStore() *deaf { return &deaf{Shared: f.network.Join(f.data.Connect())} }

var once = dispatcher.JobOptions{Retry: task.RetryPolicy{Attempts: 1}}

func TestAFollowerBackFromALongCutRunsWhatItIsGiven(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, settings := newFleet(t), oneJob(sleeper(time.Second), once)
		leader := f.add(dispatcher.Options{Jobs: settings.Jobs})
		follower := f.add(dispatcher.Options{Settings: settings})
		follower.link.Fail(errCut)
		pass(time.Minute)
		id := leader.submit(task.Request{})
		follower.link.Heal()
		leader.wait(id, task.Succeeded)
	})
}

func TestAFollowerThatNeverHeardItsLeaderIsNotReadyAndJoinsLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		f.add(dispatcher.Options{})
		link := f.data.Connect()
		s := &deaf{Shared: f.network.Join(link)}
		s.toReplicas.Store(true)
		follower := launch(t, dispatcher.Options{Store: s})
		pass(15 * time.Second)
		equal(t, "role", follower.Health().Role, task.Standby)
		link.Fail(errCut)
		pass(time.Minute)
		s.toReplicas.Store(false)
		link.Heal()
		pass(3 * time.Second)
		equal(t, "role", follower.Health().Role, task.Follower)
	})
}

func TestAFollowerWithNoLeaderLeftIsNotReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		leader, follower := f.add(dispatcher.Options{}), f.add(dispatcher.Options{NeverLead: true})
		leader.stop()
		pass(15 * time.Second)
		equal(t, "ready", follower.Health().Ready, false)
	})
}

func TestALeaderThatHearsNoRepliesLetsTheLeaseGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		s := f.deafStore()
		launch(t, dispatcher.Options{Store: s})
		pass(time.Second)
		follower := f.add(dispatcher.Options{})
		s.toStore.Store(true)
		pass(7 * time.Second)
		equal(t, "role", follower.Health().Role, task.Leader)
	})
}

func TestABroadcastJustAfterAFailoverReachesEveryReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran runs
		leader, second, _ := newFleet(t).three(oneJob(ran.counting(sleeper(0)), dispatcher.JobOptions{Broadcast: true}))
		id := second.submit(task.Request{Delay: task.Duration(2 * time.Second)})
		leader.link.Fail(errCut)
		pass(10 * time.Second)
		second.wait(id, task.Succeeded)
		equal(t, "runs", ran.total(), 2)
	})
}

func TestAFollowerIgnoresANewcomerThatTakesAFlushedStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, settings := newFleet(t), oneJob(sleeper(0), dispatcher.JobOptions{})
		f.add(dispatcher.Options{}).stop()
		leader, follower := f.add(dispatcher.Options{Settings: settings}), f.add(dispatcher.Options{Settings: settings})
		leader.link.Fail(errCut)
		f.data.Wipe()
		f.add(dispatcher.Options{Settings: settings})
		time.AfterFunc(time.Second, leader.link.Heal)
		id := follower.submit(task.Request{Delay: task.Duration(time.Minute)})
		pass(10 * time.Second)
		leader.wait(id, task.Succeeded)
	})
}

func TestAHandOverDoesNotWaitForAReplicaThatHasJustLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, second, third := newFleet(t).three(dispatcher.Settings{})
		third.stop()
		go leader.stop()
		pass(100 * time.Millisecond)
		equal(t, "role", second.Health().Role, task.Leader)
	})
}

func TestALeaderBackFromALongOutageRunsWhatCameDue(t *testing.T) {
	// The first commit and the first renewal come back in either order.
	for offset := range 10 {
		synctest.Test(t, func(t *testing.T) {
			leader := newFleet(t).add(dispatcher.Options{Settings: oneJob(sleeper(time.Second), once)})
			first := leader.submit(task.Request{})
			id := leader.submit(task.Request{Delay: task.Duration(10 * time.Second)})
			leader.link.Fail(errCut)
			pass(time.Minute + time.Duration(offset)*20*time.Millisecond)
			leader.link.Heal()
			leader.wait(first, task.Succeeded)
			leader.wait(id, task.Succeeded)
		})
	}
}
