package task

import (
	"encoding/json"
	"strings"
	"time"
)

// The limits on one request. Input past them is refused.
const (
	MaxPayload  = 1 << 20   // bytes in a payload, and in a result
	MaxNesting  = 1000      // levels of JSON in either; a reply wraps them, and decoders stop at 10,000
	MaxBatch    = 1000      // tasks in a batch, and in a page
	MaxName     = 256       // bytes in the name of a job, lane, tenant or step, and in a key
	MaxAfter    = 1000      // predecessors of a task
	MaxChildren = 1_000_000 // children of a task
	MaxNote     = 1000      // bytes in the note of a pause
	MaxCapacity = 1_000_000 // a lane's capacity, and so a task's weight
	// MaxDelay bounds every delay, timeout and back-off.
	MaxDelay = 10 * 366 * 24 * time.Hour
)

// OnFull is what becomes of a submission to a lane that is at its MaxDepth.
type OnFull string

// The choices. Empty is the job's own, which is Reject unless set.
const (
	Reject   OnFull = "reject"
	Overflow OnFull = "overflow"
)

// UnmarshalText ignores letter case, as a priority does.
func (o *OnFull) UnmarshalText(text []byte) error {
	*o = OnFull(strings.ToLower(string(text)))
	return nil
}

// Request asks for a task. Only Job is needed; a zero field takes the job's setting.
type Request struct {
	Job      string          `json:"job"`
	Tenant   string          `json:"tenant,omitempty"`
	Payload  json.RawMessage `json:"payload,omitempty"`
	Priority Priority        `json:"priority,omitempty"`
	Weight   int             `json:"weight,omitempty"`
	// Delay and RunAt each set the earliest start; give one at most.
	Delay Duration  `json:"delay,omitempty"`
	RunAt time.Time `json:"run_at,omitzero"`
	// Jitter adds a random delay below it. A pointer to zero turns the job's off.
	Jitter *Duration `json:"jitter,omitempty"`
	// ExpiresAfter skips the task if it is still waiting this long after it was due.
	ExpiresAfter Duration `json:"expires_after,omitempty"`
	// UniqueKey returns the earlier task of this tenant and job while that one is live.
	UniqueKey string `json:"unique_key,omitempty"`
	// IdempotencyKey returns it for 24 hours, ended or not.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	// After lists tasks that must succeed first.
	After  []ID   `json:"after,omitempty"`
	OnFull OnFull `json:"on_full,omitempty"`

	// ID is the id to give the task; zero mints one. While a task of that id is
	// known it is returned as a duplicate, so an uncertain submission can be sent again.
	ID ID `json:"-"`
	// Step names a spawned child.
	Step string `json:"-"`
}

// Outcome is the answer to one request of a batch.
type Outcome struct {
	Task Task
	Err  error
}

// Filter picks tasks. A task must match every field that is set.
type Filter struct {
	IDs    []ID    `json:"ids,omitempty"`
	States []State `json:"state,omitempty"`
	// Tenants matches any of these; "" is the tasks with no tenant.
	Tenants  []string `json:"tenant,omitempty"`
	Job      string   `json:"job,omitempty"`
	Lane     string   `json:"lane,omitempty"`
	Schedule string   `json:"schedule,omitempty"`
	Priority Priority `json:"priority,omitempty"`
	Reason   Reason   `json:"reason,omitempty"`
	Parent   ID       `json:"parent,omitzero"`
	// Since and Until bound the time of creation; Until is exclusive.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// EndedSince matches tasks that ended at or after it.
	EndedSince time.Time `json:"ended_since,omitzero"`
	// SlotDate is a day such as 2027-01-25, in the zone of the task's schedule.
	SlotDate string `json:"slot_date,omitempty"`
	// Text is part of the id, job, tenant, step, key or error, in any letter case.
	Text string `json:"q,omitempty"`
}

// Query asks for one page of tasks, newest first.
type Query struct {
	Filter
	// Limit is 100 if zero, and MaxBatch at most.
	Limit int
	// Cursor is the NextCursor of the page before.
	Cursor string
	// Bodies includes payloads and results. A page then ends early at about 8 MiB.
	Bodies bool
}

