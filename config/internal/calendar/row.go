package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/weir/weir/config/internal/table"
)

// kinds says, by table.Key, whether a word marks a working day.
var kinds = map[string]bool{"holiday": false, "workday": true, "workingday": true}

func isKind(cell string) bool {
	_, known := kinds[table.Key(cell)]
	return known
}

// The titles of columns, by table.Key. Of dateTitles, the earlier wins: beside a date, a day is a weekday.
var (
	dateTitles = []string{"startdate", "datefrom", "fromdate", "firstday", "date", "start", "from", "day"}
	endTitle   = regexp.MustCompile(`^(date)?(ends?|to|until|till|through|last)(date|day|on)?$`)
)

// header has the columns of a row's first and last date. Each is -1 if no header names it.
type header struct{ first, last int }

var noHeader = header{-1, -1}

// readHeader returns noHeader for any other row.
func readHeader(cells []string) header {
	if slices.ContainsFunc(cells, looksLikeDate) {
		return noHeader
	}
	for _, title := range dateTitles {
		if first := slices.IndexFunc(cells, func(cell string) bool { return table.Key(cell) == title }); first >= 0 {
			return header{first, slices.IndexFunc(cells, func(cell string) bool { return endTitle.MatchString(table.Key(cell)) })}
		}
	}
	return noHeader
}

// row is a range of days, which is often just one.
type row struct {
	line        int
	first, last readings
	workday     bool
}

func (h header) read(r table.Row) (row, error) {
	column := h.first
	if column < 0 || column >= len(r.Cells) {
		column = max(0, slices.IndexFunc(r.Cells, looksLikeDate))
	}
	first, err := readDate(r.Cells[column])
	if err != nil {
		return row{}, err
	}
	last, err := h.lastDate(r.Cells, column, first)
	if err != nil {
		return row{}, err
	}
	kind := slices.IndexFunc(r.Cells, isKind)
	if kind < 0 {
		return row{}, errors.New(`the row says neither "holiday" nor "workday"`)
	}
	return row{line: r.Line, first: first, last: last, workday: kinds[table.Key(r.Cells[kind])]}, nil
}

// lastDate finds where the range ends that starts with first, in the given column.
func (h header) lastDate(cells []string, column int, first readings) (readings, error) {
	if h.last >= 0 {
		if h.last < len(cells) && cells[h.last] != "" && !isKind(cells[h.last]) {
			return readDate(cells[h.last])
		}
		return first, nil
	}
	for i, cell := range cells[column+1:] {
		if h == noHeader && i == 0 && (looksLikeDate(cell) || yearless.MatchString(cell)) {
			return readDate(cell)
		}
		// Under a header, a date further along is something else, such as that of an edit.
		if (h == noHeader || i == 0) && cell != first.text && looksLikeDate(cell) {
			if _, err := readDate(cell); err == nil {
				return first, fmt.Errorf(`%.40q is a second date; if it ends a range, title the two columns "start" and "end", and if not, delete it`, cell)
			}
		}
	}
	return first, nil
}
