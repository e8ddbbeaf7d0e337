package schedule

import (
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// MaxCounted is where Between may stop counting.
	MaxCounted = 10_000
	// searchDays reaches every year that a cron expression can name.
	searchDays = 131 * 366
)

// Timetable is the slots of one rule in one zone. It is immutable and safe for
// concurrent use. The times that it returns are in its Zone.
type Timetable struct {
	rule           *rule
	zone           *time.Location
	calendar       *Calendar // nil: none
	calendarName   string
	onHoliday      OnHoliday
	period         PeriodKind // set only where it decides how slots move
	periodZone     *time.Location
	startAt, endAt time.Time

	series      series // the slots, when no day needs a look of its own
	fingerprint uint64
}

// finish works out the fields that follow from the others.
func (t *Timetable) finish() {
	if t.calendar == nil {
		if every, ok := t.rule.times.(interval); ok && t.rule.days == nil {
			t.series = every
		} else if t.rule.whole != nil {
			t.series = t.rule.whole
		}
	}
	t.fingerprint = xxhash.Sum64(fmt.Appendf(nil, "%s|%s|%q|%s|%s|%d|%d", t.rule.key(), t.zone,
		t.calendarName, t.onHoliday, t.period, t.startAt.UnixMilli(), t.endAt.UnixMilli()))
}

// Fingerprint identifies the rule, zone, bounds and choice of calendar, across
// reloads and processes. The calendar's rows are no part of it.
func (t *Timetable) Fingerprint() uint64 { return t.fingerprint }

// Zone returns the zone that the slots follow, or UTC when they need none.
func (t *Timetable) Zone() *time.Location { return t.zone }

// FixedDelay returns the wait between one run's end and the next one's start.
// When it is not zero there are no slots to find: the caller times the runs.
func (t *Timetable) FixedDelay() time.Duration { return t.rule.fixedDelay }

// Allows returns at, or start_at if that is later, or the zero time after end_at.
func (t *Timetable) Allows(at time.Time) time.Time {
	if !t.endAt.IsZero() && at.After(t.endAt) {
		return time.Time{}
	}
	return later(at, t.startAt).In(t.zone)
}

// Next returns the first slot strictly later than after, or the zero time.
func (t *Timetable) Next(after time.Time) time.Time {
	slot := t.next(later(after, t.startAt.Add(-time.Nanosecond)))
	if slot.IsZero() {
		return slot
	}
	return t.Allows(slot)
}

// next is Next without start_at and end_at.
func (t *Timetable) next(after time.Time) time.Time {
	switch {
	case t.series != nil:
		return t.series.Next(after, t.zone)
	case t.rule.times == nil:
		return time.Time{}
	}
	// Yesterday's window may still be open.
	from := dateOf(after.In(t.zone)) - 1
	for d := from; d < from+searchDays; d++ {
		if t.firesOn(d) {
			if slot := t.rule.times.next(d, after, t.zone); !slot.IsZero() {
				return slot
			}
		}
	}
	return time.Time{}
}

// Prev returns the last slot strictly earlier than before, or the zero time.
// It ignores start_at, so that the first period has a start.
func (t *Timetable) Prev(before time.Time) time.Time {
	if !t.endAt.IsZero() {
		before = earlier(before, t.endAt.Add(time.Nanosecond))
	}
	switch {
	case t.series != nil:
		return t.series.Prev(before, t.zone)
	case t.rule.times == nil:
		return time.Time{}
	}
	// Clocks turned back at midnight show today again after tomorrow has begun.
	from := dateOf(before.In(t.zone)) + 1
	for d := from; d > from-searchDays; d-- {
		if t.firesOn(d) {
			if slot := t.rule.times.prev(d, before, t.zone); !slot.IsZero() {
				return slot
			}
		}
	}
	return time.Time{}
}

// Between looks at the slots later than after, up to and including through. It
// returns the first, the last keep in ascending order, and how many there are.
// A total of MaxCounted or more may be only a lower bound.
func (t *Timetable) Between(after, through time.Time, keep int) (first time.Time, last []time.Time, total int) {
	first = t.Next(after)
	if first.IsZero() || first.After(through) {
		return time.Time{}, nil, 0
	}
	slot := t.Prev(through.Add(time.Nanosecond))
	limit, exact := max(keep, MaxCounted), 0
	if every, ok := t.series.(interval); ok {
		limit, exact = keep, int(every.index(slot)-every.index(first))+1
	}
	for ; total < limit && !slot.Before(first); slot = t.Prev(slot) {
		if total++; total <= keep {
			last = append(last, slot)
		}
	}
	slices.Reverse(last)
	return first, last, max(total, exact)
}

// String says the timetable in words: "at 17:00 on Monday to Friday (Europe/Berlin)".
func (t *Timetable) String() string {
	words := t.rule.words()
	if t.rule.needsZone || t.zone.String() != "UTC" {
		words += " (" + t.zone.String() + ")"
	}
	switch t.onHoliday {
	case HolidaySkip:
		words += ", except on holidays in " + t.calendarName
	case HolidayNext, HolidayPrevious:
		words += fmt.Sprintf(", moved to the %s working day from holidays in %s", t.onHoliday, t.calendarName)
	}
	if !t.startAt.IsZero() {
		words += ", from " + t.startAt.In(t.zone).Format(time.RFC3339)
	}
	if !t.endAt.IsZero() {
		words += ", until " + t.endAt.In(t.zone).Format(time.RFC3339)
	}
	return words
}
