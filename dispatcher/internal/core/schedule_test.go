package core_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
)

var hourly = schedule.When{Every: time.Hour}

func at(times ...string) schedule.When { return schedule.When{At: times} }

// scheduled is a rig whose runs take a second, with these schedules in force.
func scheduled(t testing.TB, from time.Time, schedules ...schedule.Schedule) *rig {
	r := newRigAt(t, from, oneLane(4, task.JobOptions{}))
	r.handler = takes(time.Second)
	r.schedule(schedules...)
	return r
}

// schedule reloads. A schedule is "s", for "job" and without jitter, unless it says otherwise.
func (r *rig) schedule(schedules ...schedule.Schedule) {
	for i := range schedules {
		s := &schedules[i]
		s.Name, s.Job, s.Jitter = cmp.Or(s.Name, "s"), "job", cmp.Or(s.Jitter, new(time.Duration))
	}
	r.input.Plan = r.plan(schedule.Input{Schedules: schedules})
	r.reload()
}

// shows compares every task, printed by describe, with want.
func (r *rig) shows(describe func(task.Task) string, want ...string) {
	r.Helper()
	var got []string
	for _, s := range r.list(task.Filter{}) {
		got = append(got, describe(s.View()))
	}
	equal(r, "the tasks", strings.Join(got, ", "), strings.Join(want, ", "))
}

func slotOf(t task.Task) string { return t.Slot.Format("02 15:04") }

func hoursOf(t task.Task) string {
	return fmt.Sprintf("%d-%d %s", t.PeriodStart.Hour(), t.PeriodEnd.Hour(), t.State)
}

func TestClockChanges(t *testing.T) {
	spring, autumn := time.Date(2027, 3, 14, 5, 0, 0, 0, time.UTC), time.Date(2027, 11, 7, 4, 59, 0, 0, time.UTC)
	quarters := []string{"07 01:00", "07 01:15", "07 01:30", "07 01:45"}
	for _, c := range []struct {
		cron  string
		from  time.Time
		hours int
		want  []string
	}{
		{"30 2 * * *", spring, 30, []string{"14 03:00", "15 02:30"}},
		{"30 1 * * *", autumn, 2, []string{"07 01:30"}},
		{"0 * * * *", autumn, 2, []string{"07 01:00", "07 01:00"}},
		{"*/15 * * * *", autumn, 2, slices.Repeat(quarters, 2)},
	} {
		r := scheduled(t, c.from, schedule.Schedule{Cron: c.cron, Timezone: "America/New_York"})
		r.advance(time.Duration(c.hours) * time.Hour)
		r.shows(slotOf, c.want...)
	}
}

func TestSlotFiresOnceWhenTheClockStepsBack(t *testing.T) {
	for _, newLeader := range []bool{false, true} {
		r := scheduled(t, noon, schedule.Schedule{When: hourly})
		r.advance(time.Hour + time.Minute)
		if r.now -= int64(3 * time.Minute); newLeader {
			r.restart()
		}
		r.advance(5 * time.Minute)
		r.now += int64(62 * time.Minute)
		r.settle()
		r.shows(slotOf, "25 13:00", "25 14:00")
	}
}

func TestJitterNeverStartsEarlyOrDrifts(t *testing.T) {
	r := scheduled(t, noon, schedule.Schedule{Every: time.Minute, Jitter: new(90 * time.Second), Overlap: schedule.OverlapAllow})
	r.advance(330 * time.Second)
	r.restart()
	r.advance(270 * time.Second)
	all := r.list(task.Filter{})
	equal(t, "fires", len(all), 10)
	for i, s := range all {
		equal(t, "a slot", core.Time(s.Slot), noon.Add(time.Duration(i+1)*time.Minute))
		within(t, "its due time", s.RunAt, s.Slot, s.Slot+int64(90*time.Second)-1)
	}

	var tenants []string
	for i := range 200 {
		tenants = append(tenants, fmt.Sprint(i))
	}
	r = scheduled(t, noon, schedule.Schedule{When: at("17:59"), Jitter: new(5 * time.Minute), Tenants: tenants})
	r.advance(7 * time.Hour)
	equal(t, "starts", len(r.started), 200)
	slot := noon.Add(6*time.Hour - time.Minute)
	within(t, "the first start", core.Time(r.started[0].StartedAt).Sub(slot), 0, 30*time.Second)
	within(t, "the last start", core.Time(r.started[199].StartedAt).Sub(slot), 270*time.Second, 301*time.Second)
}

