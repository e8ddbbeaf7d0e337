package report

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/source"
	"github.com/weir/weir/jobs/sqlexec"
)

func TestWorkflowReportReadsItsTenantsSchemaAndTheStepBefore(t *testing.T) {
	f := newFixture(t, Options{Query: "select n, @steps.load.row.total as total, @plan as plan, timestamptz '2027-01-01Z' as at from t order by n", BOM: new(false)})
	setup, err := sqlexec.New(sqlexec.Options{Source: "main", Query: "drop schema if exists acme cascade; create schema acme"}, f.Set)
	must(t, err)
	_, err = setup.Exec(t.Context(), source.Input{})
	must(t, err)
	load, err := sqlexec.New(sqlexec.Options{Source: "main", Query: "create table t as select generate_series(1, @n::int) as n; select sum(n) as total from acme.t"}, f.Set)
	must(t, err)
	both, err := dispatcher.Workflow([]dispatcher.WorkflowStep{{Name: "load", Job: "load"}, {Name: "report", Job: "report", After: []string{"load"}}})
	must(t, err)
	d := dispatchertest.Start(t, dispatcher.Options{
		Handlers: map[string]dispatcher.Handler{"load": load.Handle, "report": f.Handle, "both": both},
		Tenants:  []dispatcher.TenantOptions{{Name: "acme", Schema: "acme", Timezone: "Asia/Shanghai", Params: map[string]string{"plan": "basic"}}}})

	ended, err := d.Submit(t.Context(), task.Request{Job: "both", Tenant: "acme", Payload: json.RawMessage(`{"n": 2, "plan": "gold"}`)})
	must(t, err)
	if ended, err = d.Wait(t.Context(), ended.ID); ended.State != task.Succeeded {
		t.Fatalf("it ended %v with %q, %v", ended.State, ended.Error, err)
	}
	var results map[string]Result
	must(t, json.Unmarshal(ended.Result, &results))
	const want = "n,total,plan,at\r\n1,3,basic,2027-01-01 08:00:00+08\r\n2,3,basic,2027-01-01 08:00:00+08\r\n"
	if got := f.read(results["report"]); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// flood makes n reports on a server, in a lane of some capacity.
// Each has one attempt. It calls midway once a tenth have ended.
func flood(t *testing.T, server *testserver.Postgres, capacity, n int, query string, midway func()) {
	f := newFixture(t, Options{Query: query})
	must(t, f.Set.Configure(map[string]source.Options{"main": {URL: task.Secret(server.URL()), PoolSize: capacity}}, nil, ""))
	d := dispatchertest.Start(t, dispatcher.Options{
		Lanes:    map[string]dispatcher.LaneOptions{task.DefaultLane: {Capacity: capacity}},
		Jobs:     map[string]dispatcher.JobOptions{"report": {Downstream: "main", Retry: dispatcher.RetryPolicy{Attempts: 1, Backoff: 100 * time.Millisecond}}},
		Handlers: map[string]dispatcher.Handler{"report": f.Handle},
		Loads:    map[string]func(context.Context) (float64, error){"main": f.Set.Load("main")}})
	defer f.Set.Close()
	ids := make([]task.ID, n)
	for i := range ids {
		submitted, err := d.Submit(t.Context(), task.Request{Job: "report", Tenant: fmt.Sprint("tenant-", i)})
		must(t, err)
		ids[i] = submitted.ID
	}
	for i, id := range ids {
		if i == n/10 {
			midway()
		}
		if ended, err := d.Wait(t.Context(), id); ended.State != task.Succeeded {
			t.Fatalf("report %d ended %v with %q, %v", i, ended.State, ended.Error, err)
		}
	}
	if got := len(f.files()); got != n {
		t.Errorf("%d files for %d reports", got, n)
	}
}

func TestNoReportFailsOnAServerThatIsTooSmallAndRestarts(t *testing.T) {
	server := testserver.NewPostgres(t, "max_connections=10")
	flood(t, server, 40, 100, "select pg_sleep(0.05)", func() {
		server.Stop()
		must(t, server.Start())
	})
}
