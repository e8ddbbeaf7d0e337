package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/forecast"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// forecastPatience is how long the page waits for a forecast before it answers without one.
	forecastPatience = 100 * time.Millisecond
	// forecastTasks bounds the work that opening a page sets off. A forecast that it cuts short says so.
	forecastTasks = 100_000
	// floodMargin is shown on each side of a flood.
	floodMargin = 2 * time.Minute
)

type upcomingData struct {
	Fields []field
	Error  string
	// WhatIf says that the forecast is not of things as they stand.
	WhatIf  bool
	Verdict verdict
	// Forecast is nil while it is being made.
	Forecast *forecast.Forecast
	Lanes    []laneOutlook
}

type laneOutlook struct {
	*forecast.Lane
	Charts []chart
}

func (v *visit) upcomingPage() error {
	ahead := cmp.Or(v.value("ahead"), "24h")
	whatIf := with(nil, "capacity", strings.TrimSpace(v.value("capacity")), "jitter", strings.TrimSpace(v.value("jitter")))
	data := upcomingData{WhatIf: len(whatIf) > 0, Fields: []field{
		{Name: "ahead", Label: "Look ahead", Value: ahead, Choices: []choice{{"1h", "1 hour"}, {"6h", "6 hours"}, {"24h", "24 hours"}, {"7d", "7 days"}}},
		{Name: "capacity", Label: "Try a capacity (LANE=8)", Kind: "text", Value: v.value("capacity")},
		{Name: "jitter", Label: "Try a jitter (10m)", Kind: "text", Value: v.value("jitter")},
	}}
	p := page{Title: "Upcoming", Section: "Upcoming", Live: true, template: "upcoming.html"}
	switch f, err := v.lookAhead(ahead, whatIf); {
	case err != nil:
		problem := wire.ProblemOf(err)
		data.Error, p.status, p.Live = v.explain(err), problem.Status, problem.Code != task.ErrInvalid
	case f == nil:
		data.Verdict = verdict{"quiet", "Working out the forecast…", "The schedules are being run on a simulated clock. The answer appears here, or when you load the page again."}
	default:
		data.Forecast, data.Verdict = f, judgeForecast(f, v.zone())
		for i := range f.Lanes {
			if lane := &f.Lanes[i]; lane.Tasks > 0 {
				data.Lanes = append(data.Lanes, laneOutlook{lane, outlookCharts(f, lane, v.zone())})
			}
		}
		slices.SortStableFunc(data.Lanes, func(a, b laneOutlook) int { return b.Tasks - a.Tasks })
	}
	v.render(p, data)
	return nil
}

// lookAhead returns neither a forecast nor an error while one is being made.
func (v *visit) lookAhead(ahead string, whatIf url.Values) (*forecast.Forecast, error) {
	options, err := forecast.ParseOptions(whatIf)
	if err != nil {
		return nil, err
	}
	span, err := task.ParseDuration(ahead)
	if err != nil {
		return nil, task.Errorf(task.ErrInvalid, "ahead: %v", err)
	}
	ctx, cancel := context.WithTimeout(v.ctx, forecastPatience)
	defer cancel()
	f, _, err := v.forecasts.get(ctx, ahead+"?"+whatIf.Encode(), func(ctx context.Context) (*forecast.Forecast, error) {
		options.To, options.MaxTasks = time.Now().Add(span), forecastTasks
		return v.forecaster.Forecast(ctx, options)
	})
	if errors.Is(err, errPending) {
		return nil, nil
	}
	return f, err
}

