package dashboard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const (
	// logTail is how many lines are shown until all are asked for.
	logTail = 200
	// maxShownJSON is how many characters of a payload or result are shown.
	maxShownJSON = 32 << 10
	// maxPredecessors is how many are listed.
	maxPredecessors = 20
)

type taskData struct {
	task.Task
	Why             task.Why
	Buttons         []*button
	Timeline        []event
	Payload, Result string
	File            *file

	Logs        []task.LogLine
	EarlierLogs int
	// Problems are the parts that could not be read.
	Problems []string

	Predecessors []task.Task
	ChildrenBar  []segment
	Graph        *graph
}

// file is what a report's result says of the file that it made.
type file struct {
	Key   string `json:"file"`
	Name  string `json:"name"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
}

type event struct {
	At                 time.Time
	Tone, What, Detail string
}

func (v *visit) taskPage() error {
	id, err := v.taskID()
	if err != nil {
		return err
	}
	why, whyErr := v.scoped.Why(v.ctx, id) // first, since it answers without the store
	t, err := v.scoped.Get(v.ctx, id)
	if err != nil && !errors.Is(err, task.ErrNotFound) && why.Reason == task.ReasonStoreUnreachable {
		return task.Errorf(task.ErrUnavailable, "%s", why.Message)
	}
	if err = cmp.Or(err, whyErr); err != nil {
		return err
	}
	data := taskData{Task: t, Why: why, Buttons: v.taskButtons(&t), Timeline: timeline(&t), File: fileOf(&t),
		Payload: shorten(indent(t.Payload), maxShownJSON), Result: shorten(indent(t.Result), maxShownJSON),
		ChildrenBar: drawBar(int64(t.Children.Total), share{int64(t.Children.Succeeded), "succeeded"}, share{int64(t.Children.Failed), "failed"})}
	if err := v.readLogs(&data); err != nil {
		data.Problems = append(data.Problems, "The log cannot be read. "+v.explain(err))
	}
	if err := v.readRelatives(&data); err != nil {
		data.Problems = append(data.Problems, "The related tasks cannot be read. "+v.explain(err))
	}
	v.render(page{Title: fmt.Sprintf("%s %s", t.Job, t.State), Section: "Tasks", Live: true, template: "task.html"}, data)
	return nil
}

func (v *visit) readLogs(data *taskData) error {
	logs, err := v.scoped.Logs(v.ctx, data.ID, 0)
	if v.value("log") != "all" {
		data.EarlierLogs = max(0, len(logs.Lines)-logTail)
	}
	data.Logs = logs.Lines[data.EarlierLogs:]
	return err
}

// readRelatives draws the task's children, or else the workflow that it is a step of, and lists its predecessors.
func (v *visit) readRelatives(data *taskData) error {
	var parent task.ID
	switch {
	case data.Children.Total > maxNodes:
	case data.Children.Total > 0:
		parent = data.ID
	case data.Step != "":
		parent = data.Parent
	}
	if !parent.IsZero() {
		found, err := v.scoped.List(v.ctx, task.Query{Parent: parent, Limit: maxNodes})
		if err != nil {
			return err
		}
		if found.NextCursor == "" && len(found.Tasks) > 0 {
			data.Graph = drawGraph(found.Tasks, data.ID)
		}
	}
	if len(data.After) == 0 {
		return nil
	}
	found, err := v.scoped.List(v.ctx, task.Query{IDs: data.After, Limit: maxPredecessors})
	data.Predecessors = found.Tasks
	return err
}

func fileOf(t *task.Task) *file {
	var f file
	if json.Unmarshal(t.Result, &f) != nil || f.Key == "" || f.Name == "" {
		return nil
	}
	return &f
}

// indent lays JSON out, unless it has so many brackets that the margins could dwarf it.
func indent(text json.RawMessage) string {
	var laidOut bytes.Buffer
	if len(text) > maxShownJSON || bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > 200 || json.Indent(&laidOut, text, "", "  ") != nil {
		return string(text)
	}
	return laidOut.String()
}

var classWords = map[task.Class]string{
	task.ClassError:       "failed",
	task.ClassPanic:       "panicked",
	task.ClassTimeout:     "timed out",
	task.ClassPermanent:   "failed for good",
	task.ClassUnavailable: "was refused by its downstream",
	task.ClassInterrupted: "was interrupted",
	task.ClassCancelled:   "was cancelled",
}

func timeline(t *task.Task) []event {
	events := []event{{At: t.CreatedAt, Tone: "quiet", What: "Submitted"}}
	if t.Schedule != "" {
		events[0].What += " by schedule " + t.Schedule
	}
	if t.RunAt.Sub(t.CreatedAt) >= time.Second && (t.State.Live() || !t.RunAt.After(t.FinishedAt)) {
		events = append(events, event{At: t.RunAt, Tone: "quiet", What: "Due"})
	}
	started := t.StartedAt
	for _, a := range t.Attempts {
		events = append(events, event{At: a.FinishedAt, Tone: "failed", Detail: a.Error,
			What: fmt.Sprintf("Attempt %d %s after %s", a.Number, classWords[a.Class], rough(a.FinishedAt.Sub(a.StartedAt)))})
		if a.StartedAt.Equal(t.StartedAt) {
			started = time.Time{} // told already
		}
	}
	if !started.IsZero() && !started.Before(t.RunAt) {
		events = append(events, event{At: started, Tone: "running",
			What: fmt.Sprintf("Attempt %d started after waiting %s", max(t.Attempt, 1), rough(started.Sub(t.RunAt)))})
	}
	if t.State.Ended() {
		ended := event{At: t.FinishedAt, Tone: t.State.String(), What: "Ended as " + t.State.String()}
		if t.State == task.Succeeded {
			ended.What = "Succeeded after running " + rough(t.FinishedAt.Sub(t.StartedAt))
		}
		events = append(events, ended)
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.At.Compare(b.At) })
	return events
}
