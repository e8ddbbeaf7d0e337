package core_test

import (
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
)

// halfDone returns a failed parent whose first child succeeded, and whose second came after that and failed.
func halfDone(t *testing.T, history int) (r *rig, parent, first, second task.ID) {
	input := oneLane(4, task.JobOptions{})
	input.History.Max = history
	r = newRig(t, input)
	parent, first, second = r.submit(task.Request{Payload: []byte("1")}), r.newID(), r.newID()
	r.spawn(parent, task.Request{ID: first}, task.Request{ID: second, After: []task.ID{first}})
	r.finish(parent, 0)
	r.finish(first, 0)
	r.finish(second, task.ClassPermanent)
	r.finish(parent, task.ClassPermanent)
	return r, parent, first, second
}

func (r *rig) retryWith(id task.ID, payload string) task.Code {
	m := &core.Act{Action: task.Retry, Targets: []core.Target{{ID: id, Payload: []byte(payload)}}}
	if r.do(m); m.Answers[0].Err != nil {
		return m.Answers[0].Err.Code
	}
	return ""
}

func TestOtherSuccessesDoNotPushAFailedParentsChildrenOutOfHistory(t *testing.T) {
	r, parent, first, second := halfDone(t, 5)
	for range 2 {
		for range 10 {
			r.finish(r.submit(task.Request{}), 0)
		}
		equal(t, "stored tasks", r.store.Len(store.Tasks), 5)
		r.restart()
	}
	equal(t, "the retry's error", r.retryWith(parent, "1"), "")
	r.is(task.Succeeded, first)
	r.is(task.Running, second)
}

func TestParentThatHasLostAChildsPredecessorIsNotRetried(t *testing.T) {
	r, parent, _, second := halfDone(t, 2)
	equal(t, "the retry's error", r.retryWith(parent, "1"), task.ErrConflict)
	r.is(task.Failed, parent, second)
}

func TestNewPayloadIsRefusedForAParentAndTakenByItsChild(t *testing.T) {
	r, parent, _, second := halfDone(t, 100)
	equal(t, "the parent's error", r.retryWith(parent, "2"), task.ErrConflict)
	equal(t, "the child's error", r.retryWith(second, "2"), "")
	equal(t, "the child's payload", string(r.attempt(second).Payload), "2")
	r.is(task.Blocked, parent)
}

func TestRetryOfChildrenGoesOnAfterACrashAndRunsEachOnce(t *testing.T) {
	const children = 2500
	for force, ending := range map[bool]task.Class{false: task.ClassPermanent, true: 0} {
		r := newRig(t, oneLane(100, task.JobOptions{}))
		r.handler = func(core.Assignment) core.Finish { return core.Finish{Class: ending, Elapsed: time.Second} }
		parent := r.submit(task.Request{})
		r.attempt(parent).outcome.Class = 0
		first := r.spawn(parent, make([]task.Request, children)...)[0].ID
		r.advance(time.Hour)

		// One slice of the children is revived, and the first of them ends as it did before.
		r.started = nil
		r.apply(&core.Act{Action: task.Retry, Targets: []core.Target{{ID: parent}}, Force: force})
		r.Step(r.now)
		r.commit()
		assignment, _ := r.Launch(r.now, r.changes.Starts[0])
		r.launch(assignment)
		r.now++
		r.end(r.attempt(first), core.Finish{Class: ending})
		r.commit()

		r.restart()
		r.advance(time.Hour)
		equal(t, "the runs of the children and then the parent", len(r.started), children+1)
		equal(t, "the last", r.last(), parent)
		r.restart()
		equal(t, "the runs after another restart", len(r.started), children+1)
	}
}

func TestRejectedTaskSentAgainIsDelayedAndLimitedAfresh(t *testing.T) {
	input := shallow(1, 1)
	input.Jobs["job"] = task.JobOptions{SubmitRate: task.Rate{Count: 2, Per: 24 * time.Hour}}
	r := newRig(t, input)
	request := task.Request{ID: r.newID(), Delay: task.Duration(time.Minute), ExpiresAfter: task.Duration(time.Hour)}
	filler := r.submit(task.Request{Delay: request.Delay})
	equal(t, "the first answer", r.batch(request)[0].State, task.Rejected)
	r.advance(time.Minute)
	r.is(task.Running, filler)
	r.submit(request)
	r.is(task.Delayed, request.ID)
	equal(t, "a third submission", r.batch(task.Request{})[0].Err.Code, task.ErrRateLimited)
	r.advance(61 * time.Minute)
	r.is(task.Skipped, request.ID)
}

