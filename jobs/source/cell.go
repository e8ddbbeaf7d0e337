package source

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// Kind is the sort of value in a Cell.
type Kind uint8

// The kinds, with examples of their text. PostgreSQL may also give NaN or
// Infinity as a Number, and infinity or a year BC as a date or time.
const (
	Null     Kind = iota
	Text          // also every type that has no kind of its own
	Number        // -12.50
	Bool          // true
	Date          // 2027-01-25
	DateTime      // 2027-01-25 17:00:00.25, in no zone
	Instant       // 2027-01-25 17:00:00.25+01, in the task's zone
	JSON          // {"a": 1}

	// These are only bound. They are text that the SQL may mean as a number.
	tenantName
	tenantParam
)

// Cell is one value, as the database prints it, so that no digit is lost.
type Cell struct {
	Kind Kind
	Text []byte
}

// Sink takes the result of a statement. An error from it stops the statement.
type Sink interface {
	// Columns is called once, before the rows, also when there are none.
	Columns(names []string) error
	// Row is called for each row. The cells are valid only until it returns.
	Row(cells []Cell) error
}

// maxRowBytes bounds a row, which a driver must hold whole before a Sink can refuse it.
const maxRowBytes = 128 << 20

var errRowTooLarge = task.Permanent(fmt.Errorf("a row is larger than %d MiB; have the query give it as several", maxRowBytes>>20))

const instantLayout = "2006-01-02 15:04:05.999999999-07:00"

var layouts = map[Kind][]string{
	Date:     {time.DateOnly},
	DateTime: {time.DateTime},
	Instant:  {time.DateTime + "-07", instantLayout, time.DateTime + "-07:00:00"},
}

// Time returns the value of a Date, DateTime or Instant, if it is an ordinary one.
func (c Cell) Time() (time.Time, bool) {
	for _, layout := range layouts[c.Kind] {
		if t, err := time.ParseInLocation(layout, string(c.Text), time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// IsFinite reports whether c is a Number other than NaN and the infinities.
func (c Cell) IsFinite() bool {
	return c.Kind == Number && !bytes.ContainsAny(c.Text, "NI")
}

// MarshalJSON returns what AppendJSON adds.
func (c Cell) MarshalJSON() ([]byte, error) { return c.AppendJSON(nil), nil }

// AppendJSON gives a number with all its digits, and a time in RFC 3339.
func (c Cell) AppendJSON(to []byte) []byte {
	switch {
	case c.Kind == Null:
		return append(to, "null"...)
	case c.Kind == Bool || c.Kind == JSON || c.IsFinite():
		return append(to, c.Text...)
	case c.Kind == DateTime:
		if t, ok := c.Time(); ok {
			return t.AppendFormat(to, `"2006-01-02T15:04:05.999999999"`)
		}
	case c.Kind == Instant:
		if t, ok := c.Time(); ok {
			if _, offset := t.Zone(); offset%60 != 0 {
				t = t.UTC() // RFC 3339 has no seconds in an offset, as old local times do
			}
			return t.AppendFormat(to, `"`+time.RFC3339Nano+`"`)
		}
	}
	to, _ = jsontext.AppendQuote(to, c.Text) // what is not UTF-8 becomes U+FFFD
	return to
}
