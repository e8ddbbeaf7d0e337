package cli_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/forecast"
	"github.com/weir/weir/dispatcher/task"
)

// fortyReports has forty tenants run the Go job echo at 17:00, four at a time.
func fortyReports() string {
	config := `
lanes: {core: {capacity: 4, max_depth: 40}}
jobs: {echo: {lane: core}}
schedules: {evening: {job: echo, tenants: all, at: "17:00", jitter: 0s, deadline: 5m}}
tenants:
`
	for i := range 40 {
		config += fmt.Sprintf("  t%d: {}\n", i)
	}
	return config
}

func TestForecastWorksFromTheFileAlone(t *testing.T) {
	path := file(t, "weir.yaml", baseConfig+fortyReports())
	ask := func(args ...string) result {
		return weir(t, append([]string{"forecast", "-c", path, "--from", "2027-01-25"}, args...)...)
	}
	ask("--duration", "1m").want(0,
		`^Lane core: 40 tasks, capacity 4$`, `^Peak depth +36 of 40, at Mon 17:00:00; a warning goes out$`, `ending Mon 17:10:00`,
		`evening \(5m\): missed by 20 of 40 runs`, `^Least capacity +8 `, `^Mon 17:01 +0 +4.0 +32 `, `^echo +1m +given$`)
	ask("--duration", "1m", "--capacity", "core=8").want(0, `evening \(5m\): met`)
	ask("--duration", "1m", "--jitter", "2h").want(0, `none is enough`, `^EACH 5m`)
	ask("--duration", "1m", "--to", "2027-01-25 12:00").want(0, `^Nothing is due`)
	equal(t, 120, decode[forecast.Forecast](ask("--duration", "echo=1s", "--to", "2027-01-27", "-o", "json")).Lanes[0].Tasks)

	ask().want(1, `recorded run of echo; .*--duration`)
	ask("--capacity", "cor=8").want(2, `--capacity: there is no lane "cor"`)
	ask("--to", "soon").want(2, `--to: "soon" is not a time`)
	weir(t, "check", "-c", path).want(0, `^warning: .*lanes.core: .* 36 tasks waiting`)
}

func TestForecastTakesDurationsFromTheServer(t *testing.T) {
	s := serve(t, fortyReports())
	s.awaitState(s.weir("submit", "echo").id(), task.Succeeded)
	tomorrow := time.Now().Add(24 * time.Hour).Format(time.RFC3339)
	s.weir("forecast", "--from", tomorrow).want(0, `capacity 4$`, `^echo .* 1 recorded run$`)
	s.weir("forecast", "--capacity", "0").want(2, `--capacity: it must be`)

	edited := file(t, "weir.yaml", baseConfig+`
lanes: {core: {capacity: 7}}
jobs: {echo: {lane: core}}
schedules: {often: {job: echo, every: 1h}}
`)
	s.weir("forecast", "-c", edited, "--from", tomorrow).want(0, `24 tasks, capacity 7$`, `^echo .* 1 recorded run$`)
}
