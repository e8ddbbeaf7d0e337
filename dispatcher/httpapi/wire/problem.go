package wire

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// The refusals that only HTTP has.
const (
	ErrUnauthorized task.Code = "unauthorized"       // no token, or a wrong one
	ErrForbidden    task.Code = "forbidden"          // the caller may not do that
	ErrMethod       task.Code = "method_not_allowed" // the path takes another method
	ErrChannel      task.Code = "channel"            // a channel did not take a test message
	ErrInternal     task.Code = "internal"           // a fault in the server; its log has the cause
)

// ProblemType is the media type of a Problem.
const ProblemType = "application/problem+json"

// Problem is an error as RFC 9457 has it.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Detail is a sentence for people. Programs look at Code.
	Detail string    `json:"detail"`
	Code   task.Code `json:"code"`
	// Task and RetryAfter are those of task.Error.
	Task       task.ID       `json:"task,omitzero"`
	RetryAfter task.Duration `json:"retry_after,omitempty"`
}

var statuses = map[task.Code]int{
	task.ErrInvalid:     http.StatusBadRequest,
	task.ErrUnknownJob:  http.StatusUnprocessableEntity,
	task.ErrTooLarge:    http.StatusRequestEntityTooLarge,
	task.ErrFull:        http.StatusTooManyRequests,
	task.ErrRateLimited: http.StatusTooManyRequests,
	task.ErrNotFound:    http.StatusNotFound,
	task.ErrConflict:    http.StatusConflict,
	task.ErrUnavailable: http.StatusServiceUnavailable,
	task.ErrStopped:     http.StatusServiceUnavailable,
	task.ErrCutOff:      http.StatusServiceUnavailable,
	ErrUnauthorized:     http.StatusUnauthorized,
	ErrForbidden:        http.StatusForbidden,
	ErrMethod:           http.StatusMethodNotAllowed,
	ErrChannel:          http.StatusBadGateway,
}

// ProblemOf returns the Problem that tells a caller of err. Only a refusal's
// words are passed on: any other error may hold what is not the caller's to read.
func ProblemOf(err error) *Problem {
	refusal, ok := errors.AsType[*task.Error](err)
	switch {
	case ok:
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		refusal = task.Errorf(task.ErrUnavailable, "the call ended before it was answered")
	default:
		refusal = task.Errorf(ErrInternal, "the server failed; its log has the cause")
	}
	status, known := statuses[refusal.Code]
	if !known {
		status = http.StatusInternalServerError
	}
	return &Problem{Title: http.StatusText(status), Status: status, Detail: refusal.Message,
		Code: refusal.Code, Task: refusal.Task, RetryAfter: task.Duration(refusal.RetryAfter)}
}

// Err returns the error that the Problem tells of.
func (p *Problem) Err() *task.Error {
	return &task.Error{Code: p.Code, Message: p.Detail, Task: p.Task, RetryAfter: time.Duration(p.RetryAfter)}
}

// Headers returns those that go with the Problem's status.
func (p *Problem) Headers() http.Header {
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {`Bearer realm="weir"`}}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		seconds := max(1, int(math.Ceil(time.Duration(p.RetryAfter).Seconds())))
		return http.Header{"Retry-After": {strconv.Itoa(seconds)}}
	}
	return nil
}
