package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/task"
)

// statsList makes the list verb of something that is in task.Stats.
func (a *app) statsList(noun string, list func(task.Stats) error) func() *cobra.Command {
	return func() *cobra.Command {
		cmd := &cobra.Command{Use: "list", Short: "List the " + noun, Example: "  weir " + noun + " list"}
		return a.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
			stats, err := c.Stats(ctx)
			if err != nil {
				return err
			}
			return list(stats)
		})
	}
}

func (a *app) lanesCommand() *cobra.Command {
	list := a.statsList("lanes", func(s task.Stats) error { return a.showList(s.Lanes, "No lanes.", laneTable(), laneRow) })
	return a.pausable(task.ScopeLane, "List, pause and resize lanes", "default", list, a.resizeCommand())
}

func laneTable() *screen.Table {
	return newTable("LANE", "STATUS", "IN USE", "DEPTH", "READY", "FAILED", "REJECTED", "NOTE")
}

func laneRow(l task.LaneStats) []string {
	status := statusWord(l.Paused)
	if word, ok := map[task.Pressure]string{task.PressureHigh: "filling", task.PressureFull: "full"}[l.Pressure]; ok && !l.Paused {
		status = word
	}
	var notes []string
	if l.Capacity != l.ConfiguredCapacity {
		notes = append(notes, fmt.Sprintf("configured as %d", l.ConfiguredCapacity))
	}
	if !l.ResizedUntil.IsZero() {
		notes = append(notes, "back "+relative(l.ResizedUntil))
	}
	if l.Overdue > 0 {
		notes = append(notes, fmt.Sprintf("%d overdue", l.Overdue))
	}
	return []string{l.Name, status, outOf(l.InUse, l.Capacity), outOf(l.Depth, l.MaxDepth),
		strconv.Itoa(l.States.Ready), strconv.Itoa(l.States.Failed), strconv.Itoa(l.States.Rejected), strings.Join(notes, ", ")}
}

func (a *app) resizeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resize NAME CAPACITY",
		Short: "Give a lane another capacity; shrinking stops nothing that runs",
		Example: `  weir lanes resize default 20 --for 2h
  weir lanes resize default reset      back to the configured capacity`,
		ValidArgsFunction: a.completeFirst(task.ScopeLane),
	}
	terms := termsFlags(cmd)
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		name := args[0]
		capacity, err := strconv.Atoi(args[1])
		// To the server zero means reset, which is the opposite of what someone who types it is after.
		if args[1] != "reset" && (err != nil || capacity < 1) {
			return usagef("CAPACITY is a number from 1, or reset; to stop a lane, pause it")
		}
		if err := c.Resize(ctx, name, capacity, *terms); err != nil {
			return withSuggestion(ctx, c, task.ScopeLane, name, err)
		}
		stats, err := c.Stats(ctx)
		if err != nil {
			return err
		}
		var lane task.LaneStats
		if i := slices.IndexFunc(stats.Lanes, func(l task.LaneStats) bool { return l.Name == name }); i >= 0 {
			lane = stats.Lanes[i]
		}
		return a.show(lane, func() {
			if capacity == 0 {
				a.out.Linef("Lane %s is back to capacity %d.", name, lane.Capacity)
			} else {
				a.out.Linef("Lane %s has capacity %d %s.", name, lane.Capacity, lasting(terms, "lanes resize "+name+" reset"))
			}
		})
	})
}

func (a *app) jobsCommand() *cobra.Command {
	return a.pausable(task.ScopeJob, "List and pause jobs", "daily-orders", a.statsList("jobs", func(s task.Stats) error {
		table := newTable("JOB", "STATUS", "LANE", "PRIORITY", "RUNNING", "WAITING", "SUCCEEDED", "FAILED", "TYPICAL")
		return a.showList(s.Jobs, "No jobs.", table, func(j task.JobStats) []string {
			status, typical := statusWord(j.Paused), ""
			if !j.Handled {
				status = "no handler"
			}
			if j.Typical > 0 {
				typical = rough(time.Duration(j.Typical))
			}
			return []string{j.Name, status, j.Lane, j.Priority.String(), outOf(j.States.Running, j.MaxRunning),
				strconv.Itoa(j.States.Waiting()), strconv.Itoa(j.States.Succeeded), strconv.Itoa(j.States.Failed), typical}
		})
	}))
}

func (a *app) downstreamsCommand() *cobra.Command {
	return a.pausable(task.ScopeDownstream, "List and pause the databases and services that jobs lean on", "main",
		a.statsList("downstreams", func(s task.Stats) error {
			table := newTable("DOWNSTREAM", "STATUS", "RUNNING", "RATE", "LOAD", "NOTE")
			table.Prose = true
			return a.showList(s.Downstreams, "No downstreams.", table, downstreamRow)
		}))
}

func downstreamRow(d task.DownstreamStats) []string {
	status, load := statusWord(d.Paused), ""
	if len(d.Throttles) > 0 && !d.Paused {
		status = "slowed"
		if slices.ContainsFunc(d.Throttles, func(t task.Throttle) bool { return t.Limit == 0 && t.Tenant == "" }) {
			status = "breaker open"
		}
	}
	if d.Load > 0 {
		load = fmt.Sprintf("%.0f%%", 100*d.Load)
	}
	return []string{d.Name, status, outOf(d.Running, d.MaxRunning), d.Rate.String(), load, strings.Join(each(d.Throttles, throttleText), "; ")}
}

func throttleText(t task.Throttle) string {
	who := "lane " + t.Lane
	if t.Tenant != "" {
		who = t.Tenant + " in " + who
	}
	return fmt.Sprintf("%s held to %d: %s", who, t.Limit, t.Cause)
}
