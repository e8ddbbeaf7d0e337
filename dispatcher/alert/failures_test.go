package alert_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

func TestErrorsThatDifferOnlyInParticularsAreOneCause(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		m, _ := watch(t, w, r.options)
		for i, tenant := range []string{"Acme Corp", "globex.com", "007"} {
			w.fail("report", tenant, fmt.Sprintf(`%s: relation "%c.orders" does not exist (SQLSTATE 42P01)`, tenant, 'a'+i))
			w.fail("report", tenant, fmt.Sprintf("HTTP 500 from 10.0.0.%d:80 after 1.%[1]ds for %s\nstack %c", i, task.NewID(), 'a'+i))
		}
		w.fail("report", "", "HTTP 404 from 10.0.0.1:80 after 2s for 1")
		r.hears(t, 30*second, "7 report tasks failed for good across 3 tenants: 3 causes … 3 × report: HTTP 500 … 1 × report: HTTP 404 … 42P01")
		if got := active(t, m); strings.Count(got, "failed/report/") != 3 {
			t.Errorf("active: %q", got)
		}
		r.hears(t, hour)
		if got := active(t, m); got != "" {
			t.Errorf("still active: %q", got)
		}
	})
}

func TestAMinuteOfEverNewCausesGivesThreeMessagesAtMost(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		watch(t, w, r.options)
		for i := range 3000 {
			w.fail(fmt.Sprint("job", i/50), "", "boom")
			time.Sleep(20 * time.Millisecond)
		}
		r.hears(t, 10*minute, "boom", "boom", "boom")
		total := 0
		for _, m := range r.Received() {
			var n int
			_, err := fmt.Sscanf(strings.ReplaceAll(m.Text, ",", ""), "FIRING prod: %d tasks", &n)
			must(t, err)
			total += n
		}
		if total != 3000 {
			t.Errorf("the messages count %d failures, want 3000", total)
		}
	})
}

func TestAKnownCauseComesInDigestsButANewOneAtOnce(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		watch(t, w, r.options)
		for range 80 {
			w.fail("report", "acme", "boom")
			time.Sleep(minute)
		}
		r.hears(t, 0, "FIRING prod: 1 report task ", "STILL FIRING prod: 5 ", "STILL FIRING prod: 10 ", "STILL FIRING prod: 20 ", "STILL FIRING prod: 40 ")
		w.fail("report", "acme", "bang")
		r.hears(t, 30*second, "4 × report: boom … 1 × report: bang")
		r.hears(t, 31*minute)
		w.fail("report", "acme", "boom")
		r.hears(t, 30*second, "FIRING prod: 1 report task failed for good: boom")
	})
}

func TestASilencedJobDoesNotHideAnother(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		m, _ := watch(t, w, r.options)
		_, err := m.Silence(t.Context(), "failed/report", task.Terms{})
		must(t, err)
		w.fail("report", "", "boom")
		r.hears(t, minute)
		w.fail("report", "", "boom")
		w.fail("invoice", "", "bang")
		r.hears(t, 30*second, "1 invoice task failed")
		r.hears(t, hour)
	})
}

func TestFailuresAreToldAfterALeaderWhoseClockWasAhead(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		w.memory["alerts"] = fmt.Appendf(nil, `{"failures": %q}`, time.Now().Add(hour).Format(time.RFC3339))
		watch(t, w, r.options)
		time.Sleep(2 * second)
		w.fail("report", "", "boom")
		r.hears(t, 30*second, "boom")
	})
}
