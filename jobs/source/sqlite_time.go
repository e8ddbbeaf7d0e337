package source

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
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

// The SQL on either side of a bound time that is compared with something.
var (
	comparisonBefore = regexp.MustCompile(`(?i)(?:^|[^-<>!=])(<=|>=|<>|!=|==?|<|>|\b(?:not\s+)?between|\b(?:not\s+)?in\s*\()\s*(?:date(?:time)?\s*\(\s*)?$`)
	comparisonAfter  = regexp.MustCompile(`(?i)^\s*(?:<=|>=|<>|!=|==?|<|>|(?:not\s+)?between\b)`)
	upperBound       = regexp.MustCompile(`(?i)^(\s*(?:not\s+)?between\s+[\pL\d_."]+\s+and)\b`)
	arithmeticBefore = regexp.MustCompile(`[\w")] *[-+*/] *[\w."]+\s*$`)
	arithmeticAfter  = regexp.MustCompile(`^\s*[\w."]+ *[-+*/] *[\w"(]`)
)

var (
	dateCallBefore = regexp.MustCompile(`(?i)\b(?:date\s*\(|strftime\s*\(\s*'(?:[^%']|%[deFGgjmUuVWwY%])*'\s*,)\s*$`)
	ownShiftAfter  = regexp.MustCompile(`(?i)^\s*,[^)]*(?:localtime|utc|hour|minute|\d:\d)`)
)

// onlyDateIsTaken reports whether the SQL around a bound time asks for its date.
// SQLite would give that in UTC, where a period east of it starts the day before.
// SQL that shifts the time by itself is counting on that.
func onlyDateIsTaken(before, after string) bool {
	return dateCallBefore.MatchString(before) && !ownShiftAfter.MatchString(after)
}

// comparingTimesAsText appends empty text to whatever a bound time or date is
// compared with. SQLite puts every number before every text without asking a collation,
// so a time that is stored as a number would otherwise fall in no period.
func (s Statement) comparingTimesAsText(args []Cell, write bool) (Statement, error) {
	s.texts = slices.Clone(s.texts)
	for i, use := range s.uses {
		if kind := args[use].Kind; kind != Instant && kind != Date {
			continue
		}
		computed := false
		before, after := s.texts[i], s.texts[i+1]
		if at := comparisonBefore.FindStringSubmatchIndex(before); at != nil && (!write || !assignmentBefore.MatchString(before[:at[3]])) {
			computed = arithmeticBefore.MatchString(before[:at[2]])
			// IN takes the collation of its left side only.
			s.texts[i] = before[:at[2]] + "||'' collate " + timeCollation + " " + before[at[2]:]
		}
		if operator := comparisonAfter.FindString(after); operator != "" {
			computed = computed || arithmeticAfter.MatchString(after[len(operator):])
			s.texts[i+1] = operator + " ''||" + upperBound.ReplaceAllString(after, "$1 ''||")[len(operator):]
		}
		if computed {
			return s, fmt.Errorf("@%s is a time, and is compared with arithmetic; put that in parentheses, or write unixepoch(@%[1]s)", s.names[use])
		}
	}
	return s, nil
}

func compareTimes(left, right string) int {
	left, right = spellNumber(left), spellNumber(right)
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

// spellNumber writes out a time that is stored as a number, and returns other text
// as it is. From 1974 to 2286 the ranges of the usual units do not overlap.
func spellNumber(text string) string {
	const julianEpoch, day = 2440587.5, 24 * time.Hour
	if len(text) > 4 && text[4] == '-' {
		return text
	}
	n, err := strconv.ParseFloat(text, 64)
	spell := func(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
	switch {
	case err != nil:
		return text
	case n > 1e13 && n < 1e14 && len(text) == 14:
		return text[:4] + "-" + text[4:6] + "-" + text[6:8] + " " + text[8:10] + ":" + text[10:12] + ":" + text[12:]
	case n > 1e7 && n < 1e8 && len(text) == 8:
		return text[:4] + "-" + text[4:6] + "-" + text[6:]
	case n > 2e6 && n < 3e6:
		return spell(time.UnixMilli(int64(math.Round((n - julianEpoch) * float64(day.Milliseconds())))))
	case n < 1e11:
		return spell(time.UnixMicro(int64(math.Round(n * 1e6))))
	case n < 1e14:
		return spell(time.UnixMicro(int64(n * 1e3)))
	case n < 1e17:
		return spell(time.UnixMicro(int64(n)))
	}
	nanos, _ := strconv.ParseInt(text, 10, 64) // a float64 is too coarse for these
	return spell(time.Unix(0, nanos))
}
