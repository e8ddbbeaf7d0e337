package forecast_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/forecast"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

var (
	monday = time.Date(2027, 1, 25, 0, 0, 0, 0, time.UTC)
	five   = monday.Add(17 * time.Hour)
)

// evening has each tenant run a report at 17:00, in a lane of four, with a deadline of ten minutes.
func evening(tenants int) dispatcher.Settings {
	s := dispatcher.Settings{
		Timezone: "UTC",
		Lanes:    map[string]task.LaneOptions{"core": {Capacity: 4}},
		Jobs:     map[string]task.JobOptions{"report": {Lane: "core"}},
		Schedules: []schedule.Schedule{{
			Name: "daily", Job: "report", AllTenants: true, At: []string{"17:00"},
			Jitter: new(time.Duration), Deadline: 10 * time.Minute,
		}},
	}
	for i := range tenants {
		s.Tenants = append(s.Tenants, dispatcher.TenantOptions{Name: fmt.Sprint("t", i)})
	}
	return s
}

func aMinuteEach() forecast.Options {
	return forecast.Options{From: monday, Durations: map[string]time.Duration{"": time.Minute}}
}

// idle returns a dispatcher that is never run.
func idle(tb testing.TB, s dispatcher.Settings) *dispatcher.Dispatcher {
	tb.Helper()
	d, err := dispatcher.New(dispatcher.Options{Store: memstore.New(), Settings: s})
	must(tb, err)
	return d
}

func run(t *testing.T, s dispatcher.Settings, o forecast.Options) *forecast.Forecast {
	t.Helper()
	f, err := forecast.Run(t.Context(), idle(t, s), nil, o)
	must(t, err)
	return f
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestAFloodIsForecastExactly(t *testing.T) {
	f := run(t, evening(100), aMinuteEach())
	lane := f.Lanes[0]
	equal(t, "peak depth", lane.PeakDepth, 96)
	equal(t, "peak", lane.PeakAt, five)
	equal(t, "flood", lane.Flood, forecast.Flood{Start: five, End: five.Add(25 * time.Minute), Tasks: 100})
	equal(t, "deadlines", lane.Deadlines, []forecast.Deadline{{
		Schedule: "daily", Deadline: task.Duration(10 * time.Minute), Runs: 100, Missed: 60, FirstMiss: five, Longest: task.Duration(25 * time.Minute),
	}})
	equal(t, "least capacity", lane.LeastCapacity, 10)
	equal(t, "minutes", len(lane.Minutes), 25)
	equal(t, "first minutes", lane.Minutes[:2], []forecast.Minute{
		{Time: five, Due: 100, Demand: 100, InUse: 4, Depth: 96}, {Time: five.Add(time.Minute), InUse: 4, Depth: 92},
	})
	equal(t, "the other lane's tasks", f.Lanes[1].Tasks, 0)
	equal(t, "incomplete", f.Incomplete, []string{})
}

func TestSettingsAndWhatIfsChangeTheOutcome(t *testing.T) {
	type outcome struct {
		tasks, missed, least, notRun int
		unmeetable                   bool
		pressure                     task.Pressure
	}
	type settings = *dispatcher.Settings
	type options = *forecast.Options
	for name, c := range map[string]struct {
		change func(settings, options)
		want   outcome
	}{
		"the least capacity":           {func(_ settings, o options) { o.Capacity = map[string]int{"core": 10} }, outcome{least: 10}},
		"one below it":                 {func(_ settings, o options) { o.Capacity = map[string]int{"": 9} }, outcome{missed: 10, least: 10}},
		"more than enough":             {func(_ settings, o options) { o.Capacity = map[string]int{"core": 50} }, outcome{least: 10}},
		"a quicker job":                {func(_ settings, o options) { o.Durations["report"] = 6 * time.Second }, outcome{least: 1}},
		"no search":                    {func(_ settings, o options) { o.SkipSearch = true }, outcome{missed: 60}},
		"a week":                       {func(_ settings, o options) { o.To = monday.AddDate(0, 0, 7) }, outcome{tasks: 700, missed: 420, least: 10}},
		"from one slot up to the next": {func(_ settings, o options) { o.From = five }, outcome{missed: 60, least: 10}},
		"a range that ends mid-flood":  {func(_ settings, o options) { o.To = five.Add(time.Second) }, outcome{missed: 60, least: 10}},
		"weight": {
			func(s settings, _ options) { s.Jobs["report"] = task.JobOptions{Lane: "core", Weight: 2} }, outcome{missed: 80, least: 20},
		},
		"a job's limit": {
			func(s settings, _ options) { s.Jobs["report"] = task.JobOptions{Lane: "core", MaxRunning: 2} }, outcome{missed: 80, unmeetable: true},
		},
		"a lane that grows": {
			func(s settings, _ options) { s.Lanes["core"] = task.LaneOptions{MaxCapacity: 20} }, outcome{least: 10},
		},
		"a shallow lane": {
			func(s settings, _ options) { s.Lanes["core"] = task.LaneOptions{MaxDepth: 110} }, outcome{missed: 60, least: 10, pressure: task.PressureHigh},
		},
		"rejection": {
			func(s settings, _ options) {
				s.Lanes["core"], s.Schedules[0].RejectWhenFull = task.LaneOptions{MaxDepth: 20}, true
			}, outcome{missed: 76, notRun: 76, least: 80, pressure: task.PressureFull},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, o := evening(100), aMinuteEach()
			c.change(&s, &o)
			lane := run(t, s, o).Lanes[0]
			if c.want.tasks == 0 {
				c.want.tasks = 100
			}
			if c.want.pressure == "" {
				c.want.pressure = task.PressureNormal
			}
			got := outcome{lane.Tasks, lane.Missed(), lane.LeastCapacity, lane.Rejected + lane.Skipped + lane.Unfinished, lane.Unmeetable, lane.Pressure}
			equal(t, "outcome", got, c.want)
		})
	}
}

