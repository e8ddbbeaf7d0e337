// Package calendar reads a CSV file of holidays and make-up working days.
package calendar

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/config/internal/problem"
	"github.com/weir/weir/config/internal/table"
	"github.com/weir/weir/dispatcher/schedule"
)

const (
	// maxRows is far more than a century of days.
	maxRows = 100_000
	// maxRange is longer than a summer's closing, and shorter than a slip in the year.
	maxRange = 100
)

// Read reads rows of a date, or the first and last of a range, and "holiday" or
// "workday", under an optional header. Other columns, such as the holiday's name,
// are passed over.
func Read(file string, data []byte) (*schedule.Calendar, error) {
	var (
		rows     []row
		problems problem.List
		columns  = noHeader
		dated    []table.Row // above the table
	)
	report := func(line int, format string, args ...any) {
		problems.Add(problem.At(problem.Place{File: file, Line: line}, format, args...))
	}
	add := func(r table.Row) {
		if parsed, err := columns.read(r); err != nil {
			report(r.Line, "%v", err)
		} else {
			rows = append(rows, parsed)
		}
	}
	err := table.Read(file, data, starts, func(r table.Row) bool {
		switch h := readHeader(r.Cells); {
		case r.Above:
			if slices.ContainsFunc(r.Cells, looksLikeDate) {
				dated = append(dated, r)
			}
		case h != noHeader:
			columns, dated = h, nil
		case len(rows) >= maxRows:
			report(r.Line, "the calendar has more than %d rows", maxRows)
			return false
		default:
			// Only a header shows that a date above it is part of a title.
			for _, day := range append(dated, r) {
				add(day)
			}
			dated = nil
		}
		return !problems.Full()
	})
	if err != nil && !errors.Is(err, table.ErrNoStart) {
		return nil, err
	}
	days := settle(rows, report)
	if len(problems) > 0 {
		return nil, problems.Err()
	}
	calendar, err := schedule.NewCalendar(days)
	if err != nil {
		return nil, problem.At(problem.Place{File: file}, "%v; write rows like 2027-01-01,holiday", err)
	}
	return calendar, nil
}

// starts takes a row with a kind and any digit, so that a first day whose date
// cannot be read is refused, and not passed over as a title.
func starts(cells []string) bool {
	return readHeader(cells) != noHeader || looksLikeDate(cells[0]) ||
		slices.ContainsFunc(cells, isKind) && strings.ContainsFunc(strings.Join(cells, ""), unicode.IsDigit)
}

// settle lists the days of the rows, each once.
func settle(rows []row, report func(line int, format string, args ...any)) []schedule.CalendarDay {
	var o order
	for _, r := range rows {
		o.learn(r.first)
		o.learn(r.last)
	}
	days := make([]schedule.CalendarDay, 0, len(rows))
	seen := make(map[time.Time]*row, len(rows))
	for i, r := range rows {
		first, last, err := r.span(o)
		if err != nil {
			report(r.line, "%v", err)
			continue
		}
		for date := first; !date.After(last); date = date.AddDate(0, 0, 1) {
			if earlier := seen[date]; earlier == nil {
				seen[date], days = &rows[i], append(days, schedule.CalendarDay{Date: date, Workday: r.workday})
			} else if earlier.workday != r.workday {
				report(r.line, "%s is both a holiday and a workday; see also row %d", date.Format(time.DateOnly), earlier.line)
			}
		}
		if len(days) > maxRows {
			report(r.line, "the calendar has more than %d days", maxRows)
			break
		}
	}
	return days
}

func (r row) span(o order) (first, last time.Time, err error) {
	first, firstErr := o.pick(r.first)
	last, lastErr := o.pick(r.last)
	switch err = cmp.Or(firstErr, lastErr); {
	case err != nil:
	case last.Before(first):
		err = fmt.Errorf("the range ends on %s, before it starts on %s", last.Format(time.DateOnly), first.Format(time.DateOnly))
	case !last.Before(first.AddDate(0, 0, maxRange)):
		err = fmt.Errorf("the range has more than %d days; check its dates, or split it", maxRange)
	}
	return first, last, err
}
