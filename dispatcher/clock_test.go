package dispatcher_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

// hourlyOnASteppedClock gives options whose wall clock is the timers' plus step. Each run sends its slot.
func hourlyOnASteppedClock(step *atomic.Int64, slots chan<- string) dispatcher.Options {
	settings := oneJob(func(_ context.Context, run *rawRun) error {
		slots <- run.Slot.UTC().Format("15:04")
		return nil
	}, dispatcher.JobOptions{})
	settings.Schedules = []schedule.Schedule{{Name: "hourly", Job: "work", Every: time.Hour, Jitter: new(time.Duration)}}
	return dispatcher.Options{Settings: settings, Now: func() time.Time { return time.Now().Add(time.Duration(step.Load())) }}
}

func received(slots <-chan string) (all []string) {
	for len(slots) > 0 {
		all = append(all, <-slots)
	}
	return all
}

func TestAClockThatStepsWhileTimersSleepIsNoticedWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var step atomic.Int64
		slots := make(chan string, 10)
		p := launch(t, hourlyOnASteppedClock(&step, slots))
		pass(61 * time.Minute)
		equal(t, "slots at first", received(slots), []string{"01:00"})

		step.Add(int64(-3 * time.Minute))
		pass(5 * time.Minute)
		equal(t, "slots on passing 01:00 again", received(slots), nil)

		step.Add(int64(62 * time.Minute))
		pass(time.Second)
		equal(t, "slots a second after a jump to 02:05", received(slots), []string{"02:00"})

		pass(2 * time.Minute)
		equal(t, "tasks", p.stats().Totals.Received, 2)
	})
}

func TestASuccessorWhoseClockIsBehindDoesNotFireTheSlotAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var step atomic.Int64
		slots := make(chan string, 10)
		options := hourlyOnASteppedClock(&step, slots)
		options.Store = memstore.New()
		first := launch(t, options)
		pass(time.Hour + 5*time.Millisecond)
		first.stop()

		step.Store(int64(-3 * time.Second))
		second := launch(t, options)
		pass(time.Hour + time.Minute)
		equal(t, "slots", received(slots), []string{"01:00", "02:00"})
		equal(t, "totals", second.stats().Totals.Counts, task.Counts{Succeeded: 2})
	})
}