// Page is the answer to a Query.
type Page struct {
	Tasks []Task `json:"tasks"`
	// NextCursor is empty on the last page.
	NextCursor string `json:"next_cursor,omitempty"`
}

// Dimension is something that tasks can be grouped by.
type Dimension string

// The dimensions.
const (
	ByTenant   Dimension = "tenant"
	ByJob      Dimension = "job"
	ByLane     Dimension = "lane"
	BySchedule Dimension = "schedule"
	ByState    Dimension = "state"
	ByPriority Dimension = "priority"
	ByReason   Dimension = "reason"
	ByError    Dimension = "error"
)

// MaxDimensions is how many dimensions one summary may have.
const MaxDimensions = 3

// Group sums up the tasks that share a value of each dimension asked for.
type Group struct {
	// Keys has one value for each dimension.
	Keys   []string `json:"keys"`
	Count  int      `json:"count"`
	States Counts   `json:"states"`
	// InUse is the weight of those that are running.
	InUse int `json:"in_use"`
	// OldestDue is the earliest due time among those that are ready.
	OldestDue time.Time `json:"oldest_due,omitzero"`
	// Newest is the one submitted last.
	Newest ID `json:"newest"`
}

// Action is something that an operator does to a task.
type Action string

// The actions.
const (
	// Cancel ends a waiting task, and stops a running one.
	Cancel Action = "cancel"
	// Retry runs an ended task again under the same id, with fresh attempts.
	Retry Action = "retry"
	// Requeue stops a running task and gives its attempt back, or ends a back-off.
	Requeue Action = "requeue"
)

// RetryOptions adjusts a Retry.
type RetryOptions struct {
	// Payload, if set, replaces the task's.
	Payload json.RawMessage `json:"payload,omitempty"`
	// Force allows a task that succeeded.
	Force bool `json:"force,omitempty"`
	// Metered holds the retry to the job's SubmitRate and the lane's MaxTasks and
	// MaxBytes, as suits one that a tenant asks for.
	Metered bool `json:"-"`
}

// Bulk applies an Action to each task that matches Filter and is in a state that allows it.
type Bulk struct {
	Action Action `json:"-"`
	Filter Filter `json:"filter"`
	// DryRun only counts.
	DryRun bool `json:"dry_run,omitempty"`
	RetryOptions
}

// BulkResult is the answer to a Bulk.
type BulkResult struct {
	Matched int `json:"matched"`
	Changed int `json:"changed"`
	// Sample is the newest few of those matched, as they were before.
	Sample []Task `json:"sample"`
	// Errors says why the first few of those not changed were not.
	Errors []string `json:"errors,omitempty"`
}

// Scope is a kind of thing that can be paused.
type Scope string

// The scopes.
const (
	ScopeLane       Scope = "lane"
	ScopeJob        Scope = "job"
	ScopeTenant     Scope = "tenant"
	ScopeDownstream Scope = "downstream"
	ScopeSchedule   Scope = "schedule"
)

// Terms go with a pause or a resize.
type Terms struct {
	Note string `json:"note,omitempty"`
	// For undoes the change after this long. Zero keeps it until it is undone.
	For Duration `json:"for,omitempty"`
}

// Trigger picks the tenants that a schedule is run or backfilled for. It may be
// empty only for a schedule that has no tenants.
type Trigger struct {
	Tenant string `json:"tenant,omitempty"`
	All    bool   `json:"all,omitempty"`
}

// Backfill asks for one task for each past slot from one day through another,
// both written like 2027-01-25 and read in each tenant's zone.
type Backfill struct {
	Trigger
	From   string `json:"from"`
	To     string `json:"to"`
	DryRun bool   `json:"dry_run,omitempty"`
}

// Triggered is the answer to a Trigger or a Backfill.
type Triggered struct {
	// Count is how many tasks were made, or would be in a dry run.
	Count int `json:"count"`
	// Rejected is how many of them met a lane's MaxTasks or MaxBytes.
	Rejected int `json:"rejected,omitempty"`
	// Tasks is the first MaxBatch of them.
	Tasks []Task `json:"tasks"`
}
