package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/config"
	"github.com/weir/weir/config/service"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/forecast"
	"github.com/weir/weir/dispatcher/task"
)

type forecastFlags struct {
	from, to, jitter    string
	capacity, durations []string
}

func (a *app) forecastCommand() *cobra.Command {
	var flags forecastFlags
	cmd := &cobra.Command{
		Use:   "forecast",
		Short: "Show the coming load, and whether deadlines will be met",
		Long: `Runs the schedules on a simulated clock. The settings are those of the config file
or, with no file, the server's. Durations and waiting tasks come from the server, if it is up.`,
		Example: `  weir forecast
  weir forecast --duration 20s                       before any runs are recorded
  weir forecast --capacity core=8 --jitter 10m       what if?
  weir forecast --from 2027-02-01 --to 2027-02-07 -o json`,
		Args: operands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f, err := a.forecast(cmd.Context(), flags)
			if errors.Is(err, task.ErrInvalid) {
				return usagef("--%w", err) // the message begins with the option's name
			} else if err != nil {
				return err
			}
			if err := needsDurations(f); err != nil {
				return err
			}
			return a.show(f, func() { a.printForecast(f) })
		},
	}
	a.serverFlags(cmd)
	a.outputFlag(cmd)
	cmd.Flag("config").Usage = "forecast this config `file` (default " + defaultConfig + ", unless a server is named)"
	cmd.Flags().StringVar(&flags.from, "from", "", "start at this `time`, with empty lanes: 2027-01-25, 2027-01-25 17:00 or RFC 3339 (default now)")
	cmd.Flags().StringVar(&flags.to, "to", "", "end at this `time`, or with this day (default 24 hours on)")
	cmd.Flags().StringArrayVar(&flags.durations, "duration", nil, "the `time` that jobs with no recorded runs take, or JOB=TIME whatever its record")
	cmd.Flags().StringArrayVar(&flags.capacity, "capacity", nil, "what if every lane had this `number`, or one: LANE=NUMBER")
	cmd.Flags().StringVar(&flags.jitter, "jitter", "", "what if every schedule had this jitter `time`")
	return cmd
}

// options reads times that name no offset in a zone.
func (flags forecastFlags) options(zone string) (forecast.Options, error) {
	o, err := forecast.ParseOptions(url.Values{"capacity": flags.capacity, "duration": flags.durations, "jitter": {flags.jitter}})
	if err != nil {
		return o, err
	}
	if o.From, _, err = config.ParseTime(flags.from, zone); err != nil {
		return o, usagef("--from: %w", err)
	}
	if _, o.To, err = config.ParseTime(flags.to, zone); err != nil {
		return o, usagef("--to: %w", err)
	}
	return o, nil
}

func (a *app) forecast(ctx context.Context, flags forecastFlags) (f *forecast.Forecast, err error) {
	if a.configPath != "" || cmp.Or(a.server, os.Getenv("WEIR_SERVER")) == "" && exists(defaultConfig) {
		return a.forecastFile(ctx, flags)
	}
	o, err := flags.options("")
	if err != nil {
		return nil, err
	}
	err = a.call(ctx, func(ctx context.Context, c *client.Client, _ []string) (err error) {
		f, err = c.Forecast(ctx, o)
		return err
	}, nil)
	return f, err
}

func (a *app) forecastFile(ctx context.Context, flags forecastFlags) (*forecast.Forecast, error) {
	a.configPath = a.configFile()
	c, err := a.load()
	if err != nil {
		return nil, err
	}
	o, err := flags.options(c.Timezone)
	if err != nil {
		return nil, err
	}
	a.server = cmp.Or(a.server, os.Getenv("WEIR_SERVER"))
	var observed *forecast.Observed
	err = a.call(ctx, func(ctx context.Context, server *client.Client, _ []string) (err error) {
		observed, err = forecast.Observe(ctx, server)
		return err
	}, nil)
	// Only a server that nobody named may be missing; the table of jobs then shows that nothing was recorded.
	if _, down := errors.AsType[*client.UnreachableError](err); err != nil && (!down || a.server != "") {
		return nil, err
	}
	return service.Forecast(ctx, c, a.Service, observed, o)
}

// needsDurations refuses a forecast that rests on a guess.
func needsDurations(f *forecast.Forecast) error {
	var jobs []string
	for _, job := range f.Jobs {
		if job.Basis == forecast.Guessed {
			jobs = append(jobs, job.Name)
		}
	}
	if len(jobs) == 0 {
		return nil
	}
	return fmt.Errorf("no running server has a recorded run of %s; say how long one takes, such as --duration 30s", strings.Join(jobs, ", "))
}

const forecastLayout = "Mon 2006-01-02 15:04 MST"

