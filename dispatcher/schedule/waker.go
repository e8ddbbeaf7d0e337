package schedule

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-co-op/gocron/v2"
)

// Waker calls a function at each slot of a plan, with one gocron job for each
// distinct timetable. A call may come late, twice or not at all, as when the
// clock steps, so it only tells the caller to look at its cursors. A Waker is
// safe for concurrent use.
type Waker struct {
	wake func()

	mu        sync.Mutex
	scheduler gocron.Scheduler // nil once closed
	jobs      map[wakeKey]gocron.Job
}

// wakeKey tells apart timetables whose slots differ. Unlike a fingerprint, it
// changes with the calendar's rows.
type wakeKey struct{ fingerprint, calendar uint64 }

// NewWaker starts a Waker with no plan. wake must not block.
func NewWaker(wake func()) (*Waker, error) {
	// gocron drops a fire whose wall clock equals the last one's, which in UTC never happens.
	scheduler, err := gocron.NewScheduler(gocron.WithLocation(time.UTC))
	if err != nil {
		return nil, fmt.Errorf("start wake-ups: %w", err)
	}
	scheduler.Start()
	return &Waker{wake: wake, scheduler: scheduler, jobs: map[wakeKey]gocron.Job{}}, nil
}

// Set replaces the plan; nil is an empty one. Timetables that did not change
// keep their jobs.
func (w *Waker) Set(plan *Plan) error {
	wanted := timetablesOf(plan)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.scheduler == nil {
		return errors.New("set wake-ups: the waker is closed")
	}
	for key, job := range w.jobs {
		if wanted[key] != nil {
			continue
		}
		// gocron removes by itself a job that has no slot left.
		if err := w.scheduler.RemoveJob(job.ID()); err != nil && !errors.Is(err, gocron.ErrJobNotFound) {
			return fmt.Errorf("remove wake-up: %w", err)
		}
		delete(w.jobs, key)
	}
	for key, t := range wanted {
		if w.jobs[key] != nil || t.Next(time.Now()).IsZero() {
			continue
		}
		job, err := w.scheduler.NewJob(gocron.CronJob(t.String(), true), gocron.NewTask(w.wake), gocron.WithCronImplementation(wakeTimes{t}))
		if err != nil {
			return fmt.Errorf("add wake-up %s: %w", t, err)
		}
		w.jobs[key] = job
	}
	return nil
}

func timetablesOf(plan *Plan) map[wakeKey]*Timetable {
	if plan == nil {
		return nil
	}
	timetables := make(map[wakeKey]*Timetable, len(plan.Groups))
	for _, g := range plan.Groups {
		key := wakeKey{fingerprint: g.Timetable.fingerprint}
		if c := g.Timetable.calendar; c != nil {
			key.calendar = c.digest
		}
		timetables[key] = g.Timetable
	}
	return timetables
}

// Close stops the wake-ups and waits for their goroutines. Closing twice is harmless.
func (w *Waker) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.scheduler == nil {
		return nil
	}
	scheduler := w.scheduler
	w.scheduler, w.jobs = nil, nil
	if err := scheduler.Shutdown(); err != nil {
		return fmt.Errorf("stop wake-ups: %w", err)
	}
	return nil
}

// wakeTimes gives a timetable to gocron as its Cron.
type wakeTimes struct{ timetable *Timetable }

// IsValid accepts any text: the timetable was checked when it was compiled.
func (wakeTimes) IsValid(string, *time.Location, time.Time) error { return nil }

// Next leaps over slots that have passed, which gocron would walk one by one
// after the machine has slept.
func (w wakeTimes) Next(last time.Time) time.Time {
	return w.timetable.Next(later(last, time.Now().Add(-time.Second))).UTC()
}
