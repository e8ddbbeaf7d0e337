package service_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/config/service"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/notifytest"
)

func TestRunJobWritesTheReportOfASlotAndDeliversNothing(t *testing.T) {
	t.Parallel()
	db, hook := newDatabase(t, orders), notifytest.NewChat(notify.Webhook)
	c := load(t, newFile(t, `
store: redis://127.0.0.1:1/0
timezone: UTC
sources: {main: {url: "%s"}}
channels: {hook: {type: webhook, url: "%s"}}
tenants_from: {source: main, query: "select 'acme' as id, 'Asia/Tokyo' as timezone"}
jobs:
  orders:
    type: report
    source: main
    window: "03:00-03:01"
    query: select total from orders where tenant = @tenant and placed_at >= @period_start and placed_at < @period_end
    deliver: [{channel: hook}]
  broken: {type: report, source: main, query: select nothing where @tenant = ''}
  in-go: {}
schedules:
  evening: {job: orders, tenants: all, at: "17:00"}
`, db.url, hook.Serve(t).URL.Reveal()))

	out := filepath.Join(t.TempDir(), "out.csv")
	for slot, want := range map[string]string{"2020-03-03": "total 10.50", "2020-03-04 17:00": "total 2", "2020-03-04T08:00:00Z": "total 2"} {
		_, err := service.RunJob(t.Context(), c, quiet(t), service.Trial{Job: "orders", Tenant: "acme", Slot: slot, Out: out})
		must(t, err)
		if data, _ := os.ReadFile(out); plain(data) != want {
			t.Errorf("slot %s gave %q, want %q", slot, data, want)
		}
	}
	tried, err := service.RunJob(t.Context(), c, quiet(t), service.Trial{Job: "orders", Tenant: "acme", Out: filepath.Dir(out)})
	must(t, err)
	if want := filepath.Join(filepath.Dir(out), tried.Slot.Format("orders-2006-01-02.csv")); tried.Slot.Hour() != 17 || !slices.Equal(tried.Files, []string{want}) {
		t.Errorf("with no slot: %+v", tried)
	}
	if _, err := os.Stat(c.DataDir); err == nil || len(hook.Received()) > 0 {
		t.Errorf("a trial made data_dir or delivered: %v, %v", err, hook.Received())
	}

	for job, want := range map[string]string{"broken": `"nothing" does not exist`, "in-go": "no handler", "order": `"order"`} {
		if _, err := service.RunJob(t.Context(), c, quiet(t), service.Trial{Job: job, Tenant: "acme"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("job %s: got %v, want %q", job, err, want)
		}
	}
}

func TestCheckSQLPreparesInEachSchemaAndRunsNothing(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, "create schema a; create schema b; create table a.orders as select 1 as total")
	checks, err := service.CheckSQL(t.Context(), load(t, newFile(t, `
sources: {main: {url: "%s"}}
tenants: {a: {schema: a}, b: {schema: b}}
jobs:
  orders: {type: report, source: main, query: select total from orders}
  purge: {type: sql, source: main, query: delete from a.orders where @tenant <> ''}
schedules: {hourly: {job: orders, tenants: all, every: 1h}}
`, db.url)))
	must(t, err)
	var failed []string
	for _, check := range checks {
		if check.Error != "" {
			failed = append(failed, check.Name+" for "+check.Tenant)
		}
	}
	if len(checks) != 4 || !slices.Equal(failed, []string{"orders for b"}) {
		t.Errorf("got %+v", checks)
	}
	var left int
	must(t, db.QueryRow(t.Context(), "select count(*) from a.orders").Scan(&left))
	if left != 1 {
		t.Error("the check ran a statement")
	}
}

func TestChannelTestReachesOnlyThoseThatGetAlerts(t *testing.T) {
	t.Parallel()
	oncall, customers := notifytest.NewChat(notify.Slack), notifytest.NewChat(notify.Slack)
	c := load(t, newFile(t, `
channels: {oncall: {type: slack, url: "%s"}, customers: {type: slack, url: "%s"}}
jobs: {j: {notify: {channel: customers}}}
`, oncall.Serve(t).URL.Reveal(), customers.Serve(t).URL.Reveal()))
	checks, err := service.TestChannels(t.Context(), c, "")
	must(t, err)
	if !slices.Equal(checks, []service.Check{{Name: "oncall"}}) || len(oncall.Received()) != 1 || len(customers.Received()) != 0 {
		t.Errorf("got %+v", checks)
	}
	if checks, _ := service.TestChannels(t.Context(), c, "nobody"); checks[0].Error == "" {
		t.Error("an unknown channel passed")
	}
}

func TestTenantsSQLiteFileIsBesideTheConfigThatHasNoSources(t *testing.T) {
	t.Parallel()
	c := load(t, newFile(t, `
tenants: {a: {source: "sqlite:a.db"}}
jobs: {t: {type: report, query: select 1}}
`))
	must(t, os.WriteFile(filepath.Join(filepath.Dir(c.Path), "a.db"), nil, 0o600))
	_, err := service.RunJob(t.Context(), c, quiet(t), service.Trial{Job: "t", Tenant: "a", Out: t.TempDir()})
	must(t, err)
}
