package schedule

import (
	"maps"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestWakerFollowsThePlan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var wakes atomic.Int64
		w := must(NewWaker(func() { wakes.Add(1) }))
		hour := func(want int64, schedules ...Schedule) {
			t.Helper()
			if err := w.Set(must(Compile(Input{Schedules: schedules}))); err != nil {
				t.Fatal(err)
			}
			synctest.Sleep(time.Hour)
			if got := wakes.Swap(0); got != want {
				t.Errorf("woke %d times in an hour, want %d", got, want)
			}
		}
		every := func(name string, d time.Duration) Schedule {
			return Schedule{Name: name, Job: "j", Every: d}
		}
		ending := every("ending", time.Minute)
		ending.EndAt = time.Now().Add(3 * time.Minute)

		hour(4+3, every("a", 15*time.Minute), every("twin", 15*time.Minute), ending, Schedule{Name: "d", Job: "j", FixedDelay: time.Second})
		hour(4+6, every("a", 15*time.Minute), every("b", 10*time.Minute))
		hour(3600, every("a", time.Second))
		hour(0)
		for range 2 {
			if err := w.Close(); err != nil {
				t.Error(err)
			}
		}
		if w.Set(nil) == nil {
			t.Error("a closed waker took a plan")
		}
	})
}

func TestWakerWakesInBothPassesOfARepeatedHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(in2027("11-07 00:30", newYork)))
		var wakes atomic.Int64
		w := must(NewWaker(func() { wakes.Add(1) }))
		defer w.Close()
		if err := w.Set(&Plan{Groups: []*Group{groupOf(Schedule{Cron: "0 * * * *"}, newYork)}}); err != nil {
			t.Fatal(err)
		}
		synctest.Sleep(2 * time.Hour)
		if got := wakes.Load(); got != 2 {
			t.Errorf("woke %d times, want one for each 01:00", got)
		}
	})
}

func TestWakerKeepsThousandsOfUnchangedJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := must(NewWaker(func() {}))
		if err := w.Set(must(Compile(manyTenants(30_000)))); err != nil {
			t.Fatal(err)
		}
		before := maps.Clone(w.jobs)
		if err := w.Set(must(Compile(manyTenants(30_000)))); err != nil {
			t.Fatal(err)
		}
		if len(before) < 3000 || len(w.scheduler.Jobs()) != len(before) {
			t.Errorf("%d jobs became %d", len(before), len(w.scheduler.Jobs()))
		}
		for key, job := range before {
			if w.jobs[key].ID() != job.ID() {
				t.Errorf("the job for %v was replaced", key)
			}
		}
		if err := w.Close(); err != nil {
			t.Error(err)
		}
	})
}
