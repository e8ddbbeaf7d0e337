package alert_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

// work is the payload of the job "report".
type work struct {
	Takes time.Duration
	// Deaf ignores the context.
	Deaf         bool
	Fails        string
	DownUntil    time.Time
	Confidential string
}

func report(ctx context.Context, run *dispatcher.Run[work]) error {
	w := run.Payload
	if w.Deaf {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case <-time.After(w.Takes):
	case <-ctx.Done():
		return ctx.Err()
	}
	switch {
	case time.Now().Before(w.DownUntil):
		return dispatcher.Unavailable(errors.New("too many connections"))
	case w.Fails != "":
		return dispatcher.Permanent(errors.New(w.Fails))
	}
	return nil
}

// service is a real dispatcher with a monitor beside it.
type service struct {
	*dispatcher.Dispatcher
	job                         *dispatcher.Job[work]
	monitor                     *alert.Monitor
	stopDispatcher, stopMonitor func()
}

func serve(t *testing.T, r *room, store *memstore.Store, settings dispatcher.Settings) service {
	t.Helper()
	d, err := dispatcher.New(dispatcher.Options{Store: store, Settings: settings, Logger: slog.New(slog.DiscardHandler), ShutdownGrace: r.grace})
	must(t, err)
	job := dispatcher.Register(d, "report", report, dispatcher.JobOptions{Timeout: hour})
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- d.Run(ctx) }()
	m, stopMonitor := watch(t, d, r.options)
	stop := sync.OnceFunc(func() {
		cancel()
		must(t, <-done)
	})
	t.Cleanup(stop)
	return service{d, job, m, stop, stopMonitor}
}

func (s service) submit(t *testing.T, n int, w work, options ...dispatcher.SubmitOption) {
	t.Helper()
	for range n {
		if _, err := s.job.Submit(t.Context(), w, options...); !errors.Is(err, dispatcher.ErrFull) {
			must(t, err)
		}
	}
}

func lane(capacity, depth int) dispatcher.Settings {
	return dispatcher.Settings{Lanes: map[string]dispatcher.LaneOptions{"default": {Capacity: capacity, MaxDepth: depth}}}
}

func live(t *testing.T, test func(*testing.T, *room, *memstore.Store)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRoom(t), memstore.New()) })
}

func TestOneTenantsFloodIsNamed(t *testing.T) {
	live(t, func(t *testing.T, r *room, store *memstore.Store) {
		serve(t, r, store, lane(4, 20)).submit(t, 50, work{Takes: 10 * second}, dispatcher.Tenant("globex"))
		r.hears(t, 2*minute, "rejecting … critical … 30 rejected … Tenants: globex (16)", "RESOLVED")
	})
}

func TestDepthHoveringAtTheLimitGivesOneAlertAndItsReminders(t *testing.T) {
	live(t, func(t *testing.T, r *room, store *memstore.Store) {
		r.options.Remind = 4 * minute
		s := serve(t, r, store, lane(1, 125))
		s.submit(t, 99, work{}, dispatcher.Delay(11*minute))
		for range 150 {
			s.submit(t, 2, work{}, dispatcher.Delay(2*second))
			time.Sleep(4 * second)
		}
		r.hears(t, 2*minute, "FIRING prod: lane default has reached", "STILL FIRING", "STILL FIRING", "RESOLVED")
	})
}

func TestFiveHundredTenantsFailingGiveTwoMessagesThatNameTheCause(t *testing.T) {
	live(t, func(t *testing.T, r *room, store *memstore.Store) {
		s := serve(t, r, store, lane(10, 1000))
		for i := range 500 {
			tenant := fmt.Sprint("tenant", i)
			s.submit(t, 1, work{Fails: fmt.Sprintf(`relation "%s.orders" does not exist`, tenant), Confidential: "s3cret"},
				dispatcher.Tenant(tenant), dispatcher.Delay(time.Duration(i)*minute/500))
		}
		r.hears(t, 30*second, "FIRING prod: … report tasks failed for good across … does not exist")
		r.hears(t, 10*minute, "STILL FIRING prod: … does not exist")
		if text := fmt.Sprint(r.Received()); strings.Contains(text, "s3cret") {
			t.Errorf("a payload was sent: %s", text)
		}
	})
}

func TestFailuresThatHistoryDropsAreCountedOnce(t *testing.T) {
	live(t, func(t *testing.T, r *room, store *memstore.Store) {
		s := serve(t, r, store, dispatcher.Settings{History: dispatcher.HistoryOptions{Max: 20}})
		s.submit(t, 500, work{Fails: "boom"})
		r.hears(t, 30*second, "prod: 480 failures that history has dropped, and 20 report tasks failed for good: boom")
		s.submit(t, 3, work{Fails: "bang"})
		r.hears(t, 30*second, "prod: 3 report tasks failed for good: bang")
	})
}

func TestFailuresAreToldThoughHistoryKeepsNone(t *testing.T) {
	live(t, func(t *testing.T, r *room, store *memstore.Store) {
		s := serve(t, r, store, dispatcher.Settings{History: dispatcher.HistoryOptions{Keep: second}})
		s.submit(t, 5, work{Fails: "boom"})
		r.hears(t, 30*second, "prod: 5 tasks failed for good: history has dropped them")
		r.hears(t, 2*time.Hour)
	})
}

