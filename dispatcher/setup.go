package dispatcher

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// registration is a job given to Register.
type registration struct {
	options JobOptions
	handler Handler
	// fits reports whether a payload can be decoded for the handler.
	fits func([]byte) error
}

// roster is settings with their tenants and schedules compiled. That is most of
// the work of a setup, and registering a job changes none of it.
type roster struct {
	settings Settings
	tenants  map[string]*TenantOptions
	limits   map[string]core.TenantLimits
	plan     *schedule.Plan
	planErr  error
}

func newRoster(s Settings) *roster {
	r := &roster{settings: s, tenants: make(map[string]*TenantOptions, len(s.Tenants)), limits: make(map[string]core.TenantLimits, len(s.Tenants))}
	timed := schedule.Input{Schedules: s.Schedules, Calendars: s.Calendars, Timezone: s.Timezone, Tenants: make([]schedule.Tenant, len(s.Tenants))}
	for i := range s.Tenants {
		t := &s.Tenants[i]
		r.tenants[t.Name] = t
		r.limits[t.Name] = core.TenantLimits{Share: t.Share, MaxRunning: t.MaxRunning}
		timed.Tenants[i] = schedule.Tenant{Name: t.Name, Timezone: t.Timezone, Calendar: t.Calendar, Overrides: t.Schedules}
	}
	r.plan, r.planErr = schedule.Compile(timed)
	return r
}

// setup is the settings and the registered jobs, checked and joined. It never changes.
type setup struct {
	*roster
	registered map[string]registration
	config     *core.Config
	handlers   map[string]Handler // with their middleware
	handled    []string
	version    string
}

// Validate reports every fault of the settings, as a join of *SettingError and
// *schedule.Error. It knows nothing of Register, so a schedule's job must be in Jobs or Handlers.
func (s Settings) Validate() error {
	_, err := newSetup(newRoster(s), nil, &Options{}, false)
	return err
}

func newSetup(r *roster, registered map[string]registration, o *Options, moreJobs bool) (*setup, error) {
	s, u := &r.settings, &setup{roster: r, registered: registered, handlers: map[string]Handler{}}
	in := core.Input{
		Timezone: s.Timezone, Lanes: s.Lanes, Downstreams: s.Downstreams, History: s.History, OrphanAfter: o.OrphanAfter,
		Jobs: map[string]JobOptions{}, Tenants: r.limits, Plan: r.plan, MoreJobs: moreJobs,
	}
	var errs []error
	for name, handler := range s.Handlers {
		if _, twice := registered[name]; twice || handler == nil {
			errs = append(errs, &SettingError{Path: []string{"jobs", name}, Err: errors.New("a job needs one handler: a built-in type or one registered in Go")})
		}
		in.Jobs[name], u.handlers[name] = JobOptions{}, handler
	}
	for name, job := range registered {
		in.Jobs[name], u.handlers[name] = job.options, job.handler
	}
	for name, options := range s.Jobs {
		in.Jobs[name] = overlay(options, in.Jobs[name])
	}
	for name, handler := range u.handlers {
		for _, wrap := range slices.Backward(o.Middleware) {
			handler = wrap(handler)
		}
		if in.Jobs[name].Broadcast {
			handler = broadcast(handler)
		}
		u.handlers[name] = handler
	}
	u.handled = slices.Sorted(maps.Keys(u.handlers))

	var configErr error
	u.config, configErr = core.Compile(in)
	if u.version = s.Version; u.version == "" {
		// What cannot be encoded is a fault that Compile has reported.
		text, _ := json.Marshal([]any{s.Timezone, u.config.Lanes, u.config.Jobs, s.Downstreams, u.config.History, s.Schedules})
		u.version = fmt.Sprintf("%.4x", sha256.Sum256(text))
	}
	return u, errors.Join(append(errs, configErr, r.planErr)...)
}

