package cron

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Dialect says how an expression numbers its weekdays and joins its two day
// fields. The empty Dialect is inferred from the expression.
type Dialect string

const (
	// Unix has five fields, or six with leading seconds. 0 and 7 are Sunday.
	// When both day fields are restricted, either may match.
	Unix Dialect = "unix"
	// Quartz has seconds first and an optional year last. 1 is Sunday. Only
	// one day field may be restricted.
	Quartz Dialect = "quartz"
	// PowerJob is Quartz, except that both day fields may be restricted, and
	// then both must match.
	PowerJob Dialect = "powerjob"
)

// ErrAmbiguous marks six fields that the dialects read differently.
var ErrAmbiguous = errors.New("set the dialect to unix or quartz")

// maxLength is room for every value of every field, written out.
const maxLength = 2000

// ParseDialect reads the name of a dialect, in any case. "" stays "".
func ParseDialect(text string) (Dialect, error) {
	switch d := Dialect(strings.ToLower(strings.TrimSpace(text))); d {
	case "", Unix, Quartz, PowerJob:
		return d, nil
	}
	return "", fmt.Errorf("%q is not a cron dialect; use unix, quartz or powerjob", text)
}

// Expr is a parsed expression.
type Expr struct {
	text    string
	dialect Dialect

	seconds, minutes, hours, months set
	years                           []int // ascending; nil is every year
	dates                           dateRule
	weekdays                        weekdayRule
	eitherDay                       bool // one matching day field is enough
	bothPasses                      bool // fires twice in an hour that repeats
	never                           bool
}

var descriptors = map[string]string{
	"@yearly":   "0 0 0 1 1 *",
	"@annually": "0 0 0 1 1 *",
	"@monthly":  "0 0 0 1 * *",
	"@weekly":   "0 0 0 * * SUN",
	"@daily":    "0 0 0 * * *",
	"@midnight": "0 0 0 * * *",
	"@hourly":   "0 0 * * * *",
}

// Parse reads an expression. With no dialect, five fields are Unix and seven
// are Quartz; six are accepted where the two agree, and otherwise refused with
// ErrAmbiguous. One that names no real date, such as 30 February, parses, and
// its Never is true.
func Parse(text string, dialect Dialect) (*Expr, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("a cron expression may have %d characters at most", maxLength)
	}
	dialect, err := ParseDialect(string(dialect))
	if err != nil {
		return nil, err
	}
	e := &Expr{text: strings.Join(strings.Fields(text), " "), dialect: dialect}
	fields, err := e.split()
	if err == nil {
		err = e.parseFields(fields)
	}
	if err != nil {
		return nil, fmt.Errorf("cron expression %q: %w", e.text, err)
	}
	_, fires := e.seekDay(time.Date(minYear, 1, 1, 0, 0, 0, 0, time.UTC), forward)
	e.never = !fires
	return e, nil
}

// split returns all seven fields in upper case, and settles the dialect.
func (e *Expr) split() ([]string, error) {
	text := strings.ToUpper(e.text)
	switch {
	case strings.HasPrefix(text, "TZ="), strings.HasPrefix(text, "CRON_TZ="):
		return nil, errors.New("the time zone is a setting of its own, not a prefix")
	case strings.HasPrefix(text, "@"):
		var known bool
		if text, known = descriptors[strings.ToLower(text)]; !known {
			return nil, errors.New("the descriptors are @yearly, @annually, @monthly, @weekly, @daily, @midnight and @hourly")
		}
	}
	fields := strings.Fields(text)
	n := len(fields)
	if e.dialect == "" {
		if err := e.inferDialect(fields); err != nil {
			return nil, err
		}
	}
	switch {
	case n == 5 && e.dialect == Unix:
		return slices.Concat([]string{"0"}, fields, []string{"*"}), nil
	case n == 6:
		return append(fields, "*"), nil
	case n == 7 && e.dialect != Unix:
		return fields, nil
	case e.dialect == Unix:
		return nil, fmt.Errorf("unix takes 5 fields, or 6 with seconds first, not %d", n)
	}
	return nil, fmt.Errorf("%s takes 6 fields with seconds first, or 7 with a year last, not %d", e.dialect, n)
}

