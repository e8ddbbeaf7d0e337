package core_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// unstored is a rig with room for millions of tasks, that measures the core alone.
func unstored(t testing.TB) *rig {
	r := newRig(t, core.Input{
		Lanes:   lanes{"default": {MaxDepth: 1 << 30, MaxTasks: 1 << 30}},
		Jobs:    jobs{"job": {}, "held": {MaxRunning: 1}},
		History: task.HistoryOptions{Max: 1000},
	})
	r.store = nil
	return r
}

func (r *rig) backlog(job string, n, tenants int) {
	for done := 0; done < n; done += task.MaxBatch {
		requests := make([]task.Request, task.MaxBatch)
		for i := range requests {
			requests[i] = task.Request{Job: job, Tenant: fmt.Sprint("Tenant-", (done+i)%tenants)}
		}
		r.batch(requests...)
	}
}

// turn ends the oldest run that is not of "held", which starts the next, and returns its tenant.
func (r *rig) turn() string {
	a := r.running[0]
	if a.Job == "held" {
		a = r.running[1]
	}
	r.now += int64(time.Microsecond)
	r.end(a, core.Finish{})
	r.settle()
	r.started = r.started[:0]
	return a.Tenant
}

// BenchmarkStart times a finish, the next start, and the submission that keeps the backlog level.
func BenchmarkStart(b *testing.B) {
	for _, c := range [][3]int{{10_000, 1000, 0}, {100_000, 1000, 0}, {100_000, 10_000, 0}, {10_000, 1000, 100_000}} {
		b.Run(fmt.Sprintf("waiting=%d,tenants=%d,held=%d", c[0], c[1], c[2]), func(b *testing.B) {
			r := unstored(b)
			r.backlog("held", c[2], c[1])
			r.backlog("job", c[0], c[1])
			for b.Loop() {
				r.submit(task.Request{Tenant: r.turn()})
			}
		})
	}
}

// BenchmarkJobs is BenchmarkStart with each of 100 tenants waiting in every job, with and without a limit on each.
func BenchmarkJobs(b *testing.B) {
	for _, c := range [][2]int{{5, 0}, {500, 0}, {5, 1}, {500, 1}} {
		n := c[0]
		b.Run(fmt.Sprintf("jobs=%d,max_running=%d", n, c[1]), func(b *testing.B) {
			r := unstored(b)
			r.input.Lanes["default"] = task.LaneOptions{Capacity: 200, MaxDepth: 1 << 30, MaxTasks: 1 << 30}
			r.input.Tenants = map[string]core.TenantLimits{}
			for i := range 100 {
				r.input.Tenants[fmt.Sprint("Tenant-", i)] = core.TenantLimits{MaxRunning: c[1]}
			}
			names := make([]string, n)
			for i := range names {
				names[i] = fmt.Sprint("job", i)
				r.input.Jobs[names[i]] = task.JobOptions{}
			}
			r.Configure(r.now, r.config())
			r.do(&core.Hello{Worker: "w", Local: true, Jobs: names})
			for _, name := range names {
				r.backlog(name, 500_000/n, 100)
			}
			for b.Loop() {
				job := r.running[0].Job
				r.submit(task.Request{Job: job, Tenant: r.turn()})
			}
		})
	}
}

func BenchmarkChildren(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				r := unstored(b)
				parent := r.submit(task.Request{})
				for range n / task.MaxBatch {
					r.spawn(parent, make([]task.Request, task.MaxBatch)...)
				}
				for len(r.running) > 0 {
					r.turn()
				}
				equal(b, "successes", r.Totals().Succeeded, n+1)
			}
		})
	}
}

func BenchmarkTenants(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		r := unstored(b)
		in := schedule.Input{Schedules: []schedule.Schedule{{Name: "s", Job: "job", AllTenants: true, When: at("17:00")}}}
		r.input.Tenants = map[string]core.TenantLimits{}
		for i := range n {
			in.Tenants = append(in.Tenants, schedule.Tenant{Name: fmt.Sprint("t", i)})
			r.input.Tenants[in.Tenants[i].Name] = core.TenantLimits{}
		}
		r.input.Plan = r.plan(in)
		before := r.config()
		in.Tenants[n/2].Timezone = "Asia/Tokyo"
		r.input.Plan = r.plan(in)
		after := r.config()
		phases := []struct {
			name string
			run  func(*rig)
		}{
			{"adopt", func(r *rig) { r.Configure(r.now, before) }},
			{"fire", func(r *rig) { r.now += int64(5 * time.Hour) }},
			{"refresh", func(r *rig) { r.Configure(r.now, after) }},
		}
		for i, phase := range phases {
			b.Run(fmt.Sprint(phase.name, "/", n), func(b *testing.B) {
				var longest time.Duration
				for b.Loop() {
					b.StopTimer()
					r := unstored(b)
					for _, earlier := range phases[:i] {
						earlier.run(r)
						r.settle()
					}
					runtime.GC()
					b.StartTimer()
					longest = max(longest, r.longestStep(phase.run))
				}
				b.ReportMetric(longest.Seconds()*1000, "longest-step-ms")
			})
		}
	}
}

// longestStep does some work and all that follows from it, and returns the longest that the loop was held.
func (r *rig) longestStep(work func(*rig)) time.Duration {
	began := time.Now()
	work(r)
	longest := time.Since(began)
	for more := true; more; more = r.NextWake() <= r.now {
		began = time.Now()
		r.Step(r.now)
		r.commit()
		longest = max(longest, time.Since(began))
	}
	return longest
}

func bytesPerWaitingTask(t testing.TB, n, tenants int) float64 {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	r := unstored(t)
	r.backlog("job", task.MaxBatch, 1)
	before := heap()
	r.backlog("job", n, tenants)
	defer runtime.KeepAlive(r)
	return (heap() - before) / float64(n)
}

func TestWaitingTaskTakesUnder500Bytes(t *testing.T) {
	within(t, "bytes of heap", bytesPerWaitingTask(t, 50_000, 100), 100, 500)
}

func BenchmarkMemory(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(bytesPerWaitingTask(b, 1_000_000, 1000), "B/task")
	}
}

func BenchmarkScan(b *testing.B) {
	r := unstored(b)
	r.backlog("job", 1_200_000, 1000)
	search := func(text string) func() core.Command {
		return func() core.Command { return &core.List{Text: text, Limit: 100} }
	}
	summary := func(by task.Dimension) func() core.Command {
		return func() core.Command { return &core.Summarize{By: []task.Dimension{by}} }
	}
	for name, command := range map[string]func() core.Command{
		"by-state": summary(task.ByState), "by-tenant": summary(task.ByTenant), "by-reason": summary(task.ByReason),
		"text": search("missing"), "id": search("7zzq"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r.apply(command())
			}
		})
	}
}
