package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/task"
)

func (a *app) schedulesCommand() *cobra.Command {
	list := func() *cobra.Command {
		cmd := &cobra.Command{Use: "list", Short: "List the schedules, and when they fire next", Example: "  weir schedules list"}
		return a.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
			schedules, err := c.Schedules(ctx)
			if err != nil {
				return err
			}
			table := newTable("SCHEDULE", "STATUS", "JOB", "TENANTS", "LAST", "NEXT", "WHEN")
			return a.showList(schedules, "No schedules.", table, scheduleRow)
		})
	}
	return a.pausable(task.ScopeSchedule, "List, run, backfill and pause schedules", "evening", list, a.triggerCommand(), a.backfillCommand())
}

func scheduleRow(s task.ScheduleStats) []string {
	status, next, when := statusWord(s.Paused), "", s.When
	if s.Overdue {
		status = "overdue"
	}
	if len(s.Next) > 0 {
		next = relative(s.Next[0])
	}
	if s.Timetables > 1 {
		when += ", and " + count(s.Timetables-1, "other timetable")
	}
	return []string{s.Name, status, s.Job, strconv.Itoa(s.Tenants), relative(s.LastSlot), next, when}
}

func (a *app) triggerFlags(cmd *cobra.Command, trigger *task.Trigger) {
	cmd.ValidArgsFunction = a.completeFirst(task.ScopeSchedule)
	cmd.Flags().StringVar(&trigger.Tenant, "tenant", "", "for the tenant of this `name`")
	cmd.Flags().BoolVar(&trigger.All, "all", false, "for all of its tenants")
	cmd.MarkFlagsMutuallyExclusive("tenant", "all")
}

func (a *app) triggerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "run NAME",
		Short:   "Fire a schedule now, with no jitter; its next slot is unchanged",
		Example: "  weir schedules run evening --tenant acme",
	}
	var trigger task.Trigger
	a.triggerFlags(cmd, &trigger)
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		return a.makeTasks(ctx, c, args[0], 0, func() (task.Triggered, error) { return c.RunSchedule(ctx, args[0], trigger) })
	})
}

// makeTasks shows the progress and the outcome of a call that makes tasks of a schedule. A total of zero is unknown.
func (a *app) makeTasks(ctx context.Context, c *client.Client, schedule string, total int, call func() (task.Triggered, error)) error {
	before, err := c.Stats(ctx) // for the server's clock
	if err != nil {
		return err
	}
	stop := a.showProgress(ctx, "Making tasks", total, func(ctx context.Context) (int, error) {
		groups, err := c.Summarize(ctx, task.Filter{Schedule: schedule, Since: before.Time}, task.BySchedule)
		if len(groups) == 0 {
			return 0, err
		}
		return groups[0].Count, err
	})
	made, err := call()
	if stop(); err != nil {
		return withSuggestion(ctx, c, task.ScopeSchedule, schedule, partway(ctx, err))
	}
	const sample = 10
	err = a.show(made, func() {
		printSample(a.out, made.Tasks[:min(len(made.Tasks), sample)], made.Count)
		a.out.Linef("Made %s.", count(made.Count, "task"))
	})
	if made.Rejected > 0 {
		return fmt.Errorf("the lane had no room for %d of them; retry those with 'weir tasks retry --state rejected'", made.Rejected)
	}
	return err
}

func (a *app) backfillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backfill NAME",
		Short:   "Make one task for each past slot in a range of days, at low priority",
		Example: "  weir schedules backfill evening --all --from 2027-01-01 --to 2027-01-07 --dry-run",
	}
	var backfill task.Backfill
	var care caution
	a.triggerFlags(cmd, &backfill.Trigger)
	care.addFlags(cmd)
	dayFlag := func(value *string, name, usage string) {
		cmd.Flags().Var(&parsed{kind: "day", parse: func(text string) (err error) {
			*value, err = day(text)
			return err
		}}, name, usage)
	}
	dayFlag(&backfill.From, "from", "the first day, in each tenant's zone")
	dayFlag(&backfill.To, "to", "the last day")
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if backfill.From == "" || backfill.To == "" {
			return usagef("give the days with --from and --to")
		}
		trial := backfill
		trial.DryRun = true
		preview, err := c.Backfill(ctx, args[0], trial)
		tasks := fmt.Sprintf("%s of %s, from %s through %s", count(preview.Count, "task"), args[0], backfill.From, backfill.To)
		switch {
		case err != nil:
			return withSuggestion(ctx, c, task.ScopeSchedule, args[0], err)
		case care.dryRun || preview.Count == 0 && !care.yes:
			return a.show(preview, func() { a.out.Linef("Would make %s; nothing was changed.", tasks) })
		case !care.yes:
			if err := a.confirm(ctx, "Make "+tasks); err != nil {
				return err
			}
		}
		return a.makeTasks(ctx, c, args[0], preview.Count, func() (task.Triggered, error) { return c.Backfill(ctx, args[0], backfill) })
	})
}