func judgeForecast(f *forecast.Forecast, zone *time.Location) verdict {
	var tasks, missed, rejected int
	for i := range f.Lanes {
		tasks, missed, rejected = tasks+f.Lanes[i].Tasks, missed+f.Lanes[i].Missed(), rejected+f.Lanes[i].Rejected
	}
	if tasks == 0 {
		return verdict{"quiet", "Nothing is due", fmt.Sprintf("No task is waiting, and no schedule fires before %s.", clock(f.To, zone))}
	}
	deepest := slices.MaxFunc(f.Lanes, func(a, b forecast.Lane) int { return a.PeakDepth - b.PeakDepth })
	answer := verdict{"good", "No trouble ahead", fmt.Sprintf("%s between now and %s.", count(tasks, "run"), clock(f.To, zone))}
	if len(f.Incomplete) > 0 {
		answer.Detail = "At least " + answer.Detail
	}
	if deepest.PeakDepth > 0 {
		answer.Detail += fmt.Sprintf(" The queue peaks at %s in lane %s, at %s.", number(deepest.PeakDepth), deepest.Name, clock(deepest.PeakAt, zone))
	}
	pressed := slices.IndexFunc(f.Lanes, func(l forecast.Lane) bool { return l.Pressure == task.PressureHigh || l.Pressure == task.PressureFull })
	switch {
	case rejected > 0:
		answer.Tone, answer.Headline = "critical", count(rejected, "run")+" would be rejected"
	case missed > 0:
		answer.Tone, answer.Headline = "critical", count(missed, "run")+" would miss a deadline"
	case pressed >= 0:
		answer.Tone, answer.Headline = "warning", "A spike would raise a depth alert in lane "+f.Lanes[pressed].Name
	case len(f.Incomplete) > 0:
		answer.Tone, answer.Headline = "quiet", "No trouble found, in an incomplete forecast"
	}
	return answer
}

// outlookCharts draws the whole range, and the largest flood close up.
func outlookCharts(f *forecast.Forecast, lane *forecast.Lane, zone *time.Location) []chart {
	labels := func(from, to time.Time) []string {
		return []string{from.In(zone).Format("Mon 15:04"), from.Add(to.Sub(from) / 2).In(zone).Format("15:04"), to.In(zone).Format("Mon 15:04 MST")}
	}
	end := f.To
	if n := len(lane.Minutes); n > 0 && len(f.Incomplete) > 0 {
		end = earlier(end, lane.Minutes[n-1].Time.Add(floodMargin)) // it may have stopped early, and the rest is not zero
	}
	due := minutePeaks(lane.Minutes, f.From, end, func(m *forecast.Minute) float64 { return float64(m.Due) })
	charts := []chart{drawChart("Runs due per minute", countAxis(), labels(f.From, end),
		series{name: "due, at most", note: number(int(slices.Max(due))), tone: seriesTone(0), values: due})}
	if lane.Flood.Tasks == 0 {
		return charts
	}
	from, to := lane.Flood.Start.Add(-floodMargin), cmp.Or(lane.Flood.End, f.To).Add(floodMargin)
	demand := minutePeaks(lane.Minutes, from, to, func(m *forecast.Minute) float64 { return m.Demand })
	inUse := minutePeaks(lane.Minutes, from, to, func(m *forecast.Minute) float64 { return m.InUse })
	capacity := float64(lane.Capacity)
	return append(charts, drawChart("The largest burst, in slots averaged over each minute", countAxis(), labels(from, to),
		series{name: "wanted, at most", note: fmt.Sprintf("%.1f", slices.Max(demand)), tone: seriesTone(2), values: demand},
		series{name: "in use", tone: seriesTone(0), values: inUse},
		series{name: "capacity", note: number(lane.Capacity), tone: "critical", values: []float64{capacity, capacity}, limit: true}))
}

// minutePeaks gives one value for each minute of a range or, in a long one, the peak of each few.
func minutePeaks(minutes []forecast.Minute, from, to time.Time, read func(*forecast.Minute) float64) []float64 {
	from = from.Truncate(time.Minute)
	span := max(int(to.Sub(from)/time.Minute), 0) + 1
	peaks := make([]float64, min(span, 2*maxPoints))
	for i := range minutes {
		if minute := int(minutes[i].Time.Sub(from) / time.Minute); minute >= 0 && minute < span {
			point := minute * len(peaks) / span
			peaks[point] = max(peaks[point], read(&minutes[i]))
		}
	}
	return peaks
}
