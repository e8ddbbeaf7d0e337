package httpapi

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

const tokenScheme = "token"

var pathParam = regexp.MustCompile(`\{(\w+)\}`)

func newDocument(version, prefix string) *huma.OpenAPI {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[task.State](), reflect.TypeFor[stateSchema]())
	schemas.RegisterTypeAlias(reflect.TypeFor[task.Priority](), reflect.TypeFor[prioritySchema]())
	schemas.RegisterTypeAlias(reflect.TypeFor[task.Reason](), reflect.TypeFor[reasonSchema]())
	// These two only read their bodies in a way of their own.
	schemas.RegisterTypeAlias(reflect.TypeFor[rawBatch](), reflect.TypeFor[wire.Batch]())
	schemas.RegisterTypeAlias(reflect.TypeFor[bulkFilter](), reflect.TypeFor[task.Filter]())
	return &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{Title: "weir", Version: version,
			Description: "Times are in RFC 3339. Durations are strings such as 500ms, 30s, 5m, 2h or 7d."},
		Servers: []*huma.Server{{URL: cmp.Or(prefix, "/")}},
		Components: &huma.Components{Schemas: schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{tokenScheme: {Type: "http", Scheme: "bearer"}}},
	}
}

type (
	stateSchema    string
	prioritySchema string
	reasonSchema   string
)

func (stateSchema) Schema(huma.Registry) *huma.Schema { return enum(task.States()...) }

func (prioritySchema) Schema(huma.Registry) *huma.Schema {
	return enum(task.High, task.Medium, task.Low)
}

// Schema allows the empty reason of a task that is not waiting.
func (reasonSchema) Schema(huma.Registry) *huma.Schema { return enum(append(task.Reasons(), "")...) }

func enum[T any](values ...T) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeString}
	for _, value := range values {
		schema.Enum = append(schema.Enum, fmt.Sprint(value))
	}
	return schema
}

func (s *server) schema(t reflect.Type) *huma.Schema {
	return s.api.OpenAPI().Components.Schemas.Schema(t, true, "")
}

// requestBody is required if any of its fields is.
func (s *server) requestBody(t reflect.Type) *huma.RequestBody {
	schema := s.schema(t)
	return &huma.RequestBody{
		Required: len(s.api.OpenAPI().Components.Schemas.SchemaFromRef(schema.Ref).Required) > 0,
		Content:  map[string]*huma.MediaType{"application/json": {Schema: schema}},
	}
}

// describe returns a route's entry in the document, but for its request body.
func (s *server) describe(rt route, mediaType string, answer *huma.Schema) *huma.Operation {
	method, path, _ := strings.Cut(rt.pattern, " ")
	content := map[string]*huma.MediaType{mediaType: {Schema: answer}}
	op := &huma.Operation{OperationID: rt.id, Method: method, Path: path, Summary: rt.summary, Responses: map[string]*huma.Response{
		"200": {Description: "OK", Content: content},
		"default": {Description: "A refusal; its code is stable.",
			Content: map[string]*huma.MediaType{wire.ProblemType: {Schema: s.schema(reflect.TypeFor[wire.Problem]())}}},
	}}
	if rt.creates {
		op.Responses["200"].Description = "The earlier task that a key names."
		op.Responses["201"] = &huma.Response{Description: "Created", Content: content}
	}
	if rt.need != access.Public {
		for _, role := range rt.need.Roles() {
			op.Security = append(op.Security, map[string][]string{tokenScheme: {string(role)}})
		}
	}
	for _, match := range pathParam.FindAllStringSubmatch(path, -1) {
		op.Parameters = append(op.Parameters, &huma.Param{Name: match[1], In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString}})
	}
	for _, p := range rt.query {
		schema := &huma.Schema{Type: cmp.Or(p.kind, huma.TypeString)}
		if p.repeats {
			schema = &huma.Schema{Type: huma.TypeArray, Items: schema}
		}
		op.Parameters = append(op.Parameters, &huma.Param{Name: p.name, In: "query", Description: p.doc, Schema: schema})
	}
	return op
}
