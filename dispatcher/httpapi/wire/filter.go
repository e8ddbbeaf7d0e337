package wire

import (
	"encoding"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// FilterParam is a query parameter that sets part of a task.Filter.
type FilterParam struct {
	Name, Doc string
	// Repeats says that it may be given more than once, to match any of the values.
	Repeats bool

	set func(f *task.Filter, value string) error
	get func(f *task.Filter) []string
}

// FilterParams lists the parameters that ParseFilter reads.
func FilterParams() []FilterParam { return slices.Clone(filterParams) }

var filterParams = []FilterParam{
	listParam("id", "Task ids, with commas between.", func(f *task.Filter) *[]task.ID { return &f.IDs }),
	listParam("state", "States, with commas between.", func(f *task.Filter) *[]task.State { return &f.States }),
	{
		Name: "tenant", Doc: "A tenant's name.", Repeats: true,
		set: func(f *task.Filter, name string) error {
			f.Tenants = append(f.Tenants, name)
			return nil
		},
		get: func(f *task.Filter) []string { return f.Tenants },
	},
	{
		Name: "no_tenant", Doc: "With true, the tasks that have no tenant.",
		set: func(f *task.Filter, value string) error {
			wanted, err := ParseBool(value)
			if wanted {
				f.Tenants = append(f.Tenants, "")
			}
			return err
		},
		get: func(f *task.Filter) []string { return onlyIf(slices.Contains(f.Tenants, ""), "true") },
	},
	nameParam("job", "A job's name.", func(f *task.Filter) *string { return &f.Job }),
	nameParam("lane", "A lane's name.", func(f *task.Filter) *string { return &f.Lane }),
	nameParam("schedule", "A schedule's name.", func(f *task.Filter) *string { return &f.Schedule }),
	nameParam("reason", "Why the task is waiting.", func(f *task.Filter) *task.Reason { return &f.Reason }),
	nameParam("slot_date", "A day such as 2027-01-25, in the schedule's zone.", func(f *task.Filter) *string { return &f.SlotDate }),
	nameParam("q", "Part of the id, job, tenant, step, key or error.", func(f *task.Filter) *string { return &f.Text }),
	textParam("priority", "high, medium or low.", func(f *task.Filter) *task.Priority { return &f.Priority }),
	textParam("parent", "The id of the task that spawned it.", func(f *task.Filter) *task.ID { return &f.Parent }),
	timeParam("since", "Created at or after", func(f *task.Filter) *time.Time { return &f.Since }),
	timeParam("until", "Created before", func(f *task.Filter) *time.Time { return &f.Until }),
	timeParam("ended_since", "Ended at or after", func(f *task.Filter) *time.Time { return &f.EndedSince }),
}

// ParseFilter reads the parameters that FilterParams lists, and passes over any
// other. An empty value, as a form sends for a blank field, sets nothing.
func ParseFilter(values url.Values) (task.Filter, error) {
	var f task.Filter
	for _, param := range filterParams {
		for _, value := range values[param.Name] {
			if value == "" {
				continue
			}
			if err := param.set(&f, value); err != nil {
				return task.Filter{}, task.Errorf(task.ErrInvalid, "%s: %v", param.Name, err)
			}
			// A zero id or time would read as no filter, and widen what is cancelled.
			if param.Name != "no_tenant" && len(param.get(&f)) == 0 {
				return task.Filter{}, task.Errorf(task.ErrInvalid, "%s: %.40q stands for none; leave it out", param.Name, value)
			}
		}
	}
	return f, nil
}

// FilterValues returns the parameters from which ParseFilter reads f.
func FilterValues(f task.Filter) url.Values {
	values := url.Values{}
	for _, param := range filterParams {
		for _, value := range param.get(&f) {
			if value != "" {
				values.Add(param.Name, value)
			}
		}
	}
	return values
}

// ParseBool reads true or false.
func ParseBool(value string) (bool, error) {
	b, err := strconv.ParseBool(value)
	if err != nil {
		return false, fmt.Errorf("%.40q is neither true nor false", value)
	}
	return b, nil
}

// text is a *T that reads itself from text, and prints the same way.
type text[T any] interface {
	*T
	encoding.TextUnmarshaler
	fmt.Stringer
}

func nameParam[T ~string](name, doc string, field func(*task.Filter) *T) FilterParam {
	return FilterParam{Name: name, Doc: doc,
		set: func(f *task.Filter, value string) error {
			*field(f) = T(value)
			return nil
		},
		get: func(f *task.Filter) []string { return []string{string(*field(f))} },
	}
}

func textParam[T comparable, P text[T]](name, doc string, field func(*task.Filter) P) FilterParam {
	return FilterParam{Name: name, Doc: doc,
		set: func(f *task.Filter, value string) error { return field(f).UnmarshalText([]byte(value)) },
		get: func(f *task.Filter) []string {
			var zero T
			return onlyIf(*field(f) != zero, field(f).String())
		},
	}
}

func listParam[T comparable, P text[T]](name, doc string, field func(*task.Filter) *[]T) FilterParam {
	return FilterParam{Name: name, Doc: doc, Repeats: true,
		set: func(f *task.Filter, value string) error {
			for part := range strings.SplitSeq(value, ",") {
				var item, zero T
				if err := P(&item).UnmarshalText([]byte(strings.TrimSpace(part))); err != nil {
					return err
				}
				if item == zero {
					return fmt.Errorf("%.40q has an empty item", value)
				}
				*field(f) = append(*field(f), item)
			}
			return nil
		},
		get: func(f *task.Filter) (values []string) {
			for _, item := range *field(f) {
				values = append(values, P(&item).String())
			}
			return values
		},
	}
}

func timeParam(name, doc string, field func(*task.Filter) *time.Time) FilterParam {
	return FilterParam{Name: name, Doc: doc + " a time in RFC 3339, or a duration ago such as 24h.",
		set: func(f *task.Filter, value string) (err error) {
			if ago, err := task.ParseDuration(value); err == nil {
				*field(f) = time.Now().Add(-ago)
				return nil
			}
			// The plus of an offset arrives as a space unless it was escaped.
			if *field(f), err = time.Parse(time.RFC3339, strings.ReplaceAll(value, " ", "+")); err != nil {
				return fmt.Errorf("%.40q is neither a time with its zone, like 2027-01-25T17:00:00Z, nor a duration like 24h", value)
			}
			return nil
		},
		get: func(f *task.Filter) []string { return onlyIf(!field(f).IsZero(), field(f).Format(time.RFC3339Nano)) },
	}
}

func onlyIf(condition bool, value string) []string {
	if condition {
		return []string{value}
	}
	return nil
}
