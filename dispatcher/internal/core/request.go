package core

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/dispatcher/task"
)

// CheckRequest finds the faults of a request that need no state, so that callers
// can do it on their own goroutines. The payload is left to CheckPayload.
func CheckRequest(r *task.Request, now func() time.Time) *task.Error {
	for _, name := range [...][2]string{{"the job's name", r.Job}, {"the tenant", r.Tenant}, {"the step", r.Step},
		{"unique_key", r.UniqueKey}, {"idempotency_key", r.IdempotencyKey}} {
		if err := checkName(name[0], name[1]); err != nil {
			return err
		}
	}
	outside := func(d task.Duration) bool { return d < 0 || time.Duration(d) > task.MaxDelay }
	switch {
	case r.Job == "":
		return task.Errorf(task.ErrInvalid, "the request names no job")
	case r.Priority > task.Low:
		return task.Errorf(task.ErrInvalid, "priority %d is none of high, medium and low", r.Priority)
	case r.Weight < 0 || r.Weight > math.MaxInt32:
		return task.Errorf(task.ErrInvalid, "weight %d is not between 1 and the lane's capacity", r.Weight)
	case r.Delay != 0 && !r.RunAt.IsZero():
		return task.Errorf(task.ErrInvalid, "give delay or run_at, not both")
	case outside(r.Delay) || outside(r.ExpiresAfter) || r.Jitter != nil && outside(*r.Jitter):
		return task.Errorf(task.ErrInvalid, "delay, jitter and expires_after must be between 0 and ten years")
	case !r.RunAt.IsZero() && r.RunAt.Sub(now()) > task.MaxDelay:
		return task.Errorf(task.ErrInvalid, "run_at %s is more than ten years away", r.RunAt.Format(time.RFC3339))
	case len(r.After) > task.MaxAfter:
		return task.Errorf(task.ErrTooLarge, "after lists %d tasks; the limit is %d", len(r.After), task.MaxAfter)
	case r.OnFull != "" && r.OnFull != task.Reject && r.OnFull != task.Overflow:
		return task.Errorf(task.ErrInvalid, "on_full %.40q is neither reject nor overflow", r.OnFull)
	}
	return CheckSize("payload", r.Payload)
}

// CheckSize refuses a payload or a result that is too long, or nested too deeply.
func CheckSize(what string, text []byte) *task.Error {
	switch {
	case len(text) <= task.MaxNesting:
	case len(text) > task.MaxPayload:
		return task.Errorf(task.ErrTooLarge, "the %s has %d bytes; the limit is 1 MiB", what, len(text))
	case bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > task.MaxNesting && nesting(text) > task.MaxNesting:
		return task.Errorf(task.ErrTooLarge, "the %s is nested more deeply than the limit of %d levels", what, task.MaxNesting)
	}
	return nil
}

// nesting returns how deep the arrays and objects of JSON go.
func nesting(text []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
			deepest = max(deepest, depth)
		case c == ']' || c == '}':
			depth--
		}
	}
	return deepest
}

// CheckPayload refuses a payload that is past the limit or is not JSON. It may be empty.
func CheckPayload(payload []byte) *task.Error {
	if err := CheckSize("payload", payload); err != nil {
		return err
	}
	if len(payload) > 0 && (!json.Valid(payload) || !utf8.Valid(payload)) {
		return task.Errorf(task.ErrInvalid, "the payload is not valid JSON")
	}
	return nil
}

func checkName(what, name string) *task.Error {
	switch {
	case name == "":
	case len(name) > task.MaxName:
		return task.Errorf(task.ErrInvalid, "%s has %d bytes; the limit is %d", what, len(name), task.MaxName)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return task.Errorf(task.ErrInvalid, "%s, %q, has a control character or is not UTF-8", what, name)
	}
	return nil
}
