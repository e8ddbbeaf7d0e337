package alert_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/notifytest"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

// inEachOrder runs a test for each way in which a program may stop its dispatcher and monitor.
func inEachOrder(t *testing.T, test func(t *testing.T, r *room, store *memstore.Store, stop func(service))) {
	for name, stop := range map[string]func(service){
		"monitor first":    func(s service) { s.stopMonitor(); s.stopDispatcher() },
		"dispatcher first": func(s service) { s.stopDispatcher(); s.stopMonitor() },
		"together": func(s service) {
			var both sync.WaitGroup
			both.Go(s.stopMonitor)
			both.Go(s.stopDispatcher)
			both.Wait()
		},
	} {
		t.Run(name, func(t *testing.T) {
			live(t, func(t *testing.T, r *room, store *memstore.Store) { test(t, r, store, stop) })
		})
	}
}

func TestAFloodGivesOneAlertAndOneRecoveryAcrossARestart(t *testing.T) {
	inEachOrder(t, func(t *testing.T, r *room, store *memstore.Store, stop func(service)) {
		s := serve(t, r, store.Connect(), lane(4, 20))
		s.submit(t, 50, work{Takes: 20 * second})
		r.hears(t, second, "lane default is full and is rejecting … 20 of 20; 26 rejected … report (20) … 4 of the lane's 4")
		stop(s)
		serve(t, r, store.Connect(), lane(4, 20))
		r.hears(t, 50*second)
		r.hears(t, 2*minute, "RESOLVED prod: lane default")
	})
}

func TestALongShutdownRaisesNoAlert(t *testing.T) {
	inEachOrder(t, func(t *testing.T, r *room, store *memstore.Store, stop func(service)) {
		r.grace, r.options.OldestDue = 5*minute, minute
		settings := lane(2, 100)
		settings.Schedules = []schedule.Schedule{{Name: "often", Job: "report", Every: minute}}
		s := serve(t, r, store, settings)
		s.submit(t, 3, work{Takes: 4 * minute})
		r.hears(t, second)
		stop(s)
		r.hears(t, minute)
	})
}

func TestAMessageThatIsCutOffByTheShutdownIsSentAfterTheRestart(t *testing.T) {
	inEachOrder(t, func(t *testing.T, r *room, store *memstore.Store, stop func(service)) {
		r.Interrupt(notifytest.Hang)
		s := serve(t, r, store.Connect(), lane(4, 20))
		s.submit(t, 50, work{Takes: 20 * minute})
		r.hears(t, second)
		stop(s)
		serve(t, r, store.Connect(), lane(4, 20))
		r.hears(t, minute, "lane default is full")
	})
}

func TestOfABacklogAtShutdownOnlyTheMessageOnItsWayCanComeTwice(t *testing.T) {
	inEachOrder(t, func(t *testing.T, r *room, store *memstore.Store, stop func(service)) {
		heard := make(chan string, 10)
		r.options.Channels["oncall"] = notify.SenderFunc(func(ctx context.Context, m notify.Message) error {
			if time.Sleep(600 * time.Millisecond); ctx.Err() == nil {
				heard <- m.Fields["key"]
			}
			return ctx.Err()
		})
		own := []alert.Condition{{Key: "own/a"}, {Key: "own/b"}, {Key: "own/c"}}
		s := serve(t, r, store.Connect(), lane(4, 20))
		time.Sleep(second)
		s.monitor.Replace("own", own...)
		time.Sleep(100 * time.Millisecond)
		stop(s)
		serve(t, r, store.Connect(), lane(4, 20)).monitor.Replace("own", own...)
		time.Sleep(2 * minute)
		times := map[string]int{}
		for range len(heard) {
			times[<-heard]++
		}
		if times["own/a"] < 1 || times["own/a"] > 2 || times["own/b"] != 1 || times["own/c"] != 1 {
			t.Errorf("heard %v", times)
		}
	})
}

func TestAMonitorThatOutlivesItsDispatcherLeavesTheAlertsToTheSuccessor(t *testing.T) {
	live(t, func(t *testing.T, r *room, store *memstore.Store) {
		r.options.Remind, r.options.OldestDue = 10*minute, hour
		s := serve(t, r, store.Connect(), lane(4, 20))
		s.submit(t, 50, work{Takes: 50 * minute})
		r.hears(t, second, "lane default is full")
		s.stopDispatcher()
		serve(t, r, store.Connect(), lane(4, 20))
		r.hears(t, 15*minute, "STILL FIRING")
	})
}

func TestALeaderThatIsReplacedLeavesItsUndeliveredMessagesToTheSuccessor(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		r.Interrupt(notifytest.Reply(429, "", "Retry-After", "30"))
		watch(t, w, r.options)
		w.press(0, task.PressureFull)
		r.hears(t, 5*second)
		w.set(func() { w.health.Role = task.Follower })
		r.hears(t, minute)
		w.set(func() { w.health.Role = task.Leader })
		r.hears(t, minute, "is full")
	})
}
