package cli

import (
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/dispatcher/task"
)

// tones colours the words that say how something stands.
var tones = map[string]screen.Tone{
	"succeeded": screen.Good, "ok": screen.Good, "running": screen.Active,
	"retrying": screen.Wary, "paused": screen.Wary, "warning": screen.Wary, "filling": screen.Wary, "slowed": screen.Wary,
	"failed": screen.Bad, "rejected": screen.Bad, "critical": screen.Bad, "full": screen.Bad,
	"no handler": screen.Bad, "breaker open": screen.Bad, "overdue": screen.Bad,
	"cancelled": screen.Faint, "skipped": screen.Faint,
}

func (a *app) wantsJSON() bool { return a.output == "json" }

// show prints a value under -o json, and otherwise calls forPeople.
func (a *app) show(value any, forPeople func()) error {
	if a.wantsJSON() {
		return a.out.JSON(value)
	}
	forPeople()
	return nil
}

func newTable(header ...string) *screen.Table {
	t := screen.NewTable(header...)
	t.Tones = tones
	return t
}

// showList prints items as a JSON array, or as a table with a row for each. None is a success.
func (a *app) showList[T any](items []T, none string, t *screen.Table, row func(T) []string) error {
	return a.show(append([]T{}, items...), func() {
		if len(items) == 0 {
			a.err.Linef("%s", none)
			return
		}
		for _, item := range items {
			t.Row(row(item)...)
		}
		a.out.Lines(a.out.Table(t)...)
	})
}

func (a *app) warn(format string, args ...any) {
	a.err.Linef("%s %s", a.err.Paint(screen.Wary, "warning:"), screen.Format(format, args...))
}

func count(n int, noun string) string { return english.Plural(n, noun, "") }

// unlessZero leaves a cell empty for a limit that is not set.
func unlessZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func rough(d time.Duration) string { return task.Duration(d).Rough() }

// relative says "3m ago" or "in 45s".
func relative(t time.Time) string {
	switch d := time.Until(t).Round(time.Second); {
	case t.IsZero():
		return ""
	case d > 0:
		return "in " + rough(d)
	case d < 0:
		return rough(-d) + " ago"
	}
	return "now"
}

const clockLayout = "2006-01-02 15:04:05 MST"

// moment gives a time both ways: by this machine's clock, and from now.
func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(clockLayout) + " (" + relative(t) + ")"
}

func logLine(s *screen.Screen, line task.LogLine) {
	s.Linef("%s #%d %-5s %s", s.Paint(screen.Faint, line.Time.Local().Format(clockLayout)), line.Attempt, line.Level, line.Message)
}

// outOf gives a number with its limit, if it has one.
func outOf(n, limit int) string {
	if limit == 0 {
		return strconv.Itoa(n)
	}
	return strconv.Itoa(n) + "/" + strconv.Itoa(limit)
}

func age(t time.Time) string { return rough(max(time.Since(t), 0).Round(time.Second)) }
