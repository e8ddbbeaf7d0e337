package alert

import (
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// Severity says how soon someone should look.
type Severity string

// The severities.
const (
	Warning  Severity = "warning"
	Critical Severity = "critical" // work is being refused, or is not getting done
)

func (s Severity) rank() int {
	switch s {
	case Critical:
		return 2
	case Warning:
		return 1
	}
	return 0
}

// Rule is a kind of alert, and the first part of its key.
type Rule string

// The rules that a Monitor evaluates.
const (
	RuleDepth     Rule = "depth"
	RuleStore     Rule = "store"
	RuleStoreFull Rule = "store-full"
	RuleStalled   Rule = "stalled"
	RuleNotice    Rule = "notice"
	RuleFailed    Rule = "failed"
	RuleDeadline  Rule = "deadline"
	RuleSchedule  Rule = "schedule"
	RuleLate      Rule = "late"
	RuleBreaker   Rule = "breaker"
	RuleStuck     Rule = "stuck"
	RuleNoHandler Rule = "no-handler"
)

// The rules that the service evaluates and reports with Raise. A program may add its own.
const (
	RuleReload   Rule = "reload"
	RuleTenants  Rule = "tenants"
	RuleCalendar Rule = "calendar"
	RuleForecast Rule = "forecast"
	RuleOutbox   Rule = "outbox"
)

var rules = []Rule{RuleDepth, RuleStore, RuleStoreFull, RuleStalled, RuleNotice, RuleFailed, RuleDeadline, RuleSchedule,
	RuleLate, RuleBreaker, RuleStuck, RuleNoHandler, RuleReload, RuleTenants, RuleCalendar, RuleForecast, RuleOutbox}

// Key names the alert of r about a subject, such as depth/default.
func (r Rule) Key(subject ...string) string {
	return strings.Join(append([]string{string(r)}, subject...), "/")
}

func ruleOf(key string) Rule {
	rule, _, _ := strings.Cut(key, "/")
	return Rule(rule)
}

// Condition is something that is wrong now. It must hold no payload or secret.
type Condition struct {
	// Key is the same for as long as the cause is. See Rule.Key.
	Key string `json:"key"`
	// Severity is Warning if empty.
	Severity Severity `json:"severity"`
	// Lane, if one is concerned, is used for routing.
	Lane string `json:"lane,omitempty"`
	// Summary gives the impact, in a line that stands alone.
	Summary string `json:"summary"`
	// Details give the cause, a line each.
	Details []string `json:"details,omitempty"`
	// Next is what to do.
	Next string `json:"next,omitempty"`
	// Page is the path of the dashboard page to open, such as /schedules.
	Page string `json:"page,omitempty"`
	// Resolved is the line to send when it is over. Empty repeats the Summary.
	Resolved string `json:"resolved,omitempty"`
	// Remind replaces Options.Remind, for something slow such as a calendar that is running out.
	Remind task.Duration `json:"remind,omitempty"`
	// Local marks trouble in this process alone, such as a bad reload, which it
	// announces in any role. Only the leader announces the rest.
	Local bool `json:"local,omitempty"`

	// hold is how long it must last before anyone is told.
	hold time.Duration
}

// Alert is a Condition that is firing.
type Alert struct {
	Condition
	Since    time.Time `json:"since"`
	Silenced bool      `json:"silenced"`
}

// Silence keeps alerts from the channels. They are still logged and listed.
type Silence struct {
	// Key is an alert's key, the start of one up to a slash, or All.
	Key   string    `json:"key"`
	Note  string    `json:"note,omitempty"`
	Since time.Time `json:"since"`
	// Until is zero for one that lasts until it is lifted.
	Until time.Time `json:"until,omitzero"`
}

// All is the key that silences every alert.
const All = "all"

// ChannelStats counts the alert messages that this process had for one channel.
type ChannelStats struct {
	Name string `json:"name"`
	// Routed says that alerts go to it. Any other channel may be one that tenants read.
	Routed bool `json:"routed"`
	Sent   int  `json:"sent"`
	Queued int  `json:"queued"`
	// Failed counts attempts, and Dropped the messages that were given up.
	Failed  int `json:"failed"`
	Dropped int `json:"dropped"`
	// Error is that of the last attempt, if it failed.
	Error string `json:"error,omitempty"`
}
