package cron_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weir/weir/dispatcher/schedule/cron"
)

// vector is one case: either Invalid, or the times that follow After.
type vector struct {
	Expr    string       `json:"expr"`
	Dialect cron.Dialect `json:"dialect"`
	Invalid bool         `json:"invalid"`
	Zone    string       `json:"zone"`
	After   time.Time    `json:"after"`
	Next    []time.Time  `json:"next"`
}

func (v vector) check(t *testing.T) {
	t.Helper()
	e, err := cron.Parse(v.Expr, v.Dialect)
	if (err != nil) != v.Invalid {
		t.Errorf("Parse(%q, %q): error %v, want invalid = %t", v.Expr, v.Dialect, err, v.Invalid)
	}
	if err != nil || v.Invalid {
		return
	}
	zone, at := loadZone(t, v.Zone), v.After
	if len(v.Next) == 0 && !e.Next(at, zone).IsZero() {
		t.Errorf("%q after %s: got %s, want never", v.Expr, at, e.Next(at, zone))
	}
	for i, want := range v.Next {
		if got := e.Next(at, zone); !got.Equal(want) {
			t.Errorf("%q in %s after %s: got %s, want %s", v.Expr, zone, at, got, want)
		}
		if got := e.Prev(want, zone); got.After(at) || i > 0 && !got.Equal(at) {
			t.Errorf("%q in %s before %s: got %s, want %s", v.Expr, zone, want, got, at)
		}
		if got := e.Prev(want.Add(time.Nanosecond), zone); !got.Equal(want) {
			t.Errorf("%q in %s just after %s: Prev is %s", v.Expr, zone, want, got)
		}
		at = want
	}
}

func loadZone(tb testing.TB, name string) *time.Location {
	tb.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		tb.Fatal(err)
	}
	return zone
}

func TestFireTimes(t *testing.T) {
	const newYork = "America/New_York"
	for _, c := range []struct {
		name, expr  string
		dialect     cron.Dialect
		zone, times string // the start, then each fire
	}{
		{"gap fires once at its end", "30 2 * * *", "", newYork, "2027-03-13T02:30-05:00 2027-03-14T03:00-04:00 2027-03-15T02:30-04:00"},
		{"repeated hour fires once", "30 1 * * *", "", newYork, "2027-11-07T00:00-04:00 2027-11-07T01:30-04:00 2027-11-08T01:30-05:00"},
		{"hourly fires in both passes", "0 * * * *", "", newYork, "2027-11-07T00:30-04:00 2027-11-07T01:00-04:00 2027-11-07T01:00-05:00 2027-11-07T02:00-05:00"},
		{"end of a leap year", "0 12 * * *", "", newYork, "2040-12-30T12:00-05:00 2040-12-31T12:00-05:00 2041-01-01T12:00-05:00"},
		{"unix takes either day", "0 9 1 * 1", "", "UTC", "2027-03-28T00:00Z 2027-03-29T09:00Z 2027-04-01T09:00Z 2027-04-05T09:00Z"},
		{"seven is Sunday in unix", "0 9 * * 7", "", "UTC", "2027-01-04T00:00Z 2027-01-10T09:00Z 2027-01-17T09:00Z"},
		{"one is Sunday in quartz", "0 0 9 ? * 1", "Quartz", "UTC", "2027-01-04T00:00Z 2027-01-10T09:00Z"},
		{"seven fields are quartz", "0 0 9 ? * 1 2028", "", "UTC", "2027-01-04T00:00Z 2028-01-02T09:00Z"},
		{"six fields that agree", "0 0 9 ? * fri#2", "", "UTC", "2027-01-04T00:00Z 2027-01-08T09:00Z 2027-02-12T09:00Z"},
		{"powerjob needs both days", "0 0 9 13 * 6", cron.PowerJob, "UTC", "2027-01-01T00:00Z 2027-08-13T09:00Z 2028-10-13T09:00Z"},
		{"nearest weekday stays in the month", "0 0 1W,LW * *", "", "UTC", "2027-04-29T00:00Z 2027-04-30T00:00Z 2027-05-03T00:00Z 2027-05-31T00:00Z"},
		{"reversed range wraps", "0 21-2/2 * * *", "", "UTC", "2027-01-01T12:00Z 2027-01-01T21:00Z 2027-01-01T23:00Z 2027-01-02T01:00Z 2027-01-02T21:00Z"},
		{"leap day across a century", "0 0 29 2 *", "", "UTC", "2096-02-29T00:00Z 2104-02-29T00:00Z"},
		{"no such date", "0 0 30 2 *", "", "UTC", "2027-01-01T00:00Z"},
		{"year has passed", "0 0 0 1 1 ? 2020", "", newYork, "2027-01-01T00:00Z"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var times []time.Time
			for text := range strings.FieldsSeq(c.times) {
				at, err := time.Parse("2006-01-02T15:04Z07:00", text)
				if err != nil {
					t.Fatal(err)
				}
				times = append(times, at)
			}
			vector{Expr: c.expr, Dialect: c.dialect, Zone: c.zone, After: times[0], Next: times[1:]}.check(t)
		})
	}

	// CRON_VECTORS names a file of further cases, one JSON object a line.
	if path := os.Getenv("CRON_VECTORS"); path != "" {
		data, err := os.ReadFile(path) //nolint:gosec // the person who runs the test chooses the file
		if err != nil || len(data) == 0 {
			t.Fatalf("read %s: %d bytes, error %v", path, len(data), err)
		}
		n := 0
		for line := range bytes.Lines(data) {
			var v vector
			if err := json.Unmarshal(line, &v); err != nil {
				t.Fatal(err)
			}
			v.check(t)
			n++
		}
		t.Logf("ran %d vectors", n)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for expr, want := range map[string]string{
		"":                         "needs 5 fields",
		"*/0 * * * *":              `minute: the step "0"`,
		"*/90 * * * *":             `minute: the step "90"`,
		"TZ=UTC":                   "time zone",
		"CRON_TZ=UTC 0 9 * * *":    "time zone",
		"0 24 * * *":               `hour: "24" is not a number from 0 to 23`,
		"0 0 * * funday":           "SUN to SAT",
		"@every 5m":                "descriptors",
		"0 0 0 1 * MON 2030":       "only one",
		strings.Repeat("1,", 5000): "at most",
	} {
		if _, err := cron.Parse(expr, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.30q): got %v, want an error with %q", expr, err, want)
		}
	}
}

