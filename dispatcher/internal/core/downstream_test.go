package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

var refusal = core.Finish{Class: task.ClassUnavailable, Error: "refused", Elapsed: 2 * time.Millisecond}

func leaning(t *testing.T, capacity int) *rig {
	return newRig(t, oneLane(capacity, task.JobOptions{Downstream: "db", OnFull: task.Overflow}))
}

// work is a success that takes about a second.
func (r *rig) work() core.Finish {
	return core.Finish{Elapsed: time.Second/2 + time.Duration(r.random.Int64N(int64(time.Second)))}
}

// spread submits n tasks, in turn for each of some tenants, or with none.
func (r *rig) spread(n, tenants int) {
	requests := make([]task.Request, n)
	for i := range n * min(tenants, 1) {
		requests[i].Tenant = fmt.Sprint("t", i%tenants)
	}
	r.batch(requests...)
}

// drain returns how long the live tasks take to end.
func (r *rig) drain() time.Duration {
	from := r.time()
	for totals := r.Totals(); totals.Waiting()+totals.Running > 0; totals = r.Totals() {
		r.advance(100 * time.Millisecond)
		within(r, "the time to drain", r.time().Sub(from), 0, time.Hour)
	}
	return r.time().Sub(from)
}

func (r *rig) throttles() []task.Throttle { return r.stats().Downstreams[0].Throttles }

func TestDeadTenantsSlowNobodyElse(t *testing.T) {
	successes := func(dead int) float64 {
		r := leaning(t, 10)
		r.handler = func(a core.Assignment) core.Finish {
			if strings.HasPrefix(a.Tenant, "dead") {
				return refusal
			}
			return r.work()
		}
		r.pause(task.ScopeLane, "default", true)
		for i := range dead {
			r.flood(200, task.Request{Tenant: fmt.Sprint("dead", i)})
		}
		r.spread(1500, 5)
		r.pause(task.ScopeLane, "default", false)
		r.advance(2 * time.Minute)
		equal(t, "throttles", len(r.throttles()), dead)
		for _, th := range r.throttles() {
			equal(t, "the throttle on "+th.Tenant+" is on a dead tenant", strings.HasPrefix(th.Tenant, "dead"), true)
		}
		return float64(r.Totals().Succeeded)
	}
	healthy := successes(0)
	for _, dead := range []int{1, 2, 5} {
		kept := successes(dead) / healthy
		t.Logf("%d dead tenants: %.3f of the throughput", dead, kept)
		within(t, "the throughput kept", kept, .95, 1.05)
	}
}

func TestTenantsApartOpenNoSharedBreakerAndTheRestStillDo(t *testing.T) {
	shared := func(apart map[string]bool) bool {
		input := oneLane(1, task.JobOptions{Downstream: "db"})
		input.Downstreams = map[string]task.DownstreamOptions{"db": {Apart: apart}}
		r := newRig(t, input)
		r.handler = func(core.Assignment) core.Finish { return refusal }
		r.spread(2, 2)
		r.advance(100 * time.Millisecond)
		return slices.ContainsFunc(r.throttles(), func(th task.Throttle) bool { return th.Tenant == "" })
	}
	equal(t, "a shared breaker after two tenants apart fail", shared(map[string]bool{"t0": true, "t1": true}), false)
	equal(t, "a shared breaker after two of the rest fail", shared(map[string]bool{"t8": true, "t9": true}), true)
}

func TestOutageOpensTheBreakerAndProbesCloseIt(t *testing.T) {
	for _, tenants := range []int{0, 1, 3, 400} {
		r := leaning(t, 10)
		down, tried := false, 0
		r.handler = func(core.Assignment) core.Finish {
			if down {
				tried++
				return refusal
			}
			return r.work()
		}
		r.spread(800, tenants)
		r.advance(10 * time.Second)
		down = true
		for _, a := range r.running {
			a.outcome, a.ends = refusal, r.now+1
		}
		r.advance(15 * time.Second)
		r.restart()
		r.advance(15 * time.Second)
		within(t, fmt.Sprint("tries in the outage with tenants: ", tenants), tried, 3, 30)
		equal(t, "the limit", r.throttles()[0].Limit, 0)
		down = false
		within(t, "the time to finish", r.drain(), 0, 105*time.Second)
		equal(t, "totals", r.Totals().Counts, task.Counts{Succeeded: 800})
		equal(t, "throttles left", len(r.throttles()), 0)
	}
}

