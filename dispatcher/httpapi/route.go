package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
)

// route declares one operation.
type route struct {
	// id names it in the OpenAPI document, and pattern is a method and a path.
	id, pattern, summary string
	// need is checked before anything is read. Left out, only an admin may call.
	need  access.Need
	query []param
	// maxBody is wire.MaxBody if zero.
	maxBody int64
	// creates says that the answer may be 201.
	creates bool
}

// none is the body of a route that takes none.
type none struct{}

// handle adds a route that takes an In and answers with an Out, both in JSON.
func (s *server) handle[In, Out any](rt route, answer func(*call, In) (Out, error)) {
	op := s.describe(rt, "application/json", s.schema(reflect.TypeFor[Out]()))
	if in := reflect.TypeFor[In](); in != reflect.TypeFor[none]() {
		op.RequestBody = s.requestBody(in)
	}
	s.add(rt, op, func(c *call) error {
		var in In
		if err := s.readBody(c, &in, cmp.Or(rt.maxBody, wire.MaxBody)); err != nil {
			return err
		}
		out, err := answer(c, in)
		if err != nil {
			return err
		}
		c.w.Header().Set("Content-Type", "application/json")
		c.w.WriteHeader(c.status)
		encoder := json.NewEncoder(c.w)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(out); err != nil {
			s.Logger.DebugContext(c, "an answer was not delivered", "route", rt.id, "error", err)
		}
		return nil
	})
}

// stream adds a route that writes its own answer. It may return an error only before it has begun.
func (s *server) stream(rt route, mediaType string, answer func(*call) error) {
	s.add(rt, s.describe(rt, mediaType, nil), answer)
}

func (s *server) add(rt route, op *huma.Operation, answer func(*call) error) {
	s.api.OpenAPI().AddOperation(op)
	s.api.Adapter().Handle(op, func(ctx huma.Context) {
		r, w := humago.Unwrap(ctx)
		w.Header().Set("Cache-Control", "no-store")
		c := &call{Context: r.Context(), r: r, w: w, status: http.StatusOK, release: func() {}}
		defer func() { c.release() }()
		err := access.From(c).Check(rt.need)
		// Probes and scrapers add parameters of their own.
		if err == nil && isCall(op.Path) {
			err = c.readQuery(rt.query)
		}
		if err == nil {
			err = answer(c)
		}
		if err != nil {
			access.WriteProblem(w, s.problem(c, err))
		}
	})
}
