package core_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

func TestPagesGoOnAfterTheirLastTaskLeavesHistory(t *testing.T) {
	input := oneLane(1, task.JobOptions{})
	input.History.Keep = time.Second
	r := newRig(t, input)
	r.flood(7, task.Request{})
	var seen []uint64
	for query := (task.Query{Limit: 3}); ; {
		m := &core.List{Query: query}
		r.apply(m)
		for _, s := range m.Tasks {
			seen = append(seen, s.Seq)
		}
		if query.Cursor = m.NextCursor; m.NextCursor == "" {
			break
		}
		equal(t, "the cancel's error", r.act(task.Cancel, m.Tasks[2].ID), nil)
		r.advance(time.Minute)
	}
	equal(t, "the pages", fmt.Sprint(seen), "[7 6 5 4 3 2 1]")
}

func TestFiltersSummariesAndSelections(t *testing.T) {
	r := newRig(t, oneLane(1, task.JobOptions{}))
	first := r.submit(task.Request{Tenant: "Acme"})
	r.finish(first, task.ClassPermanent)
	r.advance(time.Hour)
	r.flood(3, task.Request{Tenant: "globex", Priority: task.Low})
	for _, c := range []struct {
		filter task.Filter
		want   int
	}{
		{task.Filter{Text: " aCM"}, 1},
		{task.Filter{Text: "BOOM"}, 1},
		{task.Filter{Text: strings.ToLower(first.String())}, 1},
		{task.Filter{Tenants: []string{"Acme", "globex"}, Priority: task.Low}, 3},
		{task.Filter{Since: r.time()}, 3},
		{task.Filter{Until: r.time()}, 1},
		{task.Filter{EndedSince: noon}, 1},
		{task.Filter{Reason: task.ReasonBehind}, 1},
		{task.Filter{SlotDate: "2027-01-25"}, 0},
	} {
		equal(t, fmt.Sprintf("matches of %+v", c.filter), len(r.list(c.filter)), c.want)
	}

	summary := &core.Summarize{By: []task.Dimension{task.ByTenant, task.ByState}}
	r.apply(summary)
	var groups string
	for _, g := range summary.View() {
		groups += fmt.Sprint(g.Keys, g.Count, g.InUse, " ")
	}
	equal(t, "groups", groups, "[globex ready] 2 0 [Acme failed] 1 0 [globex running] 1 1 ")
	for action, want := range map[task.Action]int{task.Cancel: 3, task.Retry: 1, task.Requeue: 1} {
		m := &core.Select{Action: action}
		r.apply(m)
		equal(t, "tasks to "+string(action), len(m.Picks), want)
		equal(t, "tasks counted to "+string(action), m.Matched, want)
	}
}

func TestCompileNamesEveryFault(t *testing.T) {
	_, err := core.Compile(core.Input{
		Lanes:   lanes{"default": {Capacity: 4, MaxCapacity: 2}},
		Tenants: map[string]core.TenantLimits{"acme": {Share: -1}},
		Jobs:    jobs{"a": {Weight: 5, OnSuccess: "b"}, "b": {Lane: "nope", OnFailure: "a", Window: "22:00-06:00"}},
	})
	for _, want := range []string{
		"lanes.default.max_capacity: 2 is below", "jobs.a.weight: 5 is more", "jobs.a.on_success: b leads back to a",
		`jobs.b.lane: there is no lane "nope"`, "jobs.b.window: a window needs a time zone", "tenants.acme.share: -1 is not",
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is missing from:\n%v", want, err)
		}
	}
}
