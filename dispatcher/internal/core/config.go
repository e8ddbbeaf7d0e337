package core

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// Input is the settings as users give them.
type Input struct {
	Timezone    string
	Lanes       map[string]task.LaneOptions
	Jobs        map[string]task.JobOptions
	Downstreams map[string]task.DownstreamOptions
	History     task.HistoryOptions
	Tenants     map[string]TenantLimits
	Plan        *schedule.Plan
	// OrphanAfter is how long a worker may be silent.
	OrphanAfter time.Duration
	// MoreJobs says that jobs may still be registered, so an unknown name is no error yet.
	MoreJobs bool
}

// TenantLimits is the part of a tenant's settings that the core acts on.
type TenantLimits struct {
	Share      float64
	MaxRunning int
}

// Config is an Input that has been checked and given its defaults. It never changes.
type Config struct {
	Input
	Zone    *time.Location
	windows map[string]schedule.Window
}

// checker gathers the faults of the setting at its path.
type checker struct {
	errs *[]error
	path []string
}

func (k checker) in(path ...string) checker { return checker{k.errs, slices.Concat(k.path, path)} }

func (k checker) failf(format string, args ...any) {
	*k.errs = append(*k.errs, &task.SettingError{Path: k.path, Err: fmt.Errorf(format, args...)})
}

func (k checker) name(name string) {
	if name == "" {
		k.failf("the name is empty")
	} else if err := checkName("the name", name); err != nil {
		k.failf("%w", err)
	}
}

func (k checker) count(field string, n, most int) {
	if n < 0 {
		k.in(field).failf("%d is negative", n)
	} else if n > most {
		k.in(field).failf("%d is more than the limit of %d", n, most)
	}
}

func (k checker) duration(field string, d time.Duration) {
	if d < 0 || d > task.MaxDelay {
		k.in(field).failf("%s is not between 0 and ten years", d)
	}
}

func (k checker) rate(field string, r task.Rate) {
	if r != (task.Rate{}) && (r.Count < 1 || r.Per <= 0 || r.Per > task.MaxDelay) {
		k.in(field).failf("a rate needs a count of 1 or more and a period of up to ten years")
	}
}

// Compile checks the settings, and reports every fault at once.
func Compile(in Input) (*Config, error) {
	var errs []error
	root := checker{errs: &errs}
	config := &Config{Input: in, Zone: time.UTC, windows: map[string]schedule.Window{}}
	if in.Timezone != "" {
		if zone, err := schedule.LoadZone(in.Timezone); err != nil {
			root.in("timezone").failf("%w", err)
		} else {
			config.Zone = zone
		}
	}
	config.History = historyDefaults(in.History, root.in("history"))

	config.Lanes = map[string]task.LaneOptions{task.CoreLane: {}, task.DefaultLane: {}}
	maps.Copy(config.Lanes, in.Lanes)
	for _, name := range sortedKeys(config.Lanes) {
		config.Lanes[name] = laneDefaults(name, config.Lanes[name], root.in("lanes", name))
	}
	config.Jobs = make(map[string]task.JobOptions, len(in.Jobs))
	for name, options := range in.Jobs {
		config.Jobs[name] = jobDefaults(options)
	}
	for _, name := range sortedKeys(config.Jobs) {
		config.checkJob(name, root.in("jobs", name))
	}
	for _, name := range sortedKeys(in.Downstreams) {
		k := root.in("downstreams", name)
		k.name(name)
		k.rate("rate", in.Downstreams[name].Rate)
		k.count("max_running", in.Downstreams[name].MaxRunning, task.MaxCapacity)
	}
	config.checkTenants(root.in("tenants"))
	config.checkSchedules(root.in("schedules"))
	return config, errors.Join(errs...)
}

func laneDefaults(name string, o task.LaneOptions, k checker) task.LaneOptions {
	k.name(name)
	k.count("capacity", o.Capacity, task.MaxCapacity)
	k.count("max_capacity", o.MaxCapacity, task.MaxCapacity)
	k.count("max_depth", o.MaxDepth, math.MaxInt32)
	k.count("max_tasks", o.MaxTasks, math.MaxInt32)
	k.count("max_bytes", int(o.MaxBytes), math.MaxInt)
	k.duration("starve_after", o.StarveAfter)
	if name == task.CoreLane {
		o.Capacity = cmp.Or(o.Capacity, 4)
	}
	o.Capacity = cmp.Or(o.Capacity, 10)
	o.MaxDepth = cmp.Or(o.MaxDepth, 10_000)
	o.MaxTasks = cmp.Or(o.MaxTasks, 1_000_000)
	o.MaxBytes = cmp.Or(o.MaxBytes, 1<<30)
	o.StarveAfter = cmp.Or(o.StarveAfter, 5*time.Minute)
	if o.MaxCapacity != 0 && o.MaxCapacity < o.Capacity {
		k.in("max_capacity").failf("%d is below the capacity of %d", o.MaxCapacity, o.Capacity)
	}
	return o
}