// overlay returns top, with base's value for each field that it leaves zero.
func overlay(top, base JobOptions) JobOptions {
	return JobOptions{
		Lane: cmp.Or(top.Lane, base.Lane), Priority: cmp.Or(top.Priority, base.Priority),
		Weight: cmp.Or(top.Weight, base.Weight), Timeout: cmp.Or(top.Timeout, base.Timeout),
		Retry: RetryPolicy{
			Attempts: cmp.Or(top.Retry.Attempts, base.Retry.Attempts), Backoff: cmp.Or(top.Retry.Backoff, base.Retry.Backoff),
			MaxBackoff: cmp.Or(top.Retry.MaxBackoff, base.Retry.MaxBackoff), GiveUpAfter: cmp.Or(top.Retry.GiveUpAfter, base.Retry.GiveUpAfter),
		},
		MaxRunning: cmp.Or(top.MaxRunning, base.MaxRunning), Rate: cmp.Or(top.Rate, base.Rate),
		TenantRate: cmp.Or(top.TenantRate, base.TenantRate), SubmitRate: cmp.Or(top.SubmitRate, base.SubmitRate),
		Window: cmp.Or(top.Window, base.Window), Downstream: cmp.Or(top.Downstream, base.Downstream),
		Jitter: cmp.Or(top.Jitter, base.Jitter), ExpiresAfter: cmp.Or(top.ExpiresAfter, base.ExpiresAfter),
		OnFull: cmp.Or(top.OnFull, base.OnFull), TenantSubmit: top.TenantSubmit || base.TenantSubmit, Broadcast: top.Broadcast || base.Broadcast,
		OnSuccess: cmp.Or(top.OnSuccess, base.OnSuccess), OnFailure: cmp.Or(top.OnFailure, base.OnFailure),
	}
}

// checkPayload refuses what is not JSON, or cannot be decoded for a job's handler.
func (u *setup) checkPayload(job string, payload []byte) *task.Error {
	if err := core.CheckPayload(payload); err != nil {
		return err
	}
	if fits := u.registered[job].fits; fits != nil {
		if err := fits(payload); err != nil {
			return task.Errorf(ErrInvalid, "%v", err)
		}
	}
	return nil
}

// Settings returns the settings in force. They must not be changed.
func (d *Dispatcher) Settings() Settings { return d.setup.Load().settings }

// Configure replaces the settings, all or nothing. Running tasks are untouched,
// and schedules that did not change keep their cursors. An error is a fault in
// the settings; see Settings.Validate.
func (d *Dispatcher) Configure(ctx context.Context, settings Settings) error {
	r := newRoster(settings)
	d.mu.Lock()
	err := d.applyLocked(r)
	d.mu.Unlock()
	if err == nil {
		d.settle(ctx)
	}
	return err
}

func (d *Dispatcher) applyLocked(r *roster) error {
	u, err := newSetup(r, maps.Clone(d.registered), &d.options, !d.started)
	if err != nil {
		return err
	}
	d.setup.Store(u)
	d.inbox.poke()
	return nil
}

// hello is what this process has to tell the core of itself.
func (d *Dispatcher) hello(u *setup, stopping bool) *core.Hello {
	return &core.Hello{Worker: d.id, Host: d.host, Config: u.version, Jobs: u.handled, Room: d.options.MaxRunning, Stopping: stopping}
}

// settle waits, if there is a leader, until it has taken up this process's state and committed what came of it.
func (d *Dispatcher) settle(ctx context.Context) {
	if d.Health().Serving() {
		// The change is made either way; waiting only lets the caller see it at once.
		_ = d.call(ctx, new(core.Sync), urgent)
	}
}

func (d *Dispatcher) register(name string, job registration) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := fmt.Errorf("job %q is registered twice", name)
	if _, twice := d.registered[name]; !twice {
		d.registered[name] = job
		if err = d.applyLocked(d.setup.Load().roster); err != nil {
			delete(d.registered, name)
		}
	}
	if err != nil {
		err = fmt.Errorf("register job %q: %w", name, err)
		d.misregistered = errors.Join(d.misregistered, err)
	}
	return err
}