func TestOnlyTheLastAttemptsResultIsKept(t *testing.T) {
	for last, want := range map[task.Class]int{task.ClassError: 0, task.ClassPermanent: 1} {
		r := newRig(t, oneLane(1, task.JobOptions{}))
		id := r.submit(task.Request{})
		r.end(r.attempt(id), core.Finish{Class: last, Result: []byte("1")})
		r.handler = takes(time.Second)
		r.advance(time.Hour)
		equal(t, "the result's size", int(r.get(id).ResultSize), want)
		equal(t, "stored results", r.store.Len(store.Details), want)
	}
}

func TestChildCannotComeAfterWhatWaitsForIt(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{}))
	root, stranger := r.submit(task.Request{}), r.submit(task.Request{})
	parent := r.spawn(root, task.Request{})[0].ID
	dependent, uncle := r.submit(task.Request{After: []task.ID{root}}), r.spawn(root, task.Request{})[0].ID
	for after, refused := range map[task.ID]bool{parent: true, root: true, dependent: true, uncle: false, stranger: false} {
		m := &core.Spawn{ID: parent, Start: 1, Requests: r.fill([]task.Request{{After: []task.ID{after}}})}
		r.do(m)
		equal(t, "the refusal of "+after.String(), m.Err != nil && m.Err.Code == task.ErrInvalid, refused)
	}
}

// nested returns a tree that succeeded: the root's second child came after its first, and had a child of its own.
func nested(t *testing.T) (r *rig, root, first, inner task.ID) {
	r = newRig(t, oneLane(4, task.JobOptions{}))
	root, first = r.submit(task.Request{}), r.newID()
	second := r.spawn(root, task.Request{ID: first}, task.Request{After: []task.ID{first}})[1].ID
	r.finish(root, 0)
	r.finish(first, 0)
	inner = r.spawn(second, task.Request{})[0].ID
	for _, id := range []task.ID{second, inner, second, root} {
		r.finish(id, 0)
	}
	return r, root, first, inner
}

func TestRetriedChildrenWaitForTheirParentsPredecessor(t *testing.T) {
	for _, trouble := range []string{"none", "restart", "failure"} {
		r, root, first, inner := nested(t)
		equal(t, "the retry's error", r.act(task.Retry, root), nil)
		switch trouble {
		case "restart":
			r.restart()
		case "failure":
			r.finish(first, task.ClassPermanent)
			r.finish(root, task.ClassPermanent)
			equal(t, "the action's error", r.act(task.Retry, first), nil)
		}
		r.is(task.Running, first)
		equal(t, "the inner child's starts before the first has succeeded", r.get(inner).Starts, 1)
		r.finish(first, 0)
		r.is(task.Running, inner)
		r.handler = takes(time.Second)
		r.finish(inner, 0)
		r.advance(time.Minute)
		r.is(task.Succeeded, root)
	}
}

func TestRetryReachesAChildThatIsStillStopping(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{}))
	parent := r.submit(task.Request{})
	child := r.spawn(parent, task.Request{})[0].ID
	r.finish(parent, 0)
	equal(t, "the action's error", r.act(task.Cancel, parent), nil)
	equal(t, "the retry's error", r.act(task.Retry, parent), nil)
	r.finish(child, task.ClassCancelled)
	r.is(task.Running, child)
	r.is(task.Blocked, parent)
}

func TestChildrenAreSparedNoLongerOnceTheirParentSucceeds(t *testing.T) {
	input := oneLane(4, task.JobOptions{})
	input.History.Max = 10
	r := newRig(t, input)
	r.handler = takes(time.Second)
	parent := r.submit(task.Request{})
	r.spawn(parent, make([]task.Request, 9)...)
	r.handler = nil
	for r.advance(time.Second); r.last() != parent; {
		r.finish(r.running[0].ID, 0)
	}
	for len(r.running) > 1 {
		r.finish(r.running[0].ID, 0)
	}
	r.finish(parent, task.ClassPermanent)
	r.finish(r.submit(task.Request{}), 0)
	equal(t, "the retry's error", r.retryWith(parent, ""), "")
	r.finish(parent, 0)

	var later []task.ID
	for range 5 {
		later = append(later, r.submit(task.Request{}))
		r.finish(r.last(), 0)
	}
	r.is(task.Succeeded, later...)
}

func TestOtherSuccessesDoNotPushAFailedFollowUpsPredecessorOutOfHistory(t *testing.T) {
	input := oneLane(4, task.JobOptions{})
	input.Jobs["report"], input.History.Max = task.JobOptions{OnSuccess: "job"}, 5
	r := newRig(t, input)
	report := r.submit(task.Request{Job: "report"})
	r.finish(report, 0)
	followUp := r.last()
	r.finish(followUp, task.ClassPermanent)
	for range 10 {
		r.finish(r.submit(task.Request{}), 0)
	}
	equal(t, "the retry's error", r.retryWith(followUp, ""), "")
	r.is(task.Succeeded, report)
}