func TestJitterSpreadsTheFloodAndLeavesTheSettingsAlone(t *testing.T) {
	d, o := idle(t, evening(100)), aMinuteEach()
	o.Jitter = new(2 * time.Hour)
	f, err := forecast.Run(t.Context(), d, nil, o)
	must(t, err)
	lane := f.Lanes[0]
	if took := lane.Flood.End.Sub(five); took < 110*time.Minute || took > 122*time.Minute || lane.Flood.Tasks != 100 || !lane.Unmeetable {
		t.Errorf("got flood %+v and unmeetable %v, want 100 tasks over about two hours, too late at any capacity", lane.Flood, lane.Unmeetable)
	}
	f, err = forecast.Run(t.Context(), d, nil, aMinuteEach())
	must(t, err)
	equal(t, "the end of the flood in the next forecast", f.Lanes[0].Flood.End, five.Add(25*time.Minute))
}

func TestAScheduleOfAJobThatIsNotRegisteredIsRefused(t *testing.T) {
	s := evening(1)
	s.Jobs = nil
	if _, err := forecast.Run(t.Context(), idle(t, s), nil, aMinuteEach()); !errors.Is(err, task.ErrInvalid) {
		t.Errorf("got %v, want it refused", err)
	}
}

func TestLongTasksFillEachMinuteThatTheyRunIn(t *testing.T) {
	s, o := evening(6), aMinuteEach()
	s.Schedules[0].At, o.Durations[""] = []string{"17:00:30"}, 195*time.Second
	var inUse []float64
	for _, m := range run(t, s, o).Lanes[0].Minutes {
		inUse = append(inUse, m.InUse)
	}
	equal(t, "weight in use", inUse, []float64{2, 4, 4, 3.5, 2, 2, 2})
}

// FuzzOptions checks that a query is refused as invalid, or forecast.
func FuzzOptions(f *testing.F) {
	f.Add("from=2027-01-25T00:00:00Z&to=2027-01-26T00:00:00Z&jitter=10m&capacity=core=8&duration=report=30s")
	d := idle(f, evening(2))
	f.Fuzz(func(t *testing.T, query string) {
		values, _ := url.ParseQuery(query) // what could be read is as good an input
		o, err := forecast.ParseOptions(values)
		if err == nil {
			_, err = forecast.Run(t.Context(), d, nil, o)
		}
		if err != nil && !errors.Is(err, task.ErrInvalid) {
			t.Error(err)
		}
	})
}

func TestFollowUpsLoadTheirOwnLane(t *testing.T) {
	s := evening(8)
	s.Jobs = map[string]task.JobOptions{"report": {Lane: "core", OnSuccess: "send"}, "send": {}}
	lane := run(t, s, aMinuteEach()).Lanes[1]
	equal(t, "flood", lane.Flood, forecast.Flood{Start: five, End: five.Add(3 * time.Minute), Tasks: 8})
	equal(t, "deadlines", lane.Deadlines, []forecast.Deadline{})
}

