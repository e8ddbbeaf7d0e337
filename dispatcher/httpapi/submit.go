package httpapi

import (
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	"log/slog"
	"net/http"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

var waitParam = param{name: "wait", doc: "Answers when the task ends or this time is up, such as 10s. An hour at most."}

// lastLook bounds the reading of a task whose wait is over.
const lastLook = time.Second

func (s *server) submitRoutes() {
	s.handle(route{id: "submit", pattern: "POST /v1/tasks", summary: "Submit a task", need: access.Act,
		query: []param{waitParam}, creates: true}, s.submit)
	s.handle(route{id: "submit-batch", pattern: "POST /v1/tasks/batch", summary: "Submit up to 1,000 tasks", need: access.Act,
		maxBody: wire.MaxBatchBody}, s.submitBatch)
}

func (s *server) submit(c *call, in wire.Submission) (task.Task, error) {
	wait, err := c.wait()
	if err != nil {
		return task.Task{}, err
	}
	t, err := s.tasks.Submit(c, requestOf(&in))
	if err != nil {
		return task.Task{}, err
	}
	if c.status = statusOf(&t); !t.Duplicate {
		c.w.Header().Set("Location", s.Guard.Path("/v1/tasks/"+t.ID.String()))
		s.audit.record(c, 1, slog.String("task", t.ID.String()), slog.String("job", t.Job), slog.String("tenant", t.Tenant))
	}
	c.release() // or a wait of an hour would hold up the caller's other submissions
	return s.await(c, t, wait), nil
}

func requestOf(in *wire.Submission) task.Request {
	in.Request.ID = in.ID
	return in.Request
}

func statusOf(submitted *task.Task) int {
	if submitted.Duplicate {
		return http.StatusOK
	}
	return http.StatusCreated
}

func (c *call) wait() (time.Duration, error) {
	text := c.query.Get(waitParam.name)
	if text == "" {
		return 0, nil
	}
	wait, err := task.ParseDuration(text)
	if err != nil || wait > wire.MaxWait {
		return 0, invalid("wait: %.40q is not a duration of up to %s, such as 10s", text, task.Duration(wire.MaxWait))
	}
	return wait, nil
}

// await returns a task once it has ended or the wait is over. It cannot fail: an
// error would make the caller submit again a task that was accepted.
func (s *server) await(ctx context.Context, t task.Task, wait time.Duration) task.Task {
	if wait == 0 {
		return t
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	latest, err := s.tasks.Wait(waiting, t.ID)
	if err != nil {
		brief, cancel := context.WithTimeout(ctx, lastLook)
		defer cancel()
		if latest, err = s.tasks.Get(brief, t.ID); err != nil {
			return t
		}
	}
	latest.Duplicate = t.Duplicate
	return latest
}

// rawBatch is a wire.Batch whose tasks are still to be read, so that a bad one is refused alone.
type rawBatch struct {
	Tasks rawTasks `json:"tasks"`
}

type rawTasks []json.RawMessage

// UnmarshalJSONFrom stops at the limit, so that a list of millions of small items costs no memory.
func (list *rawTasks) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '[' {
		return invalid("tasks must be a list")
	}
	for *list = (rawTasks{}); decoder.PeekKind() != ']'; {
		if len(*list) == task.MaxBatch {
			return task.Errorf(task.ErrTooLarge, "the batch has over %d tasks, which is the limit", task.MaxBatch)
		}
		item, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		*list = append(*list, item.Clone())
	}
	_, err := decoder.ReadToken()
	return err
}

func (s *server) submitBatch(c *call, in rawBatch) (wire.BatchResults, error) {
	if in.Tasks == nil {
		return wire.BatchResults{}, invalid(`the body has no tasks; write it like {"tasks": [{"job": "ping"}]}`)
	}
	results, requests := make([]wire.BatchResult, len(in.Tasks)), make([]task.Request, 0, len(in.Tasks))
	for i, item := range in.Tasks {
		if request, err := readSubmission(item); err != nil {
			results[i] = s.refused(c, err)
		} else {
			requests = append(requests, request)
		}
	}
	outcomes, err := s.tasks.SubmitBatch(c, requests)
	if err != nil {
		return wire.BatchResults{}, err
	}
	created := 0
	for i := range results {
		if results[i].Error != nil {
			continue
		}
		if next := &outcomes[0]; next.Err != nil {
			results[i] = s.refused(c, next.Err)
		} else if results[i] = (wire.BatchResult{Status: statusOf(&next.Task), Task: &next.Task}); !next.Task.Duplicate {
			created++
		}
		outcomes = outcomes[1:]
	}
	if created > 0 {
		s.audit.record(c, created, slog.Int("tasks", created))
	}
	return wire.BatchResults{Results: results}, nil
}

func readSubmission(item json.RawMessage) (task.Request, error) {
	if len(item) > wire.MaxBody {
		return task.Request{}, tooLarge("the task", wire.MaxBody)
	}
	var in wire.Submission
	err := decode(item, &in)
	return requestOf(&in), err
}

func (s *server) refused(ctx context.Context, err error) wire.BatchResult {
	problem := s.problem(ctx, err)
	return wire.BatchResult{Status: problem.Status, Error: problem}
}