func historyDefaults(o task.HistoryOptions, k checker) task.HistoryOptions {
	k.duration("keep", o.Keep)
	k.count("max", o.Max, math.MaxInt32)
	k.count("max_bytes", int(o.MaxBytes), math.MaxInt)
	k.count("max_rejected", o.MaxRejected, math.MaxInt32)
	k.count("max_keys", o.MaxKeys, math.MaxInt32)
	o.Keep = cmp.Or(o.Keep, 7*24*time.Hour)
	o.Max = cmp.Or(o.Max, 200_000)
	o.MaxBytes = cmp.Or(o.MaxBytes, 256<<20)
	o.MaxRejected = cmp.Or(o.MaxRejected, min(o.Max, 10_000))
	o.MaxKeys = cmp.Or(o.MaxKeys, 1_000_000)
	return o
}

func jobDefaults(o task.JobOptions) task.JobOptions {
	o.Lane = cmp.Or(o.Lane, task.DefaultLane)
	o.Priority = cmp.Or(o.Priority, task.Medium)
	o.Weight = cmp.Or(o.Weight, 1)
	o.Timeout = cmp.Or(o.Timeout, 30*time.Minute)
	o.OnFull = cmp.Or(o.OnFull, task.Reject)
	o.Retry.Attempts = cmp.Or(o.Retry.Attempts, 5)
	o.Retry.MaxBackoff = cmp.Or(o.Retry.MaxBackoff, max(10*time.Minute, o.Retry.Backoff))
	o.Retry.Backoff = cmp.Or(o.Retry.Backoff, 10*time.Second)
	o.Retry.GiveUpAfter = cmp.Or(o.Retry.GiveUpAfter, 24*time.Hour)
	return o
}

func (config *Config) checkJob(name string, k checker) {
	o := config.Jobs[name]
	k.name(name)
	if lane, ok := config.Lanes[o.Lane]; !ok {
		k.in("lane").failf("there is no lane %q; the lanes are %v", o.Lane, sortedKeys(config.Lanes))
	} else if o.Weight > lane.Capacity {
		k.in("weight").failf("%d is more than lane %s's capacity of %d", o.Weight, o.Lane, lane.Capacity)
	}
	if o.Priority > task.Low {
		k.in("priority").failf("use high, medium or low")
	}
	if o.OnFull != task.Reject && o.OnFull != task.Overflow {
		k.in("on_full").failf("%q is neither reject nor overflow", o.OnFull)
	}
	if o.Downstream != "" {
		k.in("downstream").name(o.Downstream)
	}
	k.count("weight", o.Weight, math.MaxInt)
	k.count("max_running", o.MaxRunning, task.MaxCapacity)
	k.duration("timeout", o.Timeout)
	k.duration("jitter", o.Jitter)
	k.duration("expires_after", o.ExpiresAfter)
	k.rate("rate", o.Rate)
	k.rate("tenant_rate", o.TenantRate)
	k.rate("submit_rate", o.SubmitRate)
	retry := k.in("retry")
	retry.count("attempts", o.Retry.Attempts, 1_000_000)
	retry.duration("backoff", o.Retry.Backoff)
	retry.duration("max_backoff", o.Retry.MaxBackoff)
	retry.duration("give_up_after", o.Retry.GiveUpAfter)
	if o.Window != "" {
		window, err := schedule.ParseWindow(o.Window)
		config.windows[name] = window
		if err != nil {
			k.in("window").failf("%w", err)
		} else if config.Timezone == "" {
			k.in("window").failf("a window needs a time zone; set timezone")
		}
	}
	config.checkFollowUp(name, o.OnSuccess, k.in("on_success"))
	config.checkFollowUp(name, o.OnFailure, k.in("on_failure"))
}

func (config *Config) checkFollowUp(name, next string, k checker) {
	if next == "" {
		return
	}
	config.checkJobName(next, k)
	seen := map[string]bool{"": true}
	for todo := []string{next}; len(todo) > 0; todo = todo[1:] {
		if todo[0] == name {
			k.failf("%s leads back to %s, so its tasks would never stop", next, name)
			return
		}
		if !seen[todo[0]] {
			seen[todo[0]] = true
			todo = append(todo, config.Jobs[todo[0]].OnSuccess, config.Jobs[todo[0]].OnFailure)
		}
	}
}

func (config *Config) checkJobName(name string, k checker) {
	if _, ok := config.Jobs[name]; !ok && !config.MoreJobs {
		k.failf("there is no job %q", name)
	}
}

func (config *Config) checkTenants(k checker) {
	const minShare, maxShare = 0.001, 1000
	var bad []string
	shareOK := func(share float64) bool { return share == 0 || share >= minShare && share <= maxShare }
	for name, t := range config.Tenants {
		if name == "" || checkName("", name) != nil || !shareOK(t.Share) || t.MaxRunning < 0 {
			bad = append(bad, name)
		}
	}
	slices.Sort(bad)
	for _, name := range bad[:min(len(bad), 20)] {
		t := config.Tenants[name]
		k.in(name).name(name)
		k.in(name).count("max_running", t.MaxRunning, math.MaxInt)
		if !shareOK(t.Share) {
			k.in(name, "share").failf("%v is not between %v and %v", t.Share, minShare, maxShare)
		}
	}
}

func (config *Config) checkSchedules(k checker) {
	if config.Plan == nil {
		return
	}
	seen := map[string]bool{}
	for _, g := range config.Plan.Groups {
		if s := g.Schedule; !seen[s.Name] {
			seen[s.Name] = true
			k.in(s.Name).name(s.Name)
			config.checkJobName(s.Job, k.in(s.Name, "job"))
			if err := CheckPayload(s.Payload); err != nil {
				k.in(s.Name, "payload").failf("%w", err)
			}
		}
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
