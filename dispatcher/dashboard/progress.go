package dashboard

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// progressEvery is how long a bulk change runs before its progress is shown, and between showings.
const progressEvery = time.Second

// meter is how far some work has come.
type meter struct {
	Text string
	Bar  []segment
}

// endedMeter says how many of the counted tasks have ended, while some have not.
func endedMeter(groups []task.Group) *meter {
	all, succeeded := total(groups, task.States()...), total(groups, task.Succeeded)
	otherwise := total(groups, retryVerb.states...)
	if succeeded+otherwise == all {
		return nil
	}
	m := &meter{Text: number(succeeded+otherwise) + " of " + number(all) + " ended",
		Bar: drawBar(int64(all), share{int64(succeeded), "succeeded"}, share{int64(otherwise), "failed"})}
	if otherwise > 0 {
		m.Text += ", " + number(otherwise) + " without success"
	}
	return m
}

// applyShowing makes a bulk change to about so many tasks. If that takes a while,
// it answers with a page that grows by a meter each second. The page is the answer
// to the change itself, so it needs no script, and no other replica to know of it.
func (v *visit) applyShowing(w *verb, bulk task.Bulk, matched int) (task.BulkResult, error) {
	var result task.BulkResult
	applied := make(chan error)
	go func() {
		var err error
		result, err = v.scoped.Apply(v.ctx, bulk)
		applied <- err
	}()
	began, done, counting := time.Now(), 0, bulk
	counting.DryRun = true
	for {
		select {
		case err := <-applied:
			return result, err
		case <-time.After(progressEvery):
		}
		// A task that was changed may come to match again, so this can only fall short.
		brief, cancel := context.WithTimeout(v.ctx, progressEvery/2) // a slow store must not hold the meter back too
		left, err := v.scoped.Apply(brief, counting)
		if cancel(); err == nil {
			matched = max(matched, left.Matched)
			done = max(done, matched-left.Matched)
		}
		m := meter{Text: w.done + " at least " + number(done) + " of " + count(matched, "task"), Bar: drawBar(int64(matched), share{int64(done), "running"})}
		if done > 0 && done < matched {
			m.Text += "; about " + seconds(time.Since(began).Seconds()*float64(matched-done)/float64(done)) + " left"
		}
		v.showProgress("meter", m)
	}
}

// progressSlot is where the parts go in progress.html.
const progressSlot = "<hr>"

// showProgress adds a part to the page of a change under way, and begins that page if need be.
func (v *visit) showProgress(part string, data any) {
	if v.rest == "" {
		whole, _ := v.draw(page{Title: "Working", template: "progress.html"}, nil) // it has no data to fail on
		var head string
		head, v.rest, _ = strings.Cut(whole, progressSlot)
		v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
		v.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the parts back
		_, _ = io.WriteString(v.w, head)
	}
	// These fail only when the reader has gone, and the change goes on without them.
	_ = v.templates.ExecuteTemplate(v.w, part, data)
	_ = http.NewResponseController(v.w).Flush()
}

type ending struct{ Tone, Text, Back string }

// endProgress says how the change ended, and closes its page.
func (v *visit) endProgress(outcome string, err error) {
	end := ending{"good", outcome, local(v.back())}
	if err != nil {
		end.Tone, end.Text = "critical", v.explain(err)
	}
	v.showProgress("ending", end)
	_, _ = io.WriteString(v.w, v.rest)
}
