package task

import (
	"errors"
	"fmt"
	"time"
)

// Code is a kind of Error. It is an error itself, for use with errors.Is.
type Code string

// The codes.
const (
	ErrInvalid     Code = "invalid"      // the request is wrong
	ErrUnknownJob  Code = "unknown_job"  // no job has that name
	ErrTooLarge    Code = "too_large"    // the request is past a limit of size
	ErrFull        Code = "full"         // the lane, or the store, has no room
	ErrRateLimited Code = "rate_limited" // the tenant is past the job's SubmitRate
	ErrNotFound    Code = "not_found"    // it never existed, or has left history
	ErrConflict    Code = "conflict"     // the task's state does not allow that
	ErrUnavailable Code = "unavailable"  // the store or the leader did not answer
	ErrStopped     Code = "stopped"      // the dispatcher has shut down
	ErrCutOff      Code = "cut_off"      // a watcher fell behind, or the leader changed
)

func (c Code) Error() string { return string(c) }

// Error is a refusal by the dispatcher.
type Error struct {
	Code    Code
	Message string
	// Task is the task concerned: the rejected one for ErrFull, and for
	// ErrUnavailable one that may yet be stored.
	Task ID
	// RetryAfter is when to try again, for ErrFull and ErrRateLimited.
	RetryAfter time.Duration
}

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the Code.
func (e *Error) Unwrap() error { return e.Code }

// Failure is a handler's error with the class that decides what happens next.
type Failure struct {
	Class Class
	// After is how long to wait before the next try; zero backs off as usual.
	After time.Duration
	Err   error
}

func (f *Failure) Error() string { return f.Err.Error() }

// Unwrap returns the handler's own error.
func (f *Failure) Unwrap() error { return f.Err }

// Permanent marks an error that no retry would mend: the task fails now.
func Permanent(err error) error { return classify(ClassPermanent, err, 0) }

// Unavailable marks an error where the downstream refused and nothing was done.
// The task backs off without spending an attempt, and the downstream is given less work.
func Unavailable(err error) error { return classify(ClassUnavailable, err, 0) }

// UnavailableFor is Unavailable with the wait that the downstream asked for.
func UnavailableFor(err error, wait time.Duration) error {
	return classify(ClassUnavailable, err, wait)
}

// TimedOut marks an error as a timeout that the handler noticed before its
// context did. It spends an attempt, and the downstream is given less work.
func TimedOut(err error) error { return classify(ClassTimeout, err, 0) }

func classify(class Class, err error, after time.Duration) error {
	if err == nil {
		return nil
	}
	return &Failure{Class: class, After: after, Err: err}
}

// ClassOf returns the class of a handler's error, or zero for nil.
func ClassOf(err error) Class {
	if err == nil {
		return 0
	}
	if f, ok := errors.AsType[*Failure](err); ok {
		return f.Class
	}
	return ClassError
}
