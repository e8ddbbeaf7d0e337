package screen

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

// JSON prints a value, indented.
func (s *Screen) JSON(value any) error { return s.printJSON(value, "  ") }

// JSONLine prints a value on one line, as one of a stream.
func (s *Screen) JSONLine(value any) error { return s.printJSON(value, "") }

func (s *Screen) printJSON(value any, indent string) error {
	text, err := encode(value, "", indent)
	if err != nil {
		return err
	}
	s.Lines(text)
	return s.err
}

func encode(value any, prefix, indent string) (Markup, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, indent)
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	// JSON leaves DEL, the C1 controls and the marks of direction as they are.
	var safe strings.Builder
	for _, r := range prefix + strings.TrimSuffix(data.String(), "\n") {
		if r != '\n' && hidden(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return Markup(safe.String()), nil
}

// Array prints a JSON array without holding its items.
type Array struct {
	screen *Screen
	// last waits to learn whether a comma follows it.
	last Markup
}

// JSONArray prints nothing until Add or Close.
func (s *Screen) JSONArray() *Array { return &Array{screen: s} }

// Add appends an item.
func (a *Array) Add(item any) error {
	text, err := encode(item, "  ", "  ")
	switch {
	case err != nil:
		return err
	case a.last == "":
		a.screen.Lines("[")
	default:
		a.screen.Lines(a.last + ",")
	}
	a.last = text
	return a.screen.err
}

// Close ends the array.
func (a *Array) Close() {
	if a.last == "" {
		a.screen.Lines("[]")
	} else {
		a.screen.Lines(a.last, "]")
	}
}
