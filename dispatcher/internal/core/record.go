package core

import (
	"bytes"
	"cmp"
	"time"

	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// Spec is what was asked for. Other goroutines read it, so neither it nor what
// it points to is ever changed: it is replaced.
type Spec struct {
	ID                task.ID
	Seq               uint64 // the order of submission
	Job, Tenant, Lane string
	CreatedAt         int64
	Weight            int32
	PayloadSize       int32
	Priority          task.Priority
	Flags             Flags
	*Occasion
	*Extra
}

// Flags are facts about a Spec. The numbers are stored.
type Flags uint8

// The flags.
const (
	OwnPriority Flags = 1 << iota // the request chose it, so a retry keeps it
	OwnWeight
	FollowUp        // made by its predecessor's end, which it neither waits for nor depends on
	PayloadLost     // with the store's data, after the task had ended
	Pinned          // runs only on the worker that its Step names
	RetriesChildren // a retry has yet to reach some of its children
	ForcesChildren  // and is forced
)

// Occasion is the slot of a schedule that a task belongs to.
type Occasion struct {
	Schedule, Zone               string
	Slot, PeriodStart, PeriodEnd int64
	Origin                       Origin
}

// Origin is how a task came by its Occasion. The numbers are stored.
type Origin uint8

// The origins.
const (
	Serial     Origin = iota + 1 // fired, and runs after the schedule's earlier tasks for its tenant
	Concurrent                   // fired, and waits for none of them
	Manual
	Backfilled // runs after the tenant's earlier backfilled tasks
	Inherited  // from a parent, or by a follow-up
)

// Extra is the part of a Spec that most tasks lack.
type Extra struct {
	Parent                    task.ID
	Step                      string
	After                     []task.ID
	UniqueKey, IdempotencyKey string
	Trace                     string
	ExpiresAt                 int64
}

// Status is how far a task has come.
type Status struct {
	State   task.State
	Stop    Stop
	Attempt int32
	// Starts only grows. With the id it names one run of the handler.
	Starts                       uint32
	RunAt, StartedAt, FinishedAt int64
	Owner                        string // the worker, while running
	*Trail
}

// Stop is why a running task was told to stop. The numbers are stored, and a
// higher one overrides a lower.
type Stop uint8

// The reasons to stop.
const (
	StopShutdown Stop = iota + 1
	StopRequeue
	StopReplace
	StopCancel
)

// Trail is the part of a Status that most tasks lack. Like a Spec, it is replaced and never changed.
type Trail struct {
	Error string
	// Cause is the predecessor that got this task skipped.
	Cause      task.ID
	Attempts   []task.Attempt
	Progress   task.Progress
	ResultSize int32
	Logs       []LogSpan
	// Children is set when a parent ends. Reported is how many of them its handler has been called for.
	Children task.Children
	Reported int
	// Refusals counts Unavailable in a row, since RefusedAt.
	Refusals  int32
	RefusedAt int64
}

// LogSpan locates one run's log: the stored chunks From up to To.
type LogSpan struct {
	Start, From, To, Bytes uint32
}

// The parts that stand for "none", so that readers need no nil checks.
var (
	NoOccasion = new(Occasion)
	NoExtra    = new(Extra)
	NoTrail    = new(Trail)
)

// Record is a task at one moment. Any goroutine may read it.
type Record struct {
	*Spec
	Status
	// Payload is nil once it is kept only in the store.
	Payload []byte
}

// Thin leaves out the parts that stand for "none", for sending. Only Fill may read the record next.
func (r *Record) Thin() {
	if r.Spec == nil {
		return
	}
	if r.Trail == NoTrail {
		r.Trail = nil
	}
	if r.Spec = new(*r.Spec); r.Extra == NoExtra {
		r.Extra = nil
	}
	if r.Occasion == NoOccasion {
		r.Occasion = nil
	}
}

// Fill undoes Thin.
func (r *Record) Fill() {
	if r.Spec != nil {
		r.Trail, r.Extra, r.Occasion = cmp.Or(r.Trail, NoTrail), cmp.Or(r.Extra, NoExtra), cmp.Or(r.Occasion, NoOccasion)
	}
}

// Snapshot is a Record with what only the core can say of it.
type Snapshot struct {
	Record
	Family    task.Children
	Reason    task.Reason
	Overdue   bool
	Duplicate bool
}

// View returns the task as users see it, without its result.
func (s *Snapshot) View() task.Task {
	v := task.Task{
		ID: s.ID, Job: s.Job, Tenant: s.Tenant, Lane: s.Lane, Priority: s.Priority, Weight: int(s.Weight),
		State: s.State, Attempt: int(s.Attempt), Payload: bytes.Clone(s.Payload),
		RunAt: Time(s.RunAt), CreatedAt: Time(s.CreatedAt), StartedAt: Time(s.StartedAt),
		FinishedAt: Time(s.FinishedAt), ExpiresAt: Time(s.ExpiresAt),
		Parent: s.Parent, Step: s.Step, After: append([]task.ID(nil), s.After...), Children: s.Family,
		UniqueKey: s.UniqueKey, IdempotencyKey: s.IdempotencyKey,
		Overdue: s.Overdue, Stopping: s.Stop != 0, Reason: s.Reason, Progress: s.Progress,
		Error: s.Error, Attempts: append([]task.Attempt(nil), s.Attempts...), Duplicate: s.Duplicate,
	}
	if s.Schedule != "" {
		zone := s.Location()
		v.Schedule, v.Slot = s.Schedule, Time(s.Slot).In(zone)
		v.PeriodStart, v.PeriodEnd = Time(s.PeriodStart).In(zone), Time(s.PeriodEnd).In(zone)
	}
	return v
}

// Location returns the zone that the slot and the period are told in.
func (o *Occasion) Location() *time.Location {
	if zone, err := schedule.LoadZone(o.Zone); err == nil {
		return zone
	}
	return time.UTC
}

// Time converts one of the core's times. Zero stays zero.
func Time(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}

// Nanos undoes Time.
func Nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}
