package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// lateAfter is how long a due task waits before the verdict calls it late.
	lateAfter = time.Minute
	// maxWorst is how many tenants the page names, and maxListed how many pauses.
	maxWorst, maxListed = 6, 20
)

type verdict struct{ Tone, Headline, Detail string }

type nowData struct {
	Verdict verdict
	Stats   task.Stats
	// Known says that there are Stats, and Counted that Waits and Worst could be read.
	Known, Counted bool
	// Succeeded and Failed count those in history.
	Succeeded, Failed int
	Alerts            []alertRow
	AlertsError       string
	Pauses            []pauseRow
	Charts            []chart
	Lanes             []laneCard
	Waits             []wait
	Worst             []lateTenant
}

type alertRow struct {
	alert.Alert
	URL    string
	Button *button
}

type pauseRow struct {
	task.Pause
	Button *button
}

type lateTenant struct {
	Name      string
	Count     int
	OldestDue time.Time
}

func (v *visit) nowPage() error {
	if !v.may(access.Observe) {
		v.redirect(tenantURL(v.caller.Tenant))
		return nil
	}
	var data nowData
	data.Alerts, data.AlertsError = v.alerts()
	stats, err := v.stats()
	var groups []task.Group
	if err == nil {
		groups, err = v.census(with(nil, "state", liveStates), task.ByTenant)
	}
	data.Stats, data.Known, data.Counted = stats, !stats.Time.IsZero(), err == nil
	data.Charts = laneCharts(v.history.samples(), stats.Lanes, v.zone())
	for i := range stats.Lanes {
		lane := &stats.Lanes[i]
		data.Lanes = append(data.Lanes, v.laneCard(&stats, lane, groups))
		data.Succeeded, data.Failed = data.Succeeded+lane.States.Succeeded, data.Failed+lane.States.Failed
	}
	for _, pause := range first(stats.Pauses, maxListed) {
		data.Pauses = append(data.Pauses, pauseRow{pause, v.pauseButton(pause.Scope, pause.Name, true)})
	}
	if err != nil {
		data.Verdict = verdict{"critical", "The dispatcher is not answering", v.explain(err)}
		if data.Known {
			data.Verdict.Detail += fmt.Sprintf(" These figures are from %s, %s.", clock(stats.Time, v.zone()), relative(stats.Time))
		}
	} else {
		due := dueByTenant(groups)
		data.Waits = v.waits(nil, groups)
		data.Verdict = v.judge(due, data.Alerts)
		data.Worst = first(slices.DeleteFunc(due, func(t lateTenant) bool { return t.Name == "" }), maxWorst)
	}
	v.render(page{Title: data.Verdict.Headline, Section: "Now", Live: true, template: "now.html"}, data)
	return nil
}

func (v *visit) alerts() (rows []alertRow, problem string) {
	if v.options.Alerts == nil {
		return nil, ""
	}
	active, err := v.options.Alerts.Active(v.ctx)
	if err != nil {
		return nil, v.explain(err)
	}
	for _, a := range active {
		row := alertRow{Alert: a, URL: local(a.Page)}
		if !a.Silenced {
			row.Button = v.button(access.Operate, "Silence", "alerts/silence", with(nil, "key", a.Key)).asking()
		}
		rows = append(rows, row)
	}
	return rows, ""
}

// dueByTenant counts the tasks that should have started, longest wait first. One outside its job's window is not among them.
func dueByTenant(groups []task.Group) []lateTenant {
	tenants := map[string]lateTenant{}
	for i := range groups {
		if g := &groups[i]; g.States.Ready > 0 && g.Keys[reasonKey] != string(task.ReasonWindow) {
			name := g.Keys[detailKey]
			tenants[name] = lateTenant{name, tenants[name].Count + g.States.Ready, earlier(tenants[name].OldestDue, g.OldestDue)}
		}
	}
	return slices.SortedFunc(maps.Values(tenants), func(a, b lateTenant) int {
		return cmp.Or(a.OldestDue.Compare(b.OldestDue), cmp.Compare(a.Name, b.Name))
	})
}

// judge answers "is anything late?".
func (v *visit) judge(due []lateTenant, alerts []alertRow) verdict {
	answer := verdict{Tone: "good", Headline: "Nothing is late"}
	if len(due) == 0 {
		answer.Detail = "No task is waiting for its turn." + v.nextRun()
	} else {
		tasks, oldest := 0, time.Since(due[0].OldestDue)
		for _, t := range due {
			tasks += t.Count
		}
		answer.Detail = count(tasks, "task") + " due and waiting"
		if len(due) > 1 {
			answer.Detail += ", across " + count(len(due), "tenant")
		}
		answer.Detail += fmt.Sprintf(". The oldest was due at %s.", clock(due[0].OldestDue, v.zone()))
		if answer.Headline = "Nothing is more than a minute late"; oldest >= lateAfter {
			answer.Tone, answer.Headline = "warning", "Work is running up to "+rough(oldest)+" late"
		}
	}
	if len(alerts) > 0 {
		if answer.Tone == "good" {
			answer.Headline, answer.Detail = count(len(alerts), "alert")+" firing", answer.Headline+". "+answer.Detail
		}
		answer.Tone = string(cmp.Or(alerts[0].Severity, alert.Warning))
	}
	if !v.unscoped.Health().Store.Reachable {
		answer.Tone, answer.Headline = "critical", "Nothing can start without the store"
	}
	return answer
}

// nextRun is a sentence with a space before it, or empty if no run is known of.
func (v *visit) nextRun() string {
	schedules, _ := v.scoped.Schedules(v.ctx) // the verdict stands without it
	schedules = slices.DeleteFunc(schedules, func(s task.ScheduleStats) bool { return s.Paused || len(s.Next) == 0 })
	if len(schedules) == 0 {
		return ""
	}
	s := slices.MinFunc(schedules, func(a, b task.ScheduleStats) int { return a.Next[0].Compare(b.Next[0]) })
	return fmt.Sprintf(" Next run: %s at %s, %s.", s.Name, clock(s.Next[0], v.zone()), relative(s.Next[0]))
}
