package core_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

const second = task.Duration(time.Second)

func TestDelayedTaskIsPromotedWhileNothingIsReady(t *testing.T) {
	r := newRig(t, oneLane(1, task.JobOptions{}))
	id := r.submit(task.Request{Delay: 5 * second})
	equal(t, "the next wake-up", r.NextWake(), r.now+int64(5*time.Second))
	r.advance(5*time.Second - 1)
	r.is(task.Delayed, id)
	r.advance(1)
	r.is(task.Running, id)
}

func TestDelayedLowStaysLow(t *testing.T) {
	r := newRig(t, oneLane(1, task.JobOptions{}))
	busy, low := r.submit(task.Request{}), r.submit(task.Request{Priority: task.Low, Delay: second})
	r.advance(time.Minute)
	medium := r.submit(task.Request{})
	r.finish(busy, 0)
	r.is(task.Running, medium)
	equal(t, "priority", r.get(low).Priority, task.Low)
}

func TestUrgentTaskGoesFirstHoweverItBecomesReady(t *testing.T) {
	for name, arrive := range map[string]func(*rig) task.ID{
		"submitted late": func(r *rig) task.ID {
			r.flood(10, task.Request{Priority: task.Low})
			return r.submit(task.Request{Priority: task.High})
		},
		"delayed": func(r *rig) task.ID { return r.submit(task.Request{Priority: task.High, Delay: second}) },
		"retried": func(r *rig) task.ID {
			id := r.submit(task.Request{Priority: task.High})
			r.finish(id, task.ClassError)
			return id
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, oneLane(1, task.JobOptions{}))
			urgent := arrive(r)
			r.flood(10, task.Request{Priority: task.Low})
			r.advance(time.Minute)
			r.finish(r.last(), 0)
			r.is(task.Running, urgent)
		})
	}
}

func TestFreedPermitsGatherForAHeavyTask(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{}))
	light := r.flood(4, task.Request{Priority: task.Low})
	heavy := r.submit(task.Request{Priority: task.High, Weight: 4})
	for i, answer := range light {
		r.submit(task.Request{Priority: task.Low, Tenant: fmt.Sprint("t", i)})
		equal(t, "weight in use", r.lane().InUse, 4-i)
		r.finish(answer.ID, 0)
	}
	r.is(task.Running, heavy)
	equal(t, "the peak", r.lane().PeakInUse, 4)
}

func TestTooHeavyTaskIsRefusedOrKeptAndBlocksNobody(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{}))
	equal(t, "the refusal", r.batch(task.Request{Weight: 5})[0].Err.Code, task.ErrInvalid)
	first, heavy := r.submit(task.Request{Weight: 2}), r.submit(task.Request{Weight: 3})
	r.resize(2)
	light := r.submit(task.Request{})
	r.finish(first, 0)
	r.is(task.Running, light)
	equal(t, "the reason", r.get(heavy).Reason, task.ReasonTooHeavy)
	r.resize(4)
	r.is(task.Running, heavy)
}

func TestFloodStallsNoOtherTenantOrLane(t *testing.T) {
	input := oneLane(4, task.JobOptions{})
	input.Jobs["pay"] = task.JobOptions{Lane: "core"}
	r := newRig(t, input)
	r.handler = takes(time.Second)
	r.flood(1000, task.Request{Tenant: "a"})
	r.advance(20 * time.Second)
	late := r.submit(task.Request{Tenant: "b"})
	r.is(task.Running, r.submit(task.Request{Job: "pay", Tenant: "a"}))
	r.advance(time.Second)
	r.is(task.Running, late)
}

// shareOf is the part of the lane's time that a tenant had, in the runs started since the nth.
func (r *rig) shareOf(tenant string, n int) float64 {
	var own, all time.Duration
	for _, a := range r.started[n:] {
		spent := r.handler(a).Elapsed * time.Duration(a.Weight)
		if all += spent; a.Tenant == tenant {
			own += spent
		}
	}
	return float64(own) / float64(all)
}

