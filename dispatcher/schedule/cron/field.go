package cron

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// The years that a year field may name.
const (
	minYear = 1970
	maxYear = 2099
)

// field describes the values that one position of an expression takes.
type field struct {
	name     string
	min, max int
	names    []string // of min, min+1 and so on
	wraps    bool     // max+1 is another way to write min
}

var (
	weekdayNames = strings.Fields("SUN MON TUE WED THU FRI SAT")

	secondField        = field{name: "second", max: 59}
	minuteField        = field{name: "minute", max: 59}
	hourField          = field{name: "hour", max: 23}
	dateField          = field{name: "day of month", min: 1, max: 31}
	monthField         = field{name: "month", min: 1, max: 12, names: strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")}
	unixWeekdayField   = field{name: "weekday", max: 6, names: weekdayNames, wraps: true}
	quartzWeekdayField = field{name: "weekday", min: 1, max: 7, names: weekdayNames}
	yearField          = field{name: "year", min: minYear, max: maxYear}
)

func (f field) size() int { return f.max - f.min + 1 }

func (f field) all() set { return (1<<f.size() - 1) << f.min }

// value reads one number or name.
func (f field) value(text string) (int, error) {
	if i := slices.Index(f.names, text); i >= 0 {
		return f.min + i, nil
	}
	limit := f.max
	if f.wraps {
		limit++
	}
	n, err := number(text, f.min, limit)
	if err != nil && f.names != nil {
		return 0, fmt.Errorf("%w or a name from %s to %s", err, f.names[0], f.names[len(f.names)-1])
	}
	return n, err
}

func number(text string, lowest, highest int) (int, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || int(n) < lowest || int(n) > highest {
		return 0, fmt.Errorf("%q is not a number from %d to %d", text, lowest, highest)
	}
	return int(n), nil
}

// expand calls add for each value of one list item: *, a, a-b, each with an
// optional /step.
func (f field) expand(item string, add func(int)) error {
	span, stepText, stepped := strings.Cut(item, "/")
	first, last, err := f.bounds(span, stepped)
	if err != nil {
		return err
	}
	step := 1
	if stepped {
		// A longer step would not mean what it seems to: */90 is not every 90 minutes.
		if step, err = number(stepText, 1, f.size()); err != nil {
			return fmt.Errorf("the step %w", err)
		}
	}
	if last < first {
		last += f.size()
	}
	for v := first; v <= last; v += step {
		add(f.min + (v-f.min)%f.size())
	}
	return nil
}

func (f field) bounds(span string, stepped bool) (first, last int, err error) {
	if !restricts(span) || span == "" && stepped {
		return f.min, f.max, nil
	}
	from, to, ranged := strings.Cut(span, "-")
	if first, err = f.value(from); err != nil {
		return 0, 0, err
	}
	switch {
	case ranged:
		last, err = f.value(to)
		return first, last, err
	case stepped:
		return first, f.max, nil
	}
	return first, first, nil
}

// set holds numbers from 0 to 63.
type set uint64

func (s set) has(n int) bool { return s>>n&1 != 0 }

func (s *set) add(n int) { *s |= 1 << n }

func (s *set) parse(f field, item string) error { return f.expand(item, s.add) }

// seek returns the nearest member to n in a direction, n itself included.
func (s set) seek(n int, dir direction) (int, bool) {
	if n < 0 {
		return 0, false
	}
	if dir == forward {
		rest := uint64(s) >> n
		return n + bits.TrailingZeros64(rest), rest != 0
	}
	rest := uint64(s) << (63 - n)
	return n - bits.LeadingZeros64(rest), rest != 0
}

func (s set) values() []int {
	var values []int
	for n, ok := s.seek(0, forward); ok; n, ok = s.seek(n+1, forward) {
		values = append(values, n)
	}
	return values
}
