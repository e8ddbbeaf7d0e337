package metrics

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// maxTenants is how many tenants may have series of their own.
	maxTenants = 100
	// other stands for the tenants that have none.
	other = "other"
	// scrapeTimeout is inside the ten seconds that Prometheus allows by default.
	scrapeTimeout = 5 * time.Second
)

// Source is the part of a *dispatcher.Dispatcher that a Collector reads.
type Source interface {
	Health() task.Health
	Stats(ctx context.Context) (task.Stats, error)
	Summarize(ctx context.Context, f task.Filter, by ...task.Dimension) ([]task.Group, error)
	Schedules(ctx context.Context) ([]task.ScheduleStats, error)
}

// Options adds series. The zero value adds none.
type Options struct {
	// Tenants get series of their own, and the rest are summed as "other".
	Tenants []string
	// Reloaded says whether the latest load of the program's config was applied.
	Reloaded func() bool
	// Channels is an alert.Monitor's method of that name.
	Channels func() []alert.ChannelStats
}

// Validate checks the list of tenants.
func (o Options) Validate() error {
	switch {
	case len(o.Tenants) > maxTenants:
		return fmt.Errorf("%d tenants are listed; the limit is %d, and the dashboard shows them all", len(o.Tenants), maxTenants)
	case slices.Contains(o.Tenants, other) || slices.Contains(o.Tenants, ""):
		return errors.New(`neither "other" nor an empty name can be listed: "other" is the sum of the rest`)
	}
	return nil
}

// Collector is a prometheus.Collector, for a program that has a registry of its own.
type Collector struct {
	source  Source
	options Options
}

// New returns the Collector of a dispatcher.
func New(source Source, o Options) (*Collector, error) {
	if err := o.Validate(); err != nil {
		return nil, fmt.Errorf("set up metrics: %w", err)
	}
	return &Collector{source: source, options: o}, nil
}

// Handler serves the Collector's metrics, with those of the Go runtime and the process.
func (c *Collector) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(c, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// Describe describes nothing, since the series come and go with the lead.
func (c *Collector) Describe(chan<- *prometheus.Desc) {}

// Collect leaves out what it cannot read, so that unknown never looks like zero.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	s, health := sink(out), c.source.Health()
	c.process(s, health)
	var err error
	if health.Role == task.Leader && !health.Stalled {
		ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
		defer cancel()
		err = errors.Join(c.stats(ctx, s), c.schedules(ctx, s))
	}
	s.flag(scrapeOK, err == nil && !health.Stalled)
}

func (c *Collector) process(s sink, h task.Health) {
	s.flag(leader, h.Role == task.Leader)
	s.flag(ready, h.Ready)
	s.flag(stalled, h.Stalled)
	s.flag(storeReachable, h.Store.Reachable)
	s.flag(storeFull, h.Store.Full)
	if c.options.Reloaded != nil {
		s.flag(reloadOK, c.options.Reloaded())
	}
	if c.options.Channels != nil {
		for _, channel := range c.options.Channels() {
			s.count(alertsSent, channel.Sent, channel.Name, "sent")
			s.count(alertsSent, channel.Failed, channel.Name, "failed")
			s.count(alertsSent, channel.Dropped, channel.Name, "dropped")
		}
	}
}

func (c *Collector) stats(ctx context.Context, s sink) error {
	stats, err := c.source.Stats(ctx)
	if err != nil {
		return err
	}
	s.count(received, stats.Totals.Received)
	s.count(replicas, len(stats.Replicas))
	for i := range stats.Lanes {
		s.lane(&stats.Lanes[i])
	}
	for _, j := range stats.Jobs {
		for _, state := range task.States() {
			s.count(jobTasks, j.States.Of(state), j.Name, state.String())
		}
		if j.Typical > 0 {
			s.value(jobTypical, time.Duration(j.Typical).Seconds(), j.Name)
		}
	}
	for _, d := range stats.Downstreams {
		s.count(downstreamRunning, d.Running, d.Name)
		s.flag(throttled, len(d.Throttles) > 0, d.Name)
		s.flag(breakerOpen, slices.ContainsFunc(d.Throttles, func(t task.Throttle) bool { return t.Limit == 0 && t.Tenant == "" }), d.Name)
	}
	return errors.Join(c.waits(ctx, s, &stats), c.tenants(ctx, s, &stats.Totals.Counts))
}

