package tenants

import (
	"time"

	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/schedule/cron"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/source"
)

// Tenant is one tenant's settings, from weir.yaml or from a list.
type Tenant struct {
	Name       string              `json:"name"`
	Timezone   string              `json:"timezone" yaml:"timezone" doc:"The IANA time zone of its schedules, periods and reports."`
	Calendar   string              `json:"calendar,omitempty" yaml:"calendar" doc:"Its holidays, for schedules that name no calendar."`
	Share      float64             `json:"share,omitempty" yaml:"share" doc:"Its part of a busy lane, against that of other tenants. Default 1."`
	MaxRunning int                 `json:"max_running,omitempty" yaml:"max_running" doc:"The most tasks that it may run at once."`
	Schema     string              `json:"schema,omitempty" yaml:"schema" doc:"The PostgreSQL schema that holds its data."`
	Source     Source              `json:"source,omitempty" yaml:"source" doc:"The name or URL of the source that holds its data, in place of a job's own."`
	Params     map[string]string   `json:"params" yaml:"params" list:"json" doc:"Values for @name in queries and {name} in templates. A list becomes JSON text."`
	Schedules  map[string]Override `json:"schedules,omitempty" yaml:"schedules" doc:"Its changes to schedules, by name."`
}

// Source is the name of a source, or a URL. A URL may hold a password, so it prints masked.
type Source string

func (s Source) String() string {
	if source.IsURL(string(s)) {
		return task.Secret(s).String()
	}
	return string(s)
}

// MarshalText implements encoding.TextMarshaler.
func (s Source) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Override is a tenant's change to one schedule. What it leaves out is inherited.
type Override struct {
	When
	Enabled *bool `json:"enabled,omitempty" yaml:"enabled" doc:"With false, the schedule does not run for this tenant."`
}

// When is the keys that say when a schedule fires. See [schedule.When].
type When struct {
	At         []string      `json:"at,omitempty" yaml:"at" doc:"Times of day, such as 17:00 or 5:00 PM."`
	Days       []string      `json:"days,omitempty" yaml:"days" doc:"Weekdays such as mon-fri, days of the month, or last."`
	Cron       string        `json:"cron,omitempty" yaml:"cron" doc:"A cron expression of five, six or seven fields."`
	Dialect    cron.Dialect  `json:"dialect,omitempty" yaml:"dialect" enum:"unix,quartz,powerjob" doc:"How to read cron, where six fields leave it open."`
	Every      task.Duration `json:"every,omitempty" yaml:"every" doc:"Fires on multiples of this since the Unix epoch, or since the window opened."`
	Window     string        `json:"window,omitempty" yaml:"window" doc:"The hours, such as 09:00-17:00, in which every fires."`
	FixedDelay task.Duration `json:"fixed_delay,omitempty" yaml:"fixed_delay" doc:"Starts each run this long after the last one ended."`
}

// Rule returns w as package schedule takes it.
func (w When) Rule() schedule.When {
	return schedule.When{At: w.At, Days: w.Days, Cron: w.Cron, Dialect: w.Dialect,
		Every: time.Duration(w.Every), Window: w.Window, FixedDelay: time.Duration(w.FixedDelay)}
}

// Overrides returns the tenant's Schedules as package schedule takes them.
func (t *Tenant) Overrides() map[string]schedule.Override {
	if len(t.Schedules) == 0 {
		return nil
	}
	overrides := make(map[string]schedule.Override, len(t.Schedules))
	for name, o := range t.Schedules {
		overrides[name] = schedule.Override{When: o.Rule(), Disabled: o.Enabled != nil && !*o.Enabled}
	}
	return overrides
}
