package strict

import (
	"encoding/json"
	"reflect"
	"strings"
)

// schema is the part of JSON Schema that describes what Decode reads.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	// Additional is a schema, or false.
	Additional json.RawMessage `json:"additionalProperties,omitempty"`
}

const variablePattern = `\$\{`

// Schema returns the JSON Schema of the files that Decode reads into a T.
func Schema[T any](title string) []byte {
	root := schemaOf(reflect.TypeFor[T](), field{})
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", title
	text, _ := json.MarshalIndent(root, "", " ") // a schema always encodes
	return append(text, '\n')
}

func schemaOf(t reflect.Type, rules field) *schema {
	switch {
	case t == jsonType:
		return &schema{}
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem(), rules)
	case t.Kind() == reflect.Slice:
		item := schemaOf(t.Elem(), rules)
		return &schema{AnyOf: []*schema{{Type: []string{"array"}, Items: item}, item}}
	case rules.enum != nil:
		// The pattern lets other letter cases and variables through.
		return &schema{AnyOf: []*schema{{Enum: rules.enum}, {Type: []string{"string"}, Pattern: `[A-Z]|` + variablePattern}}}
	case t == durationType:
		return &schema{Type: []string{"string", "integer"}, Pattern: `^\d|` + variablePattern}
	case t.Kind() == reflect.String && rules.listAsJSON:
		return &schema{Type: []string{"string", "number", "boolean", "null", "array"}}
	case isText(t) || t.Kind() == reflect.String:
		return &schema{Type: []string{"string", "number", "boolean", "null"}}
	case t.Kind() == reflect.Map:
		value, _ := json.Marshal(schemaOf(t.Elem(), rules)) // a schema always encodes
		return &schema{Type: []string{"object", "null"}, Additional: value}
	case t.Kind() == reflect.Struct:
		return objectSchema(t)
	case t.Kind() == reflect.Bool:
		return &schema{Type: []string{"boolean", "string"}, Pattern: `^(yes|no|on|off|true|false)$|` + variablePattern}
	case t.Kind() == reflect.Float64:
		return &schema{Type: []string{"number", "string"}, Pattern: `^[\d.]+$|` + variablePattern}
	}
	return &schema{Type: []string{"integer", "string"}, Pattern: `^[\d_]+$|` + variablePattern}
}

func objectSchema(t reflect.Type) *schema {
	object := &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, Additional: json.RawMessage("false")}
	for _, f := range fieldsOf(t) {
		property := schemaOf(t.FieldByIndex(f.index).Type, f)
		property.Description = f.doc
		if f.only != nil {
			property.Description += " Only with type: " + strings.Join(f.only, ", ") + "."
		}
		object.Properties[f.key] = property
	}
	return object
}
