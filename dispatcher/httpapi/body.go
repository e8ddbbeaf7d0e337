package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// maxBodiesAtOnce bounds one caller's bodies in memory, where each is several times
	// its size while it is answered. The rest wait unread, for bodyPatience.
	maxBodiesAtOnce = wire.MaxBatchBody + 8<<20
	bodyPatience    = 30 * time.Second
	// smallBody costs about what its connection does, and never waits.
	smallBody = 64 << 10
)

// makeRoom waits until the caller may send a body. One of unknown length is taken to fill the limit.
func (s *server) makeRoom(c *call, limit int64) error {
	size := c.r.ContentLength
	switch {
	case size > limit:
		return tooLarge("the body", limit)
	case size < 0:
		size = limit
	case size <= smallBody:
		return nil
	}
	release := s.bodies.take(c, access.From(c), size)
	if release == nil {
		return task.Errorf(task.ErrRateLimited, "a caller may be sending %s at once; send fewer large requests together", humanize.IBytes(maxBodiesAtOnce))
	}
	c.release = release
	return nil
}

// readBody fills in a value from the body. An empty body leaves it as it is. The
// Content-Type is not asked, since curl -d sends JSON as a form.
func (s *server) readBody[In any](c *call, into *In, limit int64) error {
	if c.r.ContentLength == 0 {
		return nil
	}
	if err := s.makeRoom(c, limit); err != nil {
		return err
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
func decode[In any](data []byte, into *In) error {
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