func TestLimitSettlesNearWhatTheDownstreamCanTake(t *testing.T) {
	flood := func(capacity, tenants int) (took time.Duration, refused int) {
		r := leaning(t, capacity)
		r.handler = func(core.Assignment) core.Finish {
			if len(slices.DeleteFunc(slices.Clone(r.running), func(a *attempt) bool { return a.outcome.Class != 0 })) >= 10 {
				return refusal
			}
			return r.work()
		}
		r.spread(800, tenants)
		r.advance(20 * time.Second)
		for range 20 {
			if r.advance(time.Second); capacity > 10 && tenants != 3 {
				within(t, fmt.Sprint("the limit with tenants: ", tenants), r.throttles()[0].Limit, 4, 13)
			}
		}
		took = r.drain() + 40*time.Second
		equal(t, "successes", r.Totals().Succeeded, 800)
		return took, r.lane().Attempts["unavailable"]
	}
	for _, tenants := range []int{0, 1, 3, 20, 100, 400, 800} {
		best, _ := flood(10, tenants)
		took, refused := flood(40, tenants)
		t.Logf("%d tenants: %.2f times as long, %d refusals", tenants, float64(took)/float64(best), refused)
		within(t, "the time against a lane of 10", float64(took)/float64(best), .9, 1.3)
		within(t, "refusals", refused, 1, 200)
	}
}

func TestUnavailableSpendsNoAttemptUntilItGivesUp(t *testing.T) {
	r := newRig(t, oneLane(1, task.JobOptions{Retry: task.RetryPolicy{Attempts: 1, GiveUpAfter: time.Hour}}))
	r.handler = func(core.Assignment) core.Finish {
		return core.Finish{Class: task.ClassUnavailable, Wait: 25 * time.Minute, Elapsed: time.Millisecond}
	}
	id := r.submit(task.Request{})
	r.advance(59 * time.Minute)
	equal(t, "starts and attempts", [...]int{len(r.started), int(r.get(id).Attempt)}, [...]int{3, 0})
	r.advance(2 * time.Minute)
	r.is(task.Failed, id)
}

func TestReportedLoadHalvesTheLimitButNeverToZero(t *testing.T) {
	r := leaning(t, 16)
	r.handler = takes(time.Second)
	r.spread(1000, 4)
	r.do(&core.ReportLoad{Downstream: "db", Load: .9})
	equal(t, "throttles at 90%", len(r.throttles()), 0)
	for range 2 { // nothing has started since the first
		r.do(&core.ReportLoad{Downstream: "db", Load: .95})
		equal(t, "the limit", r.throttles()[0].Limit, 8)
	}
	for range 10 {
		r.advance(time.Second)
		r.do(&core.ReportLoad{Downstream: "db", Load: .95})
	}
	within(t, "the limit under lasting load", r.throttles()[0].Limit, 1, 2)
	r.do(&core.ReportLoad{Downstream: "db", Load: .5})
	r.advance(30 * time.Second)
	equal(t, "throttles left", len(r.throttles()), 0)
}

func TestLaneGrowsToMaxCapacityAndShrinksBack(t *testing.T) {
	r := leaning(t, 4)
	r.input.Lanes = lanes{"default": {Capacity: 4, MaxCapacity: 16}}
	r.reload()
	r.handler = takes(time.Second)
	r.spread(1000, 0)
	r.advance(15 * time.Second)
	equal(t, "in use under load", r.lane().InUse, 16)
	r.finish(r.last(), task.ClassTimeout)
	r.advance(5 * time.Second)
	equal(t, "capacity after a complaint", r.lane().Capacity, 8)
	r.SetStore(task.StoreStats{})
	r.advance(time.Minute)
	equal(t, "capacity while the store is down", r.lane().Capacity, 4)
	r.SetStore(task.StoreStats{Reachable: true})
	r.drain()
	r.advance(2 * time.Second)
	equal(t, "capacity and peak", [...]int{r.lane().Capacity, r.lane().PeakInUse}, [...]int{4, 16})
}

func TestTenantThatComesBackIsNoSecondTenant(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{Downstream: "db", Retry: task.RetryPolicy{Attempts: 1}}))
	for range 2 {
		r.advance(time.Hour)
		r.finish(r.submit(task.Request{Tenant: "a"}), task.ClassTimeout)
		equal(t, "whom the throttle is on", r.throttles()[0].Tenant, "a")
	}
}

func TestBreakerGoesWithTheLastJobThatLeansOnIt(t *testing.T) {
	r := leaning(t, 4)
	r.handler = func(core.Assignment) core.Finish { return refusal }
	id := r.submit(task.Request{})
	r.advance(time.Minute)
	r.handler = takes(time.Second)
	r.input.Jobs["job"] = task.JobOptions{Downstream: "other"}
	r.reload()
	r.advance(24 * time.Hour)
	r.is(task.Succeeded, id)
	for _, d := range r.stats().Downstreams {
		equal(t, "throttles on "+d.Name, len(d.Throttles), 0)
	}
}
