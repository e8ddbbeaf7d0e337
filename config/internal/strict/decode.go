package strict

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/weir/weir/config/internal/problem"
	"github.com/weir/weir/dispatcher/task"
)

// Decode reads the document into a struct. What it cannot read stays zero, and
// is added to the document's Problems.
func (d *Document) Decode[T any](into *T) {
	d.decode(d.root, make(Path, 0, MaxDepth), reflect.ValueOf(into).Elem(), field{})
}

// refuse records that the value at path could not be read.
func (d *Document) refuse(node *yaml.Node, path Path, format string, args ...any) {
	if !d.Problems.Full() {
		d.Problems.Add(d.describe(node, path, d.mask(node, fmt.Sprintf(format, args...))))
		d.unread = append(d.unread, slices.Clone(path))
	}
}

// decode appends to path in place, so nothing may keep it without a copy.
func (d *Document) decode(node *yaml.Node, path Path, into reflect.Value, rules field) {
	node = resolve(node)
	if isNull(node) || d.Problems.Full() || !d.untagged(node, path) {
		return
	}
	switch t := into.Type(); {
	case t == jsonType:
		into.SetBytes(d.appendJSON(nil, node, path))
	case t.Kind() == reflect.Pointer:
		if text, _ := d.expand(node.Value); text == "" && node.Value != "" {
			return // "${VAR:-}" leaves the key out
		}
		into.Set(reflect.New(t.Elem()))
		d.decode(node, path, into.Elem(), rules)
	case t.Kind() == reflect.String && rules.listAsJSON && node.Kind == yaml.SequenceNode:
		into.SetString(string(d.appendJSON(nil, node, path)))
	case isText(t):
		d.scalar(node, path, into, rules)
	case t.Kind() == reflect.Struct:
		d.structure(node, path, into)
	case t.Kind() == reflect.Map:
		entries := d.entries(node, path)
		into.Set(reflect.MakeMapWithSize(t, len(entries)))
		for _, e := range entries {
			value := reflect.New(t.Elem()).Elem()
			d.decode(e.value, append(path, e.key.Value), value, rules)
			into.SetMapIndex(reflect.ValueOf(e.key.Value), value)
		}
	case t.Kind() == reflect.Slice:
		list := items(node)
		into.Set(reflect.MakeSlice(t, len(list), len(list)))
		for i, item := range list {
			at := path
			if node.Kind == yaml.SequenceNode {
				at = append(at, strconv.Itoa(i))
			}
			if item = resolve(item); isNull(item) && item.Value != "" && t.Elem().Kind() == reflect.String {
				d.scalar(item, at, into.Index(i), rules) // an argument such as ~ is text
			}
			d.decode(item, at, into.Index(i), rules)
		}
	default:
		d.scalar(node, path, into, rules)
	}
}

// untagged refuses a tag such as !secret, which would otherwise vanish from a value.
func (d *Document) untagged(node *yaml.Node, path Path) bool {
	if node.Style&yaml.TaggedStyle == 0 || node.Tag == "!!str" {
		return true
	}
	d.refuse(node, path, "YAML tags are not supported; put quotes around a value that starts with !")
	return false
}

// entries returns the keys of a mapping in order, then those merged in with "<<".
func (d *Document) entries(node *yaml.Node, path Path) []entry {
	if node.Kind != yaml.MappingNode {
		d.refuse(node, path, "expected keys with values, each like `key: value`")
		return nil
	}
	entries := make([]entry, 0, len(node.Content)/2)
	lines := make(map[string]int, len(node.Content)/2)
	var merged []entry
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		first, repeated := lines[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			d.refuse(key, path, "a key must be text")
		case isMerge(key):
			for _, from := range items(value) {
				merged = append(merged, d.entries(resolve(from), path)...)
			}
		case repeated:
			d.Problems.Add(problem.At(d.place(key), "duplicate key %.80q; it is also on line %d", key.Value, first))
		default:
			lines[key.Value] = key.Line
			entries = append(entries, entry{key, value})
		}
	}
	for _, e := range merged {
		if _, overridden := lines[e.key.Value]; !overridden {
			lines[e.key.Value] = e.key.Line
			entries = append(entries, e)
		}
	}
	return entries
}

