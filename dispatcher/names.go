package dispatcher

import (
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// The names from package task that most programs need, so that they import one package.
type (
	// Task is one piece of work, as it stood when it was read.
	Task = task.Task
	// ID names a task.
	ID = task.ID
	// JobOptions says how a job's tasks run.
	JobOptions = task.JobOptions
	// RetryPolicy says how often, and how soon, a task is tried again.
	RetryPolicy = task.RetryPolicy
	// LaneOptions sets the size of a lane.
	LaneOptions = task.LaneOptions
	// DownstreamOptions limits all the jobs of a downstream together.
	DownstreamOptions = task.DownstreamOptions
	// HistoryOptions bounds the ended tasks that are kept.
	HistoryOptions = task.HistoryOptions
	// Rate is a count in each period.
	Rate = task.Rate
	// Filter picks tasks.
	Filter = task.Filter
	// Query asks for a page of tasks.
	Query = task.Query
)

// SettingError is a fault in one setting. Its Path is the keys of weir.yaml that
// lead to it, and its Err the fault.
type SettingError = task.SettingError

// The priorities.
const (
	High   = task.High
	Medium = task.Medium
	Low    = task.Low
)

// The kinds of refusal, for errors.Is. Package task describes each.
const (
	ErrInvalid     = task.ErrInvalid
	ErrUnknownJob  = task.ErrUnknownJob
	ErrTooLarge    = task.ErrTooLarge
	ErrFull        = task.ErrFull
	ErrRateLimited = task.ErrRateLimited
	ErrNotFound    = task.ErrNotFound
	ErrConflict    = task.ErrConflict
	ErrUnavailable = task.ErrUnavailable
	ErrStopped     = task.ErrStopped
	ErrCutOff      = task.ErrCutOff
)

// Permanent marks a handler's error as one that no retry would mend: the task fails now.
func Permanent(err error) error { return task.Permanent(err) }

// Unavailable marks a handler's error as a refusal by the downstream, with nothing
// done. The task backs off without spending an attempt, and the downstream is given less work.
func Unavailable(err error) error { return task.Unavailable(err) }

// UnavailableFor is Unavailable with the wait that the downstream asked for.
func UnavailableFor(err error, wait time.Duration) error { return task.UnavailableFor(err, wait) }

// refusal keeps a nil *task.Error from becoming an error that is not nil.
func refusal(err *task.Error) error {
	if err == nil {
		return nil
	}
	return err
}
