package httpapi

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

func (s *server) actionRoutes() {
	s.handle(route{id: "cancel-task", pattern: "POST /v1/tasks/{id}/cancel", summary: "Cancel a task and its children", need: access.Act},
		onTask(func(c *call, id task.ID, _ none) (task.Task, error) { return s.tasks.Cancel(c, id) }))
	s.handle(route{id: "retry-task", pattern: "POST /v1/tasks/{id}/retry", summary: "Run an ended task again", need: access.Act},
		onTask(func(c *call, id task.ID, o task.RetryOptions) (task.Task, error) { return s.tasks.Retry(c, id, o) }))
	s.handle(route{id: "requeue-task", pattern: "POST /v1/tasks/{id}/requeue", summary: "Stop a running task and give its attempt back", need: access.Act},
		onTask(func(c *call, id task.ID, _ none) (task.Task, error) { return s.tasks.Requeue(c, id) }))

	for _, action := range []task.Action{task.Cancel, task.Requeue} {
		s.handle(bulkRoute(action), func(c *call, in selection) (task.BulkResult, error) {
			return s.tasks.Apply(c, task.Bulk{Action: action, Filter: task.Filter(in.Filter), DryRun: in.DryRun})
		})
	}
	s.handle(bulkRoute(task.Retry), func(c *call, in retrySelection) (task.BulkResult, error) {
		return s.tasks.Apply(c, task.Bulk{Action: task.Retry, Filter: task.Filter(in.Filter), DryRun: in.DryRun, RetryOptions: in.RetryOptions})
	})
}

func bulkRoute(action task.Action) route {
	return route{id: string(action) + "-tasks", pattern: "POST /v1/tasks/" + string(action),
		summary: "Apply " + string(action) + " to every task that matches a filter", need: access.Act}
}

// selection and retrySelection are the bodies of a task.Bulk.
type (
	selection struct {
		Filter bulkFilter `json:"filter"`
		DryRun bool       `json:"dry_run,omitempty" doc:"Only counts."`
	}
	retrySelection struct {
		Filter bulkFilter `json:"filter"`
		DryRun bool       `json:"dry_run,omitempty" doc:"Only counts."`
		task.RetryOptions
	}
)

// bulkFilter is a task.Filter that reads as the parameters of a list do, so that
// what was listed is what is acted on.
type bulkFilter task.Filter

// UnmarshalJSON refuses an empty value, which in a script is an unset variable
// and would widen the action. Only the tenant "" means something: no tenant.
func (f *bulkFilter) UnmarshalJSON(data []byte) error {
	var fields map[string]oneOrMany
	if err := json.Unmarshal(data, &fields); err != nil {
		return invalid("the filter must be an object of strings, or lists of them")
	}
	values := url.Values{}
	for name, given := range fields {
		if len(given) == 0 || name != "tenant" && slices.ContainsFunc(given, isBlank) {
			return invalid("the filter's %.40q is empty; give it a value, or leave it out", name)
		}
		if name == "ids" {
			name = "id"
		}
		values[name] = append(values[name], given...)
	}
	if slices.Contains(values["tenant"], "") {
		values.Set("no_tenant", "true")
	}
	if err := checkParams("filter field", values, filterAnd()); err != nil {
		return err
	}
	filter, err := wire.ParseFilter(values)
	*f = bulkFilter(filter)
	return err
}

func isBlank(value string) bool { return strings.TrimSpace(value) == "" }

// oneOrMany is a string, or a list of them.
type oneOrMany []string

func (o *oneOrMany) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*o = make(oneOrMany, 1)
		return json.Unmarshal(data, &(*o)[0])
	}
	return json.Unmarshal(data, (*[]string)(o))
}
