// Package calendar reads a CSV file of holidays and make-up working days.
package calendar

import (
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/config/internal/problem"
	"github.com/weir/weir/config/internal/table"
	"github.com/weir/weir/dispatcher/schedule"
)

// maxRows is far more than a century of days.
const maxRows = 100_000

// kinds says, by table.Key, whether a word marks a working day.
var kinds = map[string]bool{"holiday": false, "workday": true, "workingday": true}

// Read reads rows of a date and "holiday" or "workday", under an optional header.
// Other columns, such as the holiday's name, are passed over.
func Read(file string, data []byte) (*schedule.Calendar, error) {
	var (
		rows     []row
		problems problem.List
		column   = -1 // of the date, if a header says so
	)
	report := func(line int, format string, args ...any) {
		problems.Add(problem.At(problem.Place{File: file, Line: line}, format, args...))
	}
	err := table.Read(file, data, starts, func(r table.Row) bool {
		if i := slices.IndexFunc(r.Cells, isDateTitle); i >= 0 && !slices.ContainsFunc(r.Cells, looksLikeDate) {
			column = i
		} else if parsed, err := readRow(r, column); err != nil {
			report(r.Line, "%v", err)
		} else if rows = append(rows, parsed); len(rows) > maxRows {
			report(r.Line, "the calendar has more than %d rows", maxRows)
			return false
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

func isDateTitle(cell string) bool { return table.Key(cell) == "date" || table.Key(cell) == "day" }

func isKind(cell string) bool {
	_, known := kinds[table.Key(cell)]
	return known
}

// starts takes a row with a kind and any digit, so that a first day whose date
// cannot be read is refused, and not passed over as a title.
func starts(cells []string) bool {
	return slices.ContainsFunc(cells, isDateTitle) || looksLikeDate(cells[0]) ||
		slices.ContainsFunc(cells, isKind) && strings.ContainsFunc(strings.Join(cells, ""), unicode.IsDigit)
}

type row struct {
	line    int
	date    readings
	workday bool
}

func readRow(r table.Row, column int) (row, error) {
	if column < 0 || column >= len(r.Cells) {
		column = max(0, slices.IndexFunc(r.Cells, looksLikeDate))
	}
	date, err := readDate(r.Cells[column])
	if err != nil {
		return row{}, err
	}
	kind := slices.IndexFunc(r.Cells, isKind)
	if kind < 0 {
		return row{}, errors.New(`the row says neither "holiday" nor "workday"`)
	}
	return row{line: r.Line, date: date, workday: kinds[table.Key(r.Cells[kind])]}, nil
}

// settle picks each row's date. A date such as 01/02/2027 is read only if other
// rows, such as 25/12/2027, agree on whether the day comes first.
func settle(rows []row, report func(line int, format string, args ...any)) []schedule.CalendarDay {
	dayFirst := slices.ContainsFunc(rows, func(r row) bool { return r.date.monthFirst.IsZero() })
	monthFirst := slices.ContainsFunc(rows, func(r row) bool { return r.date.dayFirst.IsZero() })
	days := make([]schedule.CalendarDay, 0, len(rows))
	seen := make(map[time.Time]row, len(rows))
	for _, r := range rows {
		date := r.date.dayFirst
		switch other := r.date.monthFirst; {
		case date.IsZero() || monthFirst && !dayFirst:
			date = other
		case !other.IsZero() && !other.Equal(date) && dayFirst == monthFirst:
			report(r.line, "the date %q is ambiguous: it could be %s or %s; write it one of those ways",
				r.date.text, date.Format(time.DateOnly), other.Format(time.DateOnly))
			continue
		}
		if earlier, listed := seen[date]; listed && earlier.workday != r.workday {
			report(r.line, "%s is both a holiday and a workday; see also row %d", date.Format(time.DateOnly), earlier.line)
		}
		seen[date] = r
		days = append(days, schedule.CalendarDay{Date: date, Workday: r.workday})
	}
	return days
}
