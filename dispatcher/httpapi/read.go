package httpapi

import (
	"cmp"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// File is what a task made.
type File struct {
	io.ReadSeekCloser
	// Name is what it is called when it is saved.
	Name, ContentType string
	Modified          time.Time
}

var (
	limitParam  = param{name: "limit", kind: huma.TypeInteger, doc: "From 1 to 1,000. Default 100."}
	cursorParam = param{name: "cursor", doc: "The next_cursor of the page before."}
)

func (s *server) readRoutes() {
	s.handle(route{id: "list-tasks", pattern: "GET /v1/tasks", summary: "List tasks, newest first", need: access.Read, query: filterAnd(
		limitParam, cursorParam,
		param{name: "bodies", kind: huma.TypeBoolean, doc: "With false, payloads and results are left out."},
	)}, s.list)
	s.handle(route{id: "summarize-tasks", pattern: "GET /v1/tasks/summary", summary: "Count tasks in groups", need: access.Read, query: filterAnd(
		param{name: "by", repeats: true, doc: "Up to three of tenant, job, lane, schedule, state, priority, reason and error."},
	)}, s.summarize)
	s.handle(route{id: "get-task", pattern: "GET /v1/tasks/{id}", summary: "Read a task", need: access.Read,
		query: []param{waitParam}}, onTask(s.get))
	s.handle(route{id: "get-why", pattern: "GET /v1/tasks/{id}/why", summary: "Say why a task is not running", need: access.Read},
		onTask(func(c *call, id task.ID, _ none) (task.Why, error) { return s.tasks.Why(c, id) }))
	s.handle(route{id: "get-logs", pattern: "GET /v1/tasks/{id}/logs", summary: "Read a task's log", need: access.Read,
		query: []param{{name: "from", kind: huma.TypeInteger, doc: "The next of an earlier answer."}}}, onTask(s.logs))
	s.stream(route{id: "get-output", pattern: "GET /v1/tasks/{id}/output", summary: "Download the file that a task made", need: access.Read},
		"application/octet-stream", s.output)
}

// onTask gives an answer the id in the path.
func onTask[In, Out any](answer func(*call, task.ID, In) (Out, error)) func(*call, In) (Out, error) {
	return func(c *call, in In) (out Out, err error) {
		id, err := c.id()
		if err != nil {
			return out, err
		}
		return answer(c, id, in)
	}
}

func (s *server) list(c *call, _ none) (page task.Page, err error) {
	query := task.Query{Cursor: c.query.Get(cursorParam.name)}
	if query.Filter, err = wire.ParseFilter(c.query); err != nil {
		return page, err
	}
	if query.Limit, err = c.number(limitParam.name, 1); err != nil {
		return page, err
	}
	if query.Bodies, err = wire.ParseBool(cmp.Or(c.query.Get("bodies"), "true")); err != nil {
		return page, invalid("bodies: %v", err)
	}
	return s.tasks.List(c, query)
}

func (s *server) summarize(c *call, _ none) (summary wire.Summary, err error) {
	filter, err := wire.ParseFilter(c.query)
	if err != nil {
		return summary, err
	}
	var by []task.Dimension
	for name := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(c.query["by"], " "), ",", " ")) {
		by = append(by, task.Dimension(strings.ToLower(name)))
	}
	summary.Groups, err = s.tasks.Summarize(c, filter, by...)
	return summary, err
}

func (s *server) get(c *call, id task.ID, _ none) (task.Task, error) {
	wait, err := c.wait()
	if err != nil {
		return task.Task{}, err
	}
	t, err := s.tasks.Get(c, id)
	if err != nil || t.State.Ended() {
		return t, err
	}
	return s.await(c, t, wait), nil
}

func (s *server) logs(c *call, id task.ID, _ none) (task.Logs, error) {
	from, err := c.number("from", 0)
	if err != nil {
		return task.Logs{}, err
	}
	return s.tasks.Logs(c, id, from)
}

func (s *server) output(c *call) error {
	id, err := c.id()
	if err != nil {
		return err
	}
	t, err := s.tasks.Get(c, id)
	switch {
	case err != nil:
		return err
	case s.Output == nil:
		return lacks("files")
	case t.State != task.Succeeded:
		return task.Errorf(task.ErrNotFound, "task %s has no file: it is %s", id, t.State)
	}
	file, err := s.Output(c, t)
	if err != nil {
		return err
	}
	defer file.Close()
	// The dashboard shares this origin, so a report is never shown as a page.
	header := c.w.Header()
	header.Set("Content-Type", cmp.Or(file.ContentType, "application/octet-stream"))
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": cmp.Or(file.Name, id.String())}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	http.ServeContent(c.w, c.r, "", file.Modified, file)
	return nil
}
