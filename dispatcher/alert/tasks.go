package alert

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const (
	scanEvery = 2 * time.Second
	// Scans rest this many times as long as they took, so that a deep queue does not feed them the dispatcher's time.
	scanRest       = 20
	schedulesEvery = 30 * time.Second
	// stuckHold gives a handler time to notice its timeout and return.
	stuckHold = 3 * time.Second
)

var (
	waitingStates = []task.State{task.Delayed, task.Ready, task.Retrying, task.Blocked}
	liveStates    = append([]task.State{task.Running}, waitingStates...)
)

// scanner evaluates the shared rules that look through tasks. Each first asks
// Stats whether there could be anything to find.
type scanner struct {
	source Source
	// held is when each job was last wholly held on purpose, so that the wait is counted from then.
	held        map[string]time.Time
	schedules   []task.ScheduleStats
	schedulesAt time.Time
}

func (m *Monitor) watchTasks(ctx context.Context) {
	sc := scanner{source: m.source}
	repeat(ctx, nil, func() time.Duration {
		l, s, stats := m.readyToScan()
		if stats == nil {
			return scanEvery
		}
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		start := time.Now()
		for _, rule := range []struct {
			name     Rule
			evaluate func(context.Context, *settings, *task.Stats) ([]Condition, error)
		}{{RuleStuck, sc.stuck}, {RuleLate, sc.late}, {RuleSchedule, sc.unfired}, {RuleDeadline, sc.pastDeadline}} {
			if found, err := rule.evaluate(ctx, s, stats); err != nil {
				m.skipped(ctx, err)
			} else {
				m.report(l, rule.name, found)
			}
		}
		return min(max(scanEvery, scanRest*time.Since(start)), time.Minute)
	})
}

// readyToScan returns no stats unless this process leads and has its store:
// in an outage everything is late, for a cause that has its own alert.
func (m *Monitor) readyToScan() (*lead, *settings, *task.Stats) {
	l, s := m.leading()
	if l == nil || !m.leadsStore() {
		return nil, nil, nil
	}
	return l, s, l.stats.Load()
}

func each(ctx context.Context, source Source, f task.Filter, visit func(task.Task)) error {
	for q := (task.Query{Filter: f, Limit: task.MaxBatch}); ; {
		page, err := source.List(ctx, q)
		if err != nil {
			return err
		}
		for _, t := range page.Tasks {
			visit(t)
		}
		if q.Cursor = page.NextCursor; q.Cursor == "" {
			return nil
		}
	}
}

func (sc *scanner) stuck(ctx context.Context, _ *settings, stats *task.Stats) ([]Condition, error) {
	var found []Condition
	for _, lane := range stats.Lanes {
		if lane.Overdue == 0 {
			continue
		}
		var details []string
		weight := 0
		err := each(ctx, sc.source, task.Filter{Lane: lane.Name, States: []task.State{task.Running}}, func(t task.Task) {
			if t.Overdue {
				weight += t.Weight
				details = append(details, fmt.Sprintf("%s %s, task %s, running for %s.", t.Job, t.Tenant, t.ID, rough(time.Since(t.StartedAt))))
			}
		})
		if err != nil {
			return nil, err
		}
		if details == nil {
			continue
		}
		c := Condition{
			Key: RuleStuck.Key(lane.Name), Lane: lane.Name, hold: stuckHold, Details: details,
			Summary:  fmt.Sprintf("%s stuck past the timeout, holding %d of lane %s's %d slots", count(len(details), "handler"), weight, lane.Name, lane.Capacity),
			Next:     "end the query or call that is hanging, or restart the process that runs it.",
			Page:     tasksPage("lane", lane.Name, "state", "running"),
			Resolved: fmt.Sprintf("no handler is stuck in lane %s", lane.Name),
		}
		if weight >= lane.Capacity {
			c.Severity = Critical
		}
		found = append(found, c)
	}
	return found, nil
}

// excused are the reasons for waiting that an operator chose, or that have their own alert.
var excused = []task.Reason{task.ReasonPaused, task.ReasonWindow, task.ReasonNoHandler, task.ReasonBreakerOpen, task.ReasonStoreUnreachable}

