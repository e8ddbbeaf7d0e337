package dashboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// verb is a task.Action as the pages offer it.
type verb struct {
	action             task.Action
	label, done, warns string
	// states are those that it is offered for.
	states []task.State
}

var (
	retryVerb = verb{task.Retry, "Retry", "Retried", "A task keeps its id and period, and runs with today's settings and fresh attempts.",
		[]task.State{task.Failed, task.Cancelled, task.Rejected, task.Skipped}}
	requeueVerb = verb{task.Requeue, "Requeue", "Requeued", "A running task is stopped and gets its attempt back. One that is backing off is due at once.",
		[]task.State{task.Running, task.Retrying}}
	cancelVerb = verb{task.Cancel, "Cancel", "Cancelled", "A running task is stopped. Children are cancelled too, and dependents are skipped.",
		[]task.State{task.Delayed, task.Ready, task.Retrying, task.Blocked, task.Running}}
	verbs = []verb{retryVerb, requeueVerb, cancelVerb}
)

func (w *verb) form(title string) *form {
	return &form{Title: title, Text: w.warns, Submit: w.label + " task", Danger: w.action == task.Cancel}
}

func (w *verb) class() string {
	if w.action == task.Cancel {
		return "danger"
	}
	return ""
}

func (v *visit) taskID() (task.ID, error) {
	id, err := task.ParseID(v.r.PathValue("id"))
	if err != nil {
		return id, task.Errorf(task.ErrNotFound, "%.40q is not a whole task id; the Tasks page searches by part of one", v.r.PathValue("id"))
	}
	return id, nil
}

func (v *visit) task() (task.Task, error) {
	id, err := v.taskID()
	if err != nil {
		return task.Task{}, err
	}
	return v.scoped.Get(v.ctx, id)
}

func (v *visit) taskButtons(t *task.Task) (buttons []*button) {
	offer := func(label string, w *verb) *button {
		b := v.button(access.Act, label, fmt.Sprintf("tasks/%s/%s", t.ID, w.action), nil).styled(w.class())
		buttons = append(buttons, b)
		return b
	}
	switch {
	case t.State == task.Succeeded && v.may(access.Observe):
		offer("Run again", &retryVerb).asking()
	case slices.Contains(retryVerb.states, t.State):
		offer("Retry", &retryVerb).styled("primary")
		offer("Edit and retry", &retryVerb).asking()
	case t.State == task.Retrying:
		offer("Try now", &requeueVerb)
	case t.State == task.Running:
		offer("Requeue", &requeueVerb).asking()
	}
	if t.State.Live() {
		offer("Cancel", &cancelVerb).asking()
	}
	return buttons
}

func (v *visit) askAbout(w *verb) (*form, error) {
	t, err := v.task()
	f := w.form(fmt.Sprintf("%s this %s task?", w.label, t.Job))
	f.Sample = []task.Task{t}
	return f, err
}

func (v *visit) askCancel() (*form, error)  { return v.askAbout(&cancelVerb) }
func (v *visit) askRequeue() (*form, error) { return v.askAbout(&requeueVerb) }

func (v *visit) cancel() (string, error) {
	id, err := v.taskID()
	if err != nil {
		return "", err
	}
	t, err := v.scoped.Cancel(v.ctx, id)
	if t.Stopping {
		return "Told the task to stop. It is cancelled when its handler returns.", err
	}
	return "Cancelled the task.", err
}

func (v *visit) requeue() (string, error) {
	id, err := v.taskID()
	if err == nil {
		_, err = v.scoped.Requeue(v.ctx, id)
	}
	return "Requeued the task.", err
}

func (v *visit) askRetry() (*form, error) {
	f, err := v.askAbout(&retryVerb)
	if err != nil {
		return nil, err
	}
	t := &f.Sample[0]
	f.Fields = []field{{Name: "payload", Label: "Payload, as JSON", Kind: "textarea", Value: indent(t.Payload), Hint: "Left empty, it stays as it was."}}
	if t.State == task.Succeeded {
		f.Text = "It has succeeded already, so whatever it did will be done again. " + f.Text
		f.Fields = append(f.Fields, field{Name: "force", Kind: "hidden", Value: "true"})
	}
	return f, nil
}

