package task

import (
	"encoding/json"
	"time"
)

// Task is one piece of work, as it stood when it was read.
type Task struct {
	ID       ID       `json:"id"`
	Job      string   `json:"job"`
	Tenant   string   `json:"tenant"`
	Lane     string   `json:"lane"`
	Priority Priority `json:"priority"`
	Weight   int      `json:"weight"`
	State    State    `json:"state"`
	// Attempt counts the attempts spent; it is 1 from the first start.
	Attempt int             `json:"attempt"`
	Payload json.RawMessage `json:"payload,omitempty"`
	// RunAt is when the task is, or was, due. It includes the jitter.
	RunAt      time.Time `json:"run_at"`
	CreatedAt  time.Time `json:"created_at"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	ExpiresAt  time.Time `json:"expires_at,omitzero"`

	Schedule    string    `json:"schedule,omitempty"`
	Slot        time.Time `json:"slot,omitzero"`
	PeriodStart time.Time `json:"period_start,omitzero"`
	PeriodEnd   time.Time `json:"period_end,omitzero"`

	Parent ID `json:"parent,omitzero"`
	// Step is the name that the parent gave this child.
	Step     string   `json:"step,omitempty"`
	After    []ID     `json:"after,omitempty"`
	Children Children `json:"children,omitzero"`

	UniqueKey      string `json:"unique_key,omitempty"`
	IdempotencyKey string `json:"idempotency_key,omitempty"`

	// Overdue marks a handler that is running past its timeout.
	Overdue bool `json:"overdue"`
	// Stopping marks a handler that was told to stop and has not yet returned.
	Stopping bool `json:"stopping,omitempty"`
	// Reason is why a waiting task is not running.
	Reason   Reason          `json:"reason,omitempty"`
	Progress Progress        `json:"progress,omitzero"`
	Result   json.RawMessage `json:"result,omitempty"`
	// Error says why the task ended without success, or why it is being retried.
	Error string `json:"error,omitempty"`
	// Attempts are the latest attempts that went wrong, oldest first.
	Attempts []Attempt `json:"attempts,omitempty"`

	// Duplicate marks the answer to a submission whose key named this earlier task.
	Duplicate bool `json:"duplicate,omitempty"`
}

// Children counts the tasks that a parent spawned.
type Children struct {
	Total     int `json:"total"`
	Succeeded int `json:"succeeded"`
	// Failed counts those that ended in any other way.
	Failed int `json:"failed"`
}

// Progress is what a handler last said of its work.
type Progress struct {
	Step  string `json:"step,omitempty"`
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
}

// Attempt is a run of a handler that went wrong.
type Attempt struct {
	Number     int       `json:"number"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
	Class      Class     `json:"class"`
	Error      string    `json:"error"`
}

// LogLine is one line that a handler logged.
type LogLine struct {
	Time    time.Time `json:"time"`
	Attempt int       `json:"attempt"`
	Level   string    `json:"level"`
	// Message ends with the line's attributes, as key=value.
	Message string `json:"message"`
}

// Logs is a stretch of a task's log.
type Logs struct {
	Lines []LogLine `json:"lines"`
	// Next asks for the lines after these.
	Next int `json:"next"`
	// Ended says that the task has ended, so no more will come.
	Ended bool `json:"ended"`
}
