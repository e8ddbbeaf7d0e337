package calendar

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/width"
)

// readings is a date read both ways. They are equal unless the order of day and
// month is open, and one is zero where that order gives no real date.
type readings struct {
	text                 string
	dayFirst, monthFirst time.Time
}

var (
	dateShape = regexp.MustCompile(`^(\d{8}|\d{1,4}(st|nd|rd|th)?[-/.年 ]+(\d{1,2}|[A-Za-z]{3,9})[-/.月, ]+\d{1,4}|[A-Za-z]{3,9}\.? \d{1,2}(st|nd|rd|th)?,? \d{4})`)
	// People leave the year out of the end of a range.
	yearless = regexp.MustCompile(`^\d\d?[-/月]\d\d?日?$|^\d\d?\.\d\d?\.$`)
	// Spreadsheets and databases add a time of day to a date.
	midnight   = regexp.MustCompile(`(?i)[T ](0?0:00(:00(\.0+)?)?Z?|12:00(:00)? ?AM)$`)
	separators = strings.NewReplacer("-", " ", "/", " ", ".", " ", ",", " ", "年", " ", "月", " ", "日", " ")

	plainLayouts = []string{"2006 1 2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"}
)

func looksLikeDate(cell string) bool { return dateShape.MatchString(width.Narrow.String(cell)) }

func readDate(cell string) (readings, error) {
	text := midnight.ReplaceAllString(width.Narrow.String(cell), "")
	text = strings.Join(strings.Fields(separators.Replace(text)), " ")
	for _, layout := range plainLayouts {
		if date, err := time.Parse(layout, text); err == nil {
			return readings{cell, date, date}, nil
		}
	}
	dayFirst, dayErr := time.Parse("2 1 2006", text)
	monthFirst, monthErr := time.Parse("1 2 2006", text)
	if dayErr != nil && monthErr != nil {
		return readings{}, fmt.Errorf("%.40q is not a date; write it like 2027-01-25, with the year in full", cell)
	}
	return readings{cell, dayFirst, monthFirst}, nil
}

// order is what a file's dates, such as 25/12/2027, show of whether the day comes first.
type order struct{ dayFirst, monthFirst bool }

func (o *order) learn(r readings) {
	o.dayFirst, o.monthFirst = o.dayFirst || r.monthFirst.IsZero(), o.monthFirst || r.dayFirst.IsZero()
}

// pick reads a date such as 01/02/2027 only if the others agree on the order.
func (o order) pick(r readings) (time.Time, error) {
	switch {
	case r.dayFirst.IsZero() || o.monthFirst && !o.dayFirst:
		return r.monthFirst, nil
	case !r.monthFirst.IsZero() && !r.monthFirst.Equal(r.dayFirst) && o.dayFirst == o.monthFirst:
		return time.Time{}, fmt.Errorf("the date %q is ambiguous: it could be %s or %s; write it one of those ways",
			r.text, r.dayFirst.Format(time.DateOnly), r.monthFirst.Format(time.DateOnly))
	}
	return r.dayFirst, nil
}
