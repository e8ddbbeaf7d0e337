package report

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/width"

	"github.com/weir/weir/jobs/source"
)

const (
	// excelDigits is how many significant digits Excel keeps.
	excelDigits = 15
	// maxDecimals is the most that an amount has. A number with more is a measure.
	maxDecimals = 6
)

var alignRight = &excelize.Alignment{Horizontal: "right"}

// firstExcelDay is the first on which spreadsheets agree: Excel counts a 29 February 1900.
var firstExcelDay = time.Date(1900, time.March, 1, 0, 0, 0, 0, time.UTC)

// textFormat keeps a long number text when someone edits its cell.
const textFormat = "@"

var timeFormats = map[source.Kind]string{
	source.Date: "yyyy-mm-dd", source.DateTime: "yyyy-mm-dd hh:mm:ss", source.Instant: "yyyy-mm-dd hh:mm:ss",
}

// cell returns a typed cell, and text as wide as it will show. What Excel cannot hold stays text.
func (e *xlsxEncoder) cell(c source.Cell) (cell excelize.Cell, shown string, err error) {
	text := string(c.Text)
	switch c.Kind {
	case source.Null:
		return excelize.Cell{}, "", nil
	case source.Bool:
		return excelize.Cell{Value: text == "true"}, "FALSE", nil
	case source.Number:
		if value, format, ok := excelNumber(c); ok {
			cell, err = e.formatted(value, format)
			return cell, text, err
		}
		cell, err = e.formatted(text, textFormat)
		return cell, text, err
	case source.Date, source.DateTime, source.Instant:
		if t, ok := c.Time(); ok && t.After(firstExcelDay) {
			cell, err = e.formatted(excelDays(t), timeFormats[c.Kind])
			return cell, timeFormats[c.Kind], err
		}
	}
	return excelize.Cell{Value: text}, text, nil
}

func (e *xlsxEncoder) formatted(value any, format string) (cell excelize.Cell, err error) {
	style, ok := e.styles[format]
	if !ok && format != "" {
		style, err = e.book.NewStyle(&excelize.Style{CustomNumFmt: &format, Alignment: alignRight})
		e.styles[format] = style
	}
	return excelize.Cell{StyleID: style, Value: value}, err
}

// excelNumber returns a number, if Excel would keep its value, and the format that shows it as written.
func excelNumber(c source.Cell) (value float64, format string, ok bool) {
	text := string(c.Text)
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !c.IsFinite() {
		return 0, "", false
	}
	mantissa, _, scientific := strings.Cut(text, "e")
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(mantissa, "-"), ".")
	// The zeros of a whole number count, or a column of ids would be partly text and partly not.
	digits := len(strings.TrimLeft(whole+strings.TrimRight(fraction, "0"), "0"))
	// A sum of floats, like 0.30000000000000004, is stored exactly as it is. As
	// text, SUM would pass over it.
	isFloat := len(fraction) > maxDecimals && strconv.FormatFloat(value, 'f', -1, 64) == text
	if digits > excelDigits && !isFloat || digits > 0 && math.Abs(value) < 1e-307 {
		return 0, "", false
	}
	switch {
	case scientific || len(fraction) > maxDecimals:
		return value, "", true
	case fraction == "":
		return value, "0", true // the general format shows twelve digits as 1.23E+11
	}
	return value, "0." + strings.Repeat("0", len(fraction)), true
}

// excelDays returns t's wall clock as Excel counts it: in days since 1899-12-30.
func excelDays(t time.Time) float64 {
	const unixEpoch, secondsPerDay = 25569, 24 * 60 * 60
	if hour, minute, second := t.Clock(); hour == 23 && minute == 59 && second == 59 {
		t = t.Truncate(time.Second) // Excel would round the end of a day up to the next
	}
	_, offset := t.Zone()
	return unixEpoch + (float64(t.Unix()+int64(offset))+float64(t.Nanosecond())/1e9)/secondsPerDay
}

func utf16Length(text string) (n int) {
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}

// displayWidth returns the columns that text takes, of which a Chinese character takes two.
func displayWidth(text string) (n int) {
	for _, r := range text {
		if n++; n > maxWidth {
			break
		}
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
	}
	return n
}
