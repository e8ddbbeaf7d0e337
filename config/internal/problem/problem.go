// Package problem collects what is wrong with the files that users write, so
// that all of it is shown at once and each fault with its place.
package problem

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Max is how many problems a List holds. Past it, more would only be noise.
const Max = 100

// Place is a position in a file. Line and Column count from 1; zero is unknown.
type Place struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

func (p Place) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Problem is one fault.
type Problem struct {
	Place
	Message string `json:"message"`
}

// At returns a Problem whose message is one line, safe to print on a terminal.
func At(place Place, format string, args ...any) Problem {
	var message strings.Builder
	for _, r := range fmt.Sprintf(format, args...) {
		if unicode.IsGraphic(r) {
			message.WriteRune(r)
		} else {
			message.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return Problem{Place: place, Message: message.String()}
}

func (p Problem) Error() string { return p.Place.String() + ": " + p.Message }

// String hides the method of Place, which would leave the message out.
func (p Problem) String() string { return p.Error() }

// List is an error that holds up to Max problems.
type List []Problem

// Full reports whether Add would drop a problem.
func (l List) Full() bool { return len(l) >= Max }

// Add appends the problems that are new, while there is room.
func (l *List) Add(problems ...Problem) {
	for _, p := range problems {
		if !l.Full() && !slices.Contains(*l, p) {
			*l = append(*l, p)
		}
	}
}

// Err returns the list in the order of the files, or nil if it is empty.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	slices.SortStableFunc(l, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return l
}

// Error prints one problem on each line.
func (l List) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.Error()
	}
	if l.Full() {
		lines = append(lines, fmt.Sprintf("stopped after %d problems", Max))
	}
	return strings.Join(lines, "\n")
}

// Unknown says that name is no known thing of its kind, and suggests the nearest
// known name, or lists them if none is near and they are few.
func Unknown(kind, name string, known []string) string {
	const listed, longest = 12, 80
	known = slices.Sorted(slices.Values(known))
	message := fmt.Sprintf("unknown %s %.80q", kind, name)
	nearest, least := "", max(2, len(name)/3)+1
	for _, candidate := range known {
		if len(name) > longest {
			break
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); d < least && d < len(candidate) {
			nearest, least = candidate, d
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf("%s; did you mean %q?", message, nearest)
	case len(known) > 0 && len(known) <= listed:
		return fmt.Sprintf("%s; use one of %s", message, strings.Join(known, ", "))
	}
	return message
}
