package wire

import (
	"time"

	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/task"
)

// The limits on a call.
const (
	// MaxBody leaves room for the rest of a request beside the largest payload.
	MaxBody      = task.MaxPayload + 64<<10
	MaxBatchBody = 32 << 20
	MaxWait      = time.Hour
	// KeepAlive is the longest that a stream of events is silent.
	KeepAlive = 15 * time.Second
)

// The names of the server-sent events.
const (
	EventTask  = "task"  // its data is a task.Task
	EventError = "error" // its data is a Problem, and it is the last
)

// Submission asks for a task.
type Submission struct {
	task.Request
	// ID is that of task.Request.
	ID task.ID `json:"id,omitzero" doc:"The id in an earlier 503, to send that submission again."`
}

// Batch is up to task.MaxBatch submissions.
type Batch struct {
	Tasks []Submission `json:"tasks"`
}

// BatchResults has one result for each submission, in order.
type BatchResults struct {
	Results []BatchResult `json:"results"`
}

// BatchResult is the answer that one submission would have got alone.
type BatchResult struct {
	Status int        `json:"status"`
	Task   *task.Task `json:"task,omitempty"`
	Error  *Problem   `json:"error,omitempty"`
}

// Summary is tasks counted in groups, largest first.
type Summary struct {
	Groups []task.Group `json:"groups"`
}

// LaneChange changes what it names.
type LaneChange struct {
	Capacity      *int  `json:"capacity,omitempty" minimum:"1"`
	ResetCapacity bool  `json:"reset_capacity,omitempty" doc:"Goes back to the configured capacity."`
	Paused        *bool `json:"paused,omitempty"`
	task.Terms
}

// PauseState is the answer to a pause or a resume.
type PauseState struct {
	Scope  task.Scope `json:"scope"`
	Name   string     `json:"name"`
	Paused bool       `json:"paused"`
}

// Schedules lists the schedules.
type Schedules struct {
	Schedules []task.ScheduleStats `json:"schedules"`
}

// Tenant is a tenant's settings and the state of its tasks.
type Tenant struct {
	Name string `json:"name"`
	// Listed is false for one that is known only from its tasks or a pause.
	Listed     bool              `json:"listed"`
	Timezone   string            `json:"timezone"`
	Calendar   string            `json:"calendar,omitempty"`
	Share      float64           `json:"share,omitempty"`
	MaxRunning int               `json:"max_running,omitempty"`
	Params     map[string]string `json:"params"`
	Paused     bool              `json:"paused"`
	// States counts its live tasks, and the ended ones still in history.
	States    task.Counts `json:"states"`
	InUse     int         `json:"in_use"`
	OldestDue time.Time   `json:"oldest_due,omitzero"`
}

// Tenants is a page of tenants, in order of name.
type Tenants struct {
	Tenants []Tenant `json:"tenants"`
	// NextCursor is empty on the last page.
	NextCursor string `json:"next_cursor,omitempty"`
}

// Alerts is what is firing, and what is silenced. Silences is nil while the store is unreachable.
type Alerts struct {
	Alerts   []alert.Alert   `json:"alerts"`
	Silences []alert.Silence `json:"silences"`
}

// AlertKey is an alert's key, the start of one up to a slash, or alert.All.
type AlertKey struct {
	Key string `json:"key"`
}

// NewSilence asks for a silence.
type NewSilence struct {
	AlertKey
	task.Terms
}

// Channel names a channel.
type Channel struct {
	Channel string `json:"channel"`
}

// System is the state of the process that answered. It needs no store.
type System struct {
	Version   string               `json:"version"`
	StartedAt time.Time            `json:"started_at"`
	Health    task.Health          `json:"health"`
	Channels  []alert.ChannelStats `json:"channels"`
	// Config is nil for a program that has no config file.
	Config *ConfigStatus `json:"config,omitempty"`
}

// ConfigStatus says how the latest load of the config, and of the tenants' query, went.
type ConfigStatus struct {
	// OK is false while the files hold something other than what is in force.
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
	// TriedAt is the time of the latest load, and LoadedAt that of the one in force.
	TriedAt  time.Time `json:"tried_at"`
	LoadedAt time.Time `json:"loaded_at"`
	Warnings []string  `json:"warnings,omitempty"`
	// TenantsAt is when the query last gave a list, and TenantsError why it has not since.
	TenantsAt    time.Time `json:"tenants_at,omitzero"`
	TenantsError string    `json:"tenants_error,omitempty"`
	BadRows      []string  `json:"bad_rows,omitempty"`
}

// Probe is the answer of a probe that passes.
type Probe struct {
	Status string    `json:"status"`
	Role   task.Role `json:"role"`
}
