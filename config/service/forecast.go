package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/forecast"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

const (
	forecastEvery = time.Minute
	// forecastRest is how many times as long as a forecast took the service waits before the next.
	forecastRest = 20
	slotLayout   = "Mon 15:04 MST"
)

// atBest takes a job with no recorded runs to need no time, so that no warning rests on a guess.
func atBest() forecast.Options {
	return forecast.Options{Durations: map[string]time.Duration{"": time.Millisecond}, SkipSearch: true}
}

// Forecast looks ahead for a Config, outside any server. observed may be nil.
func Forecast(ctx context.Context, c *config.Config, o Options, observed *forecast.Observed, asked forecast.Options) (*forecast.Forecast, error) {
	c, err := QueryTenants(ctx, c)
	if err != nil {
		return nil, err
	}
	parts, assembly, err := assembleAlone(c)
	if err != nil {
		return nil, err
	}
	defer parts.Close()
	if o.Amend != nil {
		o.Amend(&assembly.Settings)
	}
	// It is never run; it joins the jobs of the file with those written in Go.
	d, err := o.newDispatcher(dispatcher.Options{Store: memstore.New(), Settings: assembly.Settings})
	if err != nil {
		return nil, err
	}
	return forecast.Run(ctx, d, observed, asked)
}

// CheckDepth warns of each lane that the coming week's schedules would take to
// a depth alert, however quick their jobs are. It reaches no server.
func CheckDepth(ctx context.Context, c *config.Config) ([]config.Problem, error) {
	d, err := dispatcher.New(dispatcher.Options{Store: memstore.New(), Settings: c.Settings()})
	if err != nil || !forecast.MayFill(d) {
		return nil, err
	}
	o := atBest()
	o.To, o.MaxTasks = time.Now().AddDate(0, 0, 7), 300_000
	f, err := forecast.Run(ctx, d, nil, o)
	if err != nil {
		return nil, err
	}
	var warnings []config.Problem
	for _, lane := range f.Lanes {
		if lane.Pressure == task.PressureNormal {
			continue
		}
		outcome := "a warning would go out"
		if lane.Pressure == task.PressureFull {
			outcome = "a critical alert would go out, and submissions would be rejected"
		}
		warning := config.Problem{Message: fmt.Sprintf(
			"lanes.%s: on %s the schedules alone leave %d tasks waiting, against a max_depth of %d, so %s; set max_depth to %d or more, or spread the slots",
			lane.Name, lane.PeakAt.Format(slotLayout), lane.PeakDepth, lane.MaxDepth, outcome, lane.PeakDepth*5/4+1),
			File: c.Path}
		warnings = append(warnings, warning)
	}
	return warnings, nil
}

// watchDeadlines has the leader forecast the coming day each minute, and whenever its settings change.
func (s *Service) watchDeadlines(ctx context.Context) error {
	forecaster := forecast.New(s.dispatcher)
	var rested, stale time.Time
	return every(ctx, time.Second, func() {
		began := time.Now()
		hasDeadline := func(one schedule.Schedule) bool { return one.Deadline != 0 }
		if s.dispatcher.Health().Role != task.Leader || !slices.ContainsFunc(s.dispatcher.Settings().Schedules, hasDeadline) {
			s.monitor.Replace(alert.RuleForecast)
			stale = time.Time{}
			return
		}
		if began.Before(rested) || !forecaster.Outdated() && began.Before(stale) {
			return
		}
		if conditions, err := predictMisses(ctx, forecaster); err == nil {
			s.monitor.Replace(alert.RuleForecast, conditions...)
		} else if ctx.Err() == nil {
			s.log.Warn("the deadlines were not forecast", "error", err)
		}
		rested, stale = began.Add(forecastRest*time.Since(began)), began.Add(forecastEvery)
	})
}

func predictMisses(ctx context.Context, forecaster *forecast.Forecaster) ([]alert.Condition, error) {
	o := atBest()
	f, err := forecaster.Forecast(ctx, o)
	if err == nil && slices.ContainsFunc(f.Lanes, func(l forecast.Lane) bool { return l.Missed() > 0 }) {
		o.SkipSearch = false
		f, err = forecaster.Forecast(ctx, o)
	}
	if err != nil {
		return nil, err
	}
	var conditions []alert.Condition
	for _, lane := range f.Lanes {
		for _, d := range lane.Deadlines {
			if d.Missed > 0 {
				conditions = append(conditions, predictedMiss(&lane, d))
			}
		}
	}
	return conditions, nil
}

func predictedMiss(lane *forecast.Lane, d forecast.Deadline) alert.Condition {
	next := "try `weir forecast` with --capacity and --jitter."
	if lane.Unmeetable {
		next = "no capacity would meet it; look at the jitter, limits, pauses and durations with `weir forecast`."
	} else if lane.LeastCapacity != 0 {
		next = fmt.Sprintf("`weir lanes resize %s %d` would meet it, if the downstream can take that.", lane.Name, lane.LeastCapacity)
	}
	return alert.Condition{
		Key: alert.RuleForecast.Key(d.Schedule), Lane: lane.Name, Page: "/upcoming", Next: next,
		Summary: fmt.Sprintf("schedule %s is forecast to miss its %s deadline, from the slot of %s", d.Schedule, d.Deadline, d.FirstMiss.Format(slotLayout)),
		Details: []string{
			fmt.Sprintf("runs that would be late in the coming day: %d of %d", d.Missed, d.Runs),
			fmt.Sprintf("lane %s has a capacity of %d", lane.Name, lane.Capacity),
		},
		Resolved: fmt.Sprintf("no further miss is forecast for schedule %s", d.Schedule),
	}
}
