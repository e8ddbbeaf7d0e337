package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// call is one request being answered, and its context.
type call struct {
	context.Context
	r      *http.Request
	w      http.ResponseWriter
	query  url.Values
	status int
	// release gives back the room that the body took.
	release func()
}

// param is a query parameter.
type param struct {
	name, doc string
	// kind is its type in JSON Schema: a string if empty.
	kind    string
	repeats bool
}

// filterAnd lists the parameters of a filter, and more.
func filterAnd(more ...param) (params []param) {
	for _, p := range wire.FilterParams() {
		params = append(params, param{name: p.Name, doc: p.Doc, repeats: p.Repeats})
	}
	return append(params, more...)
}

func invalid(format string, args ...any) error { return task.Errorf(task.ErrInvalid, format, args...) }

func (c *call) readQuery(known []param) (err error) {
	if c.r.URL.RawQuery == "" {
		return nil
	}
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return invalid("the query cannot be read: %v", err)
	}
	return checkParams("query parameter", c.query, known)
}

// checkParams refuses a name that is unknown, since a misspelt filter would match everything.
func checkParams(what string, values url.Values, known []param) error {
	for name, given := range values {
		i := slices.IndexFunc(known, func(p param) bool { return p.name == name })
		if i < 0 {
			var names []string
			for _, p := range known {
				names = append(names, p.name)
			}
			return invalid("unknown %s %.40q; this call takes %s", what, name, cmp.Or(strings.Join(names, ", "), "none"))
		}
		if len(given) > 1 && !known[i].repeats {
			return invalid("the %s %s takes only one value", what, name)
		}
	}
	return nil
}

// id is the task in the path.
func (c *call) id() (task.ID, error) {
	id, err := task.ParseID(c.r.PathValue("id"))
	if err != nil {
		return id, task.Errorf(task.ErrNotFound, "%v", err)
	}
	return id, nil
}

// name is the lane, job, tenant, downstream or schedule in the path.
func (c *call) name() string { return c.r.PathValue("name") }

// number reads a parameter that is at least least, or gives zero if it is left out.
func (c *call) number(name string, least int) (int, error) {
	text := c.query.Get(name)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least {
		return 0, invalid("%s: %.40q is not a whole number of %d or more", name, text, least)
	}
	return n, nil
}
