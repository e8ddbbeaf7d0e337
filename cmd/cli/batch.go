package cli

import (
	"bytes"
	"cmp"
	"context"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/task"
)

const (
	maxBatchFile  = 256 << 20
	maxBatchLines = 1_000_000
	maxLineFaults = 20
	// A request stays well inside what the server takes in one.
	requestBytes = 8 << 20
)

// line is a line of a JSON Lines file, and what came of it.
type line struct {
	Line      int        `json:"line"`
	ID        task.ID    `json:"id,omitzero"`
	State     task.State `json:"state,omitempty"`
	Duplicate bool       `json:"duplicate,omitempty"`
	Error     string     `json:"error,omitempty"`

	text []byte
}

// readTimes takes a time as databases and scripts write it, beside RFC 3339.
var readTimes = json.UnmarshalFunc(func(data []byte, into *time.Time) error {
	var text string
	err := json.Unmarshal(data, &text)
	if err == nil && text != "" {
		*into, _, err = config.ParseTime(text, "")
	}
	return err
})

// request reads the line over the defaults.
func (l *line) request(r task.Request) (task.Request, error) {
	if !bytes.HasPrefix(l.text, []byte("{")) {
		return r, errors.New("each line must be one JSON object, with no list around them")
	}
	// The decoder writes into what a slice or a pointer already holds.
	r.Payload, r.After = slices.Clone(r.Payload), slices.Clone(r.After)
	if r.Jitter != nil {
		r.Jitter = new(*r.Jitter)
	}
	// The legacy merge is what lets a null keep its default.
	err := json.Unmarshal(l.text, &r, json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true),
		jsonv1.MergeWithLegacySemantics(true), json.WithUnmarshalers(readTimes))
	switch {
	case err != nil:
		return r, explainLine(err)
	case r.Job == "":
		return r, errors.New("it names no job, and neither does the command")
	case len(r.Payload) > task.MaxPayload:
		return r, errors.New("its payload is larger than 1 MiB")
	}
	return r, nil
}

// explainLine puts a decoding error in the terms of the file, not those of Go's types.
func explainLine(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return fmt.Errorf("%.40q is given twice", syntax.JSONPointer.LastToken())
		}
		return fmt.Errorf("each line must be one whole JSON object: %w", syntax.Err)
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	field := strings.TrimPrefix(string(wrong.JSONPointer), "/")
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown field %.40q", field)
	case strings.EqualFold(field, "run_at"):
		return fmt.Errorf("%s must be a time with its zone, like 2027-01-25T17:00:00Z", field)
	case wrong.GoType == reflect.TypeFor[int]():
		return fmt.Errorf("%s must be a whole number, with no quotes or point", field)
	case wrong.JSONKind == '"' && wrong.Err != nil:
		return fmt.Errorf("%s: %w", field, wrong.Err)
	case wrong.GoType == reflect.TypeFor[[]task.ID]():
		return fmt.Errorf("%s must be a list of ids", field)
	}
	return fmt.Errorf("%s must be text, in quotes", field)
}

func fault(file string, l line, message string) config.Problem {
	p := config.Problem{Message: screen.Safe(message)}
	p.File, p.Line = file, l.Line
	return p
}

// readLines checks the whole file, so that a slip near its end does not leave it half submitted.
func (a *app) readLines(s submission) ([]line, error) {
	data, err := a.readText(s.file, maxBatchFile)
	if err != nil {
		return nil, err
	}
	lines, number := []line{}, 0
	var faults config.Problems
	for text := range bytes.Lines(data) {
		number++
		l := line{Line: number, text: bytes.TrimSpace(text)}
		if len(l.text) == 0 {
			continue
		}
		if _, err := l.request(s.Request); err != nil {
			faults = append(faults, fault(s.file, l, err.Error()))
		}
		if lines = append(lines, l); len(lines) > maxBatchLines {
			return nil, fmt.Errorf("%s has more than %d tasks; split it", s.file, maxBatchLines)
		}
		if len(faults) == maxLineFaults {
			break
		}
	}
	if len(faults) > 0 {
		a.err.Text(faults.Error())
		return nil, errors.New("nothing was submitted")
	}
	return lines, nil
}

func (a *app) submitFile(ctx context.Context, c *client.Client, s submission) error {
	lines, err := a.readLines(s)
	if err != nil {
		return err
	}
	if len(lines) == 0 {
		a.warn("%s is empty", s.file)
	}
	sent, err := a.sendLines(ctx, c, s, lines)
	if err != nil {
		err = fmt.Errorf("stopped at line %d; up to %d lines from there may have been accepted too: %w", lines[sent].Line, task.MaxBatch, err)
	}
	lines = lines[:sent]
	accepted, duplicates := 0, 0
	for _, l := range lines {
		if l.Duplicate {
			duplicates++
		} else if l.Error == "" {
			accepted++
		}
	}
	if !a.wantsJSON() {
		a.out.Linef("Submitted %s; %s, %d refused.", count(accepted, "task"), count(duplicates, "duplicate"), sent-accepted-duplicates)
	}
	if s.wait && err == nil {
		ctx, cancel := s.patience(ctx)
		defer cancel()
		err = a.awaitLines(ctx, c, lines)
	}
	bad := 0
	for _, l := range lines {
		if l.Error != "" {
			bad++
			a.err.Linef("%s", fault(s.file, l, l.Error))
		}
	}
	if bad > 0 && err == nil {
		err = fmt.Errorf("%d of %s went wrong", bad, count(sent, "line"))
	}
	return errors.Join(err, a.show(lines, func() {
		if s.wait && err == nil {
			a.out.Linef("All succeeded.")
		}
	}))
}

// sendLines fills in the outcome of each line, and counts those that have one.
func (a *app) sendLines(ctx context.Context, c *client.Client, s submission, lines []line) (sent int, _ error) {
	bar := a.err.Progress()
	defer bar.Done()
	for sent < len(lines) {
		bar.Set("Submitting", sent, len(lines))
		var batch []task.Request
		for size := 0; sent+len(batch) < len(lines) && len(batch) < task.MaxBatch && size < requestBytes; {
			l := &lines[sent+len(batch)]
			request, _ := l.request(s.Request) // readLines has checked it
			batch, size = append(batch, request), size+len(l.text)+len(s.Payload)
		}
		outcomes, err := c.SubmitBatch(ctx, batch)
		if err != nil {
			return sent, cmp.Or(context.Cause(ctx), err)
		}
		for _, outcome := range outcomes {
			l := &lines[sent]
			l.ID, l.State, l.Duplicate = outcome.Task.ID, outcome.Task.State, outcome.Task.Duplicate
			if outcome.Err != nil {
				l.Error = outcome.Err.Error()
			}
			sent++
		}
	}
	return sent, nil
}

func (a *app) awaitLines(ctx context.Context, c *client.Client, lines []line) error {
	bar := a.err.Progress()
	defer bar.Done()
	for i := range lines {
		l := &lines[i]
		if l.Error != "" {
			continue
		}
		t, err := await(ctx, c, task.Task{ID: l.ID}, func(task.Task) { bar.Set("Waiting", i, len(lines)) })
		if err != nil {
			return fmt.Errorf("stopped waiting at line %d; the tasks go on: %w", l.Line, err)
		}
		if l.State = t.State; t.State != task.Succeeded {
			l.Error = unsuccessful(t).Error()
		}
	}
	return nil
}
