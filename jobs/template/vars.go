package template

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
)

// ErrNoPeriod is the answer when a task that has no period is asked for it.
var ErrNoPeriod = errors.New(`this task has no period, since no schedule made it; give the job a "period", or start it with "weir schedules run" or "weir run --slot"`)

// Vars is what a template may say about one task.
type Vars struct {
	Task                  task.ID
	Job, Tenant, Schedule string
	// Slot and Period are zero for a task that no schedule made.
	Slot   time.Time
	Period task.Period
	// Zone is the zone that times are shown in; nil is UTC.
	Zone *time.Location
	// Params are the tenant's.
	Params map[string]string
	// Extra holds the caller's own names. They win over Params.
	Extra map[string]string
}

// VarsOf returns the Vars of a running task.
func VarsOf(run *dispatcher.Execution) Vars {
	return Vars{
		Task: run.ID, Job: run.Job, Tenant: run.Tenant, Schedule: run.Schedule,
		Slot: run.Slot, Period: run.Period, Zone: run.Zone, Params: run.TenantOptions.Params,
	}
}

var builtins = map[string]func(Vars) (string, error){
	"tenant":       func(v Vars) (string, error) { return v.Tenant, nil },
	"job":          func(v Vars) (string, error) { return v.Job, nil },
	"task_id":      func(v Vars) (string, error) { return v.Task.String(), nil },
	"schedule":     func(v Vars) (string, error) { return v.Schedule, nil },
	"slot":         slotAs(time.RFC3339),
	"date":         slotAs(time.DateOnly),
	"time":         slotAs("15:04"),
	"year":         slotAs("2006"),
	"month":        slotAs("01"),
	"day":          slotAs("02"),
	"period_start": periodAs(time.RFC3339, func(p task.Period) time.Time { return p.Start }),
	"period_end":   periodAs(time.RFC3339, func(p task.Period) time.Time { return p.End }),
	"first_day":    periodAs(time.DateOnly, func(p task.Period) time.Time { return p.Start }),
	"last_day":     periodAs(time.DateOnly, func(p task.Period) time.Time { return p.End.Add(-time.Nanosecond) }),
}

func slotAs(layout string) func(Vars) (string, error) {
	return func(v Vars) (string, error) {
		slot := v.Slot
		if slot.IsZero() {
			// Not the clock: a retry must come to the same text.
			slot = ulid.Time(ulid.ULID(v.Task).Time())
		}
		return slot.In(v.Location()).Format(layout), nil
	}
}

func periodAs(layout string, pick func(task.Period) time.Time) func(Vars) (string, error) {
	return func(v Vars) (string, error) {
		if v.Period.End.IsZero() {
			return "", ErrNoPeriod
		}
		return pick(v.Period).In(v.Location()).Format(layout), nil
	}
}

// IsBuiltin reports whether every task has a value of this name, or is refused it for want of a period.
func IsBuiltin(name string) bool { return builtins[name] != nil }

// Location returns Zone, or UTC if that is nil.
func (v Vars) Location() *time.Location { return cmp.Or(v.Zone, time.UTC) }

// Lookup returns the value of one name.
func (v Vars) Lookup(name string) (string, error) {
	if builtin, ok := builtins[name]; ok {
		return builtin(v)
	}
	if value, ok := v.Extra[name]; ok {
		return value, nil
	}
	if value, ok := v.Params[name]; ok {
		return value, nil
	}
	return "", unknown(name)
}

func unknown(name string) error {
	return fmt.Errorf("{%s} is neither a param of the tenant nor one of %s",
		name, strings.Join(slices.Sorted(maps.Keys(builtins)), ", "))
}
