package forecast_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/forecast"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// start runs a dispatcher whose reports take the time that a function gives.
func start(t *testing.T, s dispatcher.Settings, takes func(*dispatcher.Execution) time.Duration) *dispatcher.Dispatcher {
	t.Helper()
	s.Handlers = map[string]dispatcher.Handler{"report": func(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
		select {
		case <-time.After(takes(run.Execution)):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}}
	return dispatchertest.Start(t, dispatcher.Options{Settings: s, Logger: slog.New(slog.DiscardHandler), Lease: time.Minute, OrphanAfter: time.Hour})
}

func look(t *testing.T, d *dispatcher.Dispatcher, o forecast.Options) *forecast.Forecast {
	t.Helper()
	f, err := forecast.New(d).Forecast(t.Context(), o)
	must(t, err)
	return f
}

// lastEnd waits for every task, and returns when the last one ended.
func lastEnd(t *testing.T, d *dispatcher.Dispatcher) (last time.Time) {
	t.Helper()
	for listed, err := range d.All(t.Context(), task.Query{Limit: task.MaxBatch}) {
		if must(t, err); !listed.State.Ended() {
			listed, err = d.Wait(t.Context(), listed.ID)
			must(t, err)
		}
		if listed.FinishedAt.After(last) {
			last = listed.FinishedAt
		}
	}
	return last
}

// mixed gives most tenants one unit or so, a tenth of them ten and a few fifty. Each run is up to 30% off that.
func mixed(unit time.Duration) func(*dispatcher.Execution) time.Duration {
	return func(e *dispatcher.Execution) time.Duration {
		var seed [32]byte
		copy(seed[:], e.Tenant)
		size := 1.0
		if luck := rand.NewChaCha8(seed).Uint64() % 100; luck < 2 {
			size = 50
		} else if luck < 12 {
			size = 10
		}
		copy(seed[8:], e.Slot.Format("0102150405.000"))
		return time.Duration(float64(unit) * size * (0.7 + 0.6*rand.New(rand.NewChaCha8(seed)).Float64()))
	}
}

func within10Percent(t *testing.T, what string, slot, predicted, actual time.Time) {
	t.Helper()
	t.Logf("%s: forecast %s, actual %s", what, predicted.Sub(slot), actual.Sub(slot))
	if predicted.Sub(actual).Abs() > actual.Sub(slot)/10 {
		t.Errorf("%s: off by more than a tenth", what)
	}
}

func TestTheEndOfARealFloodIsForecastWithinATenth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := evening(2000)
		s.Lanes["core"], s.Schedules[0].Jitter = task.LaneOptions{Capacity: 8}, nil
		s.Schedules[0].When = schedule.When{At: []string{"00:01", "01:00"}}
		slot := time.Now().Add(time.Hour)
		d := start(t, s, mixed(2*time.Second))
		o := forecast.Options{To: slot.Add(time.Hour), SkipSearch: true}

		time.Sleep(50 * time.Minute)
		before := look(t, d, o)
		equal(t, "what was recorded", []int{before.Jobs[0].Samples, before.Jobs[0].Tenants}, []int{2000, 2000})
		time.Sleep(time.Until(slot.Add(8 * time.Minute)))
		during := look(t, d, o)

		end := lastEnd(t, d)
		within10Percent(t, "before the slot", slot, before.Lanes[0].Flood.End, end)
		within10Percent(t, "during the flood", slot, during.Lanes[0].Flood.End, end)
	})
}

func TestEachTenantKeepsItsOwnDuration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := start(t, evening(3), func(e *dispatcher.Execution) time.Duration {
			return map[string]time.Duration{"t0": 2 * time.Minute, "t1": 12 * time.Minute}[e.Tenant]
		})
		for _, tenant := range []string{"t0", "t1"} {
			_, err := d.RunSchedule(t.Context(), "daily", task.Trigger{Tenant: tenant})
			must(t, err)
		}
		lastEnd(t, d)
		f := look(t, d, forecast.Options{Durations: map[string]time.Duration{"": time.Hour}})
		equal(t, "job", f.Jobs[0], forecast.Job{Name: "report", Basis: forecast.Recorded, Duration: task.Duration(7 * time.Minute), Samples: 2, Tenants: 2})
		equal(t, "missed", f.Lanes[0].Missed(), 1)
		equal(t, "longest", f.Lanes[0].Deadlines[0].Longest, task.Duration(12*time.Minute))
	})
}

func TestAForecastStartsFromTheBacklogPausesAndResizes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, began := start(t, evening(1), func(*dispatcher.Execution) time.Duration { return time.Minute }), time.Now()
		must(t, d.Resize(t.Context(), "core", 2, task.Terms{}))
		must(t, d.Pause(t.Context(), task.ScopeSchedule, "daily", task.Terms{}))
		var first task.Task
		for i := range 10 {
			request := task.Request{Job: "report"}
			if i == 9 {
				request.After = []task.ID{first.ID}
			}
			submitted, err := d.Submit(t.Context(), request)
			must(t, err)
			first = submitted
		}
		time.Sleep(30 * time.Second)
		must(t, d.Pause(t.Context(), task.ScopeLane, "core", task.Terms{For: task.Duration(10 * time.Minute)}))

		o := forecast.Options{Durations: map[string]time.Duration{"": time.Minute}}
		lane := look(t, d, o).Lanes[0]
		equal(t, "tasks and capacity", []int{lane.Tasks, lane.Capacity}, []int{10, 2})
		o.From = time.Now()
		fresh := look(t, d, o).Lanes[0]
		equal(t, "tasks and capacity from a given start", []int{fresh.Tasks, fresh.Capacity}, []int{1, 4})
		equal(t, "end", lane.Flood.End.Sub(began), lastEnd(t, d).Sub(began))
	})
}

func TestNewSettingsOutdateAForecast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := start(t, evening(1), mixed(time.Second))
		forecaster := forecast.New(d)
		equal(t, "outdated at first", forecaster.Outdated(), true)
		_, err := forecaster.Forecast(t.Context(), forecast.Options{})
		must(t, err)
		equal(t, "outdated after a forecast", forecaster.Outdated(), false)
		must(t, d.Configure(t.Context(), evening(2)))
		equal(t, "outdated by a new tenant", forecaster.Outdated(), true)
	})
}
