package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/schedule/cron"
	"github.com/weir/weir/dispatcher/task"
)

// rule is a parsed When: on which days, and at what times on each. It has no
// zone yet, and is shared by every timetable that spells it the same way.
type rule struct {
	days       *cron.Expr // only its day fields count; nil is every day
	times      dayTimes   // nil with a fixed delay
	whole      *cron.Expr // set when one expression gives both days and times
	fixedDelay time.Duration
	needsZone  bool
}

// report takes one fault, with the key of weir.yaml that it belongs to.
type report func(field string, err error)

// kinds lists the keys that each ask for a rule of their own.
func (w When) kinds() []string {
	var kinds []string
	for i, set := range []bool{len(w.At) > 0, w.Cron != "", w.Every != 0, w.FixedDelay != 0} {
		if set {
			kinds = append(kinds, []string{"at", "cron", "every", "fixed_delay"}[i])
		}
	}
	return kinds
}

// key tells apart Whens that are written differently.
func (w When) key() string {
	return fmt.Sprintf("%q %q %q %q %d %q %d", w.At, w.Days, w.Cron, w.Dialect, w.Every, w.Window, w.FixedDelay)
}

// checkAlone reports keys that cannot be written side by side.
func (w When) checkAlone(fail report) {
	if kinds := w.kinds(); len(kinds) > 1 {
		fail(kinds[1], fmt.Errorf("cannot be used with %s; choose one", kinds[0]))
	}
	if w.Cron != "" && len(w.Days) > 0 {
		fail("days", errors.New("cannot be used with cron, which has day fields of its own"))
	}
}

// over returns base as changed by the override w. The result may have Cron
// beside At or Days, which then replace that half of the expression.
func (w When) over(base When) When {
	if len(w.Days) == 0 && w.Cron == "" && w.FixedDelay == 0 {
		w.Days = base.Days
	}
	switch {
	case w.FixedDelay != 0:
	case w.Cron != "":
		// Any other count of fields tells its own dialect.
		if len(strings.Fields(w.Cron)) == 6 {
			w.Dialect = cmp.Or(w.Dialect, base.Dialect)
		}
	case len(w.At) > 0:
		w.Cron, w.Dialect = base.Cron, cmp.Or(w.Dialect, base.Dialect)
	case w.Every != 0:
		w.Window = cmp.Or(w.Window, base.Window)
	default:
		w.At, w.Cron, w.Every, w.FixedDelay = base.At, base.Cron, base.Every, base.FixedDelay
		w.Dialect, w.Window = cmp.Or(w.Dialect, base.Dialect), cmp.Or(w.Window, base.Window)
	}
	return w
}

// parseRule returns a rule that is usable only if fail was not called.
func parseRule(w When, fail report) *rule {
	r := &rule{fixedDelay: w.FixedDelay}
	if w.Cron != "" {
		r.setCron(w, fail)
	} else if w.Dialect != "" {
		fail("dialect", errors.New("applies only to cron"))
	}
	if len(w.At) > 0 {
		r.times, r.whole, r.needsZone = parseAt(w.At, fail), nil, true
	}
	if w.Every != 0 {
		r.setEvery(w, fail)
	} else if w.Window != "" {
		fail("window", errors.New("applies only to every"))
	}
	if len(w.Days) > 0 {
		r.days, r.whole, r.needsZone = parseDays(w.Days, fail), nil, true
		if w.FixedDelay != 0 {
			fail("days", errors.New("cannot be used with fixed_delay"))
		}
	}
	fail("fixed_delay", checkSpan(w.FixedDelay))
	return r
}

func (r *rule) setCron(w When, fail report) {
	if _, err := cron.ParseDialect(string(w.Dialect)); err != nil {
		fail("dialect", err)
		return
	}
	switch expr, err := cron.Parse(w.Cron, w.Dialect); {
	case err != nil:
		fail("cron", err)
	case expr.Never():
		fail("cron", fmt.Errorf("%q never fires: there is no date %s", expr, expr.DayWords()))
	default:
		r.days, r.times, r.whole, r.needsZone = expr, cronTimes{expr.Daily()}, expr, expr.NeedsZone()
	}
}

