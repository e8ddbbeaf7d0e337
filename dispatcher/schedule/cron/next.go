package cron

import (
	"math"
	"time"
)

// The search runs on wall seconds: what a clock in the zone shows, counted as
// if it were UTC. Between two changes of the clocks, that is Unix time plus a
// constant, so each such stretch is searched in one step.

type direction int

const (
	forward  direction = 1
	backward direction = -1
)

const (
	secondsPerDay = 24 * 60 * 60
	// searchMonths spans every year that can be named, and far more than the
	// 40 years that may part two leap days on the same weekday.
	searchMonths = (maxYear - minYear + 2) * 12
)

// Next returns the first time in zone that is strictly later than after, or
// the zero time when there is none.
func (e *Expr) Next(after time.Time, zone *time.Location) time.Time {
	for t := after.Unix() + 1; !e.never; {
		s := stretchAt(t, zone)
		from := max(t+s.offset, e.firstWall(s))
		if t == s.start {
			from = e.firstWall(s)
		}
		wall, ok := e.seek(from, forward)
		if ok && wall-s.offset < s.end {
			return s.instant(wall, zone)
		}
		if !ok && s.end > t+secondsPerDay {
			break // no clock is turned back far enough to bring a match again
		}
		t = s.end
	}
	return time.Time{}
}

// Prev returns the last time in zone that is strictly earlier than before, or
// the zero time when there is none.
func (e *Expr) Prev(before time.Time, zone *time.Location) time.Time {
	for t := before.Add(-time.Nanosecond).Unix(); !e.never; {
		s := stretchAt(t, zone)
		wall, ok := e.seek(t+s.offset, backward)
		if ok && wall >= e.firstWall(s) {
			return s.instant(wall, zone)
		}
		if !ok && s.start < t-secondsPerDay {
			break
		}
		t = s.start - 1
	}
	return time.Time{}
}

// stretch is a span of Unix time, from start up to end, with one UTC offset.
type stretch struct {
	start, end           int64
	offset, offsetBefore int64
}

func stretchAt(unix int64, zone *time.Location) stretch {
	t := time.Unix(unix, 0).In(zone)
	_, offset := t.Zone()
	s := stretch{start: math.MinInt64 / 2, end: math.MaxInt64 / 2, offset: int64(offset), offsetBefore: int64(offset)}
	start, end := t.ZoneBounds()
	if !start.IsZero() {
		_, before := start.Add(-time.Second).Zone()
		s.start, s.offsetBefore = start.Unix(), int64(before)
	}
	if !end.IsZero() {
		s.end = end.Unix()
	}
	if s.end <= unix {
		// Where a zone follows a yearly rule, ZoneBounds may take every year to have 365 days, so the last day
		// of a leap year lies past its own end. Go 1.27.5 does not, but go.mod allows earlier (go.dev/issue/81583).
		s.end += secondsPerDay
	}
	return s
}

// instant returns the time at which wall is shown, or the end of the gap that skips it.
func (s stretch) instant(wall int64, zone *time.Location) time.Time {
	return time.Unix(max(wall-s.offset, s.start), 0).In(zone)
}

// firstWall returns the earliest wall second that fires within s. That takes
// in a gap before s, and leaves out a second pass unless e fires in both.
func (e *Expr) firstWall(s stretch) int64 {
	if e.bothPasses {
		return s.start + min(s.offset, s.offsetBefore)
	}
	return s.start + s.offsetBefore
}

// seek returns the nearest matching wall second in a direction, wall included.
func (e *Expr) seek(wall int64, dir direction) (int64, bool) {
	t := time.Unix(wall, 0).UTC()
	if e.FiresOn(t) {
		hour, minute, second := t.Clock()
		if clock, ok := e.seekClock(hour, minute, second, dir); ok {
			return wall - int64(hour*3600+minute*60+second) + int64(clock), true
		}
	}
	day, ok := e.seekDay(t.AddDate(0, 0, int(dir)), dir)
	if !ok {
		return 0, false
	}
	return day.Unix() + int64(e.hours.first(dir)*3600+e.minutes.first(dir)*60+e.seconds.first(dir)), true
}

// seekClock returns the nearest matching second of the same day.
func (e *Expr) seekClock(hour, minute, second int, dir direction) (int, bool) {
	if e.hours.has(hour) {
		if s, ok := e.seconds.seek(second, dir); ok && e.minutes.has(minute) {
			return hour*3600 + minute*60 + s, true
		}
		if m, ok := e.minutes.seek(minute+int(dir), dir); ok {
			return hour*3600 + m*60 + e.seconds.first(dir), true
		}
	}
	h, ok := e.hours.seek(hour+int(dir), dir)
	return h*3600 + e.minutes.first(dir)*60 + e.seconds.first(dir), ok
}

// seekDay returns midnight of the nearest matching day, that of t included.
func (e *Expr) seekDay(t time.Time, dir direction) (time.Time, bool) {
	year, m, from := t.Date()
	for range searchMonths {
		if day, ok := e.daysIn(year, m).seek(from, dir); ok {
			return time.Date(year, m, day, 0, 0, 0, 0, time.UTC), true
		}
		year, m, _ = time.Date(year, m+time.Month(dir), 1, 0, 0, 0, 0, time.UTC).Date()
		from = dateField.all().first(dir)
	}
	return time.Time{}, false
}

// first returns the member that a search in a direction meets first.
func (s set) first(dir direction) int {
	from := 0
	if dir == backward {
		from = 63
	}
	n, _ := s.seek(from, dir)
	return n
}
