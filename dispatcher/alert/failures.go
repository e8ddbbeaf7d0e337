package alert

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const (
	// The first message waits for gather, so that it shows the scale. Later ones
	// with a new cause keep failureGap apart: each cause is told within 30 s, and
	// a minute of failures gives three messages at most.
	gather     = 8 * time.Second
	failureGap = 27 * time.Second
	// Causes that were told already come as digests, at gaps that double.
	firstDigest = 5 * time.Minute
	lastDigest  = time.Hour
	// forgetCause is how long a cause must be absent to be news again.
	forgetCause = 30 * time.Minute
	// lookBack keeps the window behind tasks whose end is still being recorded.
	lookBack  = time.Second
	maxCauses = 100
)

// failureCursor is how far failures have been told. They are counted from
// history when a message is due, so a restart loses none and repeats none.
type failureCursor struct {
	// Failures is the end of the last window that was announced.
	Failures time.Time `json:"failures"`
	// Total is how many tasks had failed by then, in history or not.
	Total  int           `json:"total,omitempty"`
	Digest task.Duration `json:"digest,omitempty"`
	Causes []toldCause   `json:"causes,omitempty"`
}

// toldCause is a cause that is no longer news.
type toldCause struct {
	Condition
	Since time.Time `json:"since"`
	Last  time.Time `json:"last"`
}

// cause is the tasks of one job that failed in the same way.
type cause struct {
	key, job, lane string
	// example is one task's error.
	example     string
	count       int
	tenants     tally
	first, last time.Time
}

func (m *Monitor) watchFailures(ctx context.Context) {
	var current *lead
	var seen int
	// due is the next look, or zero if there is no reason for one.
	var due time.Time
	repeat(ctx, nil, func() time.Duration {
		l, _, stats := m.readyToScan()
		if stats == nil {
			return time.Second
		}
		now, ended := time.Now(), failureCount(stats)
		if l != current || ended != seen {
			if soon := now.Add(gather); due.IsZero() || soon.Before(due) {
				due = soon
			}
			current, seen = l, ended
		}
		m.mu.Lock()
		if wall := now.Round(0); l.Failures.After(wall) { // the clock was set back, or the last leader's was ahead
			l.Failures = wall.Add(-lookBack)
		}
		from, total := l.Failures, l.Total
		if due.IsZero() {
			l.Causes = slices.DeleteFunc(l.Causes, func(c toldCause) bool { return now.Sub(c.Last) > forgetCause })
		}
		tooSoon := len(l.Causes) > 0 && now.Sub(from) < failureGap+lookBack
		m.mu.Unlock()
		if due.IsZero() || now.Before(due) || tooSoon {
			return time.Second
		}

		ctx, cancel := context.WithTimeout(ctx, 10*callTimeout)
		defer cancel()
		until := now.Add(-lookBack)
		found, err := findCauses(ctx, m.source, from, until, total)
		m.skipped(ctx, err)
		if err == nil {
			due = m.announceFailures(l, found, until)
		}
		if found.more || err != nil {
			due = now.Add(gather)
		}
		return max(time.Second, min(scanRest*time.Since(now), gather))
	})
}

// failureCount changes whenever a task may have failed. The total alone would
// stand still if one were retried as another failed.
func failureCount(stats *task.Stats) int {
	n := stats.Totals.Failed << 32
	for _, lane := range stats.Lanes {
		for outcome, attempts := range lane.Attempts {
			if outcome != task.Succeeded.String() {
				n += attempts
			}
		}
	}
	return n
}

// failures is the tasks that failed in a window.
type failures struct {
	// causes has the largest first.
	causes []*cause
	// dropped counts those that have left history already, and so have no cause.
	dropped int
	// total is how many tasks had ever failed by the window's end; more says that some have since.
	total int
	more  bool
}

// findCauses groups the tasks that failed in a window, before which a total had.
func findCauses(ctx context.Context, source Source, from, until time.Time, before int) (failures, error) {
	stats, err := source.Stats(ctx)
	if err != nil {
		return failures{}, err
	}
	found, listed := failures{total: stats.Totals.Failed}, 0
	byKey := map[string]*cause{}
	err = each(ctx, source, task.Filter{States: []task.State{task.Failed}, EndedSince: from}, func(t task.Task) {
		if !t.FinishedAt.Before(until) {
			if found.more = true; !t.FinishedAt.After(stats.Time) {
				found.total--
			}
			return
		}
		listed++
		example, _, _ := strings.Cut(t.Error, "\n")
		example = line(example)
		key := RuleFailed.Key(t.Job, fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(normalize(example, t.Tenant)))))
		if byKey[key] == nil && len(byKey) >= maxCauses {
			key, example = RuleFailed.Key(t.Job, "other"), "other causes, such as "+example
		}
		c := byKey[key]
		if c == nil {
			c = &cause{key: key, job: t.Job, lane: t.Lane, example: example, tenants: tally{}, first: t.FinishedAt, last: t.FinishedAt}
			byKey[key] = c
		}
		c.include(t.FinishedAt, t.FinishedAt, 1)
		c.tenants.add(t.Tenant, 1)
	})
	found.causes = slices.SortedFunc(maps.Values(byKey), func(a, b *cause) int { return cmp.Or(b.count-a.count, cmp.Compare(a.key, b.key)) })
	// A retry lowers the total, so this can fall short, and never exceeds what history has ever dropped.
	everDropped := stats.Totals.Failed
	for _, lane := range stats.Lanes {
		everDropped -= lane.States.Failed
	}
	found.dropped = max(0, min(found.total-before-listed, everDropped))
	if listed == 0 && found.dropped > 0 {
		unknown := cause{key: RuleFailed.Key("", "dropped"), example: "history has dropped them, with their errors", count: found.dropped, first: until, last: until}
		found.causes, found.dropped = []*cause{&unknown}, 0
	}
	return found, err
}

