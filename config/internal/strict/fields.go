package strict

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
	"sync"
	"time"
)

// The types that are not read as their kind would be.
var (
	durationType = reflect.TypeFor[time.Duration]()
	jsonType     = reflect.TypeFor[json.RawMessage]()
	textType     = reflect.TypeFor[encoding.TextUnmarshaler]()
)

// isText reports whether t reads itself from a scalar.
func isText(t reflect.Type) bool { return reflect.PointerTo(t).Implements(textType) }

// field is one key of a struct. The zero field puts no rule on a value.
type field struct {
	key, doc string
	index    []int
	enum     []string
	only     []string // the types that it applies to; nil for all
	// zero is "ok" where 0 is the default, and "least" where it stands for no wait at all.
	zero string
	// listAsJSON lets a list stand where text is expected.
	listAsJSON bool
}

var fieldCache sync.Map // reflect.Type to []field

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	list := func(tag string) []string {
		if tag == "" {
			return nil
		}
		return strings.Split(tag, ",")
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if key := f.Tag.Get("yaml"); key != "" {
			fields = append(fields, field{key: key, doc: f.Tag.Get("doc"), index: f.Index,
				enum: list(f.Tag.Get("enum")), only: list(f.Tag.Get("for")), zero: f.Tag.Get("zero"),
				listAsJSON: f.Tag.Get("list") == "json"})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

// Differences returns the keys whose values differ between two structs.
func Differences[T any](a, b *T) []string {
	var keys []string
	left, right := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()
	for _, f := range fieldsOf(left.Type()) {
		if !reflect.DeepEqual(left.FieldByIndex(f.index).Interface(), right.FieldByIndex(f.index).Interface()) {
			keys = append(keys, f.key)
		}
	}
	return keys
}
