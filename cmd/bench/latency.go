package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// stopwatch times each task from a moment of its own to its start.
type stopwatch struct{ from, started []time.Time }

func newStopwatch(n int) *stopwatch { return &stopwatch{make([]time.Time, n), make([]time.Time, n)} }

func (s *stopwatch) start(p payload) { s.started[p.N] = time.Now() }

// waits returns the times of the tasks from first on, in order of length.
func (s *stopwatch) waits(first int) []time.Duration {
	var waits []time.Duration
	for n := first; n < len(s.from); n++ {
		waits = append(waits, s.started[n].Sub(s.from[n]))
	}
	slices.Sort(waits)
	return waits
}

// pace submits the tasks from first on, one each gap, whether or not the one
// before has been acknowledged. It returns when all have ended.
func (s *stopwatch) pace(ctx context.Context, r *rig, first int, gap time.Duration, task func(int) payload) error {
	var group errgroup.Group
	began := time.Now()
	for n := first; n < len(s.from) && ctx.Err() == nil; n++ {
		time.Sleep(time.Until(began.Add(time.Duration(n-first) * gap)))
		s.from[n] = time.Now()
		group.Go(func() error { return r.submit(ctx, task(n), time.Time{}) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return r.settle(ctx, len(s.from))
}

// percentile takes the nearest rank of sorted times, in milliseconds.
func percentile(sorted []time.Duration, p float64) float64 {
	return milliseconds(sorted[int(math.Ceil(p/100*float64(len(sorted))))-1])
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func p99(sorted []time.Duration) result {
	return result{Value: percentile(sorted, 99), Note: fmt.Sprintf("%d tasks, median %s ms, worst %s ms",
		len(sorted), figure(percentile(sorted, 50)), figure(percentile(sorted, 100)))}
}

// trickleRate is the tasks a second of a latency run. The first second's only warm up.
const trickleRate = 90

func (t trial) trickleTasks() int { return trickleRate * size(t, 12, 5) }

// trickle measures submit to start.
func (t trial) trickle(ctx context.Context, r *rig, watch *stopwatch) (result, error) {
	if _, err := t.timed(func() error { return watch.pace(ctx, r, 0, time.Second/trickleRate, numbered) }); err != nil {
		return result{}, err
	}
	return p99(watch.waits(trickleRate)), nil
}

func startLatency(ctx context.Context, t trial) (result, error) {
	watch := newStopwatch(t.trickleTasks())
	r, err := t.open(ctx, setup{tasks: len(watch.from), handle: watch.start, prompt: true, working: true})
	if err != nil {
		return result{}, err
	}
	defer r.close()
	return t.trickle(ctx, r, watch)
}

// lateness counts an early start as an error of that size, or a system could
// win by never waiting.
func lateness(ctx context.Context, t trial) (result, error) {
	n := size(t, 900, 270)
	watch := newStopwatch(n)
	r, err := t.open(ctx, setup{tasks: n, handle: watch.start, prompt: true, working: true})
	if err != nil {
		return result{}, err
	}
	defer r.close()
	first := time.Now().Add(2 * time.Second).Round(0) // by the wall clock, as the stores keep it
	_, err = flood(ctx, 8, n, trialTimeout, func(i int) error {
		watch.from[i] = first.Add(time.Duration(i) * time.Second / trickleRate)
		return r.submit(ctx, numbered(i), watch.from[i])
	})
	if err != nil {
		return result{}, err
	}
	if time.Now().After(first) {
		return result{}, errors.New("tasks came due while others were being submitted")
	}
	if _, err := t.timed(func() error { return r.settle(ctx, n) }); err != nil {
		return result{}, err
	}
	waits := watch.waits(0)
	early, _ := slices.BinarySearch(waits, 0)
	if early > 0 && t.System == weir {
		return result{}, fmt.Errorf("%d tasks started early, by up to %v", early, -waits[0])
	}
	note := fmt.Sprintf(", %d early; counting only lateness, p99 is %s ms", early, figure(max(0, percentile(waits, 99))))
	for i := range early {
		waits[i] = -waits[i]
	}
	slices.Sort(waits)
	got := p99(waits)
	got.Note += note
	return got, nil
}

// The flood of slow tasks.
const (
	floodTasks   = 2000
	floodWork    = 20 * time.Millisecond
	floodWorkers = 10
)

// quietTenant is the median wait of nine tasks, each of a tenant with nothing else.
func quietTenant(ctx context.Context, t trial) (result, error) {
	watch := newStopwatch(floodTasks + 9)
	r, err := t.open(ctx, setup{tasks: len(watch.from), workers: floodWorkers, onePriority: true, handle: func(p payload) {
		watch.start(p)
		time.Sleep(floodWork)
	}})
	if err != nil {
		return result{}, err
	}
	defer r.close()
	task := func(n int) payload { return payload{N: n, Tenant: max(0, n+1-floodTasks), Text: filler} }
	if err := errors.Join(r.fill(ctx, floodTasks, task), r.work(ctx)); err != nil {
		return result{}, err
	}
	if err := r.ran(ctx, 1); err != nil {
		return result{}, err
	}
	// This gap lands the nine at different points of the flood's rhythm.
	if _, err := t.timed(func() error { return watch.pace(ctx, r, floodTasks, 13*time.Millisecond, task) }); err != nil {
		return result{}, err
	}
	waits := watch.waits(floodTasks)
	return result{Value: percentile(waits, 50), Note: "worst " + figure(percentile(waits, 100)) + " ms"}, nil
}
