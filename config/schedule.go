package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/config/internal/calendar"
	"github.com/weir/weir/config/internal/strict"
	"github.com/weir/weir/config/tenants"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// Schedule is an entry of "schedules".
type Schedule struct {
	Job     string   `yaml:"job" doc:"The job that it runs."`
	Tenants []string `yaml:"tenants" doc:"all, or a list. Left out: one task with no tenant."`
	tenants.When
	Timezone  string              `yaml:"timezone" doc:"Left out: each tenant's, else the file's."`
	Jitter    *time.Duration      `yaml:"jitter" zero:"ok" doc:"The bound of each task's random delay. Default 5m, or a tenth of the gap between slots."`
	Period    schedule.PeriodKind `yaml:"period" enum:"since_last,previous_day,previous_week,previous_month,day_to_date,month_to_date" doc:"The span that a task covers. Default since_last."`
	Deadline  time.Duration       `yaml:"deadline" doc:"Alerts when a run will not end this long after its slot."`
	Calendar  string              `yaml:"calendar" doc:"Its holidays. Left out: each tenant's."`
	OnHoliday schedule.OnHoliday  `yaml:"on_holiday" enum:"skip,next,previous" doc:"What becomes of a slot on a holiday. Default skip, or next with a previous_ period."`
	OnFull    task.OnFull         `yaml:"on_full" enum:"overflow,reject" doc:"What becomes of a task whose lane is at max_depth. Default overflow."`
	CatchUp   schedule.CatchUp    `yaml:"catch_up" enum:"once,all,skip" doc:"What becomes of missed slots. Default once, or all with a calendar period."`
	Overlap   schedule.Overlap    `yaml:"overlap" enum:"queue,skip,replace,allow" doc:"What a slot does while the run before has not ended. Default queue."`
	StartAt   string              `yaml:"start_at" doc:"No slot before this date or time."`
	EndAt     string              `yaml:"end_at" doc:"No slot after this time, or after the end of this date."`
	Payload   json.RawMessage     `yaml:"payload" doc:"The payload of each task."`
}

func (l *loader) readSchedules() {
	for name, s := range sorted(l.Schedules) {
		at := strict.Path{"schedules", name}
		if s.Job != "" {
			l.refer(at.With("job"), "job", s.Job, l.Jobs)
		}
		out := schedule.Schedule{
			Name: name, Job: s.Job, Tenants: s.Tenants, When: s.Rule(), Timezone: s.Timezone, Jitter: s.Jitter,
			Period: s.Period, CatchUp: s.CatchUp, Overlap: s.Overlap, RejectWhenFull: s.OnFull == task.Reject,
			Deadline: s.Deadline, Calendar: s.Calendar, OnHoliday: s.OnHoliday, Payload: s.Payload,
		}
		// A list of one tenant called "all" has brackets, and so no text of its own.
		switch word, _ := l.doc.Text(at.With("tenants")); {
		case word != "" && len(s.Tenants) == 1 && strings.EqualFold(s.Tenants[0], "all"):
			out.AllTenants, out.Tenants = true, nil
		case word != "" && len(s.Tenants) == 1 && strings.Contains(s.Tenants[0], ","):
			l.doc.Report(at.With("tenants"), "write a list in brackets, like [acme, globex]")
		case len(s.Tenants) == 1 && strings.EqualFold(s.Tenants[0], "all") && !l.hasTenant(s.Tenants[0]):
			l.doc.Report(at.With("tenants"), `for every tenant, write "tenants: all" without brackets`)
		case s.Tenants != nil && len(s.Tenants) == 0:
			l.doc.Report(at.With("tenants"), "the list is empty; leave it out for one task with no tenant")
		}
		if s.OnHoliday == schedule.HolidaySkip && s.Period.IsWhole() {
			l.warn(at.With("on_holiday"), "the %s of a slot on a holiday will never be reported; with next, the following working day reports it", s.Period)
		}
		var err error
		zone := cmp.Or(s.Timezone, l.Timezone)
		out.StartAt, _, err = ParseTime(s.StartAt, zone)
		l.report(at.With("start_at"), err)
		_, out.EndAt, err = ParseTime(s.EndAt, zone)
		l.report(at.With("end_at"), err)
		l.schedules = append(l.schedules, out)
	}
}

func (l *loader) hasTenant(name string) bool {
	_, declared := l.Tenants[name]
	return declared
}

// ParseTime reads a time in RFC 3339, or like 2027-01-25 17:00 or 2027-01-25 in the
// named zone. first and last are the same, but for a date, which lasts all day.
// Empty text gives zero times.
func ParseTime(text, zoneName string) (first, last time.Time, err error) {
	if text == "" {
		return first, last, nil
	}
	spaced := strings.NewReplacer("T", " ", "/", "-").Replace(strings.TrimSpace(text))
	for _, layout := range []string{"2006-1-2 15:04:05Z07:00", "2006-1-2 15:04Z07:00", "2006-1-2 15:04:05Z0700", "2006-1-2 15:04:05Z07"} {
		if t, err := time.Parse(layout, spaced); err == nil {
			return t, t, nil
		}
	}
	for _, layout := range []string{"2006-1-2", "2006-1-2 15:04", "2006-1-2 15:04:05"} {
		wall, err := time.Parse(layout, spaced)
		if err != nil {
			continue
		}
		if zoneName == "" {
			return first, last, errors.New("a time zone is needed; set timezone, or write an offset like 2027-01-25T17:00:00+01:00")
		}
		zone, err := schedule.LoadZone(zoneName)
		if err != nil {
			return first, last, err
		}
		clock := schedule.Clock(wall.Sub(wall.Truncate(24 * time.Hour)))
		if first = clock.On(wall, zone); strings.Contains(layout, ":") {
			return first, first, nil
		}
		return first, clock.On(wall.AddDate(0, 0, 1), zone).Add(-time.Millisecond), nil
	}
	return first, last, fmt.Errorf("%.40q is not a time; write it like 2027-01-25, 2027-01-25 17:00 or 2027-01-25T17:00:00+01:00", text)
}

// CalendarsRunningOut returns the last day of each calendar that ends within a month of now, or has ended.
func (c *Config) CalendarsRunningOut(now time.Time) map[string]time.Time {
	ending := map[string]time.Time{}
	for name, days := range c.calendars {
		if days.RunsOut(now) {
			ending[name] = days.LastDay()
		}
	}
	return ending
}

func (l *loader) readCalendars() {
	l.calendars = make(map[string]*schedule.Calendar, len(l.Calendars))
	for name, c := range sorted(l.Calendars) {
		at := strict.Path{"calendars", name, "csv"}
		// A stand-in keeps those that name a broken calendar from being blamed too.
		l.calendars[name] = new(schedule.Calendar)
		data, ok := l.readCSV(at, c.CSV)
		if !ok {
			continue
		}
		days, err := calendar.Read(l.shown(c.CSV), data)
		if err != nil {
			l.report(at, err)
			continue
		}
		if l.calendars[name] = days; days.RunsOut(time.Now()) {
			l.warn(at, "its last day is %s; add the next year's holidays", days.LastDay().Format(time.DateOnly))
		}
	}
}
