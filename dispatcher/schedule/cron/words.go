package cron

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// maxListedTimes is how many times of day still read well one by one.
const maxListedTimes = 6

// Words says the expression in English: "at 17:00 on Monday to Friday".
func (e *Expr) Words() string {
	return strings.TrimSpace(e.TimeWords() + " " + e.DayWords())
}

// TimeWords says the times of day: "at 17:00", "every 15 minutes".
func (e *Expr) TimeWords() string {
	hours, minutes, seconds := e.hours.values(), e.minutes.values(), e.seconds.values()
	if len(hours)*len(minutes)*len(seconds) <= maxListedTimes {
		return "at " + join(clockWords(hours, minutes, seconds))
	}
	var parts []string
	if e.seconds != 1 {
		parts = append(parts, unitWords(seconds, secondField))
	}
	if len(minutes) < minuteField.size() || stepOf(seconds, secondField) == 0 {
		parts = append(parts, unitWords(minutes, minuteField))
	}
	switch {
	case len(hours) == hourField.size() && stepOf(minutes, minuteField) != 0:
	case stepOf(hours, hourField) == 1:
		parts = append(parts, "every hour")
	default:
		parts = append(parts, "in "+counted("hour", hours))
	}
	return strings.Join(parts, ", ")
}

func clockWords(hours, minutes, seconds []int) []string {
	var times []string
	for _, h := range hours {
		for _, m := range minutes {
			for _, s := range seconds {
				times = append(times, strings.TrimSuffix(fmt.Sprintf("%02d:%02d:%02d", h, m, s), ":00"))
			}
		}
	}
	return times
}

func unitWords(values []int, f field) string {
	switch step := stepOf(values, f); step {
	case 0:
		return "at " + counted(f.name, values)
	case 1:
		return "every " + f.name
	default:
		return fmt.Sprintf("every %d %ss", step, f.name)
	}
}

// stepOf returns the interval of values that start at 0 and divide the field
// evenly, and 0 for any others.
func stepOf(values []int, f field) int {
	if len(values) < 2 || values[1]*len(values) != f.size() {
		return 0
	}
	for i, v := range values {
		if v != i*values[1] {
			return 0
		}
	}
	return values[1]
}

// DayWords says the days, months and years: "on the last day of the month".
// It is empty for every day.
func (e *Expr) DayWords() string {
	var parts []string
	switch {
	case e.everyDay():
	case e.dates.everyDay():
		parts = append(parts, "on", e.weekdays.words())
	case e.weekdays.everyDay():
		parts = append(parts, "on", e.dates.words())
	case e.eitherDay:
		parts = append(parts, "on", e.dates.words(), "and on", e.weekdays.words())
	default:
		parts = append(parts, "on", e.dates.words(), "if it falls on", e.weekdays.words())
	}
	if e.months != monthField.all() {
		parts = append(parts, "in", join(runs(e.months.values(), func(m int) string { return time.Month(m).String() })))
	}
	if e.years != nil {
		parts = append(parts, "in", join(runs(e.years, strconv.Itoa)))
	}
	return strings.Join(parts, " ")
}

func (r dateRule) words() string {
	var parts []string
	if r.plain != 0 {
		parts = append(parts, counted("day", r.plain.values()))
	}
	for _, n := range r.fromEnd.values() {
		parts = append(parts, fromEndWords(n))
	}
	for _, n := range r.near.values() {
		parts = append(parts, "the weekday nearest day "+strconv.Itoa(n))
	}
	for _, n := range r.nearFromEnd.values() {
		parts = append(parts, "the weekday nearest "+fromEndWords(n))
	}
	return join(parts) + " of the month"
}

func fromEndWords(n int) string {
	switch n {
	case 0:
		return "the last day"
	case 1:
		return "the day before the last day"
	}
	return fmt.Sprintf("the day %d days before the last day", n)
}

func (r weekdayRule) words() string {
	// People list Sunday last.
	mondayFirst := r.plain&^1 | r.plain&1<<7
	parts := runs(mondayFirst.values(), func(d int) string { return time.Weekday(d % 7).String() })
	ordinals := []string{"first", "second", "third", "fourth", "fifth", "last"}
	for i, days := range append(r.nth[:], r.last) {
		for _, d := range days.values() {
			parts = append(parts, fmt.Sprintf("the %s %s of the month", ordinals[i], time.Weekday(d)))
		}
	}
	return join(parts)
}

// counted says "hour 9" or "hours 9 to 17".
func counted(unit string, values []int) string {
	if len(values) > 1 {
		unit += "s"
	}
	return unit + " " + join(runs(values, strconv.Itoa))
}

// runs names ascending values, with three or more in a row as "a to b".
func runs(values []int, name func(int) string) []string {
	var parts []string
	for len(values) > 0 {
		n := 1
		for n < len(values) && values[n] == values[0]+n {
			n++
		}
		part := name(values[0])
		if n >= 3 {
			part += " to " + name(values[n-1])
		} else {
			n = 1
		}
		parts, values = append(parts, part), values[n:]
	}
	return parts
}

func join(parts []string) string {
	last := len(parts) - 1
	if last < 1 {
		return strings.Join(parts, "")
	}
	return strings.Join(parts[:last], ", ") + " and " + parts[last]
}