func TestCatchUp(t *testing.T) {
	for policy, want := range map[schedule.CatchUp][]string{
		"":                   {"12-13 succeeded", "13-16 succeeded", "16-17 running"},
		schedule.CatchUpAll:  {"12-13 succeeded", "13-14 succeeded", "14-15 succeeded", "15-16 succeeded", "16-17 running"},
		schedule.CatchUpSkip: {"12-13 succeeded", "13-17 running"},
	} {
		r := scheduled(t, noon, schedule.Schedule{When: hourly, CatchUp: policy})
		r.advance(90 * time.Minute)
		r.down(3 * time.Hour)
		r.advance(30 * time.Minute)
		r.shows(hoursOf, want...)
		equal(t, "runs at once", r.lane().PeakInUse, 1)
	}
}

func TestFiveHundredMissedSlots(t *testing.T) {
	for policy, want := range map[schedule.CatchUp][2]int{schedule.CatchUpOnce: {1, 0}, schedule.CatchUpAll: {100, 1}} {
		r := scheduled(t, noon, schedule.Schedule{Every: time.Minute, CatchUp: policy})
		r.down(500 * time.Minute)
		equal(t, "tasks and notices", [...]int{r.Totals().Received, len(r.Notices())}, want)
		r.advance(5 * time.Minute)
		equal(t, "tasks five minutes on", r.Totals().Received, want[0]+5)
	}
}

func TestOverlap(t *testing.T) {
	for policy, want := range map[schedule.Overlap][]string{
		schedule.OverlapQueue:   {"12-13 succeeded", "13-15 succeeded", "15-16 running"},
		schedule.OverlapSkip:    {"12-13 succeeded", "13-14 skipped", "13-15 skipped", "13-16 running"},
		schedule.OverlapReplace: {"12-13 skipped", "12-14 skipped", "12-15 succeeded", "15-16 running"},
		schedule.OverlapAllow:   {"12-13 succeeded", "13-14 succeeded", "14-15 succeeded", "15-16 running"},
	} {
		r := scheduled(t, noon, schedule.Schedule{When: hourly, Overlap: policy})
		r.handler = takes(150 * time.Minute)
		r.advance(time.Hour)
		r.handler = takes(time.Second)
		r.advance(3 * time.Hour)
		r.shows(hoursOf, want...)
		equal(t, "ran side by side", r.lane().PeakInUse > 1, policy == schedule.OverlapAllow)
	}
}

func TestSlowRunsNeitherOverlapNorPileUp(t *testing.T) {
	for _, policy := range []schedule.Overlap{schedule.OverlapQueue, schedule.OverlapSkip} {
		r := scheduled(t, noon, schedule.Schedule{Every: time.Second, Overlap: policy})
		r.handler = func(core.Assignment) core.Finish {
			if len(r.started) == 2 {
				return core.Finish{Elapsed: 5 * time.Second, Class: task.ClassPermanent}
			}
			return core.Finish{Elapsed: 5 * time.Second}
		}
		r.advance(time.Minute)
		var m core.Schedules
		r.apply(&m)
		equal(t, "peak use", r.lane().PeakInUse, 1)
		within(t, "peak depth", r.lane().PeakDepth, 0, 1)
		equal(t, "starts", len(r.started), 12)
		equal(t, "slots with a task, or counted as missed", r.Totals().Received+m.Schedules[0].Missed, 60)
	}
}

func TestPeriods(t *testing.T) {
	for kind, want := range map[schedule.PeriodKind]string{
		schedule.SinceLast:     "Jan 24 17h-Jan 25 17h",
		schedule.PreviousDay:   "Jan 24 00h-Jan 25 00h",
		schedule.PreviousWeek:  "Jan 18 00h-Jan 25 00h",
		schedule.PreviousMonth: "Dec 1 00h-Jan 1 00h",
		schedule.DayToDate:     "Jan 25 00h-Jan 25 17h",
		schedule.MonthToDate:   "Jan 1 00h-Jan 25 17h",
	} {
		r := scheduled(t, noon, schedule.Schedule{When: at("17:00"), Period: kind, Timezone: "Europe/Berlin"})
		r.down(6 * time.Hour)
		r.shows(func(t task.Task) string { return t.PeriodStart.Format("Jan 2 15h-") + t.PeriodEnd.Format("Jan 2 15h") }, want)
	}
}