func (e *Expr) inferDialect(fields []string) error {
	switch n := len(fields); {
	case n == 5:
		e.dialect = Unix
	case n != 6 && n != 7:
		return fmt.Errorf("it needs 5 fields (minute hour day month weekday), 6 with seconds first or 7 with a year last, not %d", n)
	case n == 6 && numbersWeekday(fields[5]):
		return fmt.Errorf("weekday 1 is Monday in unix and Sunday in quartz; write names such as MON, or %w", ErrAmbiguous)
	case n == 6 && restricts(fields[3]) && restricts(fields[5]):
		return fmt.Errorf("both day fields are restricted, which unix reads as either and quartz refuses; %w", ErrAmbiguous)
	default:
		e.dialect = Quartz
	}
	return nil
}

// numbersWeekday reports whether a weekday is a number. Steps and the n of
// d#n mean the same in every dialect.
func numbersWeekday(field string) bool {
	for item := range strings.SplitSeq(field, ",") {
		if i := strings.IndexAny(item, "/#"); i >= 0 {
			item = item[:i]
		}
		if strings.ContainsAny(item, "0123456789") {
			return true
		}
	}
	return false
}

func restricts(field string) bool { return field != "*" && field != "?" }

func (e *Expr) parseFields(fields []string) error {
	weekday := quartzWeekdayField
	if e.dialect == Unix {
		weekday = unixWeekdayField
	}
	for i, part := range []struct {
		field field
		parse func(f field, item string) error
	}{
		{secondField, e.seconds.parse},
		{minuteField, e.minutes.parse},
		{hourField, e.hours.parse},
		{dateField, e.dates.parse},
		{monthField, e.months.parse},
		{weekday, e.weekdays.parse},
		{yearField, e.parseYears},
	} {
		for item := range strings.SplitSeq(fields[i], ",") {
			if err := part.parse(part.field, item); err != nil {
				return fmt.Errorf("%s: %w", part.field.name, err)
			}
		}
	}
	slices.Sort(e.years)
	e.years = slices.Compact(e.years)
	if !restricts(fields[6]) {
		e.years = nil
	}
	e.bothPasses = strings.HasPrefix(fields[2], "*") || fields[2] == "?"
	if restricts(fields[3]) && restricts(fields[5]) {
		if e.dialect == Quartz {
			return errors.New("quartz lets only one of day of month and weekday be restricted; put ? in the other")
		}
		e.eitherDay = e.dialect == Unix
	}
	return nil
}

func (e *Expr) parseYears(f field, item string) error {
	return f.expand(item, func(year int) { e.years = append(e.years, year) })
}

// String returns the expression as it was written, with single spaces.
func (e *Expr) String() string { return e.text }

// Dialect returns the dialect that the expression was read in.
func (e *Expr) Dialect() Dialect { return e.dialect }

// Never reports whether the expression names no date that exists.
func (e *Expr) Never() bool { return e.never }

// NeedsZone reports whether the expression names an hour or a day.
func (e *Expr) NeedsZone() bool {
	return e.hours != hourField.all() || !e.bothPasses || !e.everyDay() || e.months != monthField.all() || e.years != nil
}

// Key is the same for two spellings of one rule. Callers store hashes of it,
// so its form must not change.
func (e *Expr) Key() string {
	d, w := e.dates, e.weekdays
	return fmt.Sprintf("%x %x %x %x %x %x %d %t %t", e.seconds, e.minutes, e.hours, e.months,
		[]set{d.plain, d.fromEnd, d.near, d.nearFromEnd}, append([]set{w.plain, w.last}, w.nth[:]...),
		e.years, e.eitherDay, e.bothPasses)
}
