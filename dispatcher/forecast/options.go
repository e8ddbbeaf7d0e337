package forecast

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// maxRange is the longest range of one forecast.
	maxRange = 31 * day

	day             = 24 * time.Hour
	defaultMaxTasks = 1_000_000
)

func invalidf(format string, args ...any) error { return task.Errorf(task.ErrInvalid, format, args...) }

// settle fills in the defaults, and refuses what cannot be forecast.
func settle(o *Options, config *core.Config, now time.Time) error {
	o.From = cmp.Or(o.From, now).In(config.Zone)
	o.To = cmp.Or(o.To, o.From.Add(day)).In(config.Zone)
	o.MaxTasks = cmp.Or(o.MaxTasks, defaultMaxTasks)
	switch {
	case o.From.Year() < 2000 || o.From.Year() > 2200:
		return invalidf("from: the year must be from 2000 to 2200")
	case !o.To.After(o.From):
		return invalidf("to: %s is not after the start, %s", o.To.Format(time.RFC3339), o.From.Format(time.RFC3339))
	case o.To.Sub(o.From) > maxRange+time.Hour: // a month can gain an hour when the clocks change
		return invalidf("to: a forecast covers 31 days at most")
	case o.Jitter != nil && (*o.Jitter < 0 || *o.Jitter > maxRange):
		return invalidf("jitter: it must be from 0 to 31 days")
	}
	for job, d := range o.Durations {
		if _, known := config.Jobs[job]; !known && job != "" {
			return invalidf("duration: there is no job %.40q", job)
		}
		if d <= 0 || d > maxRange {
			return invalidf("duration: it must be above 0, and 31 days at most")
		}
	}
	return checkCapacity(o, config)
}

func checkCapacity(o *Options, config *core.Config) error {
	for lane, capacity := range o.Capacity {
		if _, known := config.Lanes[lane]; !known && lane != "" {
			return invalidf("capacity: there is no lane %.40q; the lanes are %s", lane, strings.Join(slices.Sorted(maps.Keys(config.Lanes)), ", "))
		}
		if capacity < 1 || capacity > task.MaxCapacity {
			return invalidf("capacity: it must be from 1 to %d", task.MaxCapacity)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(config.Jobs)) {
		job := config.Jobs[name]
		if capacity := capacityOf(o, job.Lane); capacity != 0 && capacity < job.Weight {
			return invalidf("capacity: job %s has a weight of %d, so lane %s needs at least that", name, job.Weight, job.Lane)
		}
	}
	return nil
}

// capacityOf returns the capacity asked for a lane, or zero.
func capacityOf(o *Options, lane string) int { return cmp.Or(o.Capacity[lane], o.Capacity[""]) }