func TestSilencesSetAtOnceBySeveralMonitorsAreAllKept(t *testing.T) {
	live(t, func(t *testing.T, r *room, store *memstore.Store) {
		s := serve(t, r, store, dispatcher.Settings{})
		var setting sync.WaitGroup
		for i := range 20 {
			m, _ := watch(t, s.Dispatcher, r.options)
			setting.Go(func() {
				if _, err := m.Silence(t.Context(), fmt.Sprint("failed/job", i), task.Terms{}); err != nil {
					t.Error(err)
				}
			})
		}
		setting.Wait()
		m, _ := watch(t, s.Dispatcher, r.options)
		if list, err := m.Silences(t.Context()); len(list) != 20 {
			t.Errorf("%d of 20 silences are kept, %v", len(list), err)
		}
	})
}

func TestAStoreOutageIsToldWhileItLasts(t *testing.T) {
	for why, cut := range map[string]func(*memstore.Store){
		"connection refused": func(s *memstore.Store) { s.Fail(errors.New("connection refused")) },
		"Why: ":              (*memstore.Store).Hold,
	} {
		live(t, func(t *testing.T, r *room, store *memstore.Store) {
			r.options.OldestDue = 30 * second
			serve(t, r, store, lane(1, 100)).submit(t, 1, work{}, dispatcher.Delay(5*second))
			cut(store)
			r.hears(t, 15*second, "the store is unreachable … "+why)
			r.hears(t, minute)
			store.Heal()
			r.hears(t, minute, "RESOLVED prod: the store is reachable")
		})
	}
}

func TestAFullOrWipedStoreIsTold(t *testing.T) {
	live(t, func(t *testing.T, r *room, store *memstore.Store) {
		s := serve(t, r, store, lane(1, 100))
		s.submit(t, 1, work{})
		store.SetFull(true)
		time.Sleep(5 * second)
		s.submit(t, 1, work{})
		r.hears(t, 5*second, "nearly out of room")
		store.SetFull(false)
		r.hears(t, minute, "RESOLVED")
		store.Wipe()
		r.hears(t, minute, "NOTICE prod: … find out why the store lost writes")
	})
}

func TestAStuckHandlerIsNamed(t *testing.T) {
	live(t, func(t *testing.T, r *room, store *memstore.Store) {
		settings := lane(2, 100)
		settings.Jobs = map[string]dispatcher.JobOptions{"report": {Timeout: 10 * second}}
		serve(t, r, store, settings).submit(t, 1, work{Takes: minute, Deaf: true}, dispatcher.Tenant("acme"))
		r.hears(t, 20*second, "1 handler stuck past the timeout, holding 1 of lane default's 2 … report acme, task ")
		r.hears(t, minute, "RESOLVED prod: no handler is stuck")
	})
}

func TestLatenessLeavesOutAPause(t *testing.T) {
	live(t, func(t *testing.T, r *room, store *memstore.Store) {
		r.options.OldestDue = minute
		s := serve(t, r, store, lane(1, 100))
		must(t, s.Pause(t.Context(), task.ScopeLane, "default", task.Terms{For: task.Duration(5 * minute)}))
		s.submit(t, 4, work{Takes: 30 * second})
		r.hears(t, 5*minute+55*second)
		r.hears(t, 10*second, "tasks in lane default are late … (threshold 1m) … Jobs: report … Why: behind other tasks; 1 of")
		r.hears(t, minute, "RESOLVED prod: tasks in lane default are on time")
	})
}

func TestAMissedDeadlineNamesTheTenants(t *testing.T) {
	live(t, func(t *testing.T, r *room, store *memstore.Store) {
		settings := lane(1, 100)
		settings.Schedules = []schedule.Schedule{{
			Name: "often", Job: "report", Tenants: []string{"a", "b", "c"}, Every: 5 * minute,
			Jitter: new(time.Duration), Deadline: minute, Payload: []byte(`{"Takes": 40000000000}`),
		}}
		serve(t, r, store, settings)
		r.hears(t, 6*minute-second)
		r.hears(t, 5*second, "2 runs of schedule often missed the 1m deadline across 2 tenants … critical … lane full (1), still running (1)")
		r.hears(t, 2*minute, "RESOLVED")
	})
}

func TestAnOpenBreakerGivesTheComplaint(t *testing.T) {
	live(t, func(t *testing.T, r *room, store *memstore.Store) {
		settings := lane(4, 100)
		settings.Jobs = map[string]dispatcher.JobOptions{"report": {Downstream: "main"}}
		s := serve(t, r, store, settings)
		for _, tenant := range []string{"a", "b", "c", "d"} {
			s.submit(t, 10, work{Takes: second, DownUntil: time.Now().Add(2 * minute)}, dispatcher.Tenant(tenant))
		}
		r.hears(t, 2*minute, "main is unavailable; its breaker is open in lane default … critical … too many connections")
		r.hears(t, 10*minute, "RESOLVED prod: main is taking work")
	})
}

func TestAJobThatLostItsHandlerIsTold(t *testing.T) {
	live(t, func(t *testing.T, r *room, store *memstore.Store) {
		settings := lane(1, 100)
		settings.Jobs = map[string]dispatcher.JobOptions{"invoice": {}}
		s := serve(t, r, store, settings)
		waiting, err := s.Submit(t.Context(), task.Request{Job: "invoice"})
		must(t, err)
		r.hears(t, 20*second, "job invoice has no handler, with 1 task waiting")
		_, err = s.Cancel(t.Context(), waiting.ID)
		must(t, err)
		r.hears(t, 20*second, "RESOLVED")
	})
}
