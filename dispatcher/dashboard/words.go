package dashboard

import (
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// waitingStates and liveStates are values of the filter's state.
	waitingStates = "delayed,ready,retrying,blocked"
	liveStates    = waitingStates + ",running"

	fullDate = "2 Jan 2006 15:04 MST"
)

func (b *Dashboard) templateFuncs() template.FuncMap {
	return template.FuncMap{
		"number":    number[int],
		"number64":  number[int64],
		"count":     count,
		"shorten":   shorten,
		"sentence":  sentence,
		"reason":    reasonLabel,
		"address":   address,
		"tenantURL": tenantURL,
		"shortID":   shortID,
		"waiting":   func() string { return waitingStates },
		"join":      strings.Join,
		"age":       func(t time.Time) string { return rough(time.Since(t)) },
		"rough":     rough,
		"bytes":     func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) },
		"relative":  relative,
		"clock":     func(t time.Time) string { return clock(t, b.zone()) },
		"date":      func(t time.Time) string { return t.Format(fullDate) },
		"instant":   func(t time.Time) string { return t.In(b.zone()).Format(time.RFC3339) },
		"progress":  progressBar,
	}
}

func number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// count puts a number before a noun whose plural ends in s.
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func rough(d time.Duration) string { return task.Duration(max(d, 0)).Rough() }

func seconds(s float64) string { return rough(time.Duration(s * float64(time.Second))) }

func relative(t time.Time) string {
	switch ahead := time.Until(t); {
	case ahead.Abs() < time.Second:
		return "now"
	case ahead > 0:
		return "in " + rough(ahead)
	default:
		return rough(-ahead) + " ago"
	}
}

// clock leaves out as much of the date as it shares with today.
func clock(t time.Time, zone *time.Location) string {
	t, now := t.In(zone), time.Now().In(zone)
	switch {
	case t.Year() != now.Year():
		return t.Format(fullDate)
	case t.YearDay() != now.YearDay():
		return t.Format("Mon 2 Jan 15:04 MST")
	}
	return t.Format("15:04:05 MST")
}

// shorten cuts text to so many characters.
func shorten(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s…", most-1, text)
}

// shortID is the random end of an id, which a search finds.
func shortID(id task.ID) string { return id.String()[18:] }

// sentence gives a message a capital and a full stop.
func sentence(text string) string {
	initial, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(initial)) + strings.TrimSuffix(text[size:], ".") + "."
}

// visible turns a control character, such as a terminal's escape, into its picture.
func visible(r rune) rune {
	if r < ' ' && r != '\n' && r != '\t' && r != '\r' {
		return '␀' + r
	}
	return r
}

func first[T any](items []T, most int) []T { return items[:min(len(items), most)] }

var reasonLabels = map[task.Reason]string{
	task.ReasonStoreUnreachable: "Store unreachable",
	task.ReasonNoHandler:        "No handler",
	task.ReasonTooHeavy:         "Too heavy for the lane",
	task.ReasonPaused:           "Paused",
	task.ReasonPredecessor:      "Waiting for another task",
	task.ReasonChildren:         "Waiting for children",
	task.ReasonDelay:            "Not yet due",
	task.ReasonBackoff:          "Backing off",
	task.ReasonWindow:           "Outside its window",
	task.ReasonBreakerOpen:      "Breaker open",
	task.ReasonDownstreamLimit:  "Downstream limit",
	task.ReasonRateLimit:        "Rate limit",
	task.ReasonTenantLimit:      "Tenant limit",
	task.ReasonJobLimit:         "Job limit",
	task.ReasonLaneFull:         "Lane full",
	task.ReasonBehind:           "Behind other tasks",
}

func reasonLabel(reason task.Reason) string { return reasonLabels[reason] }

// describe words n tasks that match a filter, leaving none of it out: "312 failed tasks of tenant acme".
func describe(n int, filter url.Values) string {
	states := strings.Join(filter["state"], ",")
	states = strings.NewReplacer(waitingStates, "waiting", ",", " or ").Replace(states)
	var text strings.Builder
	text.WriteString(count(n, strings.TrimSpace(states+" task")))
	phrases := map[string]string{"tenant": "of tenant", "job": "of job", "lane": "in lane", "schedule": "from schedule", "q": "matching"}
	for _, param := range wire.FilterParams() {
		values := strings.Join(filter[param.Name], " or ")
		switch phrase, known := phrases[param.Name]; {
		case values == "" || param.Name == "state":
		case known:
			fmt.Fprintf(&text, " %s %s", phrase, values)
		default:
			fmt.Fprintf(&text, " (%s: %s)", strings.ReplaceAll(param.Name, "_", " "), values)
		}
	}
	return text.String()
}

// with returns a copy of a query with names set to values, given in turn. An empty value takes the name away.
func with(query url.Values, pairs ...string) url.Values {
	changed := url.Values{}
	maps.Copy(changed, query)
	for i := 0; i < len(pairs); i += 2 {
		if changed.Del(pairs[i]); pairs[i+1] != "" {
			changed.Set(pairs[i], pairs[i+1])
		}
	}
	return changed
}

func addressOf(path string, query url.Values) string {
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// address is a path with a query of names and values, given in turn.
func address(path string, pairs ...string) string { return addressOf(path, with(nil, pairs...)) }

func tenantURL(name string) string {
	if strings.Trim(name, "./") == "" {
		return address("tenants", "name", name) // in a path, a browser would resolve it
	}
	return "tenants/" + url.PathEscape(name)
}

func progressBar(p task.Progress) []segment { return drawBar(p.Total, share{p.Done, "running"}) }
