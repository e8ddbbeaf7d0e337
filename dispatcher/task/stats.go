package task

import "time"

// Counts has one number for each state.
type Counts struct {
	Delayed   int `json:"delayed"`
	Ready     int `json:"ready"`
	Retrying  int `json:"retrying"`
	Blocked   int `json:"blocked"`
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
	Rejected  int `json:"rejected"`
	Skipped   int `json:"skipped"`
}

// Tally counts tasks, indexed by State.
type Tally [Skipped + 1]int

// Counts names the numbers of t.
func (t *Tally) Counts() Counts {
	return Counts{t[Delayed], t[Ready], t[Retrying], t[Blocked], t[Running],
		t[Succeeded], t[Failed], t[Cancelled], t[Rejected], t[Skipped]}
}

// Of returns the number for one state.
func (c Counts) Of(s State) int {
	return Tally{0, c.Delayed, c.Ready, c.Retrying, c.Blocked, c.Running,
		c.Succeeded, c.Failed, c.Cancelled, c.Rejected, c.Skipped}[s]
}

// Waiting adds up the waiting states.
func (c Counts) Waiting() int { return c.Delayed + c.Ready + c.Retrying + c.Blocked }

// Totals counts every task that the store has ever received, each in exactly one state.
type Totals struct {
	Received int `json:"received"`
	Counts
}

// Stats is the state of the whole dispatcher. Its size does not grow with the
// number of tasks or tenants.
type Stats struct {
	Time        time.Time         `json:"time"`
	Lanes       []LaneStats       `json:"lanes"`
	Totals      Totals            `json:"totals"`
	Jobs        []JobStats        `json:"jobs"`
	Downstreams []DownstreamStats `json:"downstreams"`
	Pauses      []Pause           `json:"pauses"`
	Replicas    []Replica         `json:"replicas"`
	Store       StoreStats        `json:"store"`
	// Notices are the latest one-off events that an operator should hear of.
	Notices []Notice `json:"notices"`
}

// Pressure is how close a lane is to rejecting work. It rises at 80% and 100%
// of MaxDepth, and falls only below 60%.
type Pressure string

// The pressures.
const (
	PressureNormal Pressure = "normal"
	PressureHigh   Pressure = "high"
	PressureFull   Pressure = "full"
)

// LaneStats is the state of one lane. Peaks and counters start when a process takes the lead.
type LaneStats struct {
	Name string `json:"name"`
	// Capacity is the one in force, after any resize or growth.
	Capacity           int       `json:"capacity"`
	ConfiguredCapacity int       `json:"configured_capacity"`
	MaxCapacity        int       `json:"max_capacity,omitempty"`
	ResizedUntil       time.Time `json:"resized_until,omitzero"`
	InUse              int       `json:"in_use"`
	Depth              int       `json:"depth"`
	MaxDepth           int       `json:"max_depth"`
	Bytes              int64     `json:"bytes"`
	Paused             bool      `json:"paused"`
	// Overdue counts the handlers that are running past their timeout.
	Overdue int `json:"overdue"`
	// States counts the live tasks, and the ended ones still in history.
	States Counts `json:"states"`

	Pressure Pressure `json:"pressure"`
	// TimesHigh and TimesFull count the rises to each pressure, so that a poll misses none.
	TimesHigh  int `json:"times_high"`
	TimesFull  int `json:"times_full"`
	Rejections int `json:"rejections"`
	PeakInUse  int `json:"peak_in_use"`
	PeakDepth  int `json:"peak_depth"`
	// Attempts counts ended attempts by outcome: "succeeded" or a Class.
	Attempts map[string]int `json:"attempts"`
	// Lateness is the time from due to started.
	Lateness Histogram `json:"lateness"`
}

// Histogram counts durations. Counts[i] is how many were at most Bounds[i]
// seconds and above the bound before; the last is how many were above them all.
type Histogram struct {
	Bounds []float64 `json:"bounds"`
	Counts []int     `json:"counts"`
	// Sum is in seconds.
	Sum float64 `json:"sum"`
}

// JobStats is the state of one job.
type JobStats struct {
	Name       string   `json:"name"`
	Lane       string   `json:"lane"`
	Priority   Priority `json:"priority"`
	Weight     int      `json:"weight"`
	Timeout    Duration `json:"timeout"`
	Attempts   int      `json:"attempts"`
	MaxRunning int      `json:"max_running,omitempty"`
	Rate       Rate     `json:"rate,omitzero"`
	Downstream string   `json:"downstream,omitempty"`
	// Handled says that some process can run the job.
	Handled      bool   `json:"handled"`
	Paused       bool   `json:"paused"`
	TenantSubmit bool   `json:"tenant_submit"`
	States       Counts `json:"states"`
	// Typical is a moving average of the successful attempts; zero before any.
	Typical Duration `json:"typical,omitempty"`
}

