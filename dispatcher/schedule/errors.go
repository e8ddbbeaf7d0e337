package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const (
	// maxErrors is how many faults Compile reports before it stops looking.
	maxErrors = 50
	// lastYear and checkSpan keep due times within the nanoseconds that the dispatcher counts in, which end in 2262.
	lastYear = 2200
)

var (
	// ErrNoZone marks a schedule that needs a time zone and has none.
	ErrNoZone = errors.New("a time zone is needed; set timezone on the schedule, on the tenant or for the whole file")

	errTooMany = fmt.Errorf("stopped after %d errors", maxErrors)
)

func checkSpan(d time.Duration) error {
	switch {
	case d < 0:
		return errors.New("must not be negative")
	case d > task.MaxDelay:
		return errors.New("must be ten years or less")
	}
	return nil
}

// Error is one fault in an Input.
type Error struct {
	// Schedule and Tenant say whose setting it is. With both, it is the
	// tenant's override, or what the schedule needs from that tenant. With
	// neither, it is the Input's own.
	Schedule, Tenant string
	// Field is the key as weir.yaml spells it, such as "at" or "catch_up".
	Field string
	Err   error
}

func (e *Error) Error() string {
	var parts []string
	if e.Schedule != "" {
		parts = append(parts, fmt.Sprintf("schedule %q", e.Schedule))
	}
	if e.Tenant != "" {
		parts = append(parts, fmt.Sprintf("tenant %q", e.Tenant))
	}
	if e.Field != "" {
		parts = append(parts, e.Field)
	}
	return strings.Join(append(parts, e.Err.Error()), ": ")
}

func (e *Error) Unwrap() error { return e.Err }
