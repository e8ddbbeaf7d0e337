package forecast

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// guess is how long a job lasts when nothing says.
const guess = time.Second

// Forecaster looks ahead from a running dispatcher, with its settings, recorded
// durations and backlog. It makes one forecast at a time, so that callers cannot
// take more than one processor from the handlers.
type Forecaster struct {
	dispatcher *dispatcher.Dispatcher
	busy       chan struct{}
	// last is the settings that the latest forecast began with.
	last atomic.Pointer[core.Config]
}

// New returns a Forecaster for d.
func New(d *dispatcher.Dispatcher) *Forecaster {
	return &Forecaster{dispatcher: d, busy: make(chan struct{}, 1)}
}

// Forecast waits its turn and makes a forecast. Bad options are a task.ErrInvalid.
func (f *Forecaster) Forecast(ctx context.Context, o Options) (*Forecast, error) {
	select {
	case f.busy <- struct{}{}:
		defer func() { <-f.busy }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	f.last.Store(core.ConfigOf(f.dispatcher))
	observed, err := Observe(ctx, f.dispatcher)
	if err != nil {
		return nil, err
	}
	return Run(ctx, f.dispatcher, observed, o)
}

// Outdated reports whether the settings have changed since the latest forecast began, or there has been none.
func (f *Forecaster) Outdated() bool { return f.last.Load() != core.ConfigOf(f.dispatcher) }

// MayFill reports whether all of d's schedules, firing at once, would take half
// of any lane's depth. It costs far less than a forecast.
func MayFill(d *dispatcher.Dispatcher) bool {
	config, tasks := core.ConfigOf(d), 0
	for _, g := range config.Plan.Groups {
		tasks += len(g.Tenants)
	}
	for _, lane := range config.Lanes {
		if 2*tasks >= min(lane.MaxDepth, lane.MaxTasks) {
			return true
		}
	}
	return false
}

// Run makes a forecast for the settings and jobs of d, which need not be running.
// observed may be nil, or come from another dispatcher. Bad options are a task.ErrInvalid.
func Run(ctx context.Context, d *dispatcher.Dispatcher, observed *Observed, o Options) (*Forecast, error) {
	s, err := newScenario(core.ConfigOf(d), cmp.Or(observed, new(Observed)), o)
	if err != nil {
		return nil, err
	}
	sim := s.simulation(s.MaxTasks)
	if err := sim.run(ctx); err != nil {
		return nil, err
	}
	f := &Forecast{From: s.From, To: s.To, Lanes: sim.lanes(), Jobs: []Job{}, Incomplete: []string{}}
	for _, name := range slices.Sorted(maps.Keys(sim.jobs)) {
		f.Jobs = append(f.Jobs, s.job(name))
	}
	s.confess(f, sim)
	if !o.SkipSearch && !sim.exhausted() {
		err = s.findCapacities(ctx, f)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// scenario is what every simulation of one forecast starts from.
type scenario struct {
	Options
	config    *core.Config
	observed  *Observed
	backlog   []core.Record
	controls  []core.Control
	deadlines map[string]time.Duration
}

func newScenario(config *core.Config, observed *Observed, o Options) (*scenario, error) {
	s := &scenario{Options: o, config: new(*config), observed: observed, deadlines: map[string]time.Duration{}}
	if err := settle(&s.Options, config, cmp.Or(observed.stats.Time, time.Now())); err != nil {
		return nil, err
	}
	s.config.History.Max, s.config.History.MaxRejected = 1, 1 // nobody reads the simulated history
	s.config.Plan = withJitter(config.Plan, o.Jitter)
	overlapping := map[string]bool{}
	for _, g := range s.config.Plan.Groups {
		// A dispatcher that has not started allows this, since the job may yet be registered.
		if _, known := config.Jobs[g.Schedule.Job]; !known {
			return nil, invalidf("schedule %s: there is no job %q", g.Schedule.Name, g.Schedule.Job)
		}
		s.deadlines[g.Schedule.Name] = g.Schedule.Deadline
		overlapping[g.Schedule.Name] = g.Schedule.Overlap == schedule.OverlapAllow
	}
	if o.From.IsZero() {
		s.controls = observed.controls()
		for _, r := range observed.backlog {
			if r.Origin == core.Serial && overlapping[r.Schedule] {
				r.Spec = new(*r.Spec)
				r.Occasion = &core.Occasion{Schedule: r.Schedule, Slot: r.Slot, Origin: core.Concurrent}
			}
			if r.RunAt < s.To.UnixNano() {
				s.backlog = append(s.backlog, r)
			}
		}
	}
	for lane := range config.Lanes {
		if capacity := capacityOf(&o, lane); capacity != 0 {
			s.controls = append(s.controls, resize(lane, capacity, time.Time{}))
		}
	}
	return s, nil
}

func withJitter(plan *schedule.Plan, jitter *time.Duration) *schedule.Plan {
	if jitter == nil {
		return plan
	}
	changed := new(schedule.Plan)
	for _, g := range plan.Groups {
		g = new(*g)
		g.Schedule = new(*g.Schedule)
		g.Schedule.Jitter = jitter
		changed.Groups = append(changed.Groups, g)
	}
	return changed
}

// job says how long a job lasts, and on what basis.
func (s *scenario) job(name string) Job {
	given, h := s.Durations[name], s.observed.jobs[name]
	if given == 0 && h != nil {
		return Job{Name: name, Basis: Recorded, Duration: task.Duration(h.all.value()), Samples: h.all.count, Tenants: len(h.tenants)}
	}
	if given = cmp.Or(given, s.Durations[""]); given != 0 {
		return Job{Name: name, Basis: Given, Duration: task.Duration(given)}
	}
	return Job{Name: name, Basis: Guessed, Duration: task.Duration(guess)}
}

// duration is how long a task runs, in nanoseconds.
func (s *scenario) duration(t *core.Record) int64 {
	job := s.job(t.Job)
	if job.Basis == Recorded {
		if own, ok := s.observed.jobs[t.Job].tenants[t.Tenant]; ok {
			return int64(own.value())
		}
	}
	return int64(job.Duration)
}

// confess lists what makes a forecast less than whole.
func (s *scenario) confess(f *Forecast, sim *simulation) {
	if sim.exhausted() {
		notef(f, "It stops at %s, at its limit of about %d tasks. Ask for a shorter range.", s.time(sim.now).Format("2006-01-02 15:04 MST"), s.MaxTasks)
	}
	if s.observed.cut && len(s.backlog) > 0 {
		notef(f, "It starts from only the newest %d of the waiting tasks.", maxBacklog)
	}
	for _, job := range f.Jobs {
		if job.Basis == Guessed {
			notef(f, "Job %s has no recorded runs and no duration was given, so %s is assumed.", job.Name, job.Duration)
		}
		if h := s.observed.jobs[job.Name]; h != nil && h.spawns {
			notef(f, "Job %s spawns tasks, and those yet to be spawned are left out.", job.Name)
		}
		if timeout := task.Duration(s.config.Jobs[job.Name].Timeout); timeout != 0 && job.Duration > timeout {
			notef(f, "Job %s would pass its timeout of %s, but is taken to succeed.", job.Name, timeout)
		}
	}
}

func notef(f *Forecast, format string, args ...any) {
	f.Incomplete = append(f.Incomplete, fmt.Sprintf(format, args...))
}

func (s *scenario) time(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).In(s.config.Zone)
}