func TestEveryKindOfOverlapAndFixedDelayEnds(t *testing.T) {
	for _, c := range []struct {
		when           schedule.When
		overlap        schedule.Overlap
		tasks, skipped int
	}{
		{schedule.When{Every: 40 * time.Second}, schedule.OverlapAllow, 90, 0},
		{schedule.When{Every: 40 * time.Second}, schedule.OverlapSkip, 90, 45},
		{schedule.When{Every: 40 * time.Second}, schedule.OverlapReplace, 90, 89},
		{schedule.When{Every: 40 * time.Second}, schedule.OverlapQueue, 61, 0},
		{schedule.When{FixedDelay: 6 * time.Minute}, "", 9, 0},
	} {
		s, o := evening(1), aMinuteEach()
		s.Schedules[0].When, s.Schedules[0].Overlap, o.To = c.when, c.overlap, monday.Add(time.Hour)
		lane := run(t, s, o).Lanes[0]
		equal(t, fmt.Sprintf("tasks, skipped and unfinished with overlap %q", c.overlap),
			[]int{lane.Tasks, lane.Skipped, lane.Unfinished}, []int{c.tasks, c.skipped, 0})
	}
}

func TestAnIncompleteForecastSaysSo(t *testing.T) {
	for want, change := range map[string]func(*forecast.Options){
		"It stops at 2027-01-2":      func(o *forecast.Options) { o.To, o.MaxTasks = monday.AddDate(0, 1, 0), 200 },
		"lane core was not found":    func(o *forecast.Options) { o.MaxTasks = 80 },
		"report has no recorded run": func(o *forecast.Options) { o.Durations = nil },
		"timeout of 30m":             func(o *forecast.Options) { o.Durations[""] = time.Hour },
	} {
		o := aMinuteEach()
		change(&o)
		if got := strings.Join(run(t, evening(100), o).Incomplete, " "); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestCancellingStopsAForecast(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := forecast.Run(ctx, idle(t, evening(10)), nil, aMinuteEach()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	s := evening(1)
	s.Jobs["heavy"] = task.JobOptions{Weight: 3}
	for query, want := range map[string]string{
		"capacity=lots":             `capacity: "lots" is not`,
		"capacity=0":                "capacity: it must be from 1",
		"capacity=cor=2":            `capacity: there is no lane "cor"`,
		"capacity=2":                "capacity: job heavy has a weight of 3",
		"duration=30":               "duration: ",
		"duration=0s":               "duration: it must be above 0",
		"duration=nope=1s":          `duration: there is no job "nope"`,
		"jitter=-1s":                "jitter: ",
		"from=tomorrow":             `from: "tomorrow" is not a time`,
		"from=9999-01-01T00:00:00Z": "from: the year",
		"to=2001-01-01T00:00:00Z":   "to: 2001-01-01T00:00:00Z is not after",
		"to=9999-01-01T00:00:00Z":   "to: a forecast covers 31 days",
		"lane=core":                 "lane: there is no such parameter",
	} {
		values, err := url.ParseQuery(query)
		must(t, err)
		o, err := forecast.ParseOptions(values)
		if err == nil {
			_, err = forecast.Run(t.Context(), idle(t, s), nil, o)
		}
		if !errors.Is(err, task.ErrInvalid) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
}

func TestOptionsSurviveAQuery(t *testing.T) {
	want := forecast.Options{
		From: monday, To: five, Jitter: new(time.Duration), Capacity: map[string]int{"": 3, "a=b": 2},
		Durations: map[string]time.Duration{"": time.Second, "report": 90 * time.Second},
	}
	got, err := forecast.ParseOptions(want.Values())
	must(t, err)
	equal(t, "options", got, want)
}

// BenchmarkDay has a daily report for each tenant, which takes 5 s. The lane is too small for the deadline.
func BenchmarkDay(b *testing.B) {
	for _, search := range []bool{false, true} {
		for _, tenants := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("search=%v/tenants=%d", search, tenants), func(b *testing.B) {
				s := evening(tenants)
				s.Lanes["core"], s.Schedules[0].Jitter, s.Schedules[0].Deadline = task.LaneOptions{Capacity: tenants / 500}, nil, 30*time.Minute
				d := idle(b, s)
				o := forecast.Options{From: monday, Durations: map[string]time.Duration{"": 5 * time.Second}, SkipSearch: !search}
				b.ReportAllocs()
				for b.Loop() {
					if f, err := forecast.Run(b.Context(), d, nil, o); err != nil || f.Lanes[0].Flood.Tasks != tenants || len(f.Incomplete) > 0 {
						b.Fatal("the forecast is not whole: ", err)
					}
				}
			})
		}
	}
}
