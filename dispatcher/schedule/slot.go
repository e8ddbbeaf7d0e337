package schedule

import (
	"math/bits"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/dispatcher/task"
)

const maxDefaultJitter = 5 * time.Minute

// Slot is what all the tenants of a group share in one firing.
type Slot struct {
	At time.Time
	// Period is the calendar period or, for SinceLast, the span from the slot
	// before. It is in the group's Zone.
	Period task.Period
	// Jitter bounds Delay.
	Jitter time.Duration
	// MovedFrom lists the slots on holidays that this one stands for, ascending.
	MovedFrom []time.Time

	seed uint64
}

// Slot describes the firing at slot, which for a manual run may be any time.
func (g *Group) Slot(slot time.Time) Slot {
	t := g.Timetable
	s := Slot{At: slot, seed: mix(xxhash.Sum64String(g.Schedule.Name) + mix(uint64(slot.UnixMilli())))} //nolint:gosec // only the bits matter
	local := slot.In(t.zone)
	for _, holiday := range t.movedTo(dateOf(local)) {
		s.MovedFrom = append(s.MovedFrom, holiday.at(clockOf(local), t.zone))
	}

	gap := t.FixedDelay()
	if next := t.next(slot); !next.IsZero() {
		gap = next.Sub(slot)
	}
	switch {
	case g.Schedule.Jitter != nil:
		s.Jitter = *g.Schedule.Jitter
	case gap == 0:
		s.Jitter = maxDefaultJitter
	default:
		s.Jitter = min(maxDefaultJitter, gap/10)
	}

	if g.Schedule.Period.IsCalendar() {
		s.Period = g.calendarPeriod(s)
		return s
	}
	start := t.Prev(slot)
	if start.IsZero() {
		start = slot.Add(-gap)
	}
	s.Period = task.Period{Start: start.In(g.Zone), End: slot.In(g.Zone)}
	return s
}

// calendarPeriod gives a moved slot the period that it had on its holiday, and
// slots that landed together all of theirs, so that moving loses no day.
func (g *Group) calendarPeriod(s Slot) task.Period {
	first, last := s.At, s.At
	if n := len(s.MovedFrom); n > 0 {
		first, last = s.MovedFrom[0], s.MovedFrom[n-1]
		if t := g.Timetable; t.names(dateOf(s.At.In(t.zone))) {
			first, last = earlier(first, s.At), later(last, s.At)
		}
	}
	kind := g.Schedule.Period
	start, end := kind.days(dateOf(last.In(g.Zone)))
	if !kind.isToDate() {
		start, _ = kind.days(dateOf(first.In(g.Zone)))
		last = end.at(0, g.Zone)
	}
	// No period reaches past its slot, into data that does not exist yet.
	last = earlier(last, s.At).In(g.Zone)
	return task.Period{Start: earlier(start.at(0, g.Zone), last), End: last}
}

// IsWhole reports whether the period is a day, week or month that has ended.
func (k PeriodKind) IsWhole() bool { return k.IsCalendar() && !k.isToDate() }

func (k PeriodKind) isToDate() bool { return k == DayToDate || k == MonthToDate }

// days returns the first day of the calendar period of a slot on d, and the
// day at whose start, or for a to-date period in whose course, it ends.
func (k PeriodKind) days(d date) (start, end date) {
	switch k {
	case PreviousDay:
		return d - 1, d
	case PreviousWeek:
		return d.monday() - 7, d.monday()
	case PreviousMonth:
		return (d.firstOfMonth() - 1).firstOfMonth(), d.firstOfMonth()
	case MonthToDate:
		return d.firstOfMonth(), d
	default:
		return d, d
	}
}

// readyOn returns the first day on which the period of a slot on d can be reported.
func (k PeriodKind) readyOn(d date) date {
	start, end := k.days(d)
	if k.isToDate() {
		return start
	}
	return end
}

// Delay returns how long after the slot a tenant's task is due: whole
// milliseconds, uniform in [0, Jitter). It is a hash of schedule, slot and
// tenant, so every replica and every forecast finds the same one.
func (s Slot) Delay(tenant string) time.Duration {
	delay, _ := bits.Mul64(mix(s.seed^xxhash.Sum64String(tenant)), uint64(s.Jitter)) //nolint:gosec // Jitter is not negative
	return time.Duration(delay).Truncate(time.Millisecond)                           //nolint:gosec // delay is less than Jitter
}

// mix is the finaliser of SplitMix64: each bit in changes half the bits out.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
