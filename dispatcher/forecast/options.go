package forecast

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// MaxRange is the longest range of one forecast.
	MaxRange = 31 * day

	day             = 24 * time.Hour
	defaultMaxTasks = 1_000_000
)

// Options says what to forecast. The zero value is the coming 24 hours as things stand.
type Options struct {
	// From is now if zero, and only then does the forecast start from the observed
	// backlog, pauses and resizes. To is 24 hours after From if zero.
	From, To time.Time
	// Durations gives a job a duration in place of its recorded ones. The key ""
	// is for every job that has none.
	Durations map[string]time.Duration
	// Capacity asks what a lane would do with a fixed capacity. The key "" is for every lane.
	Capacity map[string]int
	// Jitter asks what would happen if every schedule had it.
	Jitter *time.Duration
	// SkipSearch leaves out each lane's LeastCapacity, which takes a dozen simulations or so.
	SkipSearch bool
	// MaxTasks bounds the work: a simulation stops after about so many tasks, and
	// the search after four times as many. Zero is a million.
	MaxTasks int
}

func invalidf(format string, args ...any) error { return task.Errorf(task.ErrInvalid, format, args...) }

// ParseOptions reads options from a query: from and to in RFC 3339, jitter=10m, and any number
// of capacity=8, capacity=LANE=8, duration=30s and duration=JOB=30s. An empty value is left out.
func ParseOptions(query url.Values) (Options, error) {
	o := Options{Durations: map[string]time.Duration{}, Capacity: map[string]int{}}
	for _, key := range slices.Sorted(maps.Keys(query)) {
		for _, text := range query[key] {
			if text = strings.TrimSpace(text); text == "" {
				continue
			}
			if err := o.set(key, text); err != nil {
				return Options{}, invalidf("%.40s: %v", key, err)
			}
		}
	}
	return o, nil
}

func (o *Options) set(key, text string) (err error) {
	at := strings.LastIndex(text, "=")
	name, value := strings.TrimSpace(text[:max(at, 0)]), strings.TrimSpace(text[at+1:])
	switch key {
	case "from":
		o.From, err = parseTime(text)
	case "to":
		o.To, err = parseTime(text)
	case "jitter":
		o.Jitter = new(time.Duration)
		*o.Jitter, err = task.ParseDuration(text)
	case "duration":
		o.Durations[name], err = task.ParseDuration(value)
	case "capacity":
		if o.Capacity[name], err = strconv.Atoi(value); err != nil {
			return fmt.Errorf("%.40q is not a capacity such as 8 or core=8", text)
		}
	default:
		return errors.New("there is no such parameter; use from, to, capacity, jitter or duration")
	}
	return err
}

func parseTime(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, fmt.Errorf("%.40q is not a time such as 2027-01-25T17:00:00Z", text)
	}
	return t, nil
}

// Values undoes ParseOptions. SkipSearch and MaxTasks have no place in a query.
func (o Options) Values() url.Values {
	query := url.Values{}
	for key, t := range map[string]time.Time{"from": o.From, "to": o.To} {
		if !t.IsZero() {
			query.Set(key, t.Format(time.RFC3339Nano))
		}
	}
	if o.Jitter != nil {
		query.Set("jitter", task.Duration(*o.Jitter).String())
	}
	for lane, capacity := range o.Capacity {
		query.Add("capacity", lane+"="+strconv.Itoa(capacity))
	}
	for job, d := range o.Durations {
		query.Add("duration", job+"="+task.Duration(d).String())
	}
	return query
}

// settle fills in the defaults, and refuses what cannot be forecast.
func (o *Options) settle(config *core.Config, now time.Time) error {
	o.From = cmp.Or(o.From, now).In(config.Zone)
	o.To = cmp.Or(o.To, o.From.Add(day)).In(config.Zone)
	o.MaxTasks = cmp.Or(o.MaxTasks, defaultMaxTasks)
	switch {
	case o.From.Year() < 2000 || o.From.Year() > 2200:
		return invalidf("from: the year must be from 2000 to 2200")
	case !o.To.After(o.From):
		return invalidf("to: %s is not after the start, %s", o.To.Format(time.RFC3339), o.From.Format(time.RFC3339))
	case o.To.Sub(o.From) > MaxRange+time.Hour: // a month can gain an hour when the clocks change
		return invalidf("to: a forecast covers 31 days at most")
	case o.Jitter != nil && (*o.Jitter < 0 || *o.Jitter > MaxRange):
		return invalidf("jitter: it must be from 0 to 31 days")
	}
	for job, d := range o.Durations {
		if _, known := config.Jobs[job]; !known && job != "" {
			return invalidf("duration: there is no job %.40q", job)
		}
		if d <= 0 || d > MaxRange {
			return invalidf("duration: it must be above 0, and 31 days at most")
		}
	}
	return o.checkCapacity(config)
}

func (o *Options) checkCapacity(config *core.Config) error {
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
		if capacity := o.capacityOf(job.Lane); capacity != 0 && capacity < job.Weight {
			return invalidf("capacity: job %s has a weight of %d, so lane %s needs at least that", name, job.Weight, job.Lane)
		}
	}
	return nil
}

// capacityOf returns the capacity asked for a lane, or zero.
func (o *Options) capacityOf(lane string) int { return cmp.Or(o.Capacity[lane], o.Capacity[""]) }
