package alert

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/task"
)

const (
	runbook    = "https://github.com/weir/weir/blob/main/docs/alerts.md#"
	maxLine    = 400
	maxDetails = 10
	maxNamed   = 3
)

// message words an announcement.
func (s *settings) message(a announcement) notify.Message {
	m := notify.Message{
		ID:      task.NewID().String(),
		Subject: fmt.Sprintf("%s %s: %s", a.status, s.Name, a.Summary),
		Event:   "alert.firing",
		Fields: map[string]string{"name": s.Name, "key": a.Key, "rule": string(ruleOf(a.Key)),
			"severity": string(a.Severity), "lane": a.Lane, "since": a.since.UTC().Format(time.RFC3339)},
	}
	if s.PublicURL != "" {
		m.Links = append(m.Links, notify.Link{Label: "Open", URL: s.PublicURL + cmp.Or(a.Page, "/")})
	}
	if a.status == resolved {
		m.Event = "alert.resolved"
		m.Subject = fmt.Sprintf("%s %s: %s", a.status, s.Name, cmp.Or(a.Resolved, a.Summary))
		m.Text = fmt.Sprintf("Lasted %s, until %s.", rough(a.until.Sub(a.since)), s.clock(a.until, a.until))
		return m
	}

	lines := append([]string{fmt.Sprintf("Severity %s, since %s.", a.Severity, s.clock(a.since, a.until))}, a.Details...)
	if a.Next != "" {
		lines = append(lines, "Next: "+a.Next)
	}
	if rule := ruleOf(a.Key); slices.Contains(rules, rule) {
		m.Links = append(m.Links, notify.Link{Label: "Runbook", URL: runbook + string(rule)})
	}
	if s.PublicURL != "" {
		m.Links = append(m.Links, notify.Link{Label: "Silence", URL: s.PublicURL + "/alerts/silence?key=" + url.QueryEscape(a.Key)})
	} else {
		lines = append(lines, "Key: "+line(a.Key))
	}
	m.Text = strings.Join(lines, "\n")
	return m
}

// clock gives the date too if t is not on the same day as now.
func (s *settings) clock(t, now time.Time) string {
	t = t.In(s.zone)
	if t.Format(time.DateOnly) == now.In(s.zone).Format(time.DateOnly) {
		return t.Format("15:04 MST")
	}
	return t.Format("2 Jan 15:04 MST")
}

// tidy bounds c's text, and keeps a name or an error from adding lines of its own.
func (c Condition) tidy() Condition {
	if c.Severity != Critical {
		c.Severity = Warning
	}
	c.Summary, c.Next, c.Resolved = line(c.Summary), line(c.Next), line(c.Resolved)
	details := slices.DeleteFunc(slices.Clone(c.Details), func(d string) bool { return d == "" })
	if more := len(details) - maxDetails; more > 0 {
		details = append(details[:maxDetails], fmt.Sprintf("And %d more.", more))
	}
	for i, detail := range details {
		details[i] = line(detail)
	}
	c.Details = details
	return c
}

func line(text string) string {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	if len(text) > maxLine {
		return strings.ToValidUTF8(text[:maxLine], "") + "…"
	}
	return text
}

func rough(d time.Duration) string { return task.Duration(d.Round(time.Second)).Rough() }

func number(n int) string { return humanize.Comma(int64(n)) }

func count(n int, noun string) string { return number(n) + " " + english.PluralWord(n, noun, "") }

// tasksPage takes the names and values of a filter in turn.
func tasksPage(filter ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(filter, 2) {
		query.Set(pair[0], pair[1])
	}
	return "/tasks?" + query.Encode()
}

// tally counts tasks by tenant or job. Tasks with no name are left out.
type tally map[string]int

func (t tally) add(name string, n int) {
	if name != "" && n > 0 {
		t[name] += n
	}
}

// worst is a line that names the largest few, or nothing if t is empty.
func (t tally) worst(label string) string {
	if len(t) == 0 {
		return ""
	}
	names := slices.SortedFunc(maps.Keys(t), func(a, b string) int { return cmp.Or(t[b]-t[a], cmp.Compare(a, b)) })
	var parts []string
	for _, name := range names[:min(len(names), maxNamed)] {
		parts = append(parts, fmt.Sprintf("%s (%s)", name, number(t[name])))
	}
	if more := len(names) - maxNamed; more > 0 {
		parts = append(parts, number(more)+" more")
	}
	return label + ": " + strings.Join(parts, ", ") + "."
}

// across ends a sentence about tasks with how many tenants they belong to.
func (t tally) across() string {
	if len(t) < 2 {
		return ""
	}
	return " across " + count(len(t), "tenant")
}