func (r *rule) setEvery(w When, fail report) {
	window, err := ParseWindow(w.Window)
	switch {
	case err != nil:
		fail("window", err)
	case w.Every < time.Second || w.Every%time.Millisecond != 0:
		fail("every", fmt.Errorf("must be 1s or more, in whole milliseconds, not %s", w.Every))
	case w.Every > task.MaxDelay:
		fail("every", checkSpan(w.Every))
	case w.Every > wholeDay && (len(w.Days) > 0 || !window.IsZero()):
		fail("every", fmt.Errorf("%s is longer than a day, so it cannot be used with days or a window", task.Duration(w.Every)))
	case window.IsZero():
		r.times = interval(w.Every)
	default:
		r.times, r.needsZone = windowTimes{window, w.Every}, true
	}
}

// items splits entries that are themselves lists, as in "9:00, 17:00".
func items(entries []string) []string {
	return strings.Split(tidy(strings.Join(entries, ",")), ",")
}

func parseAt(entries []string, fail report) clockTimes {
	var clocks clockTimes
	for _, item := range items(entries) {
		c, err := ParseClock(strings.TrimSpace(item))
		if err != nil {
			fail("at", err)
		}
		clocks = append(clocks, c)
	}
	slices.Sort(clocks)
	return slices.Compact(clocks)
}

// parseDays reads days into the two day fields of a cron expression.
func parseDays(entries []string, fail report) *cron.Expr {
	var dates, weekdays []string
	for _, item := range items(entries) {
		item = strings.TrimSpace(item)
		if names, ok := dayRange(item, weekdayName); ok {
			weekdays = append(weekdays, names)
		} else if numbers, ok := dayRange(item, dateNumber); ok {
			dates = append(dates, numbers)
		} else if item == "last" {
			dates = append(dates, "L")
		} else {
			fail("days", fmt.Errorf("%q is not a day; use weekdays such as mon or mon-fri, days of the month from 1 to 31, or last", item))
		}
	}
	field := func(list []string) string { return cmp.Or(strings.Join(list, ","), "*") }
	expr, err := cron.Parse("0 0 "+field(dates)+" * "+field(weekdays), cron.Unix)
	if err != nil {
		fail("days", err)
	}
	return expr
}

// dayRange reads "a" or "a-b", and respells each end with read.
func dayRange(item string, read func(string) (string, bool)) (string, bool) {
	ends := strings.SplitN(strings.ReplaceAll(item, "–", "-"), "-", 2)
	for i, end := range ends {
		var ok bool
		if ends[i], ok = read(strings.TrimSpace(end)); !ok {
			return "", false
		}
	}
	return strings.Join(ends, "-"), true
}

func weekdayName(text string) (string, bool) {
	for d := time.Sunday; d <= time.Saturday; d++ {
		if len(text) >= 3 && strings.HasPrefix(strings.ToLower(d.String()), text) {
			return text[:3], true
		}
	}
	return "", false
}

func dateNumber(text string) (string, bool) {
	n, err := strconv.Atoi(text)
	return strconv.Itoa(n), err == nil && n >= 1 && n <= 31
}

// key is the same for two spellings of one rule. It goes into fingerprints,
// which are stored, so its form must not change.
func (r *rule) key() string {
	switch {
	case r.fixedDelay != 0:
		return fmt.Sprintf("delay %d", r.fixedDelay)
	case r.days == nil:
		return r.times.key()
	}
	return r.times.key() + " on " + r.days.Key()
}

func (r *rule) words() string {
	switch {
	case r.fixedDelay != 0:
		return fmt.Sprintf("%s after each run ends", task.Duration(r.fixedDelay))
	case r.days == nil:
		return r.times.words()
	}
	return strings.TrimSpace(r.times.words() + " " + r.days.DayWords())
}
