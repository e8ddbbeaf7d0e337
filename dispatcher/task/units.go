package task

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	str2duration "github.com/xhit/go-str2duration/v2"
)

// Duration is a time.Duration that reads and prints as in weir.yaml: 500ms,
// 30s, 5m, 2h, 7d.
type Duration time.Duration

// splitNumber finds a number that would be misread once its spaces are gone, as in "1 5m".
var splitNumber = regexp.MustCompile(`[\d.] +[\d.]`)

// ParseDuration reads a duration that is not negative.
func ParseDuration(text string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || d < 0 || splitNumber.MatchString(text) {
		return 0, fmt.Errorf("%q is not a duration; write it like 500ms, 30s, 5m, 2h or 7d", text)
	}
	return d, nil
}

func (d Duration) String() string { return str2duration.String(time.Duration(d)) }

// Rough prints d to the precision that suits a sentence.
func (d Duration) Rough() string {
	span, unit := time.Duration(d), time.Millisecond
	switch {
	case span >= 24*time.Hour:
		unit = time.Hour
	case span >= 10*time.Minute:
		unit = time.Minute
	case span >= time.Second:
		unit = time.Second
	}
	return Duration(span.Round(unit)).String()
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// Rate is Count events in each Per. The zero Rate is no limit.
type Rate struct {
	Count int
	Per   time.Duration
}

// ParseRate reads a rate such as 1/3s, 2/1m or 60/m.
func ParseRate(text string) (Rate, error) {
	count, per, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	if strings.IndexFunc(per, unicode.IsLetter) == 0 {
		per = "1" + per
	}
	n, countErr := strconv.Atoi(count)
	d, perErr := ParseDuration(per)
	if countErr != nil || perErr != nil || n < 1 || d <= 0 || splitNumber.MatchString(text) {
		return Rate{}, fmt.Errorf("%q is not a rate; write it like 1/3s or 60/1m", text)
	}
	return Rate{Count: n, Per: d}, nil
}

// IsZero reports whether r is no limit.
func (r Rate) IsZero() bool { return r.Count == 0 }

func (r Rate) String() string {
	if r.IsZero() {
		return ""
	}
	return fmt.Sprintf("%d/%s", r.Count, Duration(r.Per))
}

// MarshalText implements encoding.TextMarshaler.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rate) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*r = Rate{}
		return nil
	}
	*r, err = ParseRate(string(text))
	return err
}

// Period is the span of time that a scheduled task covers: from Start, up to
// but not including End.
type Period struct {
	Start, End time.Time
}

// Secret is text that prints masked, in logs, errors and JSON alike.
type Secret string

// Reveal returns the text itself.
func (s Secret) Reveal() string { return string(s) }

func (Secret) String() string { return "[hidden]" }

// GoString masks the secret under %#v.
func (s Secret) GoString() string { return s.String() }

// MarshalText implements encoding.TextMarshaler.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