func (s sink) lane(l *task.LaneStats) {
	s.count(capacity, l.Capacity, l.Name)
	s.count(inUse, l.InUse, l.Name)
	s.count(depth, l.Depth, l.Name)
	s.count(maxDepth, l.MaxDepth, l.Name)
	s.value(laneBytes, float64(l.Bytes), l.Name)
	s.flag(lanePaused, l.Paused, l.Name)
	s.count(overdue, l.Overdue, l.Name)
	s.count(rejections, l.Rejections, l.Name)
	for outcome, n := range l.Attempts {
		s.count(attempts, n, l.Name, outcome)
	}
	buckets, total := map[float64]uint64{}, uint64(0)
	for i, n := range l.Lateness.Counts {
		if total += uint64(n); i < len(l.Lateness.Bounds) {
			buckets[l.Lateness.Bounds[i]] = total
		}
	}
	histogram, err := prometheus.NewConstHistogram(lateness, total, l.Lateness.Sum, buckets, l.Name)
	s.add(lateness, histogram, err)
}

func statesWhere(is func(task.State) bool) task.Filter {
	return task.Filter{States: slices.DeleteFunc(task.States(), func(s task.State) bool { return !is(s) })}
}

func (c *Collector) waits(ctx context.Context, s sink, stats *task.Stats) error {
	groups, err := c.source.Summarize(ctx, statesWhere(task.State.Waiting), task.ByLane, task.ByReason)
	if err != nil {
		return err
	}
	counts, ages := map[[2]string]int{}, map[string]time.Duration{}
	for _, g := range groups {
		lane, reason := g.Keys[0], task.Reason(g.Keys[1])
		counts[[2]string(g.Keys)] = g.Count
		// A wait that someone asked for is not lateness.
		if !g.OldestDue.IsZero() && reason != task.ReasonPaused && reason != task.ReasonWindow {
			ages[lane] = max(ages[lane], stats.Time.Sub(g.OldestDue))
		}
	}
	for _, l := range stats.Lanes {
		s.value(oldestDue, ages[l.Name].Seconds(), l.Name)
		for _, reason := range task.Reasons() {
			s.count(waiting, counts[[2]string{l.Name, string(reason)}], l.Name, string(reason))
		}
	}
	return nil
}

func (c *Collector) schedules(ctx context.Context, s sink) error {
	schedules, err := c.source.Schedules(ctx)
	for _, schedule := range schedules {
		s.flag(scheduleOverdue, schedule.Overdue, schedule.Name)
		s.count(scheduleMissed, schedule.Missed, schedule.Name)
	}
	return err
}

// tenants counts only the chosen ones, since a group for each of 100,000 would
// cost several times the rest of the scrape. The others are what is left of the totals.
func (c *Collector) tenants(ctx context.Context, s sink, totals *task.Counts) error {
	if len(c.options.Tenants) == 0 {
		return nil
	}
	chosen := statesWhere(task.State.Live)
	chosen.Tenants = c.options.Tenants
	groups, err := c.source.Summarize(ctx, chosen, task.ByTenant)
	if err != nil {
		return err
	}
	loads := map[string]task.Counts{}
	for _, name := range c.options.Tenants {
		loads[name] = task.Counts{}
	}
	for _, g := range groups {
		loads[g.Keys[0]] = g.States
	}
	othersWaiting, othersRunning := totals.Waiting(), totals.Running
	for name, load := range loads {
		s.count(tenantWaiting, load.Waiting(), name)
		s.count(tenantRunning, load.Running, name)
		othersWaiting, othersRunning = othersWaiting-load.Waiting(), othersRunning-load.Running
	}
	// The totals were read a moment earlier.
	s.count(tenantWaiting, max(othersWaiting, 0), other)
	s.count(tenantRunning, max(othersRunning, 0), other)
	return nil
}
