package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/deliver"
)

// actionWords has what each action is called in help and in answers.
var actionWords = map[task.Action]struct{ verb, doing, past, short, filter string }{
	task.Cancel:  {"Cancel", "Cancelling", "Cancelled", "End tasks that are waiting or running", "--tenant acme --job export"},
	task.Retry:   {"Retry", "Retrying", "Retried", "Run ended tasks again, with the same id and period", "--state failed --slot-date yesterday"},
	task.Requeue: {"Requeue", "Requeuing", "Requeued", "Stop running tasks and give their attempts back, or end their back-off", "--state retrying --job export"},
}

// unsuited says why an action passes over a task that its filter matches.
var unsuited = map[task.Action]string{
	task.Cancel:  "have ended",
	task.Retry:   "have not ended, or succeeded and need --force",
	task.Requeue: "are neither running nor retrying",
}

func (a *app) actionCommand(action task.Action) *cobra.Command {
	words := actionWords[action]
	cmd := &cobra.Command{
		Use:     string(action) + " [ID...]",
		Short:   words.short,
		Example: fmt.Sprintf("  weir tasks %[1]s ID\n  weir tasks %[1]s %[2]s --dry-run\n  weir tasks %[1]s %[2]s --yes", action, words.filter),
	}
	filter, bulk := addFilterFlags(cmd), task.Bulk{Action: action}
	var care caution
	var payload string
	care.addFlags(cmd)
	if action == task.Retry {
		cmd.Flags().BoolVar(&bulk.Force, "force", false, "also run again what succeeded")
		payloadFlag(cmd, &payload, "a new payload")
	}
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		if filter.empty() == (len(args) == 0) {
			return usagef("give either ids or a filter, such as %s", words.filter)
		}
		if bulk.Payload, err = a.payload(payload); err != nil {
			return err
		}
		bulk.Filter = filter.Filter
		for _, text := range args {
			id, err := task.ParseID(text)
			if err != nil {
				return err
			}
			bulk.Filter.IDs = append(bulk.Filter.IDs, id)
		}
		if len(args) > 0 && !care.dryRun {
			return a.actOnEach(ctx, c, bulk)
		}
		if len(args) > 0 {
			bulk.Payload = nil // it changes no match, and a filter of ids cannot carry one
		}
		return a.actOnMatches(ctx, c, bulk, care, filter.String())
	})
}

// actOnEach goes on past a task that refuses, so that one bad id does not hold up the rest.
func (a *app) actOnEach(ctx context.Context, c *client.Client, bulk task.Bulk) error {
	changed := []task.Task{}
	var refusals []error
	bar := a.err.Progress()
	for i, id := range bulk.Filter.IDs {
		bar.Set(actionWords[bulk.Action].doing, i, len(bulk.Filter.IDs))
		var t task.Task
		var err error
		switch bulk.Action {
		case task.Cancel:
			t, err = c.Cancel(ctx, id)
		case task.Retry:
			t, err = c.Retry(ctx, id, bulk.RetryOptions)
		case task.Requeue:
			t, err = c.Requeue(ctx, id)
		}
		if err == nil {
			changed = append(changed, t)
		} else if refusals = append(refusals, err); errors.Is(err, task.ErrUnavailable) || errors.Is(err, client.ErrUnauthorized) {
			break
		}
	}
	bar.Done()
	forPeople := func() {
		for _, t := range changed {
			if t.Stopping {
				a.out.Linef("%s has been told to stop.", t.ID)
			} else {
				a.out.Linef("%s is now %s.", t.ID, t.State)
			}
		}
	}
	switch {
	case len(changed) == 0:
	case len(bulk.Filter.IDs) == 1:
		return a.show(changed[0], forPeople)
	default:
		refusals = append(refusals, a.show(changed, forPeople))
	}
	return errors.Join(refusals...)
}

func (a *app) actOnMatches(ctx context.Context, c *client.Client, bulk task.Bulk, care caution, scope string) error {
	words := actionWords[bulk.Action]
	a.checkNames(ctx, c, bulk.Filter)
	if !care.yes && !care.dryRun && bulk.Filter.Until.IsZero() {
		// What is submitted while the question waits was not agreed to.
		stats, err := c.Stats(ctx)
		if err != nil {
			return err
		}
		bulk.Filter.Until = stats.Time
	}
	trial := bulk
	trial.DryRun = true
	preview, err := c.Apply(ctx, trial)
	if err == nil {
		a.warnOfMatches(ctx, c, bulk, preview.Matched)
	}
	switch {
	case err != nil:
		return err
	case care.dryRun || preview.Matched == 0 && !care.yes:
		return a.show(preview, func() {
			printSample(a.out, preview.Sample, preview.Matched)
			a.out.Linef("Would %s %s; nothing was changed.", bulk.Action, count(preview.Matched, "task"))
		})
	case !care.yes:
		printSample(a.err, preview.Sample, preview.Matched)
		if err := a.confirm(ctx, fmt.Sprintf("%s %s (%s)", words.verb, count(preview.Matched, "task"), scope)); err != nil {
			return err
		}
	}
	stop := a.showProgress(ctx, words.doing, preview.Matched, func(ctx context.Context) (int, error) {
		left, err := c.Apply(ctx, trial)
		return preview.Matched - left.Matched, err
	})
	result, err := c.Apply(ctx, bulk)
	if stop(); err != nil {
		return partway(ctx, err)
	}
	err = a.show(result, func() { a.out.Linef("%s %s.", words.past, count(result.Changed, "task")) })
	if left := result.Matched - result.Changed; left > 0 {
		for _, reason := range result.Errors {
			a.err.Linef("%s", reason)
		}
		return fmt.Errorf("%d of the %d that matched could not be changed", left, result.Matched)
	}
	return err
}

// warnOfMatches speaks up where a filter reaches less, or more, than it seems to.
func (a *app) warnOfMatches(ctx context.Context, c *client.Client, bulk task.Bulk, matched int) {
	finds := func(f task.Filter) bool {
		page, _ := c.List(ctx, task.Query{Filter: f, Limit: 1}) // only a warning depends on it
		return len(page.Tasks) > 0
	}
	switch f := bulk.Filter; {
	case matched == 0 && finds(f):
		a.warn("the tasks that match %s", unsuited[bulk.Action])
	case bulk.Force && f.Job == "" && f.Lane == "" && f.Parent.IsZero() && len(f.IDs) == 0 &&
		(len(f.States) == 0 || slices.Contains(f.States, task.Succeeded)):
		if f.Lane, f.States = deliver.Lane, []task.State{task.Succeeded}; finds(f) {
			a.warn("the filter also matches messages that were sent, so their recipients would hear twice; add --job to run only that job again")
		}
	}
}

func printSample(to *screen.Screen, sample []task.Task, total int) {
	if len(sample) == 0 {
		return
	}
	table := taskTable()
	for _, t := range sample {
		table.Row(taskRow(t)...)
	}
	to.Lines(to.Table(table)...)
	if total > len(sample) {
		to.Linef("And %d more.", total-len(sample))
	}
}
