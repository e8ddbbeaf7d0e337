package task

import "time"

// The lanes that always exist.
const (
	CoreLane    = "core"
	DefaultLane = "default"
)

// LaneOptions sets the size of a lane. A zero field takes its default.
type LaneOptions struct {
	// Capacity is the weight that may run at once: 4 for core, else 10.
	Capacity int
	// MaxCapacity lets the lane grow to this while due tasks wait and no
	// downstream complains. By default it does not grow.
	MaxCapacity int
	// MaxDepth is how many tasks may wait before submissions are rejected:
	// 10,000. One named tenant may fill 80% of it.
	MaxDepth int
	// MaxTasks (1,000,000) and MaxBytes (1 GiB) bound the live tasks. Past either,
	// even overflow is rejected.
	MaxTasks int
	MaxBytes int64
	// StarveAfter is how long a lower priority may go without a start before it
	// gets one in ten: 5 minutes.
	StarveAfter time.Duration
}

// JobOptions says how a job's tasks run. A zero field takes its default; limits
// are off by default.
type JobOptions struct {
	Lane     string   // "default"
	Priority Priority // Medium
	// Weight is how much of the lane's capacity a task takes: 1.
	Weight int
	// Timeout ends an attempt's context: 30 minutes. The permit stays held until
	// the handler returns.
	Timeout time.Duration
	Retry   RetryPolicy

	// MaxRunning limits the job's running tasks.
	MaxRunning int
	// Rate spaces the job's starts evenly, and TenantRate those of each tenant.
	Rate       Rate
	TenantRate Rate
	// SubmitRate limits each tenant's submissions; past it they get ErrRateLimited.
	SubmitRate Rate
	// Window, such as "22:00-06:00", allows starts only then, in the dispatcher's time zone.
	Window string
	// Downstream names what the job leans on. Its jobs share its limits and its breaker.
	Downstream string

	// Jitter gives each submitted task a random delay below it.
	Jitter time.Duration
	// ExpiresAfter skips a task that is still waiting this long after it was first due.
	ExpiresAfter time.Duration
	OnFull       OnFull // Reject
	// TenantSubmit lets a tenant's token submit the job over HTTP.
	TenantSubmit bool

	// Broadcast runs each task once on every replica that has the handler, as a
	// child whose step is the replica's id. The task fails if any of them does.
	Broadcast bool

	// OnSuccess and OnFailure name a job to run, for the same tenant and period,
	// when a task succeeds or has failed for good. That task is made in the same
	// commit, and has the ended one as its only predecessor.
	OnSuccess string
	OnFailure string
}

// RetryPolicy says how often, and how soon, a task is tried again.
type RetryPolicy struct {
	// Attempts is the most starts: 5. With 1, a task runs at most once.
	Attempts int
	// Backoff (10 s) doubles with each attempt, up to MaxBackoff (10 minutes).
	// The wait is drawn from the upper half of that.
	Backoff    time.Duration
	MaxBackoff time.Duration
	// GiveUpAfter fails a task whose downstream has been unavailable for this long: 24 hours.
	GiveUpAfter time.Duration
}

// DownstreamOptions limits all the jobs of a downstream together, in every lane.
type DownstreamOptions struct {
	Rate       Rate
	MaxRunning int
	// PerTenant says that each tenant reaches a server of its own, so that
	// complaints slow only those who make them, however many they are.
	PerTenant bool
	// Apart says the same of only these tenants. The rest still share a breaker.
	Apart map[string]bool
}

// HistoryOptions bounds the ended tasks that are kept. Successes are dropped
// before failures. A zero field takes its default.
type HistoryOptions struct {
	Keep     time.Duration // 7 days
	Max      int           // 200,000
	MaxBytes int64         // of payloads, results and logs: 256 MiB
	// MaxRejected is the separate cap on rejected tasks: 10,000, or Max if that is less.
	MaxRejected int
	// MaxKeys bounds the idempotency keys of the last 24 hours: 1,000,000. Past
	// it, submissions with a new key are refused.
	MaxKeys int
}
