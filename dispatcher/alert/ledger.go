package alert

import (
	"maps"
	"slices"
	"time"
)

const (
	// settle is how long a condition must stay clear to resolve. Depth has its
	// own hysteresis, and the rest of quickSettle's are facts, not readings.
	settle      = 15 * time.Second
	quickSettle = 3 * time.Second
	// raiseAgain is how long the service has, after a restart, to raise an alert that was firing.
	raiseAgain = time.Minute
	// An alert that has resolved flapLimit times, each within flapWindow of the
	// one before, must next stay clear for flapWindow.
	flapLimit  = 2
	flapWindow = 5 * time.Minute
	// listAfter shows an alert to those who look, even if chat is told later.
	listAfter = 5 * time.Second
)

// raisedGroup holds the conditions given to Raise, which are observed together.
const raisedGroup Rule = "raised"

// entry is a condition, and what has been said of it.
type entry struct {
	Condition
	Group Rule      `json:"group"`
	Since time.Time `json:"since"`
	// Logged and Sent are the highest severities announced to the log and to channels.
	Logged   Severity  `json:"logged,omitempty"`
	Sent     Severity  `json:"sent,omitempty"`
	SentAt   time.Time `json:"sent_at,omitzero"`
	Channels []string  `json:"channels,omitempty"`

	clearSince time.Time
	// inherited marks one from an earlier process that this one has not seen for itself.
	inherited bool
}

type flap struct {
	count int
	last  time.Time
}

// status is what an announcement says of its alert.
type status string

const (
	firing   status = "FIRING"
	reminder status = "STILL FIRING"
	resolved status = "RESOLVED"
	// happened is an event, which has no end to announce.
	happened status = "NOTICE"
)

// announcement is something to log, and to send to some channels.
type announcement struct {
	Condition
	status       status
	since, until time.Time
	to           []string
}

// ledger decides what to announce. It does no I/O and reads no clock.
type ledger struct {
	entries map[string]*entry
	flaps   map[string]flap
}

func newLedger() *ledger { return &ledger{map[string]*entry{}, map[string]flap{}} }

// observe takes all the conditions of a group that hold now, and returns the alerts that this resolves.
func (l *ledger) observe(now time.Time, group Rule, conditions []Condition) []announcement {
	holding := make(map[string]bool, len(conditions))
	for _, c := range conditions {
		e := l.entries[c.Key]
		if e == nil {
			e = &entry{Group: group, Since: now}
			l.entries[c.Key] = e
		}
		e.Condition, e.clearSince, e.inherited = c.tidy(), time.Time{}, false
		holding[c.Key] = true
	}
	var ended []announcement
	for _, e := range l.sorted() {
		if e.Group != group || holding[e.Key] {
			continue
		}
		if e.clearSince.IsZero() {
			e.clearSince = now
		}
		if e.Logged == "" {
			delete(l.entries, e.Key)
		} else if now.Sub(e.clearSince) >= l.settleTime(e) {
			delete(l.entries, e.Key)
			l.flaps[e.Key] = flap{l.flapsBefore(e) + 1, now}
			ended = append(ended, announcement{e.Condition, resolved, e.Since, e.clearSince, e.Channels})
		}
	}
	maps.DeleteFunc(l.flaps, func(key string, f flap) bool { return l.entries[key] == nil && now.Sub(f.last) > flapWindow })
	return ended
}

func (l *ledger) flapsBefore(e *entry) int {
	if f := l.flaps[e.Key]; e.Since.Sub(f.last) <= flapWindow {
		return f.count
	}
	return 0
}

func (l *ledger) settleTime(e *entry) time.Duration {
	switch {
	case e.Group == raisedGroup && e.inherited:
		return raiseAgain
	case l.flapsBefore(e) >= flapLimit:
		return flapWindow
	case e.Group == RuleDepth || e.Group == RuleStore || e.Group == raisedGroup:
		return quickSettle
	}
	return settle
}

// due returns what is new, what got worse, what has come out of a silence, and the reminders.
func (l *ledger) due(now time.Time, s *settings, quiet silences) []announcement {
	var out []announcement
	for _, e := range l.sorted() {
		if e.inherited || !e.clearSince.IsZero() || now.Sub(e.Since) < e.hold {
			continue
		}
		remind := s.Remind
		if e.Remind > 0 {
			remind = time.Duration(e.Remind)
		}
		a := announcement{Condition: e.Condition, status: firing, since: e.Since, until: now}
		worse := e.Severity.rank() > e.Sent.rank()
		switch silenced := quiet.cover(e.Key, now); {
		case !silenced && (worse || now.Sub(e.SentAt) >= remind):
			if worse {
				e.Sent = e.Severity
			} else {
				a.status = reminder
			}
			a.to = s.route(e.Condition)
			e.SentAt, e.Channels = now, union(e.Channels, a.to)
		case e.Severity.rank() <= e.Logged.rank():
			continue
		}
		if e.Severity.rank() > e.Logged.rank() {
			e.Logged = e.Severity
		}
		out = append(out, a)
	}
	return out
}

// inherit adds the entries that an earlier process saved.
func (l *ledger) inherit(saved []entry) {
	for _, e := range saved {
		if own := l.entries[e.Key]; own == nil || own.Logged == "" {
			e.inherited = true
			l.entries[e.Key] = &e
		}
	}
}

// forgetShared leaves the shared alerts to the next leader.
func (l *ledger) forgetShared() {
	maps.DeleteFunc(l.entries, func(_ string, e *entry) bool { return !e.Local })
}

// pick copies the entries that keep accepts, in order of key.
func (l *ledger) pick(keep func(*entry) bool) []entry {
	var picked []entry
	for _, e := range l.sorted() {
		if keep(e) {
			picked = append(picked, *e)
		}
	}
	return picked
}

func (l *ledger) sorted() []*entry {
	var entries []*entry
	for _, key := range slices.Sorted(maps.Keys(l.entries)) {
		entries = append(entries, l.entries[key])
	}
	return entries
}
