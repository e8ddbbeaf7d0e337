package cron

import (
	"slices"
	"strings"
	"time"
)

const (
	wholeWeek set = 0b1111111
	workweek  set = 0b0111110
)

// dateRule is the day-of-month field.
type dateRule struct {
	plain       set // n
	fromEnd     set // L-n
	near        set // nW
	nearFromEnd set // L-nW
}

func (r *dateRule) parse(f field, item string) error {
	item, near := strings.CutSuffix(item, "W")
	if item == "L" {
		item = "L-0"
	}
	offset, fromEnd := strings.CutPrefix(item, "L-")
	if !fromEnd && !near {
		return r.plain.parse(f, item)
	}
	into, lowest, highest := &r.near, f.min, f.max
	if fromEnd {
		into, lowest, highest = &r.fromEnd, 0, f.max-1
		if near {
			into = &r.nearFromEnd
		}
	}
	n, err := number(offset, lowest, highest)
	if err != nil {
		return err
	}
	into.add(n)
	return nil
}

func (r dateRule) everyDay() bool { return r.plain == dateField.all() }

// in returns the days of m that the rule names.
func (r dateRule) in(m month) set {
	days := r.plain
	if r.fromEnd|r.near|r.nearFromEnd == 0 {
		return days
	}
	for day := 1; day <= m.length; day++ {
		if r.fromEnd.has(m.length - day) {
			days.add(day)
		}
		if r.near.has(day) || r.nearFromEnd.has(m.length-day) {
			days.add(m.nearestWorkday(day))
		}
	}
	return days
}

// weekdayRule is the weekday field. Its sets count from Sunday as 0.
type weekdayRule struct {
	plain set    // d
	last  set    // dL
	nth   [5]set // d#1 to d#5
}

func (r *weekdayRule) parse(f field, item string) error {
	if item == "L" && !f.wraps {
		item = "SAT" // Quartz's last day of the week
	}
	into := &r.last
	name, isLast := strings.CutSuffix(item, "L")
	if !isLast {
		var nthText string
		var isNth bool
		if name, nthText, isNth = strings.Cut(item, "#"); !isNth {
			return f.expand(item, func(day int) { r.plain.add(day - f.min) })
		}
		n, err := number(nthText, 1, len(r.nth))
		if err != nil {
			return err
		}
		into = &r.nth[n-1]
	}
	day, err := f.value(name)
	if err != nil {
		return err
	}
	into.add((day - f.min) % 7)
	return nil
}

func (r weekdayRule) everyDay() bool { return r.plain == wholeWeek }

// in returns the days of m that the rule names.
func (r weekdayRule) in(m month) set {
	if r.everyDay() {
		return dateField.all()
	}
	var days set
	for day := 1; day <= m.length; day++ {
		weekdays := r.plain | r.nth[(day-1)/7]
		if day+7 > m.length {
			weekdays |= r.last
		}
		if weekdays.has(int(m.weekday(day))) {
			days.add(day)
		}
	}
	return days
}

// month is all that the day fields need to know of one month.
type month struct {
	length int
	first  time.Weekday
}

func (m month) weekday(day int) time.Weekday { return (m.first + time.Weekday(day-1)) % 7 }

// nearestWorkday returns the Monday to Friday nearest to day within the month.
func (m month) nearestWorkday(day int) int {
	switch weekday := m.weekday(day); {
	case weekday == time.Saturday && day == 1:
		return day + 2
	case weekday == time.Saturday:
		return day - 1
	case weekday == time.Sunday && day == m.length:
		return day - 2
	case weekday == time.Sunday:
		return day + 1
	}
	return day
}

func (e *Expr) everyDay() bool {
	if e.eitherDay {
		return e.dates.everyDay() || e.weekdays.everyDay()
	}
	return e.dates.everyDay() && e.weekdays.everyDay()
}

func (e *Expr) inMonth(year int, m time.Month) bool {
	return e.months.has(int(m)) && (e.years == nil || slices.Contains(e.years, year))
}

// daysIn returns the days of one month on which the expression fires.
func (e *Expr) daysIn(year int, name time.Month) set {
	if !e.inMonth(year, name) {
		return 0
	}
	last := time.Date(year, name+1, 0, 0, 0, 0, 0, time.UTC)
	m := month{length: last.Day()}
	m.first = (last.Weekday() + time.Weekday(36-m.length)) % 7
	exist := set(1)<<(m.length+1) - 2
	if e.eitherDay {
		return (e.dates.in(m) | e.weekdays.in(m)) & exist
	}
	return e.dates.in(m) & e.weekdays.in(m) & exist
}

// FiresOn reports whether the expression names the date that t shows.
func (e *Expr) FiresOn(t time.Time) bool {
	year, m, day := t.Date()
	return e.daysIn(year, m).has(day)
}

// FiresOnWorkweek reports whether the expression asks for every Monday to
// Friday in the month that t shows.
func (e *Expr) FiresOnWorkweek(t time.Time) bool {
	return e.weekdays.plain&workweek == workweek && (e.eitherDay || e.dates.everyDay()) && e.inMonth(t.Year(), t.Month())
}

// Daily returns an expression with the same times of day, on every day.
func (e *Expr) Daily() *Expr {
	return &Expr{
		text: e.text, dialect: e.dialect,
		seconds: e.seconds, minutes: e.minutes, hours: e.hours, bothPasses: e.bothPasses,
		months: monthField.all(), dates: dateRule{plain: dateField.all()}, weekdays: weekdayRule{plain: wholeWeek},
	}
}
