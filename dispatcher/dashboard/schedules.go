package dashboard

import (
	"time"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

type schedulesData struct {
	Config    *wire.ConfigStatus
	Schedules []scheduleCard
}

type scheduleCard struct {
	task.ScheduleStats
	// Upcoming is Next in the schedule's own zone.
	Upcoming []slot
	// Latest is the group, by schedule and state, that holds its newest task.
	Latest  *task.Group
	Counts  task.Counts
	Buttons []*button
}

type slot struct {
	At    time.Time
	Clock string
}

func (v *visit) schedulesPage() error {
	schedules, err := v.scoped.Schedules(v.ctx)
	if err != nil {
		return err
	}
	groups, err := v.summarize(nil, task.BySchedule, task.ByState)
	if err != nil {
		return err
	}
	latest, tallies := map[string]*task.Group{}, map[string]task.Tally{}
	for i := range groups {
		g, name := &groups[i], groups[i].Keys[0]
		if latest[name] == nil || g.Newest.String() > latest[name].Newest.String() {
			latest[name] = g
		}
		tally := tallies[name]
		for _, state := range task.States() {
			tally[state] += g.States.Of(state)
		}
		tallies[name] = tally
	}
	data := schedulesData{Config: v.configStatus()}
	for _, s := range schedules {
		tally := tallies[s.Name]
		card := scheduleCard{ScheduleStats: s, Latest: latest[s.Name], Counts: tally.Counts(), Buttons: []*button{
			v.button(access.Operate, "Run now", "schedules/run", with(nil, "name", s.Name)).asking(),
			v.button(access.Operate, "Backfill", "schedules/backfill", with(nil, "name", s.Name)).asking(),
			v.pauseButton(task.ScopeSchedule, s.Name, s.Paused),
		}}
		zone, err := time.LoadLocation(s.Zone)
		if err != nil || s.Zone == "" {
			zone = v.zone()
		}
		for _, at := range s.Next {
			card.Upcoming = append(card.Upcoming, slot{at, clock(at, zone)})
		}
		data.Schedules = append(data.Schedules, card)
	}
	v.render(page{Title: "Schedules", Section: "Schedules", Live: true, template: "schedules.html"}, data)
	return nil
}