// DownstreamStats is the state of one downstream.
type DownstreamStats struct {
	Name       string `json:"name"`
	Running    int    `json:"running"`
	MaxRunning int    `json:"max_running,omitempty"`
	Rate       Rate   `json:"rate,omitzero"`
	Paused     bool   `json:"paused"`
	// Load is the last one reported, from 0 to 1.
	Load float64 `json:"load,omitempty"`
	// Throttles are the adaptive limits in force: those of whole lanes, then a few of single tenants.
	Throttles []Throttle `json:"throttles,omitempty"`
}

// Throttle is an adaptive limit on a downstream, in one lane.
type Throttle struct {
	Lane string `json:"lane"`
	// Tenant is set when only this tenant is slowed.
	Tenant string `json:"tenant,omitempty"`
	// Limit is how many tasks may run. Zero is an open breaker.
	Limit     int       `json:"limit"`
	Since     time.Time `json:"since"`
	NextProbe time.Time `json:"next_probe,omitzero"`
	// Cause is the last complaint.
	Cause string `json:"cause"`
}

// Pause is an operator's hold on something.
type Pause struct {
	Scope Scope     `json:"scope"`
	Name  string    `json:"name"`
	Note  string    `json:"note,omitempty"`
	By    string    `json:"by,omitempty"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until,omitzero"`
}

// Replica is a process that runs tasks.
type Replica struct {
	ID     string `json:"id"`
	Host   string `json:"host"`
	Leader bool   `json:"leader"`
	// Config identifies its settings. The leader's are the ones in force.
	Config  string `json:"config"`
	Running int    `json:"running"`
	// MaxRunning is the most tasks that it takes at once; zero is no limit.
	MaxRunning int      `json:"max_running,omitempty"`
	Jobs       []string `json:"jobs"`
	// Stopping marks one that takes no new tasks.
	Stopping bool      `json:"stopping,omitempty"`
	LastSeen time.Time `json:"last_seen"`
}

// StoreStats is how the store looks from one process.
type StoreStats struct {
	Reachable bool      `json:"reachable"`
	DownSince time.Time `json:"down_since,omitzero"`
	Error     string    `json:"error,omitempty"`
	// Full says that the store is nearly out of room, so nothing new is admitted.
	Full     bool     `json:"full,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Role is a process's part in dispatching.
type Role string

// The roles.
const (
	Starting Role = "starting"
	Leader   Role = "leader"
	Follower Role = "follower" // forwards calls to the leader, and runs tasks for it
	Standby  Role = "standby"  // only waits for the lease
	Stopped  Role = "stopped"
)

// Health is the state of one process. Reading it waits for nothing.
type Health struct {
	ID   string `json:"id"`
	Role Role   `json:"role"`
	// Stalled says that the dispatch loop has stopped turning.
	Stalled bool `json:"stalled"`
	// Ready says that submissions can be accepted.
	Ready bool       `json:"ready"`
	Store StoreStats `json:"store"`
}

// Serving reports whether the process leads or follows.
func (h Health) Serving() bool { return h.Role == Leader || h.Role == Follower }

// NoticeKind is the subject of a Notice.
type NoticeKind string

// The kinds of notice.
const (
	NoticeRewritten    NoticeKind = "store_rewritten" // the store lost commits and was rewritten from memory
	NoticeDamaged      NoticeKind = "record_damaged"  // unreadable records were set aside
	NoticeSlotsDropped NoticeKind = "slots_dropped"   // more slots were missed than catch-up covers
)

// Notice is a one-off event. Times ascend strictly.
type Notice struct {
	Time    time.Time  `json:"time"`
	Kind    NoticeKind `json:"kind"`
	Message string     `json:"message"`
}

// ScheduleStats is the state of one schedule.
type ScheduleStats struct {
	Name    string `json:"name"`
	Job     string `json:"job"`
	Tenants int    `json:"tenants"`
	// When and Zone describe the timetable that most of its tenants have.
	When string `json:"when"`
	Zone string `json:"zone"`
	// Timetables counts the distinct ones, from tenants' zones and overrides.
	Timetables int `json:"timetables"`
	// Next is the next five slots of any tenant.
	Next     []time.Time `json:"next"`
	LastSlot time.Time   `json:"last_slot,omitzero"`
	Deadline Duration    `json:"deadline,omitempty"`
	Paused   bool        `json:"paused"`
	// Missed counts slots that got no task of their own, since this process took the lead.
	Missed int `json:"missed"`
	// Overdue marks a schedule whose slot has passed by over a minute without firing.
	Overdue bool `json:"overdue"`
}
