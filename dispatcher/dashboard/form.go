package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// action is a change. What it applies to is in its address, and its terms are in the form.
type action struct {
	path string
	need access.Need
	// ask gives the form that confirms it, if it has one.
	ask func(*visit) (*form, error)
	// do makes the change, and says what it did.
	do func(*visit) (outcome string, err error)
}

func actions() []action {
	return []action{
		{"/tasks/{id}/cancel", access.Act, (*visit).askCancel, (*visit).cancel},
		{"/tasks/{id}/retry", access.Act, (*visit).askRetry, (*visit).retry},
		{"/tasks/{id}/requeue", access.Act, (*visit).askRequeue, (*visit).requeue},
		{"/controls/bulk", access.Act, (*visit).askBulk, (*visit).bulk},
		{"/controls/pause", access.Operate, (*visit).askPause, (*visit).pause},
		{"/controls/resume", access.Operate, nil, (*visit).resume},
		{"/controls/resize", access.Operate, (*visit).askResize, (*visit).resize},
		{"/schedules/run", access.Operate, (*visit).askRun, (*visit).run},
		{"/schedules/backfill", access.Operate, (*visit).askBackfill, (*visit).backfill},
		{"/alerts/silence", access.Operate, (*visit).askSilence, (*visit).silence},
		{"/alerts/unsilence", access.Operate, nil, (*visit).unsilence},
		{"/alerts/test", access.Operate, nil, (*visit).testChannel},
		{"/system/reload", access.Operate, nil, (*visit).reload},
	}
}

type form struct {
	Title, Text string
	// Submit is the button's label. Without one there is nothing to do.
	Submit string
	Danger bool
	// Leads says that it changes nothing, and puts its fields in the address of the next form.
	Leads  bool
	Fields []field
	// Sample is some of the tasks concerned.
	Sample []task.Task

	Action, Back, Error string
}

type field struct {
	Name, Label, Value, Hint string
	// Kind is an input's type, or textarea. A field with Choices is a select.
	Kind    string
	Choices []choice
	Invalid bool
}

type choice struct{ Value, Label string }

func (a action) confirm(v *visit) error { return a.showForm(v, nil) }

// showForm asks for the action, again with what was typed if there was a refusal.
func (a action) showForm(v *visit, refusal error) error {
	f, err := a.ask(v)
	if err != nil {
		return cmp.Or(refusal, err)
	}
	f.Action, f.Back = v.here(), local(v.value("back"))
	status := http.StatusOK
	if refusal != nil {
		f.Error, status = v.explain(refusal), wire.ProblemOf(refusal).Status
		v.refill(f)
	}
	v.render(page{Title: f.Title, status: status, template: "form.html"}, f)
	return nil
}

// refill puts what was typed back in a form.
func (v *visit) refill(f *form) {
	for i := range f.Fields {
		f.Fields[i].Value = v.value(f.Fields[i].Name)
	}
}

func (a action) perform(v *visit) error {
	// A change is seen through even if the phone loses its signal. The dispatcher bounds each of its steps.
	v.ctx = context.WithoutCancel(v.ctx)
	outcome, err := a.do(v)
	v.summaries.forget()
	v.tenants.forget()
	v.forecasts.forget()
	switch {
	case v.rest != "":
		v.endProgress(outcome, err)
		return nil
	case err == nil:
		v.setOutcome(outcome, 60)
		v.redirect(cmp.Or(v.next, v.back()))
	case a.ask != nil && wire.ProblemOf(err).Code != task.ErrUnavailable:
		return a.showForm(v, err)
	}
	return err
}

// button starts an action: at once, or through its form if it Asks.
type button struct {
	Label, URL, Class string
	Asks              bool
	// Refusal says why it is disabled.
	Refusal string
}

// button returns one for the action at a path, which comes back to this page.
func (v *visit) button(need access.Need, label, path string, query url.Values) *button {
	b := &button{Label: label, URL: addressOf(path, with(query, "back", v.here()))}
	if err := v.caller.Check(need); err != nil {
		b.Refusal = v.explain(err)
	}
	return b
}

func (b *button) asking() *button {
	b.Label, b.Asks = b.Label+"…", true
	return b
}

func (b *button) styled(class string) *button {
	b.Class = class
	return b
}

// termsFields asks how long a change lasts, and why.
func termsFields(forever string) []field {
	return []field{
		{Name: "for", Label: "For", Value: "1h", Choices: []choice{{"15m", "15 minutes"}, {"1h", "1 hour"}, {"4h", "4 hours"}, {"24h", "24 hours"}, {"", forever}}},
		{Name: "note", Label: "Note, for whoever looks next", Kind: "text"},
	}
}

// terms reads termsFields. The words say how long they last.
func (v *visit) terms() (terms task.Terms, words string, err error) {
	terms.Note = v.value("note")
	if v.value("for") == "" {
		return terms, "until that is undone", nil
	}
	if err := terms.For.UnmarshalText([]byte(v.value("for"))); err != nil {
		return terms, "", task.Errorf(task.ErrInvalid, "for: %v", err)
	}
	return terms, "for " + terms.For.String(), nil
}
