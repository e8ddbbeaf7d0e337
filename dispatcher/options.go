package dispatcher

import (
	"context"
	"log/slog"
	"time"

	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store"
)

// Options sets up a Dispatcher. Only Store is needed.
type Options struct {
	// Store keeps the queues. The dispatcher does not close it.
	Store store.Store
	// Logger is slog.Default() if nil.
	Logger *slog.Logger
	// DataDir is a folder of this process's own. A process that finds its
	// predecessor's lock there released knows that it is dead, and takes over its
	// lease and tasks with no wait. Without one, a restart after a crash waits for
	// Lease and OrphanAfter. The embedded store needs none.
	DataDir string
	// ShutdownGrace is how long running handlers get to finish once Run's context ends: 25 s.
	ShutdownGrace time.Duration
	// OrphanAfter is how long a process may be silent before its tasks run
	// elsewhere: 30 s. One that is cut off for nearly so long cancels its handlers.
	OrphanAfter time.Duration
	// Lease is how long a leader may be silent before another process leads: 5 s,
	// or half of OrphanAfter if that is less.
	Lease time.Duration
	// MaxRunning is the most tasks that this process takes at once. By default only the lanes limit it.
	MaxRunning int
	// NeverLead keeps this process a follower: it runs tasks and forwards calls, but never takes the lease.
	NeverLead bool
	// Middleware wraps every handler, the first outermost.
	Middleware []Middleware
	// Trace returns text to save with a submission, such as a W3C traceparent.
	// The task's attempts, and its children's, get it back as Run.Trace.
	Trace func(context.Context) string
	// Now is the wall clock: time.Now.
	Now func() time.Time

	Settings
}

// Settings is what can be replaced while a Dispatcher runs. It must not be changed once it has been handed over.
type Settings struct {
	// Version tells these settings from others, so that replicas that disagree can be shown.
	// By default it is a hash of the lanes, jobs, downstreams, history and schedules.
	Version string
	// Timezone is the IANA zone of job windows, and of schedules and tenants that name none. It has no default.
	Timezone string
	// Lanes sizes the lanes. "core" and "default" exist even if left out.
	Lanes map[string]LaneOptions
	// Jobs declares jobs. A field that is set here overrides the one given to
	// Register. Tasks of a job that has no handler wait for one.
	Jobs map[string]JobOptions
	// Handlers are jobs that come and go with the settings, unlike those given to Register.
	Handlers map[string]Handler
	// Downstreams limits downstreams. One that a job names exists even if left out.
	Downstreams map[string]DownstreamOptions
	// Loads says how busy each downstream is, from 0 to 1. It is asked each second
	// while the downstream has running tasks, and above 0.9 it is given less work.
	Loads   map[string]func(context.Context) (float64, error)
	History HistoryOptions
	// Tenants are those that schedules run for. A submission may name any other too.
	Tenants   []TenantOptions
	Schedules []schedule.Schedule
	Calendars map[string]*schedule.Calendar
}

// TenantOptions is one tenant's settings.
type TenantOptions struct {
	Name string
	// Timezone is the zone of its schedules and periods.
	Timezone string
	// Calendar names its holidays.
	Calendar string
	// Share is its claim on a busy lane, against other tenants': 1.
	Share float64
	// MaxRunning limits its running tasks, in all lanes together.
	MaxRunning int
	// Params, Schema and Source are for handlers, which get them in Run.TenantOptions.
	Params         map[string]string
	Schema, Source string
	// Schedules changes schedules for this tenant alone.
	Schedules map[string]schedule.Override
}