func (a *app) printForecast(f *forecast.Forecast) {
	for _, note := range f.Incomplete {
		a.warn("the forecast is incomplete. %s", note)
	}
	a.out.Linef("Forecast from %s to %s.", f.From.Format(forecastLayout), f.To.Format(forecastLayout))
	if len(f.Jobs) == 0 {
		a.out.Linef("Nothing is due.")
		return
	}
	for i := range f.Lanes {
		if lane := &f.Lanes[i]; lane.Tasks > 0 {
			a.out.Lines("", a.out.Paint(screen.Bold, fmt.Sprintf("Lane %s: %s, capacity %d", lane.Name, count(lane.Tasks, "task"), lane.Capacity)))
			a.out.Lines(a.out.Table(laneOutlook(lane))...)
			a.out.Lines("")
			a.printLoad(lane)
		}
	}
	jobs := newTable("JOB", "TAKES", "BASIS")
	for _, job := range f.Jobs {
		basis := string(job.Basis)
		if job.Basis == forecast.Recorded {
			basis = count(job.Samples, "recorded run")
		}
		jobs.Row(job.Name, job.Duration.Rough(), basis)
	}
	a.out.Lines("")
	a.out.Lines(a.out.Table(jobs)...)
}

func laneOutlook(lane *forecast.Lane) *screen.Table {
	const layout = "Mon 15:04:05"
	t := newTable()
	if lane.PeakDepth > 0 {
		alerts := map[task.Pressure]string{task.PressureHigh: "; a warning goes out", task.PressureFull: "; submissions are rejected"}
		t.Row("Peak depth", fmt.Sprintf("%d of %d, at %s%s", lane.PeakDepth, lane.MaxDepth, lane.PeakAt.Format(layout), alerts[lane.Pressure]))
	}
	if flood := lane.Flood; flood.Tasks > 0 {
		t.Row("Flood", fmt.Sprintf("%s from %s, ending %s, after %s",
			count(flood.Tasks, "task"), flood.Start.Format(layout), flood.End.Format(layout), rough(flood.End.Sub(flood.Start))))
	}
	if lane.Rejected+lane.Skipped+lane.Unfinished > 0 {
		t.Row("Not run", fmt.Sprintf("%d rejected, %d skipped, %d left waiting", lane.Rejected, lane.Skipped, lane.Unfinished))
	}
	for _, d := range lane.Deadlines {
		outcome := "met"
		if d.Missed > 0 {
			outcome = fmt.Sprintf("missed by %d of %s, first for %s", d.Missed, count(d.Runs, "run"), d.FirstMiss.Format(layout))
		}
		if d.Longest > 0 {
			outcome += "; the last run ends after " + d.Longest.Rough()
		}
		t.Row("Deadline", fmt.Sprintf("%s (%s): %s", d.Schedule, d.Deadline, outcome))
	}
	if lane.Unmeetable {
		t.Row("Least capacity", "none is enough: jitter, a limit, a pause or their own length makes runs late")
	} else if lane.LeastCapacity > 0 {
		t.Row("Least capacity", fmt.Sprintf("%d meets every deadline", lane.LeastCapacity))
	}
	return t
}

// printLoad charts the minutes in which the lane is busy.
func (a *app) printLoad(lane *forecast.Lane) {
	const cells = 30
	rows, step := chartRows(lane.Minutes)
	deepest := 1
	for _, row := range rows {
		deepest = max(deepest, row.Depth)
	}
	a.out.Linef("%-9s  %7s  %7s  %7s", "EACH "+task.Duration(step).String(), "DUE", "RUNNING", "WAITING")
	for i, row := range rows {
		if i > 0 && row.Time.Sub(rows[i-1].Time) > step {
			a.out.Linef("...")
		}
		tone := screen.Active
		if row.Depth*5 >= lane.MaxDepth*4 {
			tone = screen.Bad
		}
		a.out.Linef("%s  %7d  %7s  %7d  %s", row.Time.Format("Mon 15:04"), row.Due,
			strconv.FormatFloat(row.InUse, 'f', 1, 64), row.Depth, a.out.Bar(tone, row.Depth, deepest, cells))
	}
}

// chartRows joins minutes into the shortest steps that fit on a screen.
func chartRows(minutes []forecast.Minute) (rows []forecast.Minute, step time.Duration) {
	const most = 40
	for _, n := range []int{1, 2, 5, 10, 15, 30, 60, 120, 360, 1440} {
		rows, step = nil, time.Duration(n)*time.Minute
		for _, m := range minutes {
			hour, minute, _ := m.Time.Clock()
			start := m.Time.Add(-time.Duration((hour*60+minute)%n) * time.Minute)
			if len(rows) == 0 || start.After(rows[len(rows)-1].Time) {
				rows = append(rows, forecast.Minute{Time: start})
			}
			row := &rows[len(rows)-1]
			row.Due, row.InUse, row.Depth = row.Due+m.Due, row.InUse+m.InUse/float64(n), max(row.Depth, m.Depth)
		}
		if len(rows) <= most {
			break
		}
	}
	return rows, step
}
