package strict

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"github.com/weir/weir/config/internal/problem"
)

// The limits on a document. Values and text are counted with aliases written out.
const (
	MaxDepth  = 64
	MaxValues = 4_000_000
	MaxText   = 64 << 20
)

// Path leads to a value, by keys and by the indexes of lists.
type Path []string

// With returns a new path that goes on from p.
func (p Path) With(keys ...string) Path { return slices.Concat(p, keys) }

func (p Path) String() string { return strings.Join(p, ".") }

// Document is a parsed file, with the problems found in it so far.
type Document struct {
	Problems problem.List

	file   string
	root   *yaml.Node
	lookup func(string) (string, bool)
	// used is the value of each variable that was expanded.
	used map[string]string
	// unread lists the values that Decode refused, on which more reports would be noise.
	unread   []Path
	reported []Path
}

// Parse checks the syntax and the limits. lookup supplies the variables.
func Parse(file string, data []byte, lookup func(string) (string, bool)) (*Document, error) {
	d := &Document{file: file, lookup: lookup, used: map[string]string{}, root: &yaml.Node{Kind: yaml.ScalarNode}}
	if err := d.parse(data); err != nil {
		return nil, problem.List{d.syntaxProblem(data, err)}
	}
	return d, nil
}

func (d *Document) parse(data []byte) error {
	// A parsed value takes some 200 bytes, so a flood of them is refused unparsed.
	separators := 0
	for _, separator := range []string{",", ":", "\n", "- ", "[", "{"} {
		separators += bytes.Count(data, []byte(separator))
	}
	if separators > MaxValues {
		return errTooLarge
	}
	limits := loaderlimits.New(loaderlimits.DepthValue(MaxDepth))
	loader, err := yaml.NewLoader(bytes.NewReader(data), yaml.WithPlugin(limits))
	if err != nil {
		return err
	}
	for {
		var document yaml.Node
		if err := loader.Load(&document); errors.Is(err, io.EOF) {
			_, err := measure(d.root, map[*yaml.Node]*extent{})
			return err
		} else if err != nil {
			return err
		}
		for _, root := range document.Content {
			if isNull(root) {
				continue
			}
			if !d.Empty() {
				return faultAt(root, `a second document starts here; remove the "---" above it`)
			}
			d.root = root
		}
	}
}

var errTooLarge = fmt.Errorf("holds more than %d values or %d MiB of text, with its aliases written out", MaxValues, MaxText>>20)

func faultAt(node *yaml.Node, message string) error {
	return &yaml.LoadError{Message: message, Mark: yaml.Mark{Line: node.Line, Column: node.Column}}
}

func (d *Document) syntaxProblem(data []byte, err error) problem.Problem {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return problem.At(problem.Place{File: d.file}, "%v", err)
	}
	place := problem.Place{File: d.file, Line: fault.Mark.Line, Column: fault.Mark.Column}
	message := fault.Message
	if fault.ContextMsg != "" && fault.ContextMark.Line != place.Line {
		message += fmt.Sprintf(" (%s from line %d)", fault.ContextMsg, fault.ContextMark.Line)
	}
	var line []byte
	lines := bytes.SplitN(data, []byte("\n"), place.Line+1)
	if lines = lines[:min(len(lines), place.Line)]; len(lines) > 0 {
		line = lines[len(lines)-1]
	}
	switch {
	case fault.Stage == yaml.ReaderStage:
		message += "; save the file as UTF-8 text"
	case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
		message += "; indent with spaces, not tabs"
	case bytes.Contains(bytes.Join(lines[max(0, len(lines)-2):], nil), []byte("\u00a0")):
		message += "; replace the no-break space near here with a plain one"
	case fault.Stage != "" && bytes.ContainsAny(line, "$*@"):
		message += `; put quotes around a value that holds ${...} or starts with * or @`
	}
	return problem.At(place, "%s", message)
}

// extent is the size of a value with its aliases written out.
type extent struct{ values, text, depth int }

