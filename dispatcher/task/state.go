package task

import (
	"fmt"
	"slices"
	"strings"
)

// State is where a task is in its life. The numbers are stored.
type State uint8

// The states. The first four are waiting, and the last five ended.
const (
	Delayed  State = iota + 1 // before its time
	Ready                     // due, and waiting for its turn
	Retrying                  // backing off after an attempt
	Blocked                   // waiting for predecessors or children
	Running
	Succeeded
	Failed // out of attempts, or a permanent error
	Cancelled
	Rejected // the lane was full; kept so that it can be retried
	Skipped  // by overlap or expiry, or because a predecessor failed
)

var stateNames = []string{"", "delayed", "ready", "retrying", "blocked", "running",
	"succeeded", "failed", "cancelled", "rejected", "skipped"}

// moves is the one table of legal moves. A new task comes from zero.
var moves = [...][]State{
	0:         {Delayed, Ready, Blocked, Rejected, Skipped},
	Delayed:   {Ready, Blocked, Failed, Cancelled, Skipped},
	Ready:     {Running, Blocked, Failed, Cancelled, Skipped},
	Retrying:  {Ready, Blocked, Failed, Cancelled, Skipped},
	Blocked:   {Delayed, Ready, Failed, Cancelled, Skipped},
	Running:   {Ready, Retrying, Blocked, Succeeded, Failed, Cancelled, Skipped},
	Succeeded: {Delayed, Ready, Blocked},
	Failed:    {Delayed, Ready, Blocked},
	Cancelled: {Delayed, Ready, Blocked},
	Rejected:  {Delayed, Ready, Blocked},
	Skipped:   {Delayed, Ready, Blocked},
}

// States lists every state, in the order of a task's life.
func States() []State {
	return []State{Delayed, Ready, Retrying, Blocked, Running, Succeeded, Failed, Cancelled, Rejected, Skipped}
}

// CanBecome reports whether a task may move from s to next.
func (s State) CanBecome(next State) bool { return slices.Contains(moves[s], next) }

// Waiting reports whether s counts toward a lane's depth.
func (s State) Waiting() bool { return s >= Delayed && s <= Blocked }

// Live reports whether s is waiting or running.
func (s State) Live() bool { return s >= Delayed && s <= Running }

// Ended reports whether only a retry can move a task on from s.
func (s State) Ended() bool { return s >= Succeeded }

func (s State) String() string { return nameOf(stateNames, int(s)) }

// MarshalText implements encoding.TextMarshaler.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a state's name in any letter case.
func (s *State) UnmarshalText(text []byte) error { return parseName(s, "state", stateNames, text) }

// Priority orders the ready tasks of a lane. Zero means the job's own, which is
// Medium unless set. The numbers are stored.
type Priority uint8

// The priorities, first to last.
const (
	High Priority = iota + 1
	Medium
	Low
)

var priorityNames = []string{"", "high", "medium", "low"}

func (p Priority) String() string { return nameOf(priorityNames, int(p)) }

// MarshalText implements encoding.TextMarshaler.
func (p Priority) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a priority's name in any letter case.
func (p *Priority) UnmarshalText(text []byte) error {
	return parseName(p, "priority", priorityNames, text)
}

// Class says how an attempt went wrong. The numbers are stored.
type Class uint8

// The classes.
const (
	ClassError Class = iota + 1
	ClassPanic
	ClassTimeout
	ClassPermanent
	ClassUnavailable // the downstream refused; no attempt was spent
	ClassInterrupted // by a crash, a shutdown or a requeue
	ClassCancelled
)

var classNames = []string{"", "error", "panic", "timeout", "permanent", "unavailable", "interrupted", "cancelled"}

func (c Class) String() string { return nameOf(classNames, int(c)) }

// MarshalText implements encoding.TextMarshaler.
func (c Class) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads a class's name in any letter case.
func (c *Class) UnmarshalText(text []byte) error { return parseName(c, "class", classNames, text) }

func nameOf(names []string, i int) string {
	if i >= len(names) {
		return fmt.Sprint(i)
	}
	return names[i]
}

func parseName[T ~uint8](into *T, kind string, names []string, text []byte) error {
	i := slices.Index(names, strings.ToLower(strings.TrimSpace(string(text))))
	if i < 0 {
		return fmt.Errorf("%.40q is not a %s; use one of %s", text, kind, strings.Join(names[1:], ", "))
	}
	*into = T(i)
	return nil
}

// Reason is why a waiting task is not running.
type Reason string

// The reasons. When several apply, the earliest here is given.
const (
	ReasonStoreUnreachable Reason = "store_unreachable"
	ReasonNoHandler        Reason = "no_handler"
	ReasonTooHeavy         Reason = "too_heavy"
	ReasonPaused           Reason = "paused"
	ReasonPredecessor      Reason = "predecessor"
	ReasonChildren         Reason = "children"
	ReasonDelay            Reason = "delay"
	ReasonBackoff          Reason = "backoff"
	ReasonWindow           Reason = "window"
	ReasonBreakerOpen      Reason = "breaker_open"
	ReasonDownstreamLimit  Reason = "downstream_limit"
	ReasonRateLimit        Reason = "rate_limit"
	ReasonTenantLimit      Reason = "tenant_limit"
	ReasonJobLimit         Reason = "job_limit"
	ReasonLaneFull         Reason = "lane_full"
	ReasonBehind           Reason = "behind"
)

// Reasons lists every reason, in order of precedence.
func Reasons() []Reason {
	return []Reason{ReasonStoreUnreachable, ReasonNoHandler, ReasonTooHeavy, ReasonPaused, ReasonPredecessor,
		ReasonChildren, ReasonDelay, ReasonBackoff, ReasonWindow, ReasonBreakerOpen, ReasonDownstreamLimit,
		ReasonRateLimit, ReasonTenantLimit, ReasonJobLimit, ReasonLaneFull, ReasonBehind}
}

// Why explains a task's wait. For a task that is not waiting, Reason is empty
// and Message gives its state.
type Why struct {
	Reason Reason `json:"reason"`
	// Message is a sentence that names no other tenant.
	Message string `json:"message"`
	// Holders is a sentence on which tenants fill the lane, for operators only.
	Holders string `json:"holders,omitempty"`
	// Blocker is the task waited for, if there is one.
	Blocker ID `json:"blocker,omitzero"`
}
