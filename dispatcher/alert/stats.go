package alert

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const (
	breakerHold = 5 * time.Second
	// noHandlerHold gives a replica that has the handler time to join.
	noHandlerHold = 15 * time.Second
)

// watchStats evaluates the shared rules that need only Stats, which is cheap.
func (m *Monitor) watchStats(ctx context.Context) {
	started := time.Now()
	var current *lead
	var depth depthRule
	repeat(ctx, nil, func() time.Duration {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		l := m.follow(ctx, started)
		if l == nil || m.source.Health().Role != task.Leader {
			return pulse
		}
		if l != current {
			current, depth = l, depthRule{source: m.source}
		}
		stats, err := m.source.Stats(ctx)
		if err != nil {
			m.skipped(ctx, err)
			return pulse
		}
		l.stats.Store(&stats)
		m.report(l, RuleDepth, depth.evaluate(ctx, &stats))
		m.report(l, RuleBreaker, openBreakers(&stats))
		// A process that is finishing its tasks offers no handlers. Whether one is missing shows once it has gone.
		if !slices.ContainsFunc(stats.Replicas, func(r task.Replica) bool { return r.Stopping }) {
			m.report(l, RuleNoHandler, unhandledJobs(&stats))
		}
		if stats.Store.Reachable {
			m.report(l, RuleStoreFull, fullStore(&stats))
		}
		m.announceNotices(l, stats.Notices)
		return pulse
	})
}

func fullStore(stats *task.Stats) []Condition {
	if !stats.Store.Full {
		return nil
	}
	return []Condition{{
		Key: RuleStoreFull.Key(), Severity: Critical, Page: "/system",
		Summary:  "the store is nearly out of room, so new tasks are rejected",
		Next:     "give it more memory or disk, or keep less history.",
		Resolved: "the store has room again",
	}}
}

// openBreakers gives one condition for each downstream and lane. It is only a
// warning while the breakers that are open are those of single tenants.
func openBreakers(stats *task.Stats) []Condition {
	var found []Condition
	for _, d := range stats.Downstreams {
		for _, lane := range stats.Lanes {
			c := Condition{
				Key: RuleBreaker.Key(d.Name, lane.Name), Lane: lane.Name, hold: breakerHold,
				Next:     "check " + d.Name + ". Its tasks wait, and resume when a probe succeeds.",
				Page:     tasksPage("lane", lane.Name, "reason", string(task.ReasonBreakerOpen)),
				Resolved: fmt.Sprintf("%s is taking work from lane %s again", d.Name, lane.Name),
			}
			for _, t := range d.Throttles {
				if t.Lane != lane.Name || t.Limit > 0 || c.Severity == Critical {
					continue
				}
				c.Summary = fmt.Sprintf("%s is unavailable; its breaker is open in lane %s", d.Name, lane.Name)
				if t.Tenant == "" {
					c.Severity, c.Details = Critical, []string{"Why: " + t.Cause}
				} else {
					c.Details = append(c.Details, fmt.Sprintf("Tenant %s: %s", t.Tenant, t.Cause))
					c.Summary += " for " + count(len(c.Details), "tenant")
				}
			}
			if c.Summary != "" {
				found = append(found, c)
			}
		}
	}
	return found
}

func unhandledJobs(stats *task.Stats) []Condition {
	var found []Condition
	for _, job := range stats.Jobs {
		if waiting := job.States.Waiting(); !job.Handled && waiting > 0 {
			found = append(found, Condition{
				Key: RuleNoHandler.Key(job.Name), Lane: job.Lane, hold: noHandlerHold,
				Summary:  fmt.Sprintf("job %s has no handler, with %s waiting", job.Name, count(waiting, "task")),
				Next:     "deploy a program that has the job, or cancel its tasks.",
				Page:     tasksPage("job", job.Name),
				Resolved: fmt.Sprintf("no task of job %s is waiting for a handler", job.Name),
			})
		}
	}
	return found
}

// announceNotices sends the notices that are new, one message for each kind.
func (m *Monitor) announceNotices(l *lead, notices []task.Notice) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lead != l {
		return
	}
	var kinds []task.NoticeKind
	fresh := map[task.NoticeKind][]string{}
	for _, n := range notices {
		if n.Time.After(l.Notices) {
			if fresh[n.Kind] == nil {
				kinds = append(kinds, n.Kind)
			}
			l.Notices, fresh[n.Kind] = n.Time, append(fresh[n.Kind], n.Message)
		}
	}
	for _, kind := range kinds {
		c := Condition{Key: RuleNotice.Key(string(kind)), Severity: Critical, Summary: fresh[kind][0], Details: fresh[kind][1:], Page: "/system"}
		switch kind {
		case task.NoticeRewritten:
			c.Next = "find out why the store lost writes: a flush, a restart without AOF, or a failover."
		case task.NoticeDamaged:
			c.Next = "back up the store, and read the log for the records concerned."
		case task.NoticeSlotsDropped:
			c.Severity, c.Page, c.Next = Warning, "/schedules", "backfill the slots that are still wanted."
		}
		now := time.Now()
		a := announcement{Condition: c.tidy(), status: happened, since: l.Notices, until: now}
		if !m.silences.cover(c.Key, now) {
			a.to = m.settings.route(c)
		}
		m.announceLocked(a)
	}
}
