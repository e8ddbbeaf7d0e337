package core_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/internal/record"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
)

func shallow(capacity, depth int) core.Input {
	return core.Input{Lanes: lanes{"default": {Capacity: capacity, MaxDepth: depth}}, Jobs: jobs{"job": {}}}
}

func TestFiftySlowTasksMeetADepthOfTwenty(t *testing.T) {
	for tenant, want := range map[string]task.Counts{
		"":     {Running: 4, Ready: 20, Rejected: 26},
		"acme": {Running: 4, Ready: 16, Rejected: 30},
	} {
		for _, size := range []int{1, 50} {
			r := newRig(t, shallow(4, 20))
			for range 50 / size {
				r.flood(size, task.Request{Tenant: tenant})
			}
			equal(t, fmt.Sprintf("tenant %q in batches of %d", tenant, size), r.Totals().Counts, want)
		}
	}
}

func TestPressureRisesAt80And100AndClearsBelow60(t *testing.T) {
	r := newRig(t, shallow(1, 10))
	r.submit(task.Request{})
	var seen string
	for i := range 16 {
		if i < 10 {
			r.submit(task.Request{})
		} else {
			r.finish(r.last(), 0)
		}
		seen += string(r.lane().Pressure[0])
	}
	equal(t, "pressures", seen, "nnnnnnnhhfffffnn")
}

func TestBytesBoundEvenOverflow(t *testing.T) {
	r := newRig(t, core.Input{Lanes: lanes{"default": {MaxBytes: 10}}, Jobs: jobs{"job": {OnFull: task.Overflow}}})
	answers := r.flood(3, task.Request{Payload: []byte("1234")})
	equal(t, "the third", answers[2].Err.Code, task.ErrFull)
	equal(t, "bytes held", r.lane().Bytes, 8)
}

func TestSubmitRateIsPerTenantAndSurvivesARestart(t *testing.T) {
	r := newRig(t, oneLane(1, task.JobOptions{SubmitRate: task.Rate{Count: 2, Per: time.Minute}}))
	r.flood(2, task.Request{Tenant: "a"})
	r.down(20 * time.Second)
	err := r.batch(task.Request{Tenant: "a"})[0].Err
	equal(t, "the refusal", fmt.Sprint(err.Code, " ", err.RetryAfter), "rate_limited 40s")
	r.submit(task.Request{Tenant: "b"})
	r.advance(40 * time.Second)
	r.submit(task.Request{Tenant: "a"})
}

func TestTaskThatKillsTheProcessFailsAfterItsAttempts(t *testing.T) {
	r := newRig(t, oneLane(1, task.JobOptions{Retry: task.RetryPolicy{Attempts: 3}}))
	killer, other := r.submit(task.Request{}), r.submit(task.Request{Delay: 10 * second})
	for range 3 {
		r.is(task.Running, killer)
		r.restart()
		r.advance(time.Second)
	}
	r.is(task.Failed, killer)
	r.advance(10 * time.Second)
	r.is(task.Running, other)
}

func TestShutdownGivesTheAttemptBack(t *testing.T) {
	for attempts, want := range map[int]task.State{1: task.Failed, 2: task.Running} {
		r := newRig(t, oneLane(1, task.JobOptions{Retry: task.RetryPolicy{Attempts: attempts}}))
		id := r.submit(task.Request{})
		r.do(&core.Evict{Worker: "w"})
		r.restart()
		r.is(want, id)
		equal(t, "attempt", r.get(id).Attempt, 1)
	}
}

func TestUniqueKeyHoldsOnlyWhileLive(t *testing.T) {
	for _, end := range []func(*rig, task.ID){
		func(r *rig, id task.ID) { r.finish(id, 0) },
		func(r *rig, id task.ID) { r.finish(id, task.ClassPermanent) },
		func(r *rig, id task.ID) {
			equal(t, "cancel", r.act(task.Cancel, id), nil)
			r.finish(id, task.ClassError)
		},
	} {
		r := newRig(t, oneLane(1, task.JobOptions{}))
		request := task.Request{UniqueKey: "k"}
		id := r.submit(request)
		r.finish(id, task.ClassError)
		equal(t, "while retrying", r.submit(request), id)
		r.advance(time.Minute)
		end(r, id)
		equal(t, "a duplicate after its end", r.submit(request) == id, false)
	}
}

func TestIdempotencyKeyOutlivesHistoryForADay(t *testing.T) {
	input := shallow(1, 1)
	input.History.Keep = time.Minute
	r := newRig(t, input)
	request := task.Request{IdempotencyKey: "k"}
	r.flood(2, task.Request{})
	equal(t, "the refusal", r.batch(request)[0].Err.Code, task.ErrFull)
	r.finish(r.last(), 0)
	id := r.submit(request)
	r.finish(r.last(), 0)
	r.finish(id, 0)
	for _, wait := range []time.Duration{10 * time.Second, time.Hour, time.Hour} {
		r.down(wait)
		equal(t, "a repeat", r.submit(request), id)
	}
	equal(t, "stored tasks", r.store.Len(store.Tasks), 0)
	r.advance(22 * time.Hour)
	equal(t, "a duplicate a day later", r.submit(request) == id, false)
}

