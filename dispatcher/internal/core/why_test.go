package core_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// nth submits n tasks for acme, and returns the last.
func nth(n int) func(*rig) task.ID {
	return func(r *rig) task.ID { return r.flood(n, task.Request{Tenant: "acme"})[n-1].ID }
}

var whyCases = map[task.Reason]struct {
	job   task.JobOptions
	setUp func(*rig) task.ID
	want  string
}{
	task.ReasonStoreUnreachable: {want: "The store hasn't answered for 40s, so this cannot start. It is being retried.", setUp: func(r *rig) task.ID {
		r.SetStore(task.StoreStats{DownSince: noon.Add(-40 * time.Second)})
		return nth(1)(r)
	}},
	task.ReasonNoHandler: {want: `Nothing here can run "job". Register its handler.`, setUp: func(r *rig) task.ID {
		r.do(&core.Hello{Worker: "w", Local: true})
		return nth(1)(r)
	}},
	task.ReasonTooHeavy: {job: task.JobOptions{Weight: 3}, want: "Needs 3 slots, and lane default now has 2.", setUp: func(r *rig) task.ID {
		r.resize(2)
		return nth(1)(r)
	}},
	task.ReasonPaused: {want: `Tenant acme has been paused since 12:00 UTC: "migration".`, setUp: func(r *rig) task.ID {
		r.steer(core.Steer{Kind: core.KindPause, Scope: task.ScopeTenant, Name: "acme", Note: "migration"})
		r.advance(time.Hour)
		return nth(1)(r)
	}},
	task.ReasonPredecessor: {want: "Waiting for job, running for 6m.", setUp: func(r *rig) task.ID {
		_, b, _ := r.chain()
		r.advance(6 * time.Minute)
		return b
	}},
	task.ReasonChildren: {want: "Waiting for 2 of 3 children.", setUp: func(r *rig) task.ID {
		parent := nth(1)(r)
		r.finish(r.spawn(parent, make([]task.Request, 3)...)[0].ID, 0)
		r.finish(parent, 0)
		return parent
	}},
	task.ReasonDelay: {want: "Due 14:00 UTC, in 2h.", setUp: func(r *rig) task.ID {
		return r.submit(task.Request{RunAt: noon.Add(2 * time.Hour)})
	}},
	task.ReasonBackoff: {want: "Attempt 1 of 5 timed out. Next try in 3s.", setUp: func(r *rig) task.ID {
		id := nth(1)(r)
		r.finish(id, task.ClassTimeout)
		r.advance(time.Duration(r.get(id).RunAt-r.now) - 3*time.Second)
		return id
	}},
	task.ReasonWindow: {job: task.JobOptions{Window: "22:00-06:00"}, setUp: nth(1), want: "job runs only from 22:00 to 06:00."},
	task.ReasonBreakerOpen: {job: task.JobOptions{Downstream: "db"}, want: "Calls to db keep failing. Holding until a trial at 12:00:01 UTC.", setUp: func(r *rig) task.ID {
		r.finish(r.submit(task.Request{}), task.ClassUnavailable)
		return nth(1)(r)
	}},
	task.ReasonDownstreamLimit: {job: task.JobOptions{Downstream: "db"}, want: "db is overloaded, so it is held to 2 tasks at a time for now.", setUp: func(r *rig) task.ID {
		id := nth(5)(r)
		r.do(&core.ReportLoad{Downstream: "db", Load: 1})
		return id
	}},
	task.ReasonRateLimit: {job: task.JobOptions{TenantRate: task.Rate{Count: 15, Per: time.Minute}}, setUp: nth(2), want: "acme is limited to 15 starts in 1m. Next in 4s."},
	task.ReasonTenantLimit: {want: "acme is already running its maximum of 1 task.", setUp: func(r *rig) task.ID {
		r.input.Tenants = map[string]core.TenantLimits{"acme": {MaxRunning: 1}}
		r.reload()
		return nth(2)(r)
	}},
	task.ReasonJobLimit: {job: task.JobOptions{MaxRunning: 2}, setUp: nth(3), want: "job is already running its maximum of 2 tasks."},
	task.ReasonLaneFull: {setUp: nth(5), want: "All 4 slots in default are busy. This task is next."},
	task.ReasonBehind: {want: "About 37 tasks are ahead, 30 with higher priority.", setUp: func(r *rig) task.ID {
		r.flood(34, task.Request{Priority: task.High})
		return nth(8)(r)
	}},
}

func TestEveryReasonHasItsSentence(t *testing.T) {
	for _, reason := range task.Reasons() {
		t.Run(string(reason), func(t *testing.T) {
			c := whyCases[reason]
			r := newRig(t, oneLane(4, c.job))
			m := &core.Why{ID: c.setUp(r)}
			r.apply(m)
			equal(t, "the reason", m.Why.Reason, reason)
			equal(t, "the sentence", m.Why.Message, c.want)
			equal(t, "the reason in Get", r.get(m.ID).Reason, reason)
		})
	}
}

func TestWhyNamesJitter(t *testing.T) {
	r := scheduled(t, noon, schedule.Schedule{When: hourly, Jitter: new(5 * time.Minute)})
	r.advance(time.Hour)
	s := r.list(task.Filter{Reason: task.ReasonDelay})[0]
	m := &core.Why{ID: s.ID}
	r.apply(m)
	equal(t, "the sentence", m.Why.Message, "Due 13:00:00 UTC, moved to "+core.Time(s.RunAt).Format("15:04:05")+" UTC to spread load (jitter).")
}

func TestPlaceInLineCountsEveryJobOfATenant(t *testing.T) {
	input := oneLane(1, task.JobOptions{})
	for i := range 10 {
		input.Jobs[fmt.Sprint("job", i)] = task.JobOptions{}
	}
	r := newRig(t, input)
	first := r.submit(task.Request{Tenant: "a"})
	for i := range 10 {
		r.submit(task.Request{Tenant: "a", Job: fmt.Sprint("job", i)})
	}
	r.submit(task.Request{Tenant: "b"})
	last := r.submit(task.Request{Tenant: "a"})
	r.finish(first, 0)
	m := &core.Why{ID: last}
	r.apply(m)
	equal(t, "the sentence", m.Why.Message, "About 10 tasks are ahead.")
}
