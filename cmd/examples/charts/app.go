package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"log"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

var (
	//go:embed page.html
	pageText string
	page     = template.Must(template.New("page").Parse(pageText))
)

type app struct {
	tasks  *dispatcher.Dispatcher
	charts *dispatcher.Job[request]
}

func newApp(d *dispatcher.Dispatcher, charts *dispatcher.Job[request]) http.Handler {
	a, mux := &app{d, charts}, http.NewServeMux()
	// handle gives each route its user. A real app would take that from a session.
	handle := func(pattern string, serve func(w http.ResponseWriter, r *http.Request, user string) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r, r.PathValue("user")); err != nil && r.Context().Err() == nil {
				problem := wire.ProblemOf(err)
				if problem.Status >= http.StatusInternalServerError {
					log.Print(err)
				}
				http.Error(w, problem.Detail, problem.Status)
			}
		})
	}
	mux.Handle("GET /{$}", http.RedirectHandler("/users/alice/", http.StatusFound))
	handle("GET /users/{user}/{$}", func(w http.ResponseWriter, _ *http.Request, user string) error { return page.Execute(w, user) })
	handle("POST /users/{user}/charts", a.submit)
	handle("POST /users/{user}/charts/{id}", a.again)
	handle("GET /users/{user}/events", a.follow)
	return http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, maxUpload))
}

func (a *app) submit(_ http.ResponseWriter, r *http.Request, user string) error {
	var asked request
	if err := asked.fill(r); err != nil {
		return err
	}
	priority := dispatcher.Medium
	if user == "vera" {
		priority = dispatcher.High
	}
	_, err := a.charts.Submit(r.Context(), asked, dispatcher.Tenant(user), dispatcher.Priority(priority))
	return err
}

// again runs a failed request with a new goal, or a new sheet.
func (a *app) again(_ http.ResponseWriter, r *http.Request, user string) error {
	missing := task.Errorf(task.ErrNotFound, "you have no such chart")
	id, err := task.ParseID(r.PathValue("id"))
	if err != nil {
		return missing
	}
	c, err := a.card(r.Context(), id)
	if errors.Is(err, task.ErrNotFound) || err == nil && c.Tenant != user {
		return missing
	} else if err != nil {
		return err
	}
	if err := c.Request.fill(r); err != nil {
		return err
	}
	payload, err := json.Marshal(c.Request)
	if err == nil {
		_, err = a.tasks.Retry(r.Context(), id, task.RetryOptions{Payload: payload, Metered: true})
	}
	return err
}

// fill takes the goal from a form, and the sheet if the form has one.
func (asked *request) fill(r *http.Request) error {
	file, _, err := r.FormFile("sheet")
	switch {
	case err == nil:
		defer file.Close()
		if asked.Rows, err = readSheet(file); err != nil {
			return err
		}
	case !errors.Is(err, http.ErrMissingFile):
		return task.Errorf(task.ErrInvalid, "the upload cannot be read; it may be 2 MiB at most (%v)", err)
	}
	if asked.Goal = strings.TrimSpace(r.FormValue("goal")); asked.Goal == "" || len(asked.Rows) == 0 {
		return task.Errorf(task.ErrInvalid, "a goal is needed, and a sheet that is not empty")
	}
	return nil
}

// follow sends a user's cards, and then each one again when it changes. If the stream breaks, the browser starts it anew.
func (a *app) follow(w http.ResponseWriter, r *http.Request, user string) error {
	ctx, mine := r.Context(), dispatcher.Filter{Job: a.charts.Name(), Tenants: []string{user}}
	changes, err := a.tasks.Watch(ctx, mine) // before the list, so that nothing falls between
	if err != nil {
		return err
	}
	latest, err := a.tasks.List(ctx, dispatcher.Query{Filter: mine, Limit: 20})
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, t := range slices.Backward(latest.Tasks) {
		if err := a.send(ctx, w, t.ID); err != nil {
			return err
		}
	}
	for t, err := range changes {
		if err == nil {
			err = a.send(ctx, w, t.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *app) send(ctx context.Context, w http.ResponseWriter, id task.ID) error {
	c, err := a.card(ctx, id)
	if err != nil {
		return err
	}
	var html strings.Builder
	if err := page.ExecuteTemplate(&html, "card", c); err != nil {
		return err
	}
	line, err := json.Marshal(html.String())
	if err == nil {
		_, err = fmt.Fprintf(w, "data: %s\n\n", line)
	}
	return errors.Join(err, http.NewResponseController(w).Flush())
}

// card is a task as the page shows it.
type card struct {
	task.Task
	Request request
	Chart   chart
}

func (a *app) card(ctx context.Context, id task.ID) (c card, err error) {
	if c.Task, err = a.tasks.Get(ctx, id); err != nil {
		return c, err
	}
	if c.State == task.Succeeded {
		err = json.Unmarshal(c.Result, &c.Chart)
	}
	return c, errors.Join(err, json.Unmarshal(c.Payload, &c.Request))
}

// Length is a bar's length, as a percentage of the longest.
func (c chart) Length(of bar) float64 {
	longest := math.SmallestNonzeroFloat64
	for _, b := range c.Bars {
		longest = max(longest, math.Abs(b.Value))
	}
	return math.Round(math.Abs(of.Value) / longest * 100)
}

// Amount is the value as people read it.
func (b bar) Amount() string { return humanize.Commaf(math.Round(b.Value*1e6) / 1e6) }
