package outlook

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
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
				return Options{}, task.Errorf(task.ErrInvalid, "%.40s: %v", key, err)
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
