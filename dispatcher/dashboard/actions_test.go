package dashboard

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const done = http.StatusSeeOther

func TestABulkActionKeepsToTheScopeThatWasConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		before := w.crowd()
		time.Sleep(time.Second)
		path := "/" + w.get(admin, "/tasks?tenant=acme&state=ready").find(`href="(controls/bulk\?action=cancel.*?)"`)
		counted := w.get(admin, path).shows(ok, "Cancel 3 ready tasks of tenant acme?").find(`name="counted" value="(.*?)"`)
		w.post(admin, path).shows(http.StatusBadRequest, "Confirm which tasks")
		if state := w.task(before).State; state != task.Ready {
			t.Fatalf("with no confirmation the task became %s", state)
		}
		time.Sleep(time.Second)
		after := w.submit(1, "report", "acme", order{})
		w.post(admin, path, "counted", counted).shows(done)
		if totals := w.stats().Totals; totals.Cancelled != 3 || w.task(after).State != task.Ready {
			t.Errorf("%d were cancelled, and the later task is %s; want 3 and ready", totals.Cancelled, w.task(after).State)
		}
		w.post(admin, "/controls/bulk?action=cancel&tenant=", "counted", counted).shows(http.StatusBadRequest, "with a filter")
		w.get(admin, "/controls/bulk?action=retry&tenant=initech").shows(ok, "Nothing to retry")
	})
}

func TestEditAndRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		id := w.finish("report", "acme", order{Fail: "no such table"})
		path := "/tasks/" + id.String() + "/retry"
		w.get(admin, path).shows(ok, `"fail": "no such table"`)
		w.post(admin, path, "payload", `{"say": mended}`).shows(http.StatusBadRequest, "The payload is not JSON", `{"say": mended}`)
		w.post(tenant, path, "payload", `{"say": "mended"}`).shows(http.StatusForbidden, "tenant_submit")
		w.post(tenant, path, "payload", "{\r\n  \"fail\": \"no such table\"\r\n}").shows(done) // unchanged, as a browser sends it
		synctest.Wait()
		w.post(admin, path, "payload", `{"say": "mended", "n": 12345678901234567890}`).shows(done)
		synctest.Wait()
		if got := w.task(id); got.State != task.Succeeded || string(got.Payload) != `{"say":"mended","n":12345678901234567890}` {
			t.Errorf("the task is %s with payload %s", got.State, got.Payload)
		}
		w.post(admin, path).shows(http.StatusConflict, "It has succeeded already")
		w.post(admin, path, "force", w.get(admin, path).find(`name="force" value="(.*?)"`)).shows(done)
	})
}

func TestRequeueAndCancelOneTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		id := w.submit(1, "report", "acme", order{Hold: true})
		synctest.Wait()
		w.post(admin, "/tasks/"+id.String()+"/requeue").shows(done)
		synctest.Wait()
		w.get(admin, "/tasks/"+id.String()).shows(ok, "was interrupted")
		w.get(admin, "/tasks/"+id.String()+"/cancel").shows(ok, "Cancel this report task?")
		w.post(admin, "/tasks/"+id.String()+"/cancel").shows(done)
		if got := w.task(id); got.State != task.Cancelled || !strings.Contains(got.Error, "on-call") {
			t.Errorf("the task is %s: %s", got.State, got.Error)
		}
	})
}

func TestControlsTakeEffectAndSayWhoUsedThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.post(admin, "/controls/pause?scope=lane&name=reports", "for", "soon").shows(http.StatusBadRequest, "Pause lane reports?", "soon")
		w.post(admin, "/controls/pause?scope=lane&name=reports", "for", "15m", "note", "migration").shows(done)
		w.get(admin, "/").shows(ok, "lane reports since 01:00:00 CET, until 01:15:00 CET, by on-call: “migration”")
		w.post(admin, "/controls/resume?scope=lane&name=reports").shows(done)
		w.post(admin, "/controls/resize?lane=reports", "capacity", "many").shows(http.StatusBadRequest, "whole number")
		w.post(admin, "/controls/resize?lane=reports", "capacity", "9").shows(done)
		w.get(admin, "/").shows(ok, "of 9 slots in use (4 configured)").hides("migration")

		w.get(admin, "/schedules/run?name=evening").shows(ok, "All 3 tenants")
		w.post(admin, "/schedules/run?name=evening").shows(http.StatusBadRequest)
		w.post(admin, "/schedules/run?name=evening", "all", "true").shows(done)
		w.get(admin, "/tasks?schedule=evening").shows(ok, "3 tasks from schedule evening")

		w.post(admin, "/alerts/silence?key=late/reports", "for", "1h", "note", "known").shows(done)
		lift := w.get(admin, "/system").shows(ok, "silenced late/reports until 02:00:00 CET: “known”").find(`action="(alerts/unsilence.*?)"`)
		w.post(admin, "/"+lift).shows(done)
		w.get(admin, "/system").hides("late/reports")
		w.post(admin, "/alerts/test?channel=oncall").shows(done)
		w.chat.Await(t, 1)

		for _, action := range []string{"pause", "resume", "resize", "silence", "unsilence", "test"} {
			if !strings.Contains(w.audit.String(), "action="+action+" by=on-call") {
				t.Errorf("no audit line for %s in:\n%s", action, w.audit)
			}
		}
	})
}

func TestALongBulkChangeShowsItsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.submit(4, "report", "globex", order{Hold: true})
		w.submit(5000, "report", "acme", order{})
		time.Sleep(time.Second)
		const path = "/controls/bulk?action=cancel&tenant=acme&back=.%2Ftenants"
		counted := w.get(admin, path).find(`name="counted" value="(.*?)"`)
		w.lag.Store(int64(450 * time.Millisecond))
		got := w.post(admin, path, "counted", counted, "matched", "5000").shows(ok, "of 5,000 tasks; about", "Cancelled 5,000 tasks.")
		got.find(`Cancelled at least ([1-4],\d+) of`)
		got.find(`(?s)href="(./tenants)">Go back.*</html>`)
		w.lag.Store(0)
	})
}

func TestABackfillIsCountedFirstAndThenShowsItsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		const path = "/schedules/backfill?name=evening"
		w.get(admin, path).shows(ok, "Count the runs").find(`(method="get")`)
		w.get(admin, path+"&from=soon&to=1999-12-21&all=true").shows(ok, "Count the runs", "written like 2027-01-25").find(`name="from" value="(soon)"`)
		asked := w.get(admin, path+"&from=1999-12-20&to=1999-12-21&all=true").shows(ok, "Backfill 6 runs of evening for all tenants?")
		if received := w.stats().Totals.Received; received != 0 {
			t.Fatalf("counting made %d tasks", received)
		}
		must(t, w.d.Pause(t.Context(), task.ScopeTenant, "acme", task.Terms{}))
		next := w.post(admin, asked.find(`method="post" action="\.(/schedules.*?)"`)).shows(done).Header().Get("Location")
		synctest.Wait()
		w.get(admin, strings.TrimPrefix(next, prefix)).shows(ok, "4 of 6 ended")
	})
}
