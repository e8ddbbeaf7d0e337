package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/dispatcher"
)

const (
	callers   = 64
	batchSize = 1000
	tenants   = 100
)

// payload is the same for every system: about 100 bytes of JSON.
type payload struct {
	N      int    `json:"n"`
	Tenant int    `json:"tenant"`
	Text   string `json:"text"`
}

const payloadBytes = 100

var filler = strings.Repeat("x", payloadBytes-len(`{"n":10000,"tenant":10,"text":""}`))

func numbered(n int) payload { return payload{N: n, Tenant: n % tenants, Text: filler} }

// queue is a system under test. It runs nothing until it is told to work.
type queue interface {
	// submit returns once the task is acknowledged. A zero due time is now.
	submit(ctx context.Context, p payload, due time.Time) error
	// submitBatch takes up to batchSize tasks, in the fastest way that the system has.
	submitBatch(ctx context.Context, batch []payload) error
	work(ctx context.Context) error
	// ended counts the tasks whose success is in the store.
	ended(ctx context.Context) (int, error)
	// storedBytes is the room that the store takes.
	storedBytes(ctx context.Context) (int64, error)
	close()
}

// setup is what a scenario asks of a queue.
type setup struct {
	// tasks is one more than the highest task number.
	tasks int
	// handle is the work of a task. Nil does nothing.
	handle func(payload)
	// workers fixes how many tasks run at once. Zero leaves that to the contender.
	workers int
	// prompt tunes for latency rather than for rate.
	prompt bool
	// submitOnly says that only submissions are measured, so even a contender
	// with its defaults may run them afterwards at its best.
	submitOnly bool
	// aged fills weir's history first, so that each end also drops an old task.
	aged bool
	// working starts the workers at once.
	working bool
	// rescuing tunes for the earliest rescue of interrupted tasks.
	rescuing bool
	// onePriority and settings are for weir alone.
	onePriority bool
	settings    dispatcher.Settings
}

// rig is a queue, with the handlers' own record of what it ran.
type rig struct {
	queue
	runs  []atomic.Int32 // by task number
	total atomic.Int64
}

func (r *rig) record(n int) {
	r.runs[n].Add(1)
	r.total.Add(1)
}

// open connects to the trial's store.
func (t trial) open(ctx context.Context, s setup) (*rig, error) {
	r := &rig{runs: make([]atomic.Int32, s.tasks)}
	work := s.handle
	s.handle = func(p payload) {
		if work != nil {
			work(p)
		}
		r.record(p.N)
	}
	var err error
	switch t.System {
	case weir:
		r.queue, err = openWeir(ctx, t, s)
	case asynq:
		r.queue, err = openAsynq(t, s)
	case river:
		r.queue, err = openRiver(ctx, t, s)
	default:
		err = fmt.Errorf("%s is not a queue", t.System)
	}
	if err != nil {
		return nil, err
	}
	if s.working {
		if err := r.work(ctx); err != nil {
			r.close()
			return nil, err
		}
	}
	return r, nil
}

// flood submits tasks from 0 up, one at a time from each caller, until there are
// most of them or the time is up. It returns how many there are.
func flood(ctx context.Context, callers, most int, limit time.Duration, submit func(n int) error) (int, error) {
	var (
		next  atomic.Int64
		over  atomic.Bool
		group errgroup.Group
	)
	defer time.AfterFunc(limit, func() { over.Store(true) }).Stop()
	defer context.AfterFunc(ctx, func() { over.Store(true) })()
	for range callers {
		group.Go(func() error {
			for !over.Load() {
				n := int(next.Add(1)) - 1
				if n >= most {
					break
				}
				if err := submit(n); err != nil {
					over.Store(true)
					return fmt.Errorf("submit task %d: %w", n, err)
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return min(int(next.Load()), most), err
}

// fill submits tasks 0 to n-1 in batches.
func (r *rig) fill(ctx context.Context, n int, task func(n int) payload) error {
	return inBatches(n, task, func(batch []payload) error { return r.submitBatch(ctx, batch) })
}

func inBatches(n int, task func(n int) payload, submit func([]payload) error) error {
	batch := make([]payload, 0, batchSize)
	for i := range n {
		if batch = append(batch, task(i)); len(batch) == batchSize || i == n-1 {
			if err := submit(batch); err != nil {
				return fmt.Errorf("submit a batch: %w", err)
			}
			batch = batch[:0]
		}
	}
	return nil
}

// ran waits until n handlers have returned.
func (r *rig) ran(ctx context.Context, n int) error {
	if err := until(ctx, func() (bool, error) { return int(r.total.Load()) >= n, nil }); err != nil {
		return fmt.Errorf("%d of %d tasks ran: %w", r.total.Load(), n, err)
	}
	return nil
}

// stored waits until n ends are in the store.
func (r *rig) stored(ctx context.Context, n int) error {
	var ended int
	err := until(ctx, func() (done bool, err error) {
		ended, err = r.ended(ctx)
		return ended >= n, err
	})
	if err != nil || ended != n {
		return errors.Join(fmt.Errorf("%d ends were stored for %d tasks", ended, n), err)
	}
	return nil
}

// settle waits until tasks 0 to n-1 have each run once, and their ends are stored.
func (r *rig) settle(ctx context.Context, n int) error {
	// The store is left in peace until the handlers are through.
	if err := r.ran(ctx, n); err != nil {
		return err
	}
	if err := r.stored(ctx, n); err != nil {
		return err
	}
	return eachOnce(r.runs[:n])
}

// finish runs a backlog of n tasks.
func (r *rig) finish(ctx context.Context, n int) error {
	if err := r.work(ctx); err != nil {
		return err
	}
	return r.settle(ctx, n)
}

func eachOnce(runs []atomic.Int32) error {
	for n := range runs {
		if times := runs[n].Load(); times != 1 {
			return fmt.Errorf("task %d ran %d times", n, times)
		}
	}
	return nil
}

// until asks every two milliseconds.
func until(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, 2*time.Millisecond); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
