package source

import (
	"strings"
	"time"

	"modernc.org/sqlite"
)

// timeCollation compares texts as the times that they spell. SQLite keeps times
// as text, and as text "2027-01-25 18:00" sorts before "2027-01-25T17:00", so
// no one spelling of a bound period would suit every table.
const timeCollation = "weir_time"

func init() { sqlite.MustRegisterCollationUtf8(timeCollation, compareTimes) }

// timeLayouts are the spellings of SQLite's own functions, of ISO 8601, of
// PostgreSQL's dumps and of Go's drivers. Any of them may have a fraction of a second.
var timeLayouts = []string{
	time.DateTime + "Z07:00", time.DateTime, time.DateTime + "Z07", time.DateTime + "Z0700",
	time.DateTime + " Z07:00", time.DateTime + " Z0700", "2006-01-02 15:04", "2006-01-02 15:04Z07:00",
}

func compareTimes(left, right string) int {
	a, aOK := parseTime(left)
	b, bOK := parseTime(right)
	// A bare date starts at midnight in the period's zone, as it does in PostgreSQL.
	var err error
	switch {
	case aOK && bOK:
	case aOK:
		b, err = time.ParseInLocation(time.DateOnly, right, a.Location())
	case bOK:
		a, err = time.ParseInLocation(time.DateOnly, left, b.Location())
	}
	if !aOK && !bOK || err != nil {
		return strings.Compare(left, right)
	}
	return a.Compare(b)
}

// parseTime reads a date with a time. One with no offset is in UTC, as it is for SQLite.
func parseTime(text string) (time.Time, bool) {
	if len(text) <= len(time.DateOnly) {
		return time.Time{}, false
	}
	// Go's Time.String follows the offset with a zone's name and a monotonic reading.
	if words := strings.SplitN(text, " ", 4); len(words) == 4 {
		text = text[:len(text)-len(words[3])-1]
	}
	text = strings.Replace(strings.Replace(text, " UTC", "Z", 1), "T", " ", 1)
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
