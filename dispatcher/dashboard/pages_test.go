package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/httpapi"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/task"
)

const ok = http.StatusOK

func TestEmptyPagesSayWhatIsMissing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorldOf(t, dispatcher.Settings{}, "http://127.0.0.1")
		must(t, w.monitor.Configure(alert.Options{Channels: map[string]notify.Sender{"reports-only": w.oncall}}))
		w.get(admin, "/").shows(ok, "Nothing is late", "No task is waiting.")
		w.get(admin, "/tasks").shows(ok, "No tasks yet.")
		w.get(admin, "/tasks?job=x").shows(ok, "No matches. Clear the filters")
		w.get(admin, "/tenants").shows(ok, "No tenants yet.")
		w.get(tenant, "/tenants/acme").shows(ok, "No tasks for acme yet.")
		w.get(admin, "/upcoming").shows(ok, "Nothing is due")
		w.get(admin, "/schedules").shows(ok, "No schedules yet", `at: ["17:00"]`)
		w.get(admin, "/system").shows(ok, "No channel: alerts reach nobody.", "1.2.3").hides("reports-only")
	})
}

func TestNowSaysWhatIsLateAndWhoHoldsTheLane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.start(w.pages.Run)
		w.start(w.monitor.Run)
		w.get(admin, "/").shows(ok, "Nothing is late", "Next run: evening at 06:00:00 CET, in 5h.")
		w.crowd()
		time.Sleep(3 * time.Minute)
		w.get(viewer, "/").shows(ok, "Work is running up to 3m late", "3 tasks due and waiting", "Tasks in lane reports are late",
			"globex holds 4 of 4", "Lane full", "Behind other tasks", "acme for 3m", "Tasks waiting", "reports 4/4")
	})
}

func TestATaskLeadsWithItsReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		failed := w.finish("report", "acme", order{Fail: "no such table", Say: "connecting"})
		made := w.finish("report", "acme", order{File: "orders.csv"})
		waiting, flow := w.crowd(), w.submit(1, "close-month", "initech", order{})
		time.Sleep(5 * time.Second)
		why, err := w.d.Why(t.Context(), waiting)
		must(t, err)
		w.get(admin, "/tasks/"+waiting.String()).shows(ok, why.Message, why.Holders, "No attempts yet.")
		w.get(admin, "/tasks/"+failed.String()).shows(ok, "no such table", "Attempt 1 failed for good", "INFO connecting", "Edit and retry")
		w.get(admin, "/tasks/"+made.String()).shows(ok, "orders.csv", "1,204 rows, 47 KiB").find(`href="(v1/tasks/` + made.String() + `/output)"`)
		graph := w.get(admin, "/tasks/"+flow.String()).shows(ok, "2 of 4 tasks succeeded", "taxesrunning", "publishblocked")
		taxes := graph.find(`<a href="(tasks/\w+)" class="running" transform="translate\(202 `) // in the second column
		w.get(admin, "/"+taxes).shows(ok, "reading orders: 4,200 of 10,000 done", "A step of this workflow", "Comes after 1 task")
		w.get(admin, "/tasks/"+task.NewID().String()).shows(http.StatusNotFound, "ended tasks are kept for")
		w.get(admin, "/tasks/01H").shows(http.StatusNotFound, "not a whole task id")
	})
}

func TestTasksAreSearchedAndPaged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		oldest := w.finish("report", "acme", order{Fail: "disk full"})
		w.submit(pageSize+5, "invoice", "initech", order{})
		synctest.Wait()
		older := w.get(admin, "/tasks").shows(ok, "56 tasks").hides(oldest.String()).find(`rel="next" href="(.*?)"`)
		w.get(admin, "/"+older).shows(ok, shortID(oldest), "Newest").hides("Older")
		w.get(admin, "/tasks?tenant=&q=+"+strings.ToLower(shortID(oldest))).shows(ok, "1 task matching", "disk full")
		w.get(admin, "/tasks?state=failed").shows(ok, "1 failed task", "Why tasks failed disk full1 task", "Retry 1…")
		for range pageSize {
			w.finish("invoice", "globex", order{Fail: "no quota"})
		}
		w.get(admin, "/tasks?state=failed").shows(ok, "51 failed tasks", "no quota50 tasks disk full1 task", "Retry 51…")
		w.crowd()
		w.submit(pageSize, "report", "initech", order{})
		w.get(admin, "/tasks?state=ready").shows(ok, "53 ready tasks", "Lane full", "52 tasks", "globex holds 4 of 4")
		w.get(admin, "/tasks?tenat=acme").shows(http.StatusBadRequest, `no filter "tenat"`)
		w.get(admin, "/tasks?until=0001-01-01T00:00:00Z").shows(http.StatusBadRequest, "stands for none")
		w.get(admin, "/tasks?parent="+strings.Repeat("0", 26)).shows(http.StatusBadRequest, "stands for none")
		bad := w.get(admin, "/tasks?since=teatime&job=report").shows(http.StatusBadRequest, `"teatime" is neither a time`)
		bad.find(`name="since" value="(teatime)" aria-invalid="true"`)
		bad.find(`name="job" value="(report)" aria-invalid="false"`)
	})
}

