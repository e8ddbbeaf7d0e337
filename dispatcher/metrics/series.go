package metrics

import "github.com/prometheus/client_golang/prometheus"

// family is the series of one name.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) family {
	return family{prometheus.NewDesc("weir_"+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) family {
	return family{prometheus.NewDesc("weir_"+name+"_total", help, labels, nil), prometheus.CounterValue}
}

// What each process says of itself.
var (
	leader         = gauge("leader", "Whether this process leads.")
	ready          = gauge("ready", "Whether this process can accept submissions.")
	stalled        = gauge("loop_stalled", "Whether this process's dispatch loop has stopped turning.")
	storeReachable = gauge("store_reachable", "Whether the store answers this process.")
	storeFull      = gauge("store_full", "Whether the store is too full to admit new tasks.")
	reloadOK       = gauge("config_last_reload_successful", "Whether the latest load of the config was applied.")
	alertsSent     = counter("alert_messages", "Alert messages that were sent or dropped, and failed tries.", "channel", "outcome")
	scrapeOK       = gauge("scrape_successful", "Whether this scrape could read all of the dispatcher's figures.")
)

// What the leader says of the whole.
var (
	received   = counter("tasks_received", "Tasks that were ever submitted, rejected ones included.")
	replicas   = gauge("replicas", "Processes that run tasks.")
	capacity   = gauge("lane_capacity", "The weight that may run at once.", "lane")
	inUse      = gauge("lane_in_use", "The weight that is running.", "lane")
	depth      = gauge("lane_depth", "Waiting tasks that count toward max_depth.", "lane")
	maxDepth   = gauge("lane_max_depth", "The depth at which submissions are rejected.", "lane")
	laneBytes  = gauge("lane_bytes", "The size of the live tasks.", "lane")
	lanePaused = gauge("lane_paused", "Whether an operator has paused the lane.", "lane")
	overdue    = gauge("tasks_overdue", "Handlers that are running past their timeout.", "lane")
	attempts   = counter("attempts", "Attempts that have ended.", "lane", "outcome")
	rejections = counter("rejections", "Submissions that a full lane refused.", "lane")
	waiting    = gauge("tasks_waiting", "Waiting tasks, by why they are not running.", "lane", "reason")
	oldestDue  = gauge("oldest_due_age_seconds", "How long the oldest due task has waited, but for those paused or outside their window.", "lane")
	lateness   = gauge("start_lateness_seconds", "The time from due, after jitter, to started.", "lane").desc

	jobTasks   = gauge("job_tasks", "Live tasks, and ended ones that are still in history.", "job_name", "state")
	jobTypical = gauge("job_typical_duration_seconds", "A moving average of the successful attempts.", "job_name")

	downstreamRunning = gauge("downstream_running", "Running tasks that lean on the downstream.", "downstream")
	breakerOpen       = gauge("downstream_breaker_open", "Whether its breaker is open for a whole lane.", "downstream")
	throttled         = gauge("downstream_throttled", "Whether it is given less work in some lane, or for some tenant.", "downstream")

	scheduleOverdue = gauge("schedule_overdue", "Whether a slot has passed by over a minute without firing.", "schedule")
	scheduleMissed  = counter("schedule_missed_slots", "Slots that got no task of their own.", "schedule")

	tenantWaiting = gauge("tenant_tasks_waiting", "Waiting tasks of each chosen tenant, and of the rest as other.", "tenant")
	tenantRunning = gauge("tenant_tasks_running", "Running tasks of each chosen tenant, and of the rest as other.", "tenant")
)

// sink takes the series of one scrape.
type sink chan<- prometheus.Metric

func (s sink) value(f family, value float64, labels ...string) {
	metric, err := prometheus.NewConstMetric(f.desc, f.kind, value, labels...)
	s.add(f.desc, metric, err)
}

func (s sink) add(desc *prometheus.Desc, metric prometheus.Metric, err error) {
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s <- metric
}

func (s sink) count(f family, n int, labels ...string) { s.value(f, float64(n), labels...) }

func (s sink) flag(f family, set bool, labels ...string) {
	n := 0
	if set {
		n = 1
	}
	s.count(f, n, labels...)
}
