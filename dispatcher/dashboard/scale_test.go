package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
)

const (
	manyWaiting, manyEnded, manyTenants = 1_000_000, 200_000, 10_000

	pageBudget, startBudget = 200 * time.Millisecond, 20 * time.Millisecond
)

// BenchmarkPagesAtAMillionTasks times each page, with nothing kept from an earlier viewer and
// then with, while another lane gets a task every 5 ms. It fails past a budget, so
// run it on a quiet machine, with -benchtime 5x.
func BenchmarkPagesAtAMillionTasks(b *testing.B) {
	s := settings(b)
	s.Lanes["reports"] = task.LaneOptions{Capacity: 16, MaxDepth: 2 * manyWaiting, MaxTasks: 2 * manyWaiting}
	for i := range manyTenants - len(s.Tenants) {
		s.Tenants = append(s.Tenants, dispatcher.TenantOptions{Name: fmt.Sprint("tenant-", i)})
	}
	started := make(chan struct{}, 1)
	s.Handlers["probe"] = func(context.Context, *dispatcher.Run[json.RawMessage]) error {
		started <- struct{}{}
		return nil
	}
	w := newWorldOf(b, s, "http://127.0.0.1")
	ended := fill(w, s.Tenants, manyEnded, func(i int) string {
		if i%100 == 0 {
			return `{"fail":"no such table"}`
		}
		return `{}`
	})
	for w.stats().Totals.Waiting() > 0 {
		w.finish("report", "acme", order{})
	}
	waiting := fill(w, s.Tenants, manyWaiting+16, func(int) string { return `{"hold":true}` })
	runtime.GC()
	w.start(w.pages.Run)

	stop := probe(w, started)
	for _, page := range []struct{ name, token, path string }{
		{"now", admin, "/"},
		{"tasks", admin, "/tasks"},
		{"tasks-late", admin, "/tasks?lane=reports&state=ready"},
		{"tasks-failed", admin, "/tasks?state=failed"},
		{"tasks-search", admin, "/tasks?q=" + shortID(ended)},
		{"task-waiting", admin, "/tasks/" + waiting.String()},
		{"tenants", admin, "/tenants"},
		{"tenant", admin, "/tenants/acme"},
		{"tenant-own", tenant, "/tenants/acme"},
		{"schedules", admin, "/schedules"},
		{"system", admin, "/system"},
		{"confirm-bulk", admin, "/controls/bulk?action=cancel&lane=reports"},
		{"api-list", admin, "/v1/tasks?tenant=acme"},
		{"api-search", admin, "/v1/tasks?q=" + shortID(ended)},
		{"upcoming", admin, "/upcoming"},
	} {
		b.Run(page.name, func(b *testing.B) {
			var cold, shared []time.Duration
			before := processorTime(b)
			for b.Loop() {
				w.pages.summaries.forget()
				w.pages.tenants.forget()
				for _, times := range []*[]time.Duration{&cold, &shared} {
					began := time.Now()
					got := w.get(page.token, page.path)
					if *times = append(*times, time.Since(began)); got.Code != http.StatusOK {
						b.Fatalf("status %d: %s", got.Code, got.text())
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric((processorTime(b)-before).Seconds()*1000/float64(len(cold)), "cpu-for-both-ms")
			report(b, "cold-median", percentile(cold, 50), pageBudget)
			report(b, "cold-worst", percentile(cold, 100), pageBudget)
			report(b, "shared-worst", percentile(shared, 100), pageBudget)
		})
	}
	delays := stop()
	b.Run("submit-to-start", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(len(delays)), "tasks")
		report(b, "p50", percentile(delays, 50), startBudget)
		report(b, "p99", percentile(delays, 99), startBudget)
	})
}

// fill submits reports for the tenants in turn, and returns the last.
func fill(w *world, tenants []dispatcher.TenantOptions, n int, payload func(int) string) (last task.ID) {
	for from := 0; from < n; from += task.MaxBatch {
		var batch []task.Request
		for i := from; i < min(n, from+task.MaxBatch); i++ {
			batch = append(batch, task.Request{Job: "report", Tenant: tenants[i%len(tenants)].Name, Payload: json.RawMessage(payload(i))})
		}
		outcomes, err := w.d.SubmitBatch(w.Context(), batch)
		must(w, err)
		for _, outcome := range outcomes {
			must(w, outcome.Err)
			last = outcome.Task.ID
		}
	}
	return last
}

// probe measures the time from submit to start, until stop.
func probe(w *world, started <-chan struct{}) (stop func() []time.Duration) {
	ctx, cancel := context.WithCancel(w.Context())
	var delays []time.Duration
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-tick {
			began := time.Now()
			if _, err := w.d.Submit(w.Context(), task.Request{Job: "probe"}); err != nil {
				w.Error(err)
				return
			}
			<-started
			delays = append(delays, time.Since(began))
		}
	})
	return func() []time.Duration {
		cancel()
		running.Wait()
		return delays
	}
}

// processorTime is the whole process's. Unlike the clock's, it does not depend on what else the machine does.
func processorTime(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	must(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func percentile(times []time.Duration, percent int) time.Duration {
	return slices.Sorted(slices.Values(times))[(len(times)-1)*percent/100]
}

func report(b *testing.B, name string, took, budget time.Duration) {
	b.ReportMetric(took.Seconds()*1000, name+"-ms")
	if took > budget {
		b.Errorf("%s is %v, over the budget of %v", name, took, budget)
	}
}
