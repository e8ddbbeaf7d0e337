package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/metrics"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// busy returns a dispatcher 90 s after each of some tenants submitted a task of
// one minute, to a lane of capacity 1.
func busy(t *testing.T, tenants int) *dispatcher.Dispatcher {
	d := dispatchertest.Start(t, dispatcher.Options{
		Lanes:     map[string]dispatcher.LaneOptions{"default": {Capacity: 1}},
		Jobs:      map[string]dispatcher.JobOptions{"report": {Downstream: "db"}},
		Schedules: []schedule.Schedule{{Name: "hourly", Job: "report", Every: time.Hour}}})
	job := dispatcher.Register(d, "report", func(ctx context.Context, _ *dispatcher.Run[struct{}]) error {
		select {
		case <-ctx.Done():
		case <-time.After(time.Minute):
		}
		return ctx.Err()
	}, dispatcher.JobOptions{})
	for i := range tenants {
		_, err := job.Submit(t.Context(), struct{}{}, dispatcher.Tenant(fmt.Sprint("t", i)))
		must(t, err)
	}
	time.Sleep(90 * time.Second)
	synctest.Wait()
	return d
}

func scrape(t *testing.T, source metrics.Source, tenants ...string) string {
	t.Helper()
	c, err := metrics.New(source, metrics.Options{Tenants: tenants, Reloaded: func() bool { return false },
		Channels: func() []alert.ChannelStats { return []alert.ChannelStats{{Name: "oncall", Dropped: 2}} }})
	must(t, err)
	w := httptest.NewRecorder()
	c.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return strings.Join(regexp.MustCompile(`(?m)^(# \w+ )?weir_.*\n`).FindAllString(w.Body.String(), -1), "")
}

func has(t *testing.T, page string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Errorf("there is no line %s", line)
		}
	}
}

func TestScrapeTellsWhatHappened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := busy(t, 5)
		page := scrape(t, d, "t1", "idle")
		has(t, page,
			`weir_attempts_total{lane="default",outcome="succeeded"} 1`, `weir_attempts_total{lane="core",outcome="timeout"} 0`,
			`weir_tasks_waiting{lane="default",reason="lane_full"} 1`, `weir_tasks_waiting{lane="default",reason="behind"} 2`,
			`weir_tasks_waiting{lane="core",reason="paused"} 0`, `weir_oldest_due_age_seconds{lane="default"} 90`,
			`weir_start_lateness_seconds_count{lane="default"} 2`, `weir_start_lateness_seconds_sum{lane="default"} 60`,
			`weir_start_lateness_seconds_bucket{lane="default",le="1"} 1`, `weir_start_lateness_seconds_bucket{lane="default",le="60"} 2`,
			`weir_lane_in_use{lane="default"} 1`, `weir_job_tasks{job_name="report",state="ready"} 3`, `weir_tasks_received_total 5`,
			`weir_tenant_tasks_running{tenant="t1"} 1`, `weir_tenant_tasks_waiting{tenant="idle"} 0`, `weir_tenant_tasks_waiting{tenant="other"} 3`,
			`weir_config_last_reload_successful 0`, `weir_alert_messages_total{channel="oncall",outcome="dropped"} 2`, `weir_scrape_successful 1`)
		if problems, err := promlint.New(strings.NewReader(page)).Lint(); err != nil || len(problems) > 0 {
			t.Errorf("lint: %v %v", problems, err)
		}
		must(t, d.Pause(t.Context(), task.ScopeLane, "default", task.Terms{}))
		has(t, scrape(t, d), `weir_tasks_waiting{lane="default",reason="paused"} 3`, `weir_oldest_due_age_seconds{lane="default"} 0`)
	})
}

func TestSeriesDoNotGrowWithTenants(t *testing.T) {
	lines := func(tenants int) (n int) {
		synctest.Test(t, func(t *testing.T) { n = strings.Count(scrape(t, busy(t, tenants), "t1"), "\n") })
		return n
	}
	if few, many := lines(2), lines(500); few != many {
		t.Errorf("%d lines for 2 tenants, and %d for 500", few, many)
	}
	for _, tenants := range [][]string{{"other"}, strings.Split(strings.Repeat("t,", 100)+"t", ",")} {
		if _, err := metrics.New(nil, metrics.Options{Tenants: tenants}); err == nil {
			t.Errorf("%v was taken", tenants)
		}
	}
}

type mute struct{ *dispatcher.Dispatcher }

func (mute) Stats(context.Context) (task.Stats, error) { return task.Stats{}, errors.New("no answer") }

func TestWhatIsNotKnownIsLeftOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memstore.New()
		first := dispatchertest.Start(t, dispatcher.Options{Store: store})
		second := dispatchertest.Start(t, dispatcher.Options{Store: store.Connect()})
		unanswered, standby := scrape(t, mute{first}), scrape(t, second)
		has(t, unanswered, "weir_leader 1", "weir_scrape_successful 0")
		has(t, standby, "weir_leader 0", "weir_scrape_successful 1")
		if strings.Contains(unanswered+standby, "weir_lane") {
			t.Errorf("there are figures of lanes:\n%s%s", unanswered, standby)
		}
	})
}

func TestDocsNameOnlyRealMetricsAndTheManualNamesAll(t *testing.T) {
	var page string
	synctest.Test(t, func(t *testing.T) { page = scrape(t, busy(t, 2), "t1") })
	names := regexp.MustCompile(`weir_[a-z_]+`)
	for _, file := range []string{"metrics.md", "grafana.json", "alert-rules.yaml"} {
		text, err := os.ReadFile("../../docs/" + file)
		must(t, err)
		for _, name := range names.FindAllString(string(text), -1) {
			if !regexp.MustCompile(name + `\b`).MatchString(page) {
				t.Errorf("%s names %s, which is not exported", file, name)
			}
		}
		for _, match := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(page, -1) {
			if file == "metrics.md" && !strings.Contains(string(text), "`"+match[1]+"`") {
				t.Errorf("%s lacks %s", file, match[1])
			}
		}
	}
}
