package core_test

import (
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

func remote(name string) *core.Hello {
	return &core.Hello{Worker: name, Jobs: []string{"far"}, Room: 1, Patience: 5 * time.Second, Host: "box", Config: "v1"}
}

func TestSilentWorkerGetsNothingUntilItsNextHello(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{}))
	r.do(remote("x"))
	r.advance(6 * time.Second)
	id := r.submit(task.Request{Job: "far"})
	r.is(task.Ready, id)
	r.do(remote("x"))
	r.is(task.Running, id)
	shown := r.stats().Replicas[1]
	equal(t, "host and config", shown.Host+shown.Config, "boxv1")
	equal(t, "max running", shown.MaxRunning, 1)

	r.do(&core.Holding{Worker: "x", Runs: []core.Ref{{ID: id, Start: 1}}})
	equal(t, "starts of a run that is held", r.get(id).Starts, 1)
	r.do(&core.Holding{Worker: "x"})
	equal(t, "starts of a run that was lost", r.get(id).Starts, 2)
}

func TestPinnedTaskRunsOnlyOnItsWorker(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{}))
	r.do(remote("x"))
	r.submit(task.Request{Job: "far"}) // takes all of x's room
	parent := r.submit(task.Request{})
	children := r.fill([]task.Request{{Job: "far", Step: "gone"}, {Job: "far", Step: "late"}, {Job: "far", Step: "x"}})
	r.do(&core.Spawn{ID: parent, Start: 1, Requests: children, Pinned: true})
	gone, late, busy := children[0].ID, children[1].ID, children[2].ID
	r.finish(parent, 0)
	equal(t, "the owner, room or not", r.get(busy).Owner, "x")
	equal(t, "the reason", r.get(late).Reason, task.ReasonNoHandler)

	r.restart()
	r.do(remote("late"))
	equal(t, "the owner after a Hello", r.get(late).Owner, "late")
	r.is(task.Ready, gone)
	r.do(&core.Bury{Worker: "x"})
	equal(t, "the error", r.get(busy).Error, "replica x left")
	r.finish(late, 0)
	r.advance(core.DefaultOrphanAfter)
	r.is(task.Skipped, gone, busy)

	r.finish(parent, task.ClassPermanent)
	equal(t, "the retry's error", r.act(task.Retry, parent), nil)
	r.is(task.Blocked, parent)
	r.advance(core.DefaultOrphanAfter)
	r.is(task.Running, parent)
}

func TestCopyHoldsEveryRecordAndLeavesChangesPending(t *testing.T) {
	r := newRig(t, oneLane(1, task.JobOptions{}))
	r.flood(2, task.Request{})
	r.pause(task.ScopeTenant, "acme", true)
	r.apply(&core.Memo{Key: "k", Set: true, Value: []byte("v")})
	var m core.Copy
	r.apply(&m)
	equal(t, "tasks, controls and memos", [...]int{len(m.Changes.Tasks), len(m.Changes.Controls), len(m.Changes.Memos)}, [...]int{2, 1, 1})
	equal(t, "dirty", r.Dirty(), true)
}