func (r *rig) chain() (a, b, c task.ID) {
	a = r.submit(task.Request{})
	b = r.submit(task.Request{After: []task.ID{a}})
	return a, b, r.submit(task.Request{After: []task.ID{b}})
}

func TestFailedPredecessorSkipsDependentsAndItsRetryRevivesThem(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{}))
	a, b, c := r.chain()
	r.finish(a, task.ClassPermanent)
	r.is(task.Skipped, b, c)
	for _, id := range []task.ID{b, c} {
		if why := r.get(id).Error; !strings.Contains(why, a.String()) {
			t.Errorf("%q does not name %s", why, a)
		}
	}
	r.restart()
	equal(t, "the retry's error", r.act(task.Retry, a), nil)
	r.is(task.Blocked, b, c)
	for _, id := range []task.ID{a, b, c} {
		r.finish(id, 0)
	}
}

func TestDependentsGoOnWhenHistoryIsShort(t *testing.T) {
	input := oneLane(4, task.JobOptions{})
	input.History.Keep = time.Second
	r := newRig(t, input)
	a, b, c := r.chain()
	for _, id := range []task.ID{a, b, c} {
		r.finish(id, 0)
		r.down(time.Minute)
	}
	equal(t, "totals", r.Totals(), task.Totals{Received: 3, Succeeded: 3})
	equal(t, "stored tasks", r.store.Len(store.Tasks), 0)
}

func TestDependentStaysSkippedOnceAFailedPredecessorHasLeftHistory(t *testing.T) {
	input := oneLane(4, task.JobOptions{})
	input.History.Keep = time.Hour
	r := newRig(t, input)
	old, young := r.submit(task.Request{}), r.submit(task.Request{})
	r.finish(old, task.ClassPermanent)
	r.advance(50 * time.Minute)
	r.finish(young, task.ClassPermanent)
	dependent := r.submit(task.Request{After: []task.ID{young, old}})
	r.advance(20 * time.Minute)
	equal(t, "the retry's error", r.act(task.Retry, young), nil)
	r.is(task.Skipped, dependent)
}

func TestParentWaitsAgainForAChildThatIsRetried(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{}))
	parent := r.submit(task.Request{})
	child := r.spawn(parent, task.Request{})[0].ID
	r.finish(parent, 0)
	equal(t, "permits held", r.lane().InUse, 1)
	r.finish(child, task.ClassPermanent)
	equal(t, "the retry's error", r.act(task.Retry, child), nil)
	r.finish(parent, 0)
	r.is(task.Blocked, parent)
	r.finish(child, 0)
	equal(t, "what the parent is told", r.attempt(parent).Family, task.Children{Total: 1, Succeeded: 1})
}

func TestParentThatIsSpawnedAnewFindsItsChildren(t *testing.T) {
	input := oneLane(4, task.JobOptions{})
	input.History.Max = 2
	r := newRig(t, input)
	root := r.submit(task.Request{})
	middle := r.spawn(root, task.Request{})[0]
	leaf := r.spawn(middle.ID, task.Request{})[0]
	r.finish(middle.ID, 0)
	r.finish(leaf.ID, task.ClassPermanent)
	r.finish(middle.ID, 0)
	r.finish(root, task.ClassPermanent)
	equal(t, "tasks in history", len(r.list(task.Filter{})), 2)
	equal(t, "the retry's error", r.act(task.Retry, root), nil)
	r.spawn(root, middle)
	r.spawn(middle.ID, leaf)
	equal(t, "its children", r.get(middle.ID).Family, task.Children{Total: 1, Failed: 1})
}

func TestChildrenLeaveHistoryBeforeTheirParent(t *testing.T) {
	input := oneLane(4, task.JobOptions{})
	input.History.Max = 10
	r := newRig(t, input)
	r.handler = takes(time.Second)
	parent := r.submit(task.Request{})
	r.spawn(parent, make([]task.Request, 2500)...)
	r.advance(time.Hour)
	r.is(task.Succeeded, parent)
	equal(t, "stored tasks", r.store.Len(store.Tasks), 10)
}

