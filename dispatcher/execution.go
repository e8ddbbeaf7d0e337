package dispatcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// Handler runs a task whose payload is left as JSON, in bytes that it must not
// change. Returning nil says that the work is done.
type Handler = func(context.Context, *Run[json.RawMessage]) error

// Middleware wraps a handler.
type Middleware func(next Handler) Handler

// Run is what a handler gets: the payload, and the rest of the attempt.
type Run[P any] struct {
	Payload P
	*Execution
}

// Execution is one attempt at a task, apart from its payload. Its methods may be
// called concurrently, until the handler returns.
type Execution struct {
	// ID is the same in every attempt, so it can make a side effect happen once.
	ID                ID
	Job, Tenant, Lane string
	Priority          task.Priority
	// Attempt is 1 for the first.
	Attempt int
	// Schedule, Slot and Period are set for a schedule's task, and for its children and follow-ups.
	Schedule string
	Slot     time.Time
	Period   task.Period
	// Zone is the tenant's, else the schedule's, else the dispatcher's, else UTC. Slot and Period are in it.
	Zone *time.Location
	// TenantOptions is never nil, and must not be changed. It is empty for a tenant that is not listed.
	TenantOptions *TenantOptions
	Parent        ID
	Step          string
	After         []ID
	// Children has a Total above zero when the handler is called again because the children that it spawned have ended.
	Children task.Children
	// Trace is what Options.Trace returned at the submission.
	Trace string
	// Log writes to the task's own log. An attempt keeps its first 48 KiB and its last 16 KiB.
	Log *slog.Logger

	pool       *pool
	spec       *core.Spec
	timeout    time.Duration
	raw        Run[json.RawMessage]
	logger     slog.Logger
	logHandler logHandler
	successor  *Execution // guarded by the pool
	start      uint32
	// pinsChildren ties each child to the replica that its step names.
	pinsChildren bool

	mu          sync.Mutex
	cancel      context.CancelFunc
	interrupted bool
	returned    bool
	reporting   *reporting
	spawning    *spawning
	result      []byte
}

// maxErrorBytes bounds the text of a stored error.
const maxErrorBytes = 2000

var unlisted = new(TenantOptions)

func (e *Execution) ref() core.Ref { return core.Ref{ID: e.spec.ID, Start: e.start} }

func newExecution(p *pool, a *core.Assignment) *Execution {
	e := &Execution{Attempt: int(a.Attempt), pool: p, spec: a.Spec, start: a.Starts, timeout: a.Timeout}
	if a.Reported > 0 {
		e.Children = a.Family
	}
	e.raw = Run[json.RawMessage]{Payload: a.Payload, Execution: e}
	return e
}

// describe fills in the rest of what the handler sees.
func (e *Execution) describe(u *setup) {
	t := e.spec
	e.ID, e.Job, e.Tenant, e.Lane, e.Priority = t.ID, t.Job, t.Tenant, t.Lane, t.Priority
	e.Parent, e.Step, e.After, e.Trace = t.Parent, t.Step, append([]ID(nil), t.After...), t.Trace
	e.Zone, e.TenantOptions = u.config.Zone, unlisted
	if listed := u.tenants[t.Tenant]; listed != nil {
		e.TenantOptions = listed
		if listed.Timezone != "" {
			// The settings were checked, so the zone loads.
			e.Zone, _ = schedule.LoadZone(listed.Timezone)
		}
	}
	if t.Schedule != "" {
		e.Schedule, e.Zone = t.Schedule, t.Location()
		e.Slot = core.Time(t.Slot).In(e.Zone)
		e.Period = task.Period{Start: core.Time(t.PeriodStart).In(e.Zone), End: core.Time(t.PeriodEnd).In(e.Zone)}
	}
	e.logHandler.execution = e
	e.logger = *slog.New(&e.logHandler)
	e.Log = &e.logger
}

// run calls the handler, and reports its end however it ends.
func (e *Execution) run() {
	u, began := e.pool.d.setup.Load(), time.Now()
	e.describe(u)
	ctx, cancel := context.WithDeadline(e.pool.base, began.Add(e.timeout))
	defer cancel()
	e.mu.Lock()
	e.cancel = cancel
	interrupted := e.interrupted
	e.mu.Unlock()

	var err error = errGoexit
	defer func() {
		if value := recover(); value != nil {
			err = &task.Failure{Class: task.ClassPanic, Err: fmt.Errorf("panic: %v", value)}
			e.Log.Error(err.Error() + "\n" + string(debug.Stack()))
		}
		e.end(ctx, err, time.Since(began))
	}()
	switch handler := u.handlers[e.Job]; {
	case interrupted:
		err = context.Canceled
	case handler == nil:
		// A reload took it away while the start was being committed.
		e.interrupt()
		err = context.Canceled
	default:
		if err = handler(ctx, &e.raw); err == nil {
			err = e.submitChildren()
		} else {
			// A nil pointer in an error panics here, where it is caught.
			_ = err.Error()
		}
	}
}

var errGoexit = &task.Failure{Class: task.ClassPanic, Err: errors.New("the handler called runtime.Goexit")}

func (e *Execution) interrupt() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.interrupted = true; e.cancel != nil {
		e.cancel()
	}
}

func (e *Execution) end(ctx context.Context, err error, elapsed time.Duration) {
	last, _ := endings.Get().(*ending)
	m := &last.Finish
	e.mu.Lock()
	e.returned, m.Result = true, e.result
	interrupted := e.interrupted
	e.reporting.close(&m.Report, e.Attempt)
	e.mu.Unlock()
	m.Ref, m.Elapsed = e.ref(), elapsed
	if err != nil {
		e.classify(ctx, m, err, interrupted)
	}
	e.pool.finish(e, last)
}

func (e *Execution) classify(ctx context.Context, m *core.Finish, err error, interrupted bool) {
	m.Class, m.Error = task.ClassError, err.Error()
	if failure, ok := errors.AsType[*task.Failure](err); ok && failure.Class >= task.ClassPanic && failure.Class <= task.ClassUnavailable {
		m.Class, m.Wait = failure.Class, min(max(failure.After, 0), task.MaxDelay)
	}
	level := slog.LevelWarn
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded) && m.Class == task.ClassError:
		m.Class, m.Error = task.ClassTimeout, fmt.Sprintf("timed out after %s: %s", task.Duration(e.timeout), m.Error)
	case interrupted && m.Class != task.ClassPermanent && m.Class != task.ClassPanic:
		m.Class, m.Error, level = task.ClassInterrupted, "interrupted: its process was stopping or cut off", slog.LevelDebug
	case m.Class == task.ClassUnavailable:
		level = slog.LevelDebug
	}
	m.Error = clip(m.Error, maxErrorBytes)
	e.pool.d.log.Log(ctx, level, "attempt failed",
		"task", e.spec.ID, "job", e.Job, "tenant", e.Tenant, "attempt", e.Attempt, "class", m.Class, "error", m.Error)
}

// clip cuts text to about so many bytes of valid UTF-8.
func clip(text string, most int) string {
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// SetResult saves a value as the task's result, in JSON of up to 1 MiB, when the handler returns.
func (e *Execution) SetResult(value any) error {
	result, err := json.Marshal(value)
	if err != nil {
		return Permanent(fmt.Errorf("encode the result: %w", err))
	}
	if err := core.CheckSize("result", result); err != nil {
		return Permanent(err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.returned {
		e.result = result
	}
	return nil
}
