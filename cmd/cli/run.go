package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/config/service"
	"github.com/weir/weir/dispatcher/task"
)

func (a *app) runCommand() *cobra.Command {
	var trial service.Trial
	var payload string
	cmd := &cobra.Command{
		Use:   "run JOB",
		Short: "Run one task here, with no server and no delivery",
		Example: `  weir run daily-orders --tenant acme
  weir run daily-orders --tenant acme --slot "2027-01-25 17:00" --out orders.csv`,
		Long:              "What the job itself does is real. It runs once, and the store is not touched.",
		Args:              operands,
		ValidArgsFunction: a.completeFirst(task.ScopeJob),
		RunE: func(cmd *cobra.Command, args []string) error {
			var err error
			if trial.Payload, err = a.payload(payload); err != nil {
				return err
			}
			c, err := a.loadWithTenants(cmd.Context())
			if err != nil {
				return err
			}
			// Any name can be run, even a slip of the hand, whose report would just be empty.
			if known := tenantNames(c); trial.Tenant != "" && len(known) > 0 && !slices.Contains(known, trial.Tenant) {
				a.warn("%s lists no tenant %q%s", a.configFile(), trial.Tenant, suggest(trial.Tenant, known))
			}
			if trial.Out == "-" {
				trial.Print = a.out.Copy
			}
			options := a.Service
			options.Logger, trial.Job = a.logger("error", "text"), args[0]
			tried, err := service.RunJob(cmd.Context(), c, options, trial)
			if errors.Is(err, task.ErrUnknownJob) {
				return fmt.Errorf("%w%s", err, suggest(trial.Job, a.configuredNames(task.ScopeJob)))
			} else if tried.Task.ID.IsZero() {
				return err
			}
			if trial.Print != nil {
				a.printTrial(tried)
				return err
			}
			return errors.Join(err, a.show(tried, func() { a.printTried(tried) }))
		},
	}
	a.configFlag(cmd)
	a.outputFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&trial.Tenant, "tenant", "", "the `name` of the tenant to run it for")
	flags.StringVar(&trial.Slot, "slot", "", "the `time` or date of the slot, in the tenant's zone (default the latest)")
	flags.StringVar(&trial.Schedule, "schedule", "", "the `name` of the schedule that gives the period, if several run the job")
	flags.StringVar(&trial.Out, "out", "", "the file or folder `path` for a report, or - to print it (default the current folder)")
	payloadFlag(cmd, &payload, "the payload")
	return cmd
}

// printTrial says on standard error how the run went.
func (a *app) printTrial(tried service.Tried) {
	if !tried.PeriodEnd.IsZero() {
		a.err.Linef("Period %s to %s.", tried.PeriodStart.Format(time.RFC3339), tried.PeriodEnd.Format(time.RFC3339))
	}
	for _, line := range tried.Logs.Lines {
		logLine(a.err, line)
	}
	if t := tried.Task; t.State == task.Succeeded {
		a.err.Linef("%s succeeded in %s.", t.Job, rough(t.FinishedAt.Sub(t.StartedAt)))
	}
}

// printTried leaves only the paths of the files, or else the result, on standard output.
func (a *app) printTried(tried service.Tried) {
	a.printTrial(tried)
	for _, path := range tried.Files {
		a.out.Linef("%s", path)
	}
	if len(tried.Files) == 0 && len(tried.Task.Result) > 0 {
		a.out.Linef("%s", string(tried.Task.Result))
	}
}