func TestTenantsAreFoundByAnyName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		for _, name := range []string{"a/b", "..", "50% & more?", "上海", "a/../b"} {
			w.finish("invoice", name, order{})
			w.get(admin, "/"+tenantURL(name)).shows(ok, name+" Tenant", "Succeeded1")
		}
		for i := range pageSize + 1 {
			w.finish("invoice", fmt.Sprintf("shop-%02d", i), order{})
		}
		w.crowd()
		next := w.get(admin, "/tenants?q=SHOP").shows(ok, "51 tenants", "shop-49").hides("shop-50").find(`rel="next" href="(.*?)"`)
		w.get(admin, "/"+next).shows(ok, "shop-50").hides("shop-49")
		w.get(admin, "/tenants/acme").shows(ok, "of 2 allowed", "Waiting3", "Lane full")
		w.get(admin, "/tenants/acne").shows(http.StatusNotFound, "Did you mean acme?")
	})
}

func TestMarkupAndEscapesShowAsText(t *testing.T) {
	const markup, escape = `"><img src=x onerror=alert(1)></textarea>`, "\x1b[31m"
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		id := w.finish("report", markup, order{Fail: markup + escape, Say: markup + escape})
		w.submit(5, "report", markup, order{Hold: true})
		must(t, w.d.Pause(t.Context(), task.ScopeTenant, markup, task.Terms{Note: markup}))
		w.get(admin, "/tasks/"+id.String()).shows(ok, markup+"␛[31m")
		for _, path := range []string{"", "tasks", "tenants", tenantURL(markup), "tasks/" + id.String(), "tasks/" + id.String() + "/retry",
			address("tasks", "q", markup), address("tasks", "state", "failed"), address("alerts/silence", "key", markup),
			address("controls/pause", "scope", "tenant", "name", markup, "back", markup), address("controls/bulk", "action", "retry", "tenant", markup),
		} {
			w.get(admin, "/"+path).shows(ok, markup).hides("<img src=x", "\x1b")
		}
	})
}

func TestUpcomingTriesAnotherCapacityOrJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.get(viewer, "/upcoming").shows(ok, "This forecast is incomplete.", "3 runs", "Capacity4")
		w.finish("report", "acme", order{})
		w.get(viewer, "/upcoming?capacity=reports%3D1&jitter=0s").shows(ok, "This is a what-if", "Capacity1", "on time")
		w.get(viewer, "/upcoming?jitter=10h").shows(ok, "would miss a deadline", "No capacity would meet")
		w.get(viewer, "/upcoming?ahead=1h").shows(ok, "Nothing is due")
		w.get(viewer, "/upcoming?jitter=lots").shows(http.StatusBadRequest, "jitter").find(`value="(lots)"`)
	})
}

func TestSchedulesShowTheirRunsAndARejectedEdit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		time.Sleep(6 * time.Hour)
		w.post(admin, "/system/reload").shows(http.StatusBadRequest, "weir.yaml:14:5")
		w.get(viewer, "/schedules").shows(ok, "Europe/Berlin", "report for 3 tenants", "Newest tasksucceeded", "3 succeeded",
			"Sun 2 Jan 06:00 CET", "Thu 6 Jan 06:00 CET", "was rejected", "weir.yaml:14:5")
		w.get(viewer, "/system").shows(ok, "needs attention", "weir.yaml:14:5")
	})
}

func TestSystemShowsReplicasAndTheirLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		other := dispatcher.Settings{Version: "another", Handlers: map[string]dispatcher.Handler{"export": obey}}
		follower := dispatchertest.Start(t, dispatcher.Options{Store: w.network.Join(w.store.Connect()), Settings: other, MaxRunning: 8})
		time.Sleep(5 * time.Second)
		w.submit(3, "export", "", order{Hold: true})
		w.crowd()
		time.Sleep(time.Second)
		w.get(viewer, "/system").shows(ok, "(this process) leader 4 running", follower.Health().ID+" follower configuration differs 3 of 8 running")
	})
}

func TestPagesSayThatTheStoreIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.start(w.pages.Run)
		id := w.crowd()
		w.store.Fail(errors.New("dial 10.1.2.3: refused"))
		defer w.store.Heal()
		time.Sleep(10 * time.Second)
		w.get(admin, "/system").shows(ok, "weir cannot dispatch", "unreachable since", "dial 10.1.2.3: refused")
		w.get(admin, "/").shows(ok, "Nothing can start without the store", "Store unreachable")
		w.get(admin, "/tasks/"+id.String()).shows(http.StatusServiceUnavailable, "The store hasn't answered for")
		w.get(admin, "/tasks?lane=reports").shows(http.StatusServiceUnavailable, "Store unreachable")
		w.get(tenant, "/tasks").shows(http.StatusServiceUnavailable, "The store has not answered since").hides("10.1.2.3")
	})
}

func TestNowKeepsItsLastFiguresDated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		d, err := dispatcher.New(dispatcher.Options{Store: w.store.Connect()})
		must(t, err)
		w.crowd()
		silent := New(d, w.pages.options) // d has not been run, so it answers nothing
		w.handler = w.pages.options.Guard.Wrap(silent)
		w.get(admin, "/").shows(ok, "The dispatcher is not answering").hides("Running")
		silent.history.record(time.Now(), w.stats())
		time.Sleep(time.Minute)
		w.get(admin, "/").shows(ok, "These figures are from 00:00:03 UTC, 1m3s ago.", "Running4")
	})
}

func TestWithNoGuardOnlyThisMachineIsShownPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newWorld(t).d
		handler, err := httpapi.New(d, httpapi.Options{Pages: New(d, Options{})})
		must(t, err)
		for caller, want := range map[string]int{"127.0.0.1:4000": ok, "192.0.2.1:4000": http.StatusForbidden} {
			request, reply := httptest.NewRequest(http.MethodGet, "http://localhost/tasks", nil), httptest.NewRecorder()
			request.RemoteAddr = caller
			if handler.ServeHTTP(reply, request); reply.Code != want {
				t.Errorf("%s got %d, want %d", caller, reply.Code, want)
			}
		}
	})
}

func TestViewersShareACostlyAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r recent[int]
		worked := 0
		ask := func(want int, wait time.Duration) {
			t.Helper()
			began := time.Now()
			got, _, err := r.get(t.Context(), "key", func(context.Context) (int, error) {
				time.Sleep(time.Second)
				worked++
				return worked, nil
			})
			if got != want || err != nil || time.Since(began) != wait {
				t.Errorf("got answer %d (%v) after %v, want %d after %v", got, err, time.Since(began), want, wait)
			}
		}
		go ask(1, time.Second)
		ask(1, time.Second)
		time.Sleep(19 * time.Second)
		ask(1, 0)
		time.Sleep(2 * time.Second)
		ask(1, 0) // shown while the next is worked out
		time.Sleep(2 * time.Second)
		ask(2, 0)
		r.forget()
		ask(3, time.Second)
		time.Sleep(time.Minute)
		ask(4, time.Second)

		for i := range 3 * maxRecent {
			_, _, _ = r.get(t.Context(), fmt.Sprint(i), func(context.Context) (int, error) { return i, nil })
		}
		if len(r.questions) != maxRecent {
			t.Errorf("%d answers are kept, want %d", len(r.questions), maxRecent)
		}
	})
}

func TestChartsKeepAnHourAndLeaveGaps(t *testing.T) {
	var h history
	at := time.Date(2027, 1, 25, 17, 0, 0, 0, time.UTC)
	lane := task.LaneStats{Name: "reports", Capacity: 4, InUse: 2, Depth: 900}
	for i := range 2 * maxSamples {
		if i >= maxSamples {
			lane.Depth = 30
		}
		lane.Lateness = task.Histogram{Counts: []int{i}, Sum: 5 * float64(i)}
		stats := &task.Stats{Lanes: []task.LaneStats{lane}}
		if i/100 == 25 {
			stats = nil // the dispatcher did not answer
		}
		h.record(at.Add(time.Duration(i)*sampleEvery), stats)
	}
	charts := laneCharts(h.samples(), []task.LaneStats{lane}, time.UTC)
	for i, want := range []struct{ top, start string }{{"40", "M 0.0,25.0 "}, {"100%", "M 0.0,50.0 "}, {"10s", "M 0.0,50.0 "}} {
		c := charts[i]
		if stroke := c.Lines[0].Stroke; c.Y[0] != want.top || c.X[0] != "18:00:00" || !strings.HasPrefix(stroke, want.start) || strings.Count(stroke, "M") != 2 {
			t.Errorf("%s: top %s, from %s, line %s; want top %s and two stretches from %q", c.Title, c.Y[0], c.X[0], stroke, want.top, want.start)
		}
	}
}
