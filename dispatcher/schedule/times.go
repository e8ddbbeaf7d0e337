package schedule

import (
	"fmt"
	"sort"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/schedule/cron"
	"github.com/weir/weir/dispatcher/task"
)

// dayTimes gives the slots that belong to one day. Both searches are strict,
// and return the zero time when the day has no such slot.
type dayTimes interface {
	next(d date, after time.Time, zone *time.Location) time.Time
	prev(d date, before time.Time, zone *time.Location) time.Time
	key() string
	words() string
}

// clockTimes is the times of `at`, ascending.
type clockTimes []Clock

func (c clockTimes) next(d date, after time.Time, zone *time.Location) time.Time {
	i := sort.Search(len(c), func(i int) bool { return d.at(c[i], zone).After(after) })
	if i == len(c) {
		return time.Time{}
	}
	return d.at(c[i], zone)
}

func (c clockTimes) prev(d date, before time.Time, zone *time.Location) time.Time {
	i := sort.Search(len(c), func(i int) bool { return !d.at(c[i], zone).Before(before) })
	if i == 0 {
		return time.Time{}
	}
	return d.at(c[i-1], zone)
}

func (c clockTimes) key() string { return fmt.Sprintf("at %d", []Clock(c)) }

func (c clockTimes) words() string {
	times := make([]string, len(c))
	for i, clock := range c {
		times[i] = clock.String()
	}
	return "at " + strings.Join(times, ", ")
}

// windowTimes is `every` counted from the opening of a window. A window that
// runs past midnight belongs to the day on which it opens.
type windowTimes struct {
	window Window
	every  time.Duration
}

// span returns the first slot of d, and the latest time that one may have.
func (w windowTimes) span(d date, zone *time.Location) (first, limit time.Time) {
	first, limit = w.window.on(d, zone)
	if w.window.End == Clock(wholeDay) {
		limit = limit.Add(-time.Nanosecond) // 24:00 is the next day's
	}
	return first, limit
}

func (w windowTimes) next(d date, after time.Time, zone *time.Location) time.Time {
	slot, limit := w.span(d, zone)
	if !slot.After(after) {
		slot = slot.Add(after.Sub(slot).Truncate(w.every) + w.every)
	}
	if slot.After(limit) {
		return time.Time{}
	}
	return slot
}

func (w windowTimes) prev(d date, before time.Time, zone *time.Location) time.Time {
	first, limit := w.span(d, zone)
	limit = earlier(limit, before.Add(-time.Nanosecond))
	if limit.Before(first) {
		return time.Time{}
	}
	return first.Add(limit.Sub(first).Truncate(w.every))
}

func (w windowTimes) key() string {
	return fmt.Sprintf("every %d in %d %d", w.every, w.window.Start, w.window.End)
}

func (w windowTimes) words() string {
	return fmt.Sprintf("every %s from %s to %s", task.Duration(w.every), w.window.Start, w.window.End)
}

// series is slots that run on without regard to days. *cron.Expr is one.
type series interface {
	Next(after time.Time, zone *time.Location) time.Time
	Prev(before time.Time, zone *time.Location) time.Time
}

func nextWithin(s series, d date, after time.Time, zone *time.Location) time.Time {
	slot := s.Next(later(after, d.at(0, zone).Add(-time.Nanosecond)), zone)
	if !slot.Before((d + 1).at(0, zone)) {
		return time.Time{}
	}
	return slot
}

func prevWithin(s series, d date, before time.Time, zone *time.Location) time.Time {
	slot := s.Prev(earlier(before, (d+1).at(0, zone)), zone)
	if slot.Before(d.at(0, zone)) {
		return time.Time{}
	}
	return slot
}

// cronTimes is the time fields of a cron expression.
type cronTimes struct{ daily *cron.Expr }

func (c cronTimes) next(d date, after time.Time, zone *time.Location) time.Time {
	return nextWithin(c.daily, d, after, zone)
}

func (c cronTimes) prev(d date, before time.Time, zone *time.Location) time.Time {
	return prevWithin(c.daily, d, before, zone)
}

func (c cronTimes) key() string { return "cron " + c.daily.Key() }

func (c cronTimes) words() string { return c.daily.TimeWords() }

// interval is `every` counted from the Unix epoch.
type interval time.Duration

// index returns how many whole intervals have passed at t.
func (i interval) index(t time.Time) int64 {
	ms, step := t.UnixMilli(), time.Duration(i).Milliseconds()
	if ms < 0 {
		ms -= step - 1 // round down, not towards zero
	}
	return ms / step
}

func (i interval) slot(index int64, zone *time.Location) time.Time {
	return time.UnixMilli(index * time.Duration(i).Milliseconds()).In(zone)
}

func (i interval) Next(after time.Time, zone *time.Location) time.Time {
	return i.slot(i.index(after)+1, zone)
}

func (i interval) Prev(before time.Time, zone *time.Location) time.Time {
	return i.slot(i.index(before.Add(-time.Nanosecond)), zone)
}

func (i interval) next(d date, after time.Time, zone *time.Location) time.Time {
	return nextWithin(i, d, after, zone)
}

func (i interval) prev(d date, before time.Time, zone *time.Location) time.Time {
	return prevWithin(i, d, before, zone)
}

func (i interval) key() string { return fmt.Sprintf("every %d", i) }

func (i interval) words() string { return fmt.Sprintf("every %s", task.Duration(i)) }

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