func (c *cause) include(first, last time.Time, n int) {
	c.count += n
	if first.Before(c.first) {
		c.first = first
	}
	if last.After(c.last) {
		c.last = last
	}
}

var (
	// Quoted text, and any word with a digit, differ from task to task. A status code is matched only to be kept.
	particulars = regexp.MustCompile(`(?i)\b(?:sqlstate|http|status|code) \w{1,5}\b|"[^"]*"|\B'[^']*'|[\w-]*\d[\w.-]*`)
	statusCode  = regexp.MustCompile(`^\w+ `)
)

// normalize strips from an error what is particular to one task.
func normalize(text, tenant string) string {
	if len(tenant) > 2 { // a shorter name turns up inside other words
		text = strings.ReplaceAll(text, tenant, "0")
	}
	return particulars.ReplaceAllStringFunc(text, func(match string) string {
		if statusCode.MatchString(match) {
			return match
		}
		return "_"
	})
}

// announceFailures tells the causes if one is new or a digest is due. Otherwise it returns when to look again.
func (m *Monitor) announceFailures(l *lead, found failures, until time.Time) (again time.Time) {
	causes := found.causes
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lead != l || len(causes) == 0 {
		return time.Time{}
	}
	now := time.Now()
	told := map[string]toldCause{}
	for _, c := range l.Causes {
		told[c.Key] = c
	}
	audible := slices.DeleteFunc(slices.Clone(causes), func(c *cause) bool { return m.silences.cover(c.key, now) })
	news := len(told) == 0 || len(told) < maxCauses && slices.ContainsFunc(audible, func(c *cause) bool { return told[c.key].Key == "" })
	if next := l.Failures.Add(time.Duration(l.Digest)); !news && until.Before(next) {
		return next.Add(lookBack)
	}
	status := reminder
	l.Failures, l.Total, l.Digest = until, found.total, min(2*l.Digest, task.Duration(lastDigest))
	if news {
		status, l.Digest = firing, task.Duration(firstDigest)
	}

	for _, c := range causes {
		a := describeFailures([]*cause{c})
		m.announceLocked(a)
		told[c.key] = toldCause{a.Condition, cmp.Or(told[c.key].Since, c.first), c.last}
	}
	l.Causes = slices.SortedFunc(maps.Values(told), func(a, b toldCause) int { return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.Key, b.Key)) })
	l.Causes = slices.DeleteFunc(l.Causes[:min(len(l.Causes), maxCauses)], func(c toldCause) bool {
		return now.Sub(c.Last) > forgetCause+lastDigest
	})

	byChannel := map[string][]*cause{}
	for _, c := range audible {
		for _, name := range m.settings.route(Condition{Severity: Warning, Lane: c.lane}) {
			byChannel[name] = append(byChannel[name], c)
		}
	}
	for name, causes := range byChannel {
		a := describeFailures(causes)
		if found.dropped > 0 {
			a.Summary = fmt.Sprintf("%s that history has dropped, and %s", count(found.dropped, "failure"), a.Summary)
		}
		a.status, a.until, a.to = status, now, []string{name}
		m.postLocked(a)
	}
	return time.Time{}
}

// describeFailures words one message about one or more causes, the largest first.
func describeFailures(causes []*cause) announcement {
	top := causes[0]
	all := cause{first: top.first, last: top.last, tenants: tally{}}
	oneJob := true
	c := Condition{Key: top.key, Lane: top.lane, Page: tasksPage("state", "failed", "job", top.job),
		Next: "mend the cause, then retry them with `weir tasks retry`."}
	for _, one := range causes {
		all.include(one.first, one.last, one.count)
		for tenant, n := range one.tenants {
			all.tenants.add(tenant, n)
		}
		oneJob = oneJob && one.job == top.job
		c.Details = append(c.Details, fmt.Sprintf("%s × %s: %s", number(one.count), one.job, one.example))
	}
	what, why := count(all.count, top.job+" task"), top.example
	switch {
	case len(causes) == 1:
		c.Details = nil
	case oneJob:
		c.Key, why = RuleFailed.Key(top.job), count(len(causes), "cause")
	default:
		c.Key, c.Page = RuleFailed.Key(), tasksPage("state", "failed")
		what, why = count(all.count, "task"), count(len(causes), "cause")
	}
	c.Summary = fmt.Sprintf("%s failed for good%s: %s", what, all.tenants.across(), why)
	c.Details = append([]string{all.tenants.worst("Tenants")}, c.Details...)
	return announcement{Condition: c.tidy(), status: firing, since: all.first}
}