func TestTenantsShareALaneByTime(t *testing.T) {
	for name, c := range map[string]struct {
		a, b         time.Duration
		weight       int
		share, wantA float64
	}{
		"slow reports against quick ones": {10 * time.Second, 100 * time.Millisecond, 1, 1, .5},
		"a share of three":                {time.Second, time.Second, 1, 3, .75},
		"double weight":                   {time.Second, time.Second, 2, 1, .5},
	} {
		t.Run(name, func(t *testing.T) {
			input := oneLane(10, task.JobOptions{OnFull: task.Overflow})
			input.Tenants = map[string]core.TenantLimits{"a": {Share: c.share}}
			r := newRig(t, input)
			r.handler = func(a core.Assignment) core.Finish {
				return core.Finish{Elapsed: map[string]time.Duration{"a": c.a, "b": c.b}[a.Tenant]}
			}
			r.flood(int(2000*time.Second/c.a), task.Request{Tenant: "a", Weight: c.weight})
			r.flood(int(2000*time.Second/c.b), task.Request{Tenant: "b"})
			r.advance(200 * time.Second)
			within(t, "a's part", r.shareOf("a", 0), c.wantA-.05, c.wantA+.05)
		})
	}
}

func TestIdleOrPausedTenantBanksNoCredit(t *testing.T) {
	for _, paused := range []bool{false, true} {
		r := newRig(t, oneLane(4, task.JobOptions{}))
		r.handler = takes(time.Second)
		r.flood(1000, task.Request{Tenant: "a"})
		r.pause(task.ScopeTenant, "b", paused)
		r.submit(task.Request{Tenant: "b"})
		r.advance(50 * time.Second)
		n := len(r.started)
		r.flood(1000, task.Request{Tenant: "b"})
		r.pause(task.ScopeTenant, "b", false)
		r.advance(10 * time.Second)
		within(t, "b's part", r.shareOf("b", n), .45, .6)
	}
}

func TestJobWithOverHalfTheLaneGoesAfterOthers(t *testing.T) {
	input := oneLane(10, task.JobOptions{})
	input.Jobs["other"] = task.JobOptions{}
	r := newRig(t, input)
	first := r.flood(100, task.Request{})
	equal(t, "in use with nothing else waiting", r.lane().InUse, 10)
	r.flood(100, task.Request{Job: "other"})
	for _, answer := range first[:10] {
		r.finish(answer.ID, 0)
	}
	equal(t, "the younger job's running tasks", r.stats().Jobs[1].States.Running, 4)
}

func TestStarvedPriorityGetsOneStartInTen(t *testing.T) {
	r := newRig(t, oneLane(1, task.JobOptions{}))
	r.handler = takes(time.Second)
	r.flood(1000, task.Request{Priority: task.High})
	r.flood(20, task.Request{Priority: task.Low})
	r.advance(10 * time.Minute)
	var turns []int
	for i, a := range r.started {
		if a.Priority == task.Low {
			equal(t, "a low task's turn", i, 300+10*len(turns))
			turns = append(turns, i)
		}
	}
	equal(t, "low starts", len(turns), 20)
}

func TestNothingTakesOverAReservationThatStarvationGranted(t *testing.T) {
	r := newRig(t, oneLane(2, task.JobOptions{}))
	long := r.flood(30, task.Request{Priority: task.High})[0].ID
	heavy := r.submit(task.Request{Priority: task.Low, Weight: 2})
	r.advance(time.Minute)
	r.submit(task.Request{})
	for range 9 {
		r.finish(r.last(), 0)
	}
	r.advance(4 * time.Minute)
	r.finish(r.last(), 0)
	r.advance(time.Hour) // medium is now starving too
	equal(t, "weight in use", r.lane().InUse, 1)
	r.finish(long, 0)
	r.is(task.Running, heavy)
}

func TestFineRateKeepsItsAverage(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{Rate: task.Rate{Count: 500, Per: time.Second}}))
	r.handler = takes(time.Microsecond)
	r.flood(1000, task.Request{})
	r.advance(time.Second)
	within(t, "starts in a second", len(r.started), 500, 504)
}

func TestRateSpacesStartsAndSurvivesARestart(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{Rate: task.Rate{Count: 1, Per: 3 * time.Second}}))
	r.handler = takes(time.Millisecond)
	r.flood(5, task.Request{})
	r.advance(4 * time.Second)
	r.restart()
	r.advance(time.Minute)
	equal(t, "starts", len(r.started), 5)
	for i, a := range r.started {
		equal(t, "a start's time", core.Time(a.StartedAt).Sub(noon), time.Duration(i)*3*time.Second)
	}
}

func TestWindowHoldsTasksUntilItOpens(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{Window: "22:00-06:00"}))
	id := r.submit(task.Request{})
	r.advance(11 * time.Hour)
	equal(t, "the start", core.Time(r.get(id).StartedAt), noon.Add(10*time.Hour))
}
