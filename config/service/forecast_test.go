package service_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/config/service"
	"github.com/weir/weir/dispatcher/forecast"
	"github.com/weir/weir/dispatcher/task"
)

// crowd has a hundred tenants run a job of a tenth of a second, twelve hours from now.
func crowd(lane, deadline string) string {
	text := fmt.Sprintf(`
listen: 127.0.0.1:0
timezone: UTC
lanes: {core: {%s}}
jobs: {nap: {type: command, command: [sleep, "0.1"], lane: core}}
schedules: {daily: {job: nap, tenants: all, at: "%s", jitter: 0s, deadline: %s}}
tenants:
`, lane, time.Now().UTC().Add(12*time.Hour).Format("15:04"), deadline)
	for i := range 100 {
		text += fmt.Sprintf("  t%d: {}\n", i)
	}
	return text
}

func TestAMissIsAnnouncedBeforeItsSlotAndClearedByMoreCapacity(t *testing.T) {
	t.Parallel()
	path := newFile(t, "%s", crowd("capacity: 1", "1h"))
	s := start(t, path, quiet(t))
	made, err := s.Dispatcher().RunSchedule(t.Context(), "daily", task.Trigger{Tenant: "t0"})
	must(t, err)
	_, err = s.Dispatcher().Wait(t.Context(), made.Tasks[0].ID)
	must(t, err)

	write(t, path, crowd("capacity: 1", "9s"))
	must(t, s.Reload(t.Context()))
	s.await("a miss is forecast", func() bool { return s.firing("forecast/daily") })
	alerts, err := s.Monitor().Active(t.Context())
	must(t, err)
	if text := fmt.Sprint(alerts); !strings.Contains(text, "miss its 9s deadline") || !strings.Contains(text, "weir lanes resize core") {
		t.Errorf("the alert is %s", text)
	}

	write(t, path, crowd("capacity: 100", "9s"))
	must(t, s.Reload(t.Context()))
	s.await("the alert clears", func() bool { return !s.firing("forecast/daily") })
}

func TestCheckWarnsOfADayThatCrossesADepthThreshold(t *testing.T) {
	for lane, want := range map[string]string{
		"max_depth: 121": "",
		"max_depth: 120": "96 tasks waiting, against a max_depth of 120, so a warning would go out; set max_depth to 121",
		"max_depth: 50":  "submissions would be rejected",
	} {
		warnings, err := service.CheckDepth(t.Context(), load(t, newFile(t, "%s", crowd(lane, "1h"))))
		must(t, err)
		if got := fmt.Sprint(warnings); !strings.Contains(got, want) || (want == "") != (len(warnings) == 0) {
			t.Errorf("%s: got %s, want %q", lane, got, want)
		}
	}
}

func TestAForecastOverHTTPAgreesWithOneFromTheFile(t *testing.T) {
	s := listen(t, newFile(t, "%s", crowd("capacity: 4", "10m")), quiet(t))
	c, server := s.Config(), s.as("")

	o := forecast.Options{Durations: map[string]time.Duration{"": time.Minute}, Capacity: map[string]int{"core": 5}}
	remote, err := server.Forecast(t.Context(), o)
	must(t, err)
	observed, err := forecast.Observe(t.Context(), server)
	must(t, err)
	local, err := service.Forecast(t.Context(), c, quiet(t), observed, o)
	must(t, err)
	for _, lane := range []forecast.Lane{remote.Lanes[0], local.Lanes[0]} {
		if lane.Missed() != 50 || lane.LeastCapacity != 10 || lane.Flood.End.Sub(lane.Flood.Start) != 20*time.Minute {
			t.Errorf("got %d missed, a least capacity of %d and flood %+v; want 50, 10 and 20 minutes", lane.Missed(), lane.LeastCapacity, lane.Flood)
		}
	}
}