// measure holds node to the limits without following any alias twice. An anchor
// has a nil entry in known while it is being measured.
func measure(node *yaml.Node, known map[*yaml.Node]*extent) (extent, error) {
	if node.Kind == yaml.AliasNode {
		size, seen := known[node.Alias]
		switch {
		case !seen:
			return measure(node.Alias, known)
		case size == nil:
			return extent{}, faultAt(node, "this alias is inside its own anchor")
		}
		return *size, nil
	}
	if node.Anchor != "" {
		known[node] = nil
	}
	size := extent{values: 1, text: len(node.Value), depth: 1}
	for _, child := range node.Content {
		inner, err := measure(child, known)
		if err != nil {
			return size, err
		}
		size = extent{size.values + inner.values, size.text + inner.text, max(size.depth, inner.depth+1)}
		switch {
		case size.values > MaxValues || size.text > MaxText:
			return size, faultAt(child, "the file "+errTooLarge.Error())
		case size.depth > MaxDepth:
			return size, faultAt(child, fmt.Sprintf("values are nested more than %d deep", MaxDepth))
		}
	}
	if node.Anchor != "" {
		known[node] = new(size)
	}
	return size, nil
}

// Empty reports whether the file holds nothing but comments and white space.
func (d *Document) Empty() bool { return isNull(d.root) }

// Report records a problem with the value at path, or with the nearest value
// above it that the file holds. Only the first for each path is kept, since several
// packages may check the same key.
func (d *Document) Report(path Path, format string, args ...any) {
	if d.Problems.Full() || slices.ContainsFunc(d.reported, func(p Path) bool { return slices.Equal(p, path) }) {
		return
	}
	for _, unread := range d.unread {
		if len(unread) <= len(path) && slices.Equal(unread, path[:len(unread)]) {
			return
		}
	}
	d.Problems.Add(d.Describe(path, format, args...))
	if len(path) > 0 {
		d.reported = append(d.reported, path)
	}
}

// Describe returns the problem that Report would record.
func (d *Document) Describe(path Path, format string, args ...any) problem.Problem {
	at, value, _ := d.find(path)
	return d.describe(at, path, d.mask(value, fmt.Sprintf(format, args...)))
}

// Text returns the value at path as typed, unexpanded, and whether the key is there.
func (d *Document) Text(path Path) (string, bool) {
	_, value, found := d.find(path)
	return value.Value, found
}

func (d *Document) describe(at *yaml.Node, path Path, message string) problem.Problem {
	if len(path) > 0 {
		message = fmt.Sprintf("%.200s: %s", path, message)
	}
	return problem.At(d.place(at), "%s", message)
}

func (d *Document) place(node *yaml.Node) problem.Place {
	return problem.Place{File: d.file, Line: node.Line, Column: node.Column}
}

// find follows path as far as it leads. at is the node to point to: a scalar
// itself, or the key of anything larger.
func (d *Document) find(path Path) (at, value *yaml.Node, found bool) {
	at, value = d.root, d.root
	for _, step := range path {
		var next entry
		if i, err := strconv.Atoi(step); err == nil && value.Kind == yaml.SequenceNode && i >= 0 && i < len(value.Content) {
			next = entry{value.Content[i], resolve(value.Content[i])}
		} else if value.Kind == yaml.MappingNode {
			next = child(value, step)
		}
		if next.key == nil {
			return at, value, false
		}
		if at, value = next.key, next.value; value.Kind == yaml.ScalarNode && !isNull(value) {
			at = value
		}
	}
	return at, value, true
}

// entry is a key of a mapping with its value, aliases resolved.
type entry struct{ key, value *yaml.Node }

// child finds one key of a mapping, also among those merged in with "<<".
func child(mapping *yaml.Node, name string) entry {
	var merged entry
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		if !isMerge(key) {
			if key.Value == name {
				return entry{key, value}
			}
			continue
		}
		for _, from := range items(value) {
			if from = resolve(from); merged.key == nil && from.Kind == yaml.MappingNode {
				merged = child(from, name)
			}
		}
	}
	return merged
}

// items returns the values of a list, or anything else as a list of one.
func items(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isPlain(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Style == 0 }

func isMerge(key *yaml.Node) bool { return isPlain(key) && key.Value == "<<" }

func isNull(node *yaml.Node) bool {
	return isPlain(node) && (node.Value == "" || node.Value == "~" || strings.EqualFold(node.Value, "null"))
}