func TestSixFieldsNeedADialectOnlyWhereTheyDiffer(t *testing.T) {
	for expr, want := range map[string]bool{
		"0 0 9 * * 1": true, "0 0 9 ? * MON,6L": true, "0 0 9 1 * MON": true,
		"0 0 9 * * MON-FRI": false, "0 0 9 * * */2": false, "0 0 9 1 * ?": false,
	} {
		if _, err := cron.Parse(expr, ""); errors.Is(err, cron.ErrAmbiguous) != want || !want && err != nil {
			t.Errorf("Parse(%q): got %v, want ambiguous = %t", expr, err, want)
		}
	}
}

func TestWords(t *testing.T) {
	for expr, want := range map[string]string{
		"0 17 * * 1-5":         "at 17:00 on Monday to Friday",
		"* * * * * *":          "every second",
		"* * * * *":            "every minute",
		"@hourly":              "at minute 0, every hour",
		"*/15 9-17 * * 6,0":    "every 15 minutes, in hours 9 to 17 on Saturday and Sunday",
		"*/25 * * * *":         "at minutes 0, 25 and 50, every hour",
		"0 9 1,L * MON":        "at 09:00 on day 1 and the last day of the month and on Monday",
		"30 0 8 ? 1-3 6L *":    "at 08:00:30 on the last Friday of the month in January to March",
		"0 0 8,20 LW * ? 2030": "at 08:00 and 20:00 on the weekday nearest the last day of the month in 2030",
	} {
		e, err := cron.Parse(expr, "")
		if err != nil {
			t.Fatal(err)
		}
		if got := e.Words(); got != want {
			t.Errorf("%q: got %q, want %q", expr, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for i, expr := range []string{"*/5 1-3 * * *", "0 30 2 L-2W * ? 2030", "0 0 1 13 * 6#2", "@daily", "0 0 30 2 *", "* * * * FRI-MON/2"} {
		f.Add(expr, uint8(i), uint32(1_805_000_000))
	}
	dialects := []cron.Dialect{"", cron.Quartz, cron.PowerJob, cron.Unix}
	zone := loadZone(f, "Australia/Lord_Howe")
	f.Fuzz(func(t *testing.T, expr string, dialect uint8, unix uint32) {
		e, err := cron.Parse(expr, dialects[int(dialect)%len(dialects)])
		if err != nil {
			return
		}
		if e.Words() == "" {
			t.Errorf("%q has no words", expr)
		}
		after := time.Unix(int64(unix), 0)
		next := e.Next(after, zone)
		if !next.IsZero() && (!next.After(after) || e.Prev(next, zone).After(after) || !e.Prev(next.Add(1), zone).Equal(next)) {
			t.Errorf("%q after %s: Next is %s, and Prev of that is %s", expr, after, next, e.Prev(next, zone))
		}
	})
}
