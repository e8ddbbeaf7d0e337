package dashboard

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

const (
	pageSize = 50
	// maxLaneCards is how many crowded lanes a list of tasks explains.
	maxLaneCards = 2
)

type tasksData struct {
	Heading, Error string
	Search         string
	Fields         []field
	// Invalid opens the filters, to show the bad one.
	Invalid, Filtered bool
	Buttons           []*button
	Progress          *meter
	Waits             []wait
	Failures          []failure
	Lanes             []laneCard
	Tasks             []task.Task
	Newest, Older     string
}

// filter returns the parameters of the address that pick tasks, without the blank ones that a form sends.
func (v *visit) filter() url.Values {
	filter, query := url.Values{}, v.r.URL.Query()
	for _, param := range wire.FilterParams() {
		for _, value := range query[param.Name] {
			if value = strings.TrimSpace(value); value != "" {
				filter.Add(param.Name, value)
			}
		}
	}
	return filter
}

func (v *visit) tasksPage() error {
	filter := v.filter()
	data := tasksData{Heading: "Tasks", Filtered: len(filter) > 0, Fields: v.filterFields(filter),
		Search: filter.Get("q")}
	p := page{Title: "Tasks", Section: "Tasks", Live: true, template: "tasks.html"}
	if err := v.findTasks(filter, &data); errors.Is(err, wire.ErrForbidden) {
		return err
	} else if err != nil {
		problem := wire.ProblemOf(err)
		data.Error, p.status = v.explain(err), problem.Status
		data.Invalid = problem.Code == task.ErrInvalid
		p.Live = !data.Invalid
		for i, f := range data.Fields {
			data.Fields[i].Invalid = strings.HasPrefix(problem.Detail, f.Name+":") || strings.Contains(problem.Detail, "is not a "+f.Name+";")
		}
	}
	v.render(p, data)
	return nil
}

func (v *visit) findTasks(filter url.Values, data *tasksData) error {
	for name := range v.r.URL.Query() {
		if name != "cursor" && !slices.ContainsFunc(wire.FilterParams(), func(p wire.FilterParam) bool { return p.Name == name }) {
			return task.Errorf(task.ErrInvalid, "there is no filter %.40q", name)
		}
	}
	parsed, err := wire.ParseFilter(filter)
	if err != nil {
		return err
	}
	cursor := v.value("cursor")
	found, listErr := v.list(task.Query{Filter: parsed, Limit: pageSize, Cursor: cursor})
	if listErr != nil && !errors.Is(listErr, errNoStore) {
		return listErr
	}
	if data.Tasks = found.Tasks; found.NextCursor != "" {
		data.Older = addressOf("tasks", with(filter, "cursor", found.NextCursor))
	}
	if cursor != "" {
		data.Newest = addressOf("tasks", filter)
	}

	explained := data.Filtered && cursor == ""
	onlyFailed := slices.Equal(parsed.States, []task.State{task.Failed})
	var groups []task.Group
	switch {
	case listErr == nil && cursor == "" && found.NextCursor == "":
		groups = censusOf(found.Tasks) // the list has looked at every task already
	case !explained:
		groups, err = v.summarize(filter)
	case onlyFailed:
		groups, err = v.census(filter, task.ByError)
	default:
		groups, err = v.census(filter)
	}
	if err != nil {
		return err
	}
	data.Heading, data.Buttons = describe(total(groups, task.States()...), filter), v.bulkButtons(filter, groups)
	if explained {
		if len(parsed.States) == 0 && parsed.Reason == "" {
			data.Progress = endedMeter(groups)
		}
		if onlyFailed {
			data.Failures = failures(filter, groups)
		}
		data.Waits = v.waits(filter, groups)
		data.Lanes, err = v.crowdedLanes(parsed.Lane, groups)
	}
	return cmp.Or(listErr, err)
}

var errNoStore = task.Errorf(task.ErrUnavailable, "tasks cannot be listed until the store answers")

// list does not wait for a store that is known to be down, so that the rest of a page can say so.
func (v *visit) list(query task.Query) (task.Page, error) {
	if !v.unscoped.Health().Store.Reachable {
		return task.Page{}, errNoStore
	}
	return v.scoped.List(v.ctx, query)
}

// crowdedLanes shows an observer who holds the lane that is asked about, and those in which the counted tasks queue.
func (v *visit) crowdedLanes(asked string, groups []task.Group) ([]laneCard, error) {
	names := []string{asked}
	for _, g := range groups {
		if reason := task.Reason(g.Keys[reasonKey]); reason == task.ReasonLaneFull || reason == task.ReasonBehind {
			names = append(names, g.Keys[laneKey])
		}
	}
	if !v.may(access.Observe) || asked == "" && len(names) == 1 {
		return nil, nil
	}
	stats, err := v.scoped.Stats(v.ctx)
	if err != nil {
		return nil, err
	}
	running, err := v.census(with(nil, "state", "running"), task.ByTenant)
	var cards []laneCard
	for i := range stats.Lanes {
		if slices.Contains(names, stats.Lanes[i].Name) && len(cards) < maxLaneCards {
			cards = append(cards, v.laneCard(&stats, &stats.Lanes[i], running))
		}
	}
	return cards, err
}

// filterFields has a field for the usual filters, and for every other one that is in use.
func (v *visit) filterFields(filter url.Values) []field {
	choices := map[string][]choice{"state": {{"", "Any"}, {waitingStates, "waiting"}}, "reason": {{"", "Any"}}}
	for _, state := range task.States() {
		choices["state"] = append(choices["state"], choice{state.String(), state.String()})
	}
	for _, reason := range task.Reasons() {
		choices["reason"] = append(choices["reason"], choice{string(reason), reasonLabel(reason)})
	}
	usual := map[string]bool{"state": true, "reason": true, "job": true, "lane": true, "schedule": true, "since": true, "tenant": v.may(access.Observe)}
	var fields []field
	for _, param := range wire.FilterParams() {
		values := filter[param.Name]
		if len(values) == 0 && usual[param.Name] {
			values = []string{""}
		}
		for _, value := range values {
			f := field{Name: param.Name, Label: strings.TrimSuffix(sentence(strings.ReplaceAll(param.Name, "_", " ")), "."),
				Value: value, Kind: "text", Choices: choices[param.Name]}
			if f.Choices != nil && !slices.ContainsFunc(f.Choices, func(c choice) bool { return c.Value == value }) {
				f.Choices = append(slices.Clip(f.Choices), choice{value, value})
			}
			if f.Name == "since" {
				f.Label = "Since, such as 24h"
			}
			if f.Name != "q" {
				fields = append(fields, f)
			}
		}
	}
	return fields
}