func (v *visit) retry() (string, error) {
	t, err := v.task()
	if err != nil {
		return "", err
	}
	options := task.RetryOptions{Force: v.value("force") == "true"}
	if typed := strings.TrimSpace(v.value("payload")); typed != "" {
		var edited, before bytes.Buffer
		if err := json.Compact(&edited, []byte(typed)); err != nil {
			return "", task.Errorf(task.ErrInvalid, "the payload is not JSON: %v", err)
		}
		if json.Compact(&before, t.Payload) != nil || before.String() != edited.String() {
			options.Payload = edited.Bytes()
		}
	}
	_, err = v.scoped.Retry(v.ctx, t.ID, options)
	if options.Payload != nil {
		return "Retried the task with the new payload.", err
	}
	return "Retried the task.", err
}

// bulkButtons offers each action that some of the counted tasks allow.
func (v *visit) bulkButtons(filter url.Values, groups []task.Group) (buttons []*button) {
	for _, w := range verbs {
		if n := total(groups, w.states...); n > 0 && len(filter) > 0 {
			buttons = append(buttons, v.button(access.Act, w.label+" "+number(n), "controls/bulk", with(filter, "action", string(w.action))).asking().styled(w.class()))
		}
	}
	return buttons
}

func (v *visit) bulkRequest() (*verb, task.Bulk, error) {
	i := slices.IndexFunc(verbs, func(w verb) bool { return string(w.action) == v.value("action") })
	if i < 0 {
		return nil, task.Bulk{}, task.Errorf(task.ErrInvalid, "the action must be retry, requeue or cancel")
	}
	filter, err := wire.ParseFilter(v.filter())
	if err == nil && len(wire.FilterValues(filter)) == 0 {
		err = task.Errorf(task.ErrInvalid, "choose the tasks with a filter first")
	}
	return &verbs[i], task.Bulk{Action: verbs[i].action, Filter: filter}, err
}

func (v *visit) askBulk() (*form, error) {
	w, bulk, err := v.bulkRequest()
	if err != nil {
		return nil, err
	}
	counted := time.Now()
	bulk.DryRun = true
	found, err := v.scoped.Apply(v.ctx, bulk)
	if found.Matched == 0 {
		return &form{Title: "Nothing to " + string(w.action), Text: "No task that matches the filter is in a state that allows it."}, err
	}
	f := w.form(fmt.Sprintf("%s %s?", w.label, describe(found.Matched, v.filter())))
	f.Text += " Tasks submitted from now on are left alone."
	f.Submit, f.Sample = w.label+" "+count(found.Matched, "task"), found.Sample
	f.Fields = []field{{Name: "counted", Kind: "hidden", Value: counted.Format(time.RFC3339Nano)},
		{Name: "matched", Kind: "hidden", Value: strconv.Itoa(found.Matched)}}
	return f, err
}

func (v *visit) bulk() (string, error) {
	w, bulk, err := v.bulkRequest()
	if err != nil {
		return "", err
	}
	counted, err := time.Parse(time.RFC3339, v.value("counted"))
	if err != nil {
		return "", task.Errorf(task.ErrInvalid, "confirm which tasks are meant first")
	}
	if bulk.Filter.Until.IsZero() || counted.Before(bulk.Filter.Until) {
		bulk.Filter.Until = counted
	}
	matched, _ := strconv.Atoi(v.value("matched")) // it only scales the meter
	result, err := v.applyShowing(w, bulk, matched)
	outcome := fmt.Sprintf("%s %s.", w.done, count(result.Changed, "task"))
	if err != nil && result.Changed > 0 {
		return "", task.Errorf(task.ErrUnavailable, "%s Then it stopped: %s", outcome, v.explain(err))
	}
	if len(result.Errors) > 0 {
		outcome += fmt.Sprintf(" %s could not be, such as: %s.", number(result.Matched-result.Changed), result.Errors[0])
	}
	return outcome, err
}
