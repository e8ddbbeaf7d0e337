package schedule

import (
	"slices"
	"time"
)

// names reports whether the rule asks for d, holiday or not. A rule for every
// Monday to Friday means working days, so it asks for make-up days too.
func (t *Timetable) names(d date) bool {
	days := t.rule.days
	return days == nil || days.FiresOn(d.utc()) ||
		t.calendar != nil && t.calendar.isMakeUp(d) && days.FiresOnWorkweek(d.utc())
}

// firesOn reports whether d has slots, its own or a holiday's.
func (t *Timetable) firesOn(d date) bool {
	if t.calendar != nil && t.calendar.isHoliday(d) {
		return false
	}
	return t.names(d) || len(t.movedTo(d)) > 0
}

// receives reports whether a holiday's slots may land on d. A weekend day on
// which the rule fires anyway counts, so that no slot overtakes another.
func (t *Timetable) receives(d date) bool {
	return t.calendar.isWorking(d) || !t.calendar.isHoliday(d) && t.names(d)
}

// movedTo returns the holidays whose slots land on d, ascending.
func (t *Timetable) movedTo(d date) []date {
	if t.calendar == nil || t.onHoliday == HolidaySkip || !t.receives(d) {
		return nil
	}
	var moved []date
	for _, step := range []date{-1, 1} {
		for from := d + step; !t.receives(from); from += step {
			if t.names(from) && t.destination(from) == d {
				moved = append(moved, from)
			}
		}
	}
	slices.Sort(moved)
	return moved
}

// destination returns the day that a holiday's slots move to.
func (t *Timetable) destination(holiday date) date {
	nearest := func(step date) date {
		d := holiday + step
		for !t.receives(d) {
			d += step
		}
		return d
	}
	if t.onHoliday == HolidayPrevious {
		// September's report cannot be made on 30 September: it goes forward.
		if d := nearest(-1); !t.period.IsCalendar() || t.canReport(holiday, d) {
			return d
		}
	}
	return nearest(1)
}

// canReport reports whether the periods of a holiday's slots are all ready by the
// first slot on d. They are in a zone of their own, where the date may be another.
func (t *Timetable) canReport(holiday, d date) bool {
	first := t.rule.times.next(d, d.at(0, t.zone).Add(-time.Nanosecond), t.zone)
	last := t.rule.times.prev(holiday, (holiday+1).at(0, t.zone), t.zone)
	return dateOf(first.In(t.periodZone)) >= t.period.readyOn(dateOf(last.In(t.periodZone)))
}
