package schedule

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"
)

// Clock is a time of day, as the time that a clock shows past midnight.
type Clock time.Duration

var (
	clockPattern  = regexp.MustCompile(`^(\d{1,2})(?::(\d\d)(?::(\d\d)(?:\.0+)?)?)?(?: ?([ap])\.?(?: ?m\.?)?)?$`)
	windowPattern = regexp.MustCompile(`^(.+?) ?(?:[-–—~〜]|\bto\b) ?(.+)$`)
)

// tidy folds case, full-width characters and every kind of space.
func tidy(text string) string {
	return strings.Join(strings.Fields(strings.ToLower(width.Fold.String(text))), " ")
}

// ParseClock reads a time of day as people type it: 17:00, 9:05, 17:00:00,
// 5:00 PM or 5pm, also in full-width characters.
func ParseClock(text string) (Clock, error) {
	m := clockPattern.FindStringSubmatch(tidy(text))
	if m == nil || m[2] == "" && m[4] == "" {
		return 0, fmt.Errorf("%q is not a time of day; write it like 17:00 or 5:00 PM", text)
	}
	// The pattern admits only digits, and a part left out reads as 0.
	hour, _ := strconv.Atoi(m[1])
	minute, _ := strconv.Atoi(m[2])
	second, _ := strconv.Atoi(m[3])
	if half := m[4]; half != "" {
		if hour < 1 || hour > 12 {
			return 0, fmt.Errorf("%q is not a time of day; with AM or PM the hour is from 1 to 12", text)
		}
		hour %= 12
		if half == "p" {
			hour += 12
		}
	}
	if hour > 23 || minute > 59 || second > 59 {
		return 0, fmt.Errorf("%q is not a time of day; a day runs from 00:00 to 23:59:59", text)
	}
	return Clock(time.Duration(hour*3600+minute*60+second) * time.Second), nil
}

// String returns "17:00", or "17:00:30" when there are seconds.
func (c Clock) String() string {
	s := int(time.Duration(c) / time.Second)
	return strings.TrimSuffix(fmt.Sprintf("%02d:%02d:%02d", s/3600, s/60%60, s%60), ":00")
}

// On returns when the clocks of zone first reach c, on the date that day shows in its own
// zone: the first pass of an hour that repeats, and the end of a gap. time.Date promises neither.
func (c Clock) On(day time.Time, zone *time.Location) time.Time { return dateOf(day).at(c, zone) }

// clockOf returns the time of day that t shows in its own zone.
func clockOf(t time.Time) Clock {
	return Clock(t.Add(offsetAt(t, t.Location())).Sub(dateOf(t).utc()))
}

// Window is a part of each day, from Start up to End. An End before Start is
// on the next day. The zero Window is always open.
type Window struct {
	Start, End Clock
}

// ParseWindow reads two times of day, such as "22:00-06:00". The second may be
// 24:00. Empty text is the zero Window.
func ParseWindow(text string) (Window, error) {
	if tidy(text) == "" {
		return Window{}, nil
	}
	m := windowPattern.FindStringSubmatch(tidy(text))
	if m == nil {
		return Window{}, fmt.Errorf("%q is not a window; write it like 22:00-06:00", text)
	}
	w := Window{End: Clock(wholeDay)}
	var err error
	if w.Start, err = ParseClock(m[1]); err == nil && m[2] != "24:00" && m[2] != "24:00:00" {
		w.End, err = ParseClock(m[2])
	}
	if err != nil {
		return Window{}, fmt.Errorf("window %q: %w", text, err)
	}
	if w.Start == w.End {
		return Window{}, fmt.Errorf("window %q opens and closes at the same time; the whole day is 00:00-24:00", text)
	}
	return w, nil
}

// IsZero reports whether w is no window at all.
func (w Window) IsZero() bool { return w == Window{} }

// String returns "22:00-06:00", or "" for the zero Window.
func (w Window) String() string {
	if w.IsZero() {
		return ""
	}
	return w.Start.String() + "-" + w.End.String()
}

// MarshalText implements encoding.TextMarshaler.
func (w Window) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (w *Window) UnmarshalText(text []byte) (err error) {
	*w, err = ParseWindow(string(text))
	return err
}

// Opens returns t when the window is open then, and otherwise its next opening.
func (w Window) Opens(t time.Time, zone *time.Location) time.Time {
	if w.IsZero() {
		return t
	}
	for d := dateOf(t.In(zone)) - 1; ; d++ {
		// A window that lies wholly in a gap does not open that day.
		if opens, closes := w.on(d, zone); closes.After(t) && closes.After(opens) {
			return later(t, opens)
		}
	}
}

// on returns the opening that begins on d.
func (w Window) on(d date, zone *time.Location) (opens, closes time.Time) {
	if w.End <= w.Start {
		return d.at(w.Start, zone), (d + 1).at(w.End, zone)
	}
	return d.at(w.Start, zone), d.at(w.End, zone)
}