func TestTaskThatExpiresDuringDowntimePassesItsPeriodOn(t *testing.T) {
	r := scheduled(t, noon, schedule.Schedule{When: hourly, Jitter: new(time.Minute)})
	r.input.Jobs["job"] = task.JobOptions{ExpiresAfter: 10 * time.Minute}
	r.reload()
	r.advance(time.Hour)
	r.down(30 * time.Minute)
	r.advance(40 * time.Minute)
	r.shows(hoursOf, "12-13 skipped", "12-14 succeeded")
}

func TestEditedScheduleStartsFromNow(t *testing.T) {
	r := scheduled(t, noon.Add(-4*time.Hour), schedule.Schedule{When: at("09:00")})
	r.advance(4 * time.Hour)
	r.schedule(schedule.Schedule{When: at("11:00")})
	r.advance(24 * time.Hour)
	r.shows(slotOf, "25 09:00", "26 11:00")
	r.shows(hoursOf, "9-9 succeeded", "9-11 succeeded")
}

func TestRestartsResetNoProgress(t *testing.T) {
	r := scheduled(t, noon, schedule.Schedule{When: hourly})
	r.submit(task.Request{Delay: task.Duration(2 * time.Hour)})
	for range 9 {
		r.advance(20*time.Minute + 2*time.Second)
		r.restart()
	}
	equal(t, "starts", len(r.started), 4)
	equal(t, "totals", r.Totals().Counts, task.Counts{Succeeded: 4})
}

func TestRemovedScheduleStopsAndTheOthersGoOn(t *testing.T) {
	r := scheduled(t, noon, schedule.Schedule{Name: "x", When: hourly}, schedule.Schedule{Name: "y", When: hourly})
	r.advance(90 * time.Minute)
	r.input.Plan = &schedule.Plan{Groups: r.input.Plan.Groups[1:]}
	r.down(time.Hour)
	r.shows(func(t task.Task) string { return t.Schedule }, "x", "y", "y")
}

func TestPausedScheduleCatchesUpWhenResumed(t *testing.T) {
	r := scheduled(t, noon, schedule.Schedule{When: hourly})
	r.pause(task.ScopeSchedule, "s", true)
	r.down(150 * time.Minute)
	r.shows(hoursOf)
	r.pause(task.ScopeSchedule, "s", false)
	r.advance(30 * time.Minute)
	r.shows(hoursOf, "12-14 succeeded", "14-15 running")
}

func TestFireIsAcceptedAsOverflowUnlessItAsksNotToBe(t *testing.T) {
	for reject, want := range map[bool]task.Counts{false: {Running: 1, Ready: 11, Rejected: 40}, true: {Running: 1, Ready: 10, Rejected: 41}} {
		r := newRig(t, shallow(1, 10))
		r.schedule(schedule.Schedule{When: hourly, RejectWhenFull: reject})
		within(t, "retry after", r.flood(51, task.Request{})[50].Err.RetryAfter, time.Second, time.Minute)
		r.advance(time.Hour)
		equal(t, "totals", r.Totals().Counts, want)
	}
}

func TestFixedDelayCountsFromTheEndOfEachRun(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{}))
	r.handler = takes(7 * time.Minute)
	r.schedule(schedule.Schedule{FixedDelay: 5 * time.Minute})
	r.advance(21 * time.Minute)
	r.restart()
	r.advance(19 * time.Minute)
	r.shows(slotOf, "25 12:00", "25 12:12", "25 12:24", "25 12:36")
}

func TestFixedDelayCountsFromAnEndReportedToANewLeader(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{}))
	r.schedule(schedule.Schedule{FixedDelay: 5 * time.Minute})
	r.advance(7 * time.Minute)
	r.load()
	r.finish(r.last(), 0)
	r.advance(6 * time.Minute)
	r.shows(slotOf, "25 12:00", "25 12:12")
}