// late finds the lanes whose oldest due task has waited too long.
func (sc *scanner) late(ctx context.Context, s *settings, stats *task.Stats) ([]Condition, error) {
	if stats.Totals.Ready == 0 {
		sc.held = nil
		return nil, nil
	}
	groups, err := sc.source.Summarize(ctx, task.Filter{States: []task.State{task.Ready}}, task.ByLane, task.ByJob, task.ByReason)
	if err != nil {
		return nil, err
	}
	now, held := time.Now(), map[string]time.Time{}
	for _, g := range groups {
		held[g.Keys[1]] = now
	}
	groups = slices.DeleteFunc(groups, func(g task.Group) bool { return slices.Contains(excused, task.Reason(g.Keys[2])) })
	waits, jobs, reasons := map[string]time.Duration{}, map[string]tally{}, map[string]string{}
	for _, g := range groups {
		lane, job := g.Keys[0], g.Keys[1]
		held[job] = sc.held[job]
		wait := min(now.Sub(g.OldestDue), now.Sub(held[job]))
		if wait < s.OldestDue {
			continue
		}
		if jobs[lane] == nil {
			jobs[lane] = tally{}
		}
		jobs[lane].add(job, g.Count)
		if wait > waits[lane] {
			waits[lane], reasons[lane] = wait, g.Keys[2]
		}
	}
	sc.held = held

	var found []Condition
	for _, lane := range stats.Lanes {
		if wait, ok := waits[lane.Name]; ok {
			found = append(found, Condition{
				Key: RuleLate.Key(lane.Name), Lane: lane.Name, Page: tasksPage("lane", lane.Name, "state", "ready"),
				Summary:  fmt.Sprintf("tasks in lane %s are late; the oldest has been due for %s (threshold %s)", lane.Name, rough(wait), rough(s.OldestDue)),
				Details:  []string{jobs[lane.Name].worst("Jobs"), fmt.Sprintf("Why: %s; %s", spoken(reasons[lane.Name]), laneUse(lane))},
				Next:     "ask the oldest task why it waits; raise the limit that it names.",
				Resolved: fmt.Sprintf("tasks in lane %s are on time again", lane.Name),
			})
		}
	}
	return found, nil
}

func spoken(reason string) string {
	if task.Reason(reason) == task.ReasonBehind {
		return "behind other tasks"
	}
	return strings.ReplaceAll(reason, "_", " ")
}

// unfired finds schedules that let a slot pass. It keeps sc.schedules fresh for pastDeadline too.
func (sc *scanner) unfired(ctx context.Context, _ *settings, _ *task.Stats) ([]Condition, error) {
	if time.Since(sc.schedulesAt) >= schedulesEvery {
		schedules, err := sc.source.Schedules(ctx)
		if err != nil {
			return nil, err
		}
		sc.schedules, sc.schedulesAt = schedules, time.Now()
	}
	var found []Condition
	for _, schedule := range sc.schedules {
		if schedule.Overdue && !schedule.Paused {
			found = append(found, Condition{
				Key: RuleSchedule.Key(schedule.Name), Severity: Critical, Page: "/schedules",
				Summary:  fmt.Sprintf("schedule %s did not fire at its slot", schedule.Name),
				Next:     "check the leader's log and clock; a restart catches up.",
				Resolved: fmt.Sprintf("schedule %s is firing again", schedule.Name),
			})
		}
	}
	return found, nil
}

// pastDeadline finds schedules with runs that are still live at their slot plus the deadline.
func (sc *scanner) pastDeadline(ctx context.Context, _ *settings, stats *task.Stats) ([]Condition, error) {
	if sc.schedulesAt.IsZero() {
		return nil, task.Errorf(task.ErrUnavailable, "the schedules have not been read yet")
	}
	var found []Condition
	for _, schedule := range sc.schedules {
		deadline := time.Duration(schedule.Deadline)
		i := slices.IndexFunc(stats.Jobs, func(job task.JobStats) bool { return job.Name == schedule.Job })
		if deadline == 0 || i < 0 || stats.Jobs[i].States.Waiting()+stats.Jobs[i].States.Running == 0 {
			continue
		}
		cutoff := time.Now().Add(-deadline)
		tenants, reasons, missed := tally{}, tally{}, 0
		err := each(ctx, sc.source, task.Filter{Schedule: schedule.Name, States: liveStates, Until: cutoff}, func(t task.Task) {
			// A backfill was never going to meet the deadline of its old slot.
			backfill := t.CreatedAt.Sub(t.Slot) > deadline && t.Slot.Before(schedule.LastSlot)
			if t.Slot.Before(cutoff) && !backfill {
				missed++
				tenants.add(t.Tenant, 1)
				if t.State == task.Running {
					reasons.add("still running", 1)
				} else {
					reasons.add(spoken(string(t.Reason)), 1)
				}
			}
		})
		if err != nil {
			return nil, err
		}
		if missed > 0 {
			found = append(found, Condition{
				Key: RuleDeadline.Key(schedule.Name), Severity: Critical, Lane: stats.Jobs[i].Lane, Page: tasksPage("schedule", schedule.Name),
				Summary:  fmt.Sprintf("%s of schedule %s missed the %s deadline%s", count(missed, "run"), schedule.Name, schedule.Deadline, tenants.across()),
				Details:  []string{tenants.worst("Tenants"), reasons.worst("Why")},
				Next:     "see what holds them; `weir forecast` gives the capacity that would meet the deadline.",
				Resolved: fmt.Sprintf("the runs of schedule %s that missed the deadline have ended", schedule.Name),
			})
		}
	}
	return found, nil
}