func TestResultIsStoredBeforeItsTaskIsDropped(t *testing.T) {
	input := oneLane(4, task.JobOptions{})
	input.History.Max = 1
	r := newRig(t, input)
	r.finish(r.submit(task.Request{}), task.ClassPermanent)
	id := r.submit(task.Request{})
	r.end(r.attempt(id), core.Finish{Result: []byte("1")})
	r.commit()
	equal(t, "the result in the batch", string(r.changes.Details[core.ResultKey(id)]), "1")
	r.settle()
	equal(t, "stored results", r.store.Len(store.Details), 0)
}

func TestHistoryKeepsUpWhenEveryCommitAddsToIt(t *testing.T) {
	input := oneLane(4, task.JobOptions{})
	input.History.Max = 10
	r := newRig(t, input)
	for range 100 {
		r.apply(&core.Submit{Requests: r.fill(make([]task.Request, 2)), Answers: make([]core.Answer, 2)})
		r.Step(r.now)
		for i, s := range r.list(task.Filter{States: []task.State{task.Running}}) {
			r.apply(&core.Finish{ID: s.ID, Start: 1, Class: task.Class(i) * task.ClassPermanent})
		}
		r.commit()
	}
	within(t, "stored tasks", r.store.Len(store.Tasks), 10, 12)
}

func TestTakeAllRewritesAStoreFromNothing(t *testing.T) {
	r := newRig(t, oneLane(1, task.JobOptions{}))
	r.flood(3, task.Request{Payload: []byte("1")})
	r.pause(task.ScopeJob, "job", true)
	r.end(r.running[0], core.Finish{})
	r.TakeAll(&r.changes)
	r.store.Wipe()
	var encoder record.Encoder
	encoder.Changes(&r.changes)
	r.store.Put(encoder.Ops...)
	for _, change := range r.changes.Tasks {
		equal(t, "a payload", string(change.Payload), "1")
	}
	r.load()
	equal(t, "totals", r.Totals().Counts, task.Counts{Succeeded: 1, Ready: 2})
	equal(t, "pauses", len(r.stats().Pauses), 1)
}

func TestFollowUpComesWithTheEnd(t *testing.T) {
	input := oneLane(4, task.JobOptions{OnFailure: "tell"})
	input.Jobs["tell"] = task.JobOptions{}
	r := newRig(t, input)
	id := r.submit(task.Request{Tenant: "acme"})
	r.finish(id, task.ClassPermanent)
	next := r.attempt(r.last())
	equal(t, "the follow-up", fmt.Sprintln(next.Job, next.Tenant, next.After), fmt.Sprintln("tell", "acme", []task.ID{id}))
}

func TestBackoffStaysPositiveAndWithinItsCap(t *testing.T) {
	r := newRig(t, oneLane(1, task.JobOptions{Retry: task.RetryPolicy{Attempts: 1001, Backoff: time.Second, MaxBackoff: time.Hour}}))
	id := r.submit(task.Request{})
	for n := range 1000 {
		r.finish(id, task.ClassError)
		full, wait := min(time.Second<<min(n, 20), time.Hour), time.Duration(r.get(id).RunAt-r.now)
		within(t, fmt.Sprint("the wait after attempt ", n+1), wait, full/2, full)
		r.advance(wait)
	}
}

func TestTaskWithNoHandlerWaitsForOne(t *testing.T) {
	r := newRig(t, oneLane(1, task.JobOptions{}))
	id := r.submit(task.Request{Delay: second, Priority: task.High})
	r.input.Jobs = jobs{"other": {}}
	r.down(time.Hour)
	equal(t, "the reason", r.get(id).Reason, task.ReasonNoHandler)
	r.finish(r.submit(task.Request{Job: "other"}), 0)
	r.do(&core.Hello{Worker: "w", Jobs: []string{"job"}, Local: true})
	equal(t, "attempt", r.attempt(id).Attempt, 1)
}

func TestHistoryAndIdleTenantsLevelOff(t *testing.T) {
	input := oneLane(10, task.JobOptions{})
	input.History.Max = 100
	r := newRig(t, input)
	r.handler = func(a core.Assignment) core.Finish {
		if a.Seq%20 == 0 {
			return core.Finish{Elapsed: time.Second, Class: task.ClassPermanent}
		}
		return core.Finish{Elapsed: time.Second, Result: []byte("1")}
	}
	for i := range 1000 {
		r.submit(task.Request{Tenant: fmt.Sprint(i)})
	}
	r.advance(200 * time.Second)
	r.advance(2 * time.Minute)
	equal(t, "tenants in memory", r.Tenants(), 0)
	equal(t, "tasks and results stored", [...]int{r.store.Len(store.Tasks), r.store.Len(store.Details)}, [...]int{100, 50})
	within(t, "sheets stored", r.store.Len(store.Statuses), 1, 100)
	r.restart()
	equal(t, "what is kept", r.lane().States, task.Counts{Succeeded: 50, Failed: 50})
	equal(t, "totals", r.Totals().Counts, task.Counts{Succeeded: 950, Failed: 50})
}