func TestTenantThatLeavesKeepsItsCursorFor30Days(t *testing.T) {
	for days, want := range map[int]int{29: 1, 31: 0} {
		r := scheduled(t, noon, schedule.Schedule{When: hourly, Tenants: []string{"a"}})
		r.schedule()
		r.down(time.Duration(days) * 24 * time.Hour)
		equal(t, "cursors stored", r.store.Len(store.State), want)
		r.schedule(schedule.Schedule{When: hourly, Tenants: []string{"a"}})
		equal(t, "catch-up tasks", r.Totals().Received, want)
	}
}

func TestRunNowMovesNoCursor(t *testing.T) {
	r := scheduled(t, noon, schedule.Schedule{When: hourly, Tenants: []string{"a"}})
	r.advance(30 * time.Minute)
	unnamed := &core.Trigger{Schedule: "s"}
	r.do(unnamed)
	equal(t, "the refusal", unnamed.Err.Code, task.ErrInvalid)
	r.do(&core.Trigger{Schedule: "s", Tenant: "a"})
	r.advance(30 * time.Minute)
	r.shows(slotOf, "25 12:30", "25 13:00")
	r.shows(hoursOf, "12-12 succeeded", "12-13 running")
}

func TestBackfillRunsInOrderBesideTodaysWork(t *testing.T) {
	r := scheduled(t, noon, schedule.Schedule{When: at("17:00")})
	r.handler = takes(2 * time.Hour)
	m := &core.Trigger{Schedule: "s", From: "2027-01-21", To: "2027-01-30"}
	r.do(m)
	equal(t, "tasks made", m.Count, 4)
	r.restart()
	r.started = nil
	r.advance(9 * time.Hour)
	var order []string
	for _, a := range r.started {
		order = append(order, fmt.Sprint(core.Time(a.Slot).Day(), " ", a.Priority))
	}
	equal(t, "starts", strings.Join(order, ", "), "22 low, 23 low, 25 medium, 24 low")
}

func TestAYearOfDowntimeAndReloadsLosesNoSlot(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{ExpiresAfter: 30 * time.Hour}))
	r.input.History.Keep = 2 * 366 * 24 * time.Hour
	r.handler = func(core.Assignment) core.Finish {
		return core.Finish{Elapsed: time.Duration(1 + r.random.Int64N(int64(20*time.Minute)))}
	}
	in := schedule.Input{Schedules: []schedule.Schedule{
		{Name: "once", When: at("02:30", "17:00")},
		{Name: "all", When: at("01:30"), CatchUp: schedule.CatchUpAll},
		{Name: "skip", When: at("00:00", "00:05"), CatchUp: schedule.CatchUpSkip, Overlap: schedule.OverlapSkip},
		{Name: "replace", When: at("09:00", "09:05"), Overlap: schedule.OverlapReplace},
	}}
	for i := range in.Schedules {
		in.Schedules[i].Job, in.Schedules[i].AllTenants = "job", true
	}
	for _, zone := range []string{"America/New_York", "Europe/Berlin", "Asia/Shanghai", "Australia/Lord_Howe", "America/Santiago", "Asia/Kathmandu"} {
		in.Tenants = append(in.Tenants, schedule.Tenant{Name: zone, Timezone: zone})
	}
	reload := func(tenants []schedule.Tenant) {
		r.input.Plan = r.plan(schedule.Input{Schedules: in.Schedules, Tenants: tenants})
		r.reload()
	}
	upTo := func(d time.Duration) time.Duration { return time.Duration(r.random.Int64N(int64(d))) }
	for reload(in.Tenants); r.time().Before(noon.AddDate(1, 0, 0)); r.advance(upTo(10 * 24 * time.Hour)) {
		if reload(in.Tenants); r.random.IntN(2) == 0 {
			r.down(upTo(3 * 24 * time.Hour))
		} else {
			reload(in.Tenants[r.random.IntN(2):])
		}
	}
	reload(in.Tenants)
	r.advance(48 * time.Hour)
	for _, g := range r.input.Plan.Groups {
		checkTiling(t, g, r.list(task.Filter{Schedule: g.Schedule.Name, Tenants: g.Tenants}), r.time())
	}
}

