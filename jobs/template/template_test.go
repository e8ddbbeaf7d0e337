package template_test

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/template"
)

func expand(text string, vars template.Vars) (string, error) {
	t, err := template.Parse(text)
	if err != nil {
		return "", err
	}
	return t.Expand(vars, nil)
}

func TestExpand(t *testing.T) {
	midnight := time.Date(2027, 1, 31, 16, 0, 0, 0, time.UTC)
	vars := template.Vars{
		Tenant: "acme", Job: "orders", Slot: midnight.Add(time.Hour), Zone: time.FixedZone("", 8*3600),
		Period: task.Period{Start: midnight.AddDate(0, 0, -31), End: midnight},
		Params: map[string]string{"tenant": "other", "Contact name": "{job}", "状态": "好", "rows": "param"},
		Extra:  map[string]string{"rows": "7"},
	}
	for text, want := range map[string]string{
		"":                              "",
		"{tenant}-{ job }":              "acme-orders",
		"{date} {time} {year}{month}":   "2027-02-01 01:00 202702",
		"{period_start}":                "2027-01-01T00:00:00+08:00",
		"{first_day}..{last_day}":       "2027-01-01..2027-01-31",
		"{Contact name} {状态} {rows}":    "{job} 好 7",
		"{{tenant}}":                    "{tenant}",
		`{"a":{"rows":{rows}},"b":{}}`:  `{"a":{"rows":7},"b":{}}`,
		`p { color: red } x{2} {a,b} {`: `p { color: red } x{2} {a,b} {`,
	} {
		if got, err := expand(text, vars); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"{tennant}":      "{tennant} is neither",
		"{period-start}": "period_start",
		"{tenant.csv":    "closing brace",
		"{tenant-{date}": "closing brace",
	} {
		if _, err := expand(text, vars); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives error %v; want %q", text, err, want)
		}
	}
}

func TestUnscheduledTaskHasItsSubmissionDateAndNoPeriod(t *testing.T) {
	at := time.Date(2020, 5, 6, 7, 8, 0, 0, time.UTC)
	vars := template.Vars{Task: task.ID(ulid.MustNew(ulid.Timestamp(at), nil))}
	if got, _ := expand("{slot}", vars); got != "2020-05-06T07:08:00Z" {
		t.Errorf("slot is %q, want %v", got, at)
	}
	if _, err := expand("{period_end}", vars); !errors.Is(err, template.ErrNoPeriod) {
		t.Errorf("got %v, want ErrNoPeriod", err)
	}
}

func TestCheckKnowsOnlyBuiltinsAndTheNamesGiven(t *testing.T) {
	parsed, _ := template.Parse("{date}{plan}")
	if parsed.Check("plan") != nil || parsed.Check("region") == nil {
		t.Errorf("with plan: %v; without: %v", parsed.Check("plan"), parsed.Check("region"))
	}
}

func Example() {
	t, _ := template.Parse("https://app.example/run?tenant={tenant}")
	fmt.Println(t.Expand(template.Vars{Tenant: "a&b"}, url.QueryEscape))
	// Output: https://app.example/run?tenant=a%26b <nil>
}

// Whatever the template, a value appears only through escape, and is not expanded again.
func FuzzValuesStayValues(f *testing.F) {
	f.Add("a{tenant}{{job}}{ job }}", "{job}")
	f.Add(`{"x":{tenant}`, "\xff}")
	f.Fuzz(func(t *testing.T, text, value string) {
		const mark = "\x00"
		parsed, err := template.Parse(text)
		if err != nil || strings.Contains(text, mark) || parsed.Check() != nil {
			return
		}
		vars := template.Vars{Tenant: value, Period: task.Period{End: time.Unix(1, 0)}}
		var values []string
		marked, err := parsed.Expand(vars, func(v string) string { values = append(values, v); return mark })
		if err != nil {
			t.Fatal(err)
		}
		var want strings.Builder
		for i, literal := range strings.Split(marked, mark) {
			if i > 0 {
				want.WriteString(values[i-1])
			}
			want.WriteString(literal)
		}
		if got, _ := parsed.Expand(vars, nil); got != want.String() {
			t.Errorf("%q gives %q, want %q", text, got, want.String())
		}
		if !strings.Contains(text, "{") && marked != text {
			t.Errorf("plain text %q became %q", text, marked)
		}
	})
}
