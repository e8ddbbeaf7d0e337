package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// waitRound is how long one request of Wait lasts: less than proxies allow a silent one.
const waitRound = "25s"

func taskPath(id task.ID) string { return "/v1/tasks/" + id.String() }

// Submit queues a task, and returns once it is committed. If a key names an
// earlier task, that one is returned, marked Duplicate. With task.ErrFull, the
// task returned has only the id and state of the rejected one.
func (c *Client) Submit(ctx context.Context, request task.Request) (task.Task, error) {
	t, err := c.post[task.Task](ctx, "/v1/tasks", wire.Submission{Request: request, ID: request.ID})
	if err != nil {
		return rejected(err), err
	}
	return t, nil
}

func rejected(err error) task.Task {
	if refusal, ok := errors.AsType[*task.Error](err); ok && refusal.Code == task.ErrFull && !refusal.Task.IsZero() {
		return task.Task{ID: refusal.Task, State: task.Rejected}
	}
	return task.Task{}
}

// SubmitBatch queues up to 1,000 tasks, of 32 MiB together. Each is accepted or
// refused alone, and has its outcome in its place.
func (c *Client) SubmitBatch(ctx context.Context, requests []task.Request) ([]task.Outcome, error) {
	outcomes := make([]task.Outcome, len(requests))
	batch, places := wire.Batch{Tasks: make([]wire.Submission, 0, len(requests))}, make([]int, 0, len(requests))
	for i, request := range requests {
		if len(request.Payload) > 0 && !json.Valid(request.Payload) {
			outcomes[i].Err = task.Errorf(task.ErrInvalid, "the payload is not valid JSON")
			continue
		}
		batch.Tasks, places = append(batch.Tasks, wire.Submission{Request: request, ID: request.ID}), append(places, i)
	}
	answer, err := c.post[wire.BatchResults](ctx, "/v1/tasks/batch", batch)
	if err != nil {
		return nil, err
	}
	if len(answer.Results) != len(places) {
		return nil, c.unreachable(fmt.Errorf("it gave %d results for %d tasks", len(answer.Results), len(places)))
	}
	for i, result := range answer.Results {
		if outcome := &outcomes[places[i]]; result.Error != nil {
			outcome.Err = result.Error.Err()
			outcome.Task = rejected(outcome.Err)
		} else if result.Task != nil {
			outcome.Task = *result.Task
		}
	}
	return outcomes, nil
}

// Get returns a task, with its payload and result.
func (c *Client) Get(ctx context.Context, id task.ID) (task.Task, error) {
	return c.get[task.Task](ctx, taskPath(id), nil)
}

// Wait returns a task once it has ended. It waits for as long as ctx lets it.
func (c *Client) Wait(ctx context.Context, id task.ID) (task.Task, error) {
	for {
		t, err := c.get[task.Task](ctx, taskPath(id), url.Values{"wait": {waitRound}})
		if err != nil {
			// A wait that runs out is no fault of the server's.
			return task.Task{}, cmp.Or(ctx.Err(), err)
		}
		if t.State.Ended() {
			return t, nil
		}
	}
}

// List returns a page of tasks, newest first.
func (c *Client) List(ctx context.Context, query task.Query) (task.Page, error) {
	values := wire.FilterValues(query.Filter)
	values.Set("bodies", strconv.FormatBool(query.Bodies))
	if query.Limit != 0 {
		values.Set("limit", strconv.Itoa(query.Limit))
	}
	if query.Cursor != "" {
		values.Set("cursor", query.Cursor)
	}
	return c.get[task.Page](ctx, "/v1/tasks", values)
}

// All yields every task that a query matches, page after page.
func (c *Client) All(ctx context.Context, query task.Query) iter.Seq2[task.Task, error] {
	query.Limit = cmp.Or(query.Limit, task.MaxBatch)
	return func(yield func(task.Task, error) bool) {
		for next := query; ; {
			page, err := c.List(ctx, next)
			if err != nil {
				yield(task.Task{}, err)
				return
			}
			for _, t := range page.Tasks {
				if !yield(t, nil) {
					return
				}
			}
			if next.Cursor = page.NextCursor; next.Cursor == "" {
				return
			}
		}
	}
}

// Summarize counts the tasks that match a filter by up to three dimensions, largest group first.
func (c *Client) Summarize(ctx context.Context, filter task.Filter, by ...task.Dimension) ([]task.Group, error) {
	values := wire.FilterValues(filter)
	for _, dimension := range by {
		values.Add("by", string(dimension))
	}
	summary, err := c.get[wire.Summary](ctx, "/v1/tasks/summary", values)
	return summary.Groups, err
}

// Why says why a task is not running.
func (c *Client) Why(ctx context.Context, id task.ID) (task.Why, error) {
	return c.get[task.Why](ctx, taskPath(id)+"/why", nil)
}

// Logs returns a task's log. from is zero, or the Next of an earlier answer.
func (c *Client) Logs(ctx context.Context, id task.ID, from int) (task.Logs, error) {
	return c.get[task.Logs](ctx, taskPath(id)+"/logs", url.Values{"from": {strconv.Itoa(from)}})
}

// Download is a file on its way from the server. Close it.
type Download struct {
	io.ReadCloser
	// Name has no folder in it, and does not begin with a dot.
	Name, ContentType string
	// Size is -1 if it is not known.
	Size int64
}

// Output opens the file that a task made. It is task.ErrNotFound if there is none.
func (c *Client) Output(ctx context.Context, id task.ID) (*Download, error) {
	response, err := c.send(ctx, http.MethodGet, taskPath(id)+"/output", nil, nil)
	if err != nil {
		return nil, err
	}
	kind, disposition, _ := mime.ParseMediaType(response.Header.Get("Content-Disposition"))
	if kind != "attachment" { // a proxy's login page must not be saved as the report
		response.Body.Close()
		return nil, c.stranger(response)
	}
	name := strings.TrimLeft(path.Base(strings.ReplaceAll(disposition["filename"], `\`, "/")), "./")
	return &Download{ReadCloser: response.Body, Name: cmp.Or(name, id.String()),
		ContentType: response.Header.Get("Content-Type"), Size: response.ContentLength}, nil
}

// Cancel ends a task, and its children.
func (c *Client) Cancel(ctx context.Context, id task.ID) (task.Task, error) {
	return c.post[task.Task](ctx, taskPath(id)+"/cancel", struct{}{})
}

// Requeue stops a running task and gives its attempt back, or ends a task's back-off.
func (c *Client) Requeue(ctx context.Context, id task.ID) (task.Task, error) {
	return c.post[task.Task](ctx, taskPath(id)+"/requeue", struct{}{})
}

// Retry runs an ended task again, with its id and period, today's settings and fresh attempts.
func (c *Client) Retry(ctx context.Context, id task.ID, options task.RetryOptions) (task.Task, error) {
	return c.post[task.Task](ctx, taskPath(id)+"/retry", options)
}

// Apply cancels, retries or requeues every task that matches a filter and is in a state that allows it.
func (c *Client) Apply(ctx context.Context, bulk task.Bulk) (task.BulkResult, error) {
	if bulk.Action != task.Cancel && bulk.Action != task.Retry && bulk.Action != task.Requeue {
		return task.BulkResult{}, task.Errorf(task.ErrInvalid, "%.40q is not an action; use cancel, retry or requeue", bulk.Action)
	}
	return c.post[task.BulkResult](ctx, "/v1/tasks/"+string(bulk.Action), bulk)
}