func (d *Document) structure(node *yaml.Node, path Path, into reflect.Value) {
	fields := fieldsOf(into.Type())
	entries := d.entries(node, path)
	kind, kindKnown := d.kind(entries, fields)
	for _, e := range entries {
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == e.key.Value })
		switch {
		case d.Problems.Full():
			return
		case i < 0:
			d.Problems.Add(problem.At(d.place(e.key), "%s", unknownKey(e, fields)))
		case fields[i].only != nil && kindKnown && !slices.Contains(fields[i].only, kind):
			d.refuse(e.key, append(path, e.key.Value), "applies only with type: %s", strings.Join(fields[i].only, " or "))
		case d.vanishes(e.value):
			d.refuse(e.value, append(path, e.key.Value), "%.80s is empty; set it or, to leave the key out when it is empty, write it like ${NAME:-}", e.value.Value)
		default:
			d.decode(e.value, append(path, e.key.Value), into.FieldByIndex(fields[i].index), fields[i])
		}
	}
}

func unknownKey(e entry, fields []field) string {
	// In {token:abc} the whole is one key, and what follows the colon may be secret.
	if key, _, glued := strings.Cut(e.key.Value, ":"); glued {
		return fmt.Sprintf("put a space after %.40q", key+":")
	}
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return problem.Unknown("key", e.key.Value, keys)
}

// kind returns the value of the key "type", and whether that is absent or valid.
func (d *Document) kind(entries []entry, fields []field) (string, bool) {
	e := slices.IndexFunc(entries, func(e entry) bool { return e.key.Value == "type" })
	f := slices.IndexFunc(fields, func(f field) bool { return f.key == "type" })
	if e < 0 || f < 0 {
		return "", true
	}
	text, _ := d.expand(entries[e].value.Value)
	kind := strings.ToLower(strings.TrimSpace(text))
	return kind, kind == "" || slices.Contains(fields[f].enum, kind)
}

// text returns a scalar with its variables expanded.
func (d *Document) text(node *yaml.Node, path Path) (string, bool) {
	switch node.Kind {
	case yaml.MappingNode:
		d.refuse(node, path, "expected a single value; put quotes around text that starts with { or holds a colon")
		return "", false
	case yaml.SequenceNode:
		d.refuse(node, path, "expected a single value, not a list")
		return "", false
	}
	text, faults := d.expand(node.Value)
	for _, fault := range faults {
		d.refuse(node, path, "%v", fault)
	}
	return text, faults == nil
}

func (d *Document) scalar(node *yaml.Node, path Path, into reflect.Value, rules field) {
	text, ok := d.text(node, path)
	if !ok || text == "" {
		return
	}
	if err := set(into, text, rules); err != nil {
		into.SetZero()
		d.refuse(node, path, "%v", err)
	}
}

var errNotPositive = errors.New("must be above 0; leave it out for the default, or for no limit if there is none")

func set(into reflect.Value, text string, rules field) error {
	word := strings.TrimSpace(text)
	if rules.enum != nil {
		if word = strings.ToLower(word); !slices.Contains(rules.enum, word) {
			return fmt.Errorf("%.40q is not one of %s", text, strings.Join(rules.enum, ", "))
		}
		text = word
	}
	switch self, readsItself := into.Addr().Interface().(encoding.TextUnmarshaler); {
	case readsItself:
		if err := self.UnmarshalText([]byte(word)); err != nil || !into.CanInt() {
			return err
		}
	case into.Kind() == reflect.String:
		into.SetString(text)
		return nil
	case into.Kind() == reflect.Bool:
		truth, err := ParseBool(word)
		into.SetBool(truth)
		return err
	case into.Type() == durationType:
		span, err := task.ParseDuration(word)
		if err != nil {
			return err
		}
		into.SetInt(int64(span))
	case into.CanInt():
		n, err := strconv.ParseUint(strings.ReplaceAll(word, "_", ""), 10, 62)
		if err != nil {
			return fmt.Errorf("%.40q is not a whole number above 0", text)
		}
		into.SetInt(int64(n))
	default:
		n, err := ParseNumber(word)
		if err != nil {
			return err
		}
		into.SetFloat(n)
	}
	switch {
	case !into.IsZero() || rules.zero == "ok":
	case rules.zero == "least":
		into.SetInt(1) // the packages take zero for their default
	default:
		return errNotPositive
	}
	return nil
}

// ParseBool reads a truth as YAML, a spreadsheet or a database writes it.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "t", "y", "1":
		return true, nil
	case "false", "no", "off", "f", "n", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false", text)
}

// ParseNumber reads a number that is finite and not negative.
func ParseNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || n < 0 || math.IsInf(n, 0) || math.IsNaN(n) {
		return 0, fmt.Errorf("%.40q is not a number above 0, such as 2 or 0.5", text)
	}
	return n, nil
}
