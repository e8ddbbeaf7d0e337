package schedule

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Input is everything that decides who runs when.
type Input struct {
	Schedules []Schedule
	Tenants   []Tenant
	Calendars map[string]*Calendar
	// Timezone is the zone of last resort. Empty is none.
	Timezone string
}

// Plan is a checked Input. It must not be changed.
type Plan struct {
	// Groups follows the order of the schedules, then of each one's tenants.
	Groups []*Group
}

// Group is the tenants of one schedule that share a timetable and a zone.
type Group struct {
	// Schedule has its defaults filled in: Period, CatchUp and Overlap are never empty.
	Schedule  *Schedule
	Timetable *Timetable
	// Zone is the zone of the periods: the tenants', else the schedule's, else
	// the Input's, else UTC.
	Zone *time.Location
	// Tenants is the one name "" for a schedule that has no tenants.
	Tenants []string
}

// Compile checks an Input and works out its timetables, in time linear in the
// number of tenants. Its error joins an *Error for each fault, up to 50.
func Compile(in Input) (*Plan, error) {
	c := &compiler{in: in, tenants: make(map[string]*Tenant, len(in.Tenants)), plan: &Plan{}}
	c.checkZone(in.Timezone, c.reporter("", ""))
	names := make(map[string]bool, len(in.Schedules))
	for _, s := range in.Schedules {
		if names[s.Name] {
			c.reporter(s.Name, "")("name", errDuplicate)
		}
		names[s.Name] = true
	}
	for i := 0; i < len(in.Tenants) && !c.full(); i++ {
		c.addTenant(&in.Tenants[i], names)
	}
	for _, s := range in.Schedules {
		c.addSchedule(s)
	}
	if c.full() {
		c.errs = append(c.errs[:maxErrors], &Error{Err: errTooMany})
	}
	if len(c.errs) > 0 {
		return nil, errors.Join(c.errs...)
	}
	return c.plan, nil
}

var (
	errDuplicate = errors.New("is listed twice")
	errMissing   = errors.New("is missing")
)

type compiler struct {
	in      Input
	tenants map[string]*Tenant
	plan    *Plan
	errs    []error
}

func (c *compiler) full() bool { return len(c.errs) > maxErrors }

func (c *compiler) reporter(schedule, tenant string) report {
	return func(field string, err error) {
		if err != nil && !c.full() {
			c.errs = append(c.errs, &Error{Schedule: schedule, Tenant: tenant, Field: field, Err: err})
		}
	}
}

func (c *compiler) checkZone(name string, fail report) {
	if name != "" {
		_, err := LoadZone(name)
		fail("timezone", err)
	}
}

func (c *compiler) checkCalendar(name string, fail report) {
	if name != "" && c.in.Calendars[name] == nil {
		fail("calendar", fmt.Errorf("there is no calendar %q", name))
	}
}

func (c *compiler) addTenant(t *Tenant, schedules map[string]bool) {
	fail := c.reporter("", t.Name)
	if t.Name == "" {
		fail("tenants", errors.New("a tenant has no name"))
		return
	}
	if c.tenants[t.Name] != nil {
		fail("name", errDuplicate)
	}
	c.tenants[t.Name] = t
	c.checkZone(t.Timezone, fail)
	c.checkCalendar(t.Calendar, fail)
	for _, name := range slices.Sorted(maps.Keys(t.Overrides)) {
		if !schedules[name] {
			c.reporter(name, t.Name)("", errors.New("there is no such schedule to override"))
		}
	}
}

// resolve checks the settings of s other than its rule, and fills in defaults.
func (c *compiler) resolve(s *Schedule, fail report) {
	var err error
	s.Period, err = parseChoice(s.Period, SinceLast, PreviousDay, PreviousWeek, PreviousMonth, DayToDate, MonthToDate)
	fail("period", err)
	s.CatchUp, err = parseChoice(s.CatchUp, CatchUpOnce, CatchUpAll, CatchUpSkip)
	fail("catch_up", err)
	s.Overlap, err = parseChoice(s.Overlap, OverlapQueue, OverlapSkip, OverlapReplace, OverlapAllow)
	fail("overlap", err)
	s.OnHoliday, err = parseChoice(s.OnHoliday, HolidaySkip, HolidayNext, HolidayPrevious)
	fail("on_holiday", err)
	c.checkZone(s.Timezone, fail)
	c.checkCalendar(s.Calendar, fail)
	fail("deadline", checkSpan(s.Deadline))
	if s.Jitter != nil {
		fail("jitter", checkSpan(*s.Jitter))
	}

	for _, check := range []struct {
		bad   bool
		field string
		err   error
	}{
		{s.Name == "", "name", errMissing},
		{s.Job == "", "job", errMissing},
		{len(s.kinds()) == 0, "at", errors.New("say when it runs, with at, cron, every or fixed_delay")},
		{s.AllTenants && len(s.Tenants) > 0, "tenants", errors.New("is either all or a list, not both")},
		{slices.Contains(s.Tenants, ""), "tenants", errors.New("has an empty name")},
		{s.StartAt.Year() >= lastYear, "start_at", fmt.Errorf("must be before the year %d", lastYear)},
		{!s.EndAt.IsZero() && s.EndAt.Before(s.StartAt), "end_at", errors.New("is before start_at")},
		{s.OnHoliday != "" && s.Calendar == "" && len(c.in.Calendars) == 0, "on_holiday", errors.New("needs a calendar")},
		{len(s.Payload) > 0 && !json.Valid(s.Payload), "payload", errors.New("is not valid JSON")},
	} {
		if check.bad {
			fail(check.field, check.err)
		}
	}

	s.Period, s.Overlap = cmp.Or(s.Period, SinceLast), cmp.Or(s.Overlap, OverlapQueue)
	if s.Period.IsCalendar() {
		s.CatchUp = cmp.Or(s.CatchUp, CatchUpAll)
	}
	s.CatchUp = cmp.Or(s.CatchUp, CatchUpOnce)
	// The plan outlives the call, so it shares nothing that the caller may change.
	s.Payload, s.Tenants, s.At, s.Days = slices.Clone(s.Payload), slices.Clone(s.Tenants), slices.Clone(s.At), slices.Clone(s.Days)
	if s.Jitter != nil {
		s.Jitter = new(*s.Jitter)
	}
}

func (c *compiler) addSchedule(s Schedule) {
	fail, before := c.reporter(s.Name, ""), len(c.errs)
	c.resolve(&s, fail)
	s.checkAlone(fail)
	base := parseRule(s.When, fail)
	if len(c.errs) == before && s.Calendar != "" {
		base.checkHolidays(s.OnHoliday, fail)
	}
	if len(c.errs) > before {
		return // each tenant would only repeat these
	}
	g := &grouper{
		compiler: c, schedule: &s, base: base,
		rules: map[string]*rule{}, bySetting: map[setting]*Group{}, byResult: map[result]*Group{},
	}
	switch {
	case s.AllTenants:
		for i := range c.in.Tenants {
			g.add(&c.in.Tenants[i])
		}
	case len(s.Tenants) == 0:
		g.add(&Tenant{})
	default:
		seen := make(map[string]bool, len(s.Tenants))
		for _, name := range s.Tenants {
			if seen[name] {
				fail("tenants", fmt.Errorf("%q %w", name, errDuplicate))
			}
			seen[name] = true
			g.add(cmp.Or(c.tenants[name], &Tenant{Name: name}))
		}
	}
}