func checkTiling(t *testing.T, g *schedule.Group, tasks []core.Snapshot, now time.Time) {
	who := g.Schedule.Name + " in " + g.Tenants[0]
	slot, covered := noon.UnixNano(), tasks[0].PeriodStart
	for _, s := range tasks {
		if next := g.Timetable.Next(core.Time(slot)).UnixNano(); g.Schedule.CatchUp == schedule.CatchUpAll {
			equal(t, who+": the next slot", s.Slot, next)
		} else {
			within(t, who+": the next slot", s.Slot, next, now.UnixNano())
		}
		if slot = s.Slot; s.State != task.Skipped {
			equal(t, who+": a period", [...]time.Time{core.Time(s.PeriodStart), core.Time(s.PeriodEnd)}, [...]time.Time{core.Time(covered), core.Time(slot)})
			covered = slot
		}
	}
	equal(t, who+": the last slot", slot, g.Timetable.Prev(now).UnixNano())
	within(t, who+": time not yet covered", now.Sub(core.Time(covered)), 0, 25*time.Hour)
}

func TestScheduleIsOverdueWhileItsSlotGoesUnnoticed(t *testing.T) {
	r := scheduled(t, noon, schedule.Schedule{When: at("13:00")})
	overdue := func() bool {
		var m core.Schedules
		r.apply(&m)
		return m.Schedules[0].Overdue
	}
	r.now += int64(time.Hour + 2*time.Minute)
	equal(t, "before a step", overdue(), true)
	r.settle()
	equal(t, "after one", overdue(), false)
}

func TestRetriedWorkflowWaitsForTheRunUnderWay(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r := newRig(t, oneLane(4, task.JobOptions{}))
		r.schedule(schedule.Schedule{When: hourly})
		begin := func() (run, step task.ID) {
			r.advance(time.Hour)
			run = r.last()
			step = r.spawn(run, task.Request{})[0].ID
			r.finish(run, 0)
			return run, step
		}
		old, oldStep := begin()
		r.finish(oldStep, task.ClassPermanent)
		r.finish(old, task.ClassPermanent)
		run, step := begin()
		if equal(t, "the retry's error", r.act(task.Retry, old), nil); restart {
			r.restart()
		}
		equal(t, "steps running", r.lane().InUse, 1)
		r.finish(step, 0)
		r.finish(run, 0)
		r.is(task.Running, oldStep)
	}
}

func TestRetriedTaskTakesItsPeriodBack(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{}))
	r.schedule(schedule.Schedule{When: hourly, Overlap: schedule.OverlapSkip})
	r.advance(130 * time.Minute)
	r.handler = takes(time.Second)
	r.finish(r.last(), 0)
	equal(t, "the action's error", r.act(task.Retry, r.list(task.Filter{})[1].ID), nil)
	r.advance(time.Hour)
	r.shows(hoursOf, "12-13 succeeded", "13-14 succeeded", "14-15 succeeded")
}

func TestReplaceSparesARetryWhosePeriodItWouldNotCover(t *testing.T) {
	r := newRig(t, oneLane(4, task.JobOptions{}))
	r.schedule(schedule.Schedule{When: hourly, Overlap: schedule.OverlapReplace})
	r.advance(time.Hour)
	failed := r.last()
	r.finish(failed, task.ClassPermanent)
	r.handler = takes(10 * time.Minute)
	r.advance(115 * time.Minute)
	equal(t, "the action's error", r.act(task.Retry, failed), nil)
	r.advance(30 * time.Minute)
	r.shows(hoursOf, "12-13 succeeded", "13-14 succeeded", "14-15 succeeded")
}

func TestTaskThatExpiresBesideALaterOnePassesItsPeriodOn(t *testing.T) {
	r := scheduled(t, noon, schedule.Schedule{When: hourly, Overlap: schedule.OverlapAllow})
	r.input.Jobs["job"] = task.JobOptions{ExpiresAfter: 90 * time.Minute}
	r.reload()
	r.pause(task.ScopeJob, "job", true)
	r.advance(160 * time.Minute)
	r.pause(task.ScopeJob, "job", false)
	r.advance(30 * time.Minute)
	r.shows(hoursOf, "12-13 skipped", "12-14 succeeded", "14-15 succeeded")
}
