// Package attempt holds what the http and command jobs tell the outside about a task.
package attempt

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/template"
)

// Input is one attempt at a task.
type Input struct {
	template.Vars
	Attempt int
	Payload json.RawMessage
	// Predecessors is nil for a task that has none.
	Predecessors func(context.Context) ([]task.Task, error)
	Log          *slog.Logger
}

// Facts returns what identifies the attempt, by the name of its HTTP header.
func (in Input) Facts() map[string]string {
	facts := map[string]string{
		"Weir-Task-Id": in.Task.String(),
		"Weir-Job":     in.Job,
		"Weir-Tenant":  in.Tenant,
		"Weir-Attempt": strconv.Itoa(in.Attempt),
	}
	for name, at := range map[string]time.Time{"Weir-Slot": in.Slot, "Weir-Period-Start": in.Period.Start, "Weir-Period-End": in.Period.End} {
		if !at.IsZero() {
			facts[name] = at.In(in.Location()).Format(time.RFC3339Nano)
		}
	}
	return facts
}

// JSON returns the payload, or an empty object for a task that has none.
func (in Input) JSON() json.RawMessage {
	if len(in.Payload) == 0 {
		return json.RawMessage("{}")
	}
	return in.Payload
}

// Results returns an object of the predecessors' results, each under its step's name or else its id.
func (in Input) Results(ctx context.Context) (json.RawMessage, error) {
	results := map[string]json.RawMessage{}
	if in.Predecessors != nil {
		tasks, err := in.Predecessors(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the results of earlier tasks: %w", err)
		}
		for _, t := range tasks {
			results[cmp.Or(t.Step, t.ID.String())] = t.Result
		}
	}
	return json.Marshal(results)
}

// Line makes outside text fit for a log or an error: one line of at most limit
// characters, with nothing that a terminal would act on.
func Line(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	text = strings.TrimRight(text, " ")
	if short := fmt.Sprintf("%.*s", limit, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}
