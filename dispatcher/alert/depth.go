package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const (
	// warningHold lets a flood that is about to fill the lane give one message, not two.
	warningHold = 2 * pulse
	// The worst tenants take a scan, so they are looked up seldom, and left out if that is slow.
	tenantsEvery   = time.Minute
	tenantsTimeout = 300 * time.Millisecond
)

// depthRule reads the lanes' counters as well as their pressure, so that it
// sees a flood that came and went between two looks.
type depthRule struct {
	source Source
	lanes  map[string]laneWatch
}

type laneWatch struct {
	timesHigh, timesFull, rejections int
	// owed counts the looks for which a rise must still be reported, to outlast warningHold.
	owed int
	// rejected counts those since the lane was last calm.
	rejected  int
	tenants   string
	tenantsAt time.Time
}

func (r *depthRule) evaluate(ctx context.Context, stats *task.Stats) []Condition {
	var found []Condition
	lanes := make(map[string]laneWatch, len(stats.Lanes))
	for _, lane := range stats.Lanes {
		w := r.lanes[lane.Name]
		rejected := max(lane.Rejections-w.rejections, 0)
		if stats.Store.Full {
			rejected = 0 // that has its own alert
		}
		full := lane.Pressure == task.PressureFull || lane.TimesFull > w.timesFull
		if lane.TimesHigh > w.timesHigh && !full && rejected == 0 {
			w.owed = int(warningHold/pulse) + 1
		}
		if full || rejected > 0 || lane.Pressure == task.PressureHigh || w.owed > 0 {
			if time.Since(w.tenantsAt) >= tenantsEvery {
				w.tenants, w.tenantsAt = r.worstTenants(ctx, lane.Name), time.Now()
			}
			w.rejected += rejected
			w.owed = max(w.owed-1, 0)
			found = append(found, w.describe(stats, lane, full))
		} else {
			w.rejected = 0
		}
		w.timesHigh, w.timesFull, w.rejections = lane.TimesHigh, lane.TimesFull, lane.Rejections
		lanes[lane.Name] = w
	}
	r.lanes = lanes
	return found
}

func (r *depthRule) worstTenants(ctx context.Context, lane string) string {
	ctx, cancel := context.WithTimeout(ctx, tenantsTimeout)
	defer cancel()
	groups, _ := r.source.Summarize(ctx, task.Filter{Lane: lane, States: waitingStates}, task.ByTenant) // the alert must go without them
	tenants := tally{}
	for _, g := range groups {
		tenants.add(g.Keys[0], g.Count)
	}
	return tenants.worst("Tenants")
}

func (w laneWatch) describe(stats *task.Stats, lane task.LaneStats, full bool) Condition {
	jobs := tally{}
	for _, job := range stats.Jobs {
		if job.Lane == lane.Name {
			jobs.add(job.Name, job.States.Waiting())
		}
	}
	depth := fmt.Sprintf("Depth is now %s of %s", number(lane.Depth), number(lane.MaxDepth))
	c := Condition{
		Key: RuleDepth.Key(lane.Name), Severity: Critical, Lane: lane.Name, Page: tasksPage("lane", lane.Name),
		Next:     "if what its jobs lean on has room, resize the lane; if one tenant floods it, cancel that tenant's tasks.",
		Resolved: fmt.Sprintf("lane %s is back to a normal depth", lane.Name),
	}
	// The alert outlasts its peak. A full lane hovers just under its limit, hence the margin.
	eased := lane.Depth*10 < lane.MaxDepth*9
	switch {
	case full && eased:
		c.Summary = fmt.Sprintf("lane %s was full, and has room again", lane.Name)
	case full && w.rejected > 0:
		c.Summary = fmt.Sprintf("lane %s is full and is rejecting new tasks", lane.Name)
	case full:
		c.Summary = fmt.Sprintf("lane %s is full; new submissions will be rejected", lane.Name)
	case w.rejected > 0:
		c.Summary = fmt.Sprintf("lane %s is rejecting new tasks: a tenant's part of it, or its room in tasks or bytes, is full", lane.Name)
	default:
		c.Severity, c.hold = Warning, warningHold
		c.Summary = fmt.Sprintf("lane %s has reached 80%% of its depth limit", lane.Name)
	}
	if w.rejected > 0 {
		depth += fmt.Sprintf("; %s rejected so far", number(w.rejected))
	}
	c.Details = []string{depth + ".", jobs.worst("Jobs"), w.tenants, "Why: " + laneUse(lane)}
	return c
}

func laneUse(lane task.LaneStats) string {
	if lane.Paused {
		return "the lane is paused."
	}
	return fmt.Sprintf("%d of the lane's %d slots are in use.", lane.InUse, lane.Capacity)
}
