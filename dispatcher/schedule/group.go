package schedule

import (
	"cmp"
	"errors"
	"time"
)

// grouper sorts the tenants of one schedule into groups.
type grouper struct {
	*compiler
	schedule *Schedule
	base     *rule

	rules     map[string]*rule // by the key of an override
	bySetting map[setting]*Group
	byResult  map[result]*Group // joins settings that are spelled differently
}

// setting is all that a tenant brings to a schedule.
type setting struct {
	rule           *rule
	zone, calendar string
}

type result struct {
	fingerprint uint64
	zone        string
}

func (g *grouper) add(t *Tenant) {
	override, overridden := t.Overrides[g.schedule.Name]
	if override.Disabled || g.full() {
		return
	}
	key := setting{g.base, t.Timezone, t.Calendar}
	if overridden {
		if key.rule = g.overriddenRule(override.When, t.Name); key.rule == nil {
			return
		}
	}
	group, known := g.bySetting[key]
	if !known {
		// A fault here is one that many tenants share: the first stands for all.
		group = g.groupFor(key, g.reporter(g.schedule.Name, t.Name))
		g.bySetting[key] = group
	}
	if group != nil {
		group.Tenants = append(group.Tenants, t.Name)
	}
}

// overriddenRule returns nil after reporting a fault. Faults are not cached,
// so that each tenant who has one is named.
func (g *grouper) overriddenRule(w When, tenant string) *rule {
	key := w.key()
	if r := g.rules[key]; r != nil {
		return r
	}
	fail, before := g.reporter(g.schedule.Name, tenant), len(g.errs)
	w.checkAlone(fail)
	r := parseRule(w.over(g.schedule.When), fail)
	if len(g.errs) > before {
		return nil
	}
	g.rules[key] = r
	return r
}

// groupFor returns nil when the setting has a fault.
func (g *grouper) groupFor(key setting, fail report) *Group {
	s, before := g.schedule, len(g.errs)
	t := &Timetable{rule: key.rule, zone: time.UTC, calendarName: s.Calendar, startAt: s.StartAt, endAt: s.EndAt}
	// A tenant's holidays stop its reports, not the upkeep that runs all day.
	if s.Calendar == "" && (key.rule.needsZone || s.OnHoliday != "") {
		t.calendarName = key.calendar
	}
	if t.calendar = g.in.Calendars[t.calendarName]; t.calendar != nil {
		t.onHoliday = cmp.Or(s.OnHoliday, key.rule.defaultOnHoliday(s.Period))
		key.rule.checkHolidays(t.onHoliday, fail)
	}
	if t.onHoliday == HolidayPrevious {
		t.period = s.Period
	}

	slotZone, periodZone := cmp.Or(s.Timezone, key.zone, g.in.Timezone), cmp.Or(key.zone, s.Timezone, g.in.Timezone, "UTC")
	local := key.rule.needsZone || t.calendar != nil
	if slotZone == "" && (local || s.Period.IsCalendar()) {
		fail("timezone", ErrNoZone)
	}
	// A zone that does not load was reported where it was named.
	zone, err := LoadZone(periodZone)
	// Even an hourly cron follows a zone if there is one: some are off by half an hour.
	if err == nil && slotZone != "" && (local || key.rule.whole != nil) {
		t.zone, err = LoadZone(slotZone)
	}
	if err != nil || len(g.errs) > before {
		return nil
	}
	t.periodZone = zone
	t.finish()

	same := result{t.fingerprint, periodZone}
	if g.byResult[same] == nil {
		g.byResult[same] = &Group{Schedule: s, Timetable: t, Zone: zone}
		g.plan.Groups = append(g.plan.Groups, g.byResult[same])
	}
	return g.byResult[same]
}

// checkHolidays reports a rule that cannot follow a calendar in that way.
func (r *rule) checkHolidays(onHoliday OnHoliday, fail report) {
	if r.fixedDelay != 0 {
		fail("calendar", errors.New("cannot be used with fixed_delay"))
	}
	if !r.canMove() && (onHoliday == HolidayNext || onHoliday == HolidayPrevious) {
		fail("on_holiday", errors.New("only the slots of at and cron can move; with every, use skip"))
	}
}

func (r *rule) canMove() bool {
	switch r.times.(type) {
	case interval, windowTimes:
		return false
	}
	return true
}

// defaultOnHoliday moves a slot whose period no later slot would report.
func (r *rule) defaultOnHoliday(period PeriodKind) OnHoliday {
	if period.IsWhole() && r.canMove() {
		return HolidayNext
	}
	return HolidaySkip
}
