package schedule

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// CalendarDay is one row of a calendar.
type CalendarDay struct {
	// Date counts for the day that it shows in its own zone.
	Date time.Time
	// Workday marks a make-up working day. Otherwise the day is a holiday.
	Workday bool
}

// Calendar lists holidays and make-up working days. It is immutable. Days that
// it does not list are ordinary: Monday to Friday are working days.
type Calendar struct {
	workday map[date]bool // false is a holiday
	last    date
	digest  uint64 // of the rows
}

// NewCalendar builds a calendar from rows in any order. It refuses an empty
// list, and a date that is both a holiday and a working day.
func NewCalendar(days []CalendarDay) (*Calendar, error) {
	if len(days) == 0 {
		return nil, errors.New("the calendar lists no dates")
	}
	c := &Calendar{workday: make(map[date]bool, len(days))}
	for _, day := range days {
		d := dateOf(day.Date)
		if workday, listed := c.workday[d]; listed && workday != day.Workday {
			return nil, fmt.Errorf("%s is listed as both a holiday and a workday", day.Date.Format(time.DateOnly))
		}
		c.workday[d] = day.Workday
	}
	var rows []byte
	for _, d := range slices.Sorted(maps.Keys(c.workday)) {
		rows = fmt.Appendln(rows, d, c.workday[d])
		c.last = d
	}
	c.digest = xxhash.Sum64(rows)
	return c, nil
}

// LastDay returns the last day that the calendar covers, at midnight UTC.
// Holidays are published by the year, so that is 31 December of the last year
// listed. Rows for the first week of January alone are taken for the tail of
// the year before, and cover only themselves.
func (c *Calendar) LastDay() time.Time {
	last := c.last.utc()
	if last.YearDay() <= 7 {
		return last
	}
	return time.Date(last.Year(), time.December, 31, 0, 0, 0, 0, time.UTC)
}

// RunsOut reports whether LastDay is a month or less after now, or has passed.
func (c *Calendar) RunsOut(now time.Time) bool {
	return !now.AddDate(0, 1, 0).Before(c.LastDay())
}

func (c *Calendar) isHoliday(d date) bool {
	workday, listed := c.workday[d]
	return listed && !workday
}

func (c *Calendar) isMakeUp(d date) bool { return c.workday[d] }

func (c *Calendar) isWorking(d date) bool {
	if workday, listed := c.workday[d]; listed {
		return workday
	}
	return d-d.monday() < 5
}
