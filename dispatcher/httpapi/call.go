package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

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

// read fills in a value from the body. An empty body leaves it as it is. The
// Content-Type is not asked, since curl -d sends JSON as a form.
func (c *call) read(into any, limit int64) error {
	if c.r.ContentLength == 0 {
		return nil
	}
	if c.r.ContentLength > limit {
		return tooLarge("the body", limit)
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge("the body", limit)
	} else if err != nil {
		return invalid("the body did not arrive whole: %v", err)
	}
	// Windows tools save JSON with a byte order mark.
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))); len(body) == 0 {
		return nil
	}
	if !utf8.Valid(body) {
		return invalid("the body is not UTF-8")
	}
	return decode(body, into)
}

func tooLarge(what string, limit int64) error {
	return task.Errorf(task.ErrTooLarge, "%s is over %s; one payload may be 1 MiB", what, humanize.IBytes(uint64(limit)))
}

// decode reads exactly one JSON value, with no unknown field.
func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return explain(err)
	}
	if decoder.InputOffset() < int64(len(data)) {
		return invalid("the body goes on after its JSON ends, at byte %d", decoder.InputOffset())
	}
	return nil
}

// explain puts a decoding error in the caller's terms, not those of Go's types.
func explain(err error) error {
	if refusal, ok := errors.AsType[*task.Error](err); ok {
		return refusal
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return invalid("the body is not JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
		return invalid("%s must be %s, not %.40s", cmp.Or(field, "the request"), wanted(wrong.Type), wrong.Value)
	}
	if wrong, ok := errors.AsType[*time.ParseError](err); ok {
		return invalid("%.40q is not a time with its zone, like 2027-01-25T17:00:00Z", wrong.Value)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return invalid("the body is not JSON: it ends too soon")
	}
	return invalid("%.300s", strings.TrimPrefix(err.Error(), "json: "))
}

func wanted(t reflect.Type) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t == reflect.TypeFor[task.Duration]():
		return `a duration such as "30s"`
	case t.Kind() == reflect.Int:
		return "a whole number"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "a list"
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return "an object"
	}
	return "a string"
}
