package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/dispatcher/task"
)

const million = 1_000_000

// growth returns by how much a gauge rises for each of n waiting tasks.
func (t trial) growth(ctx context.Context, n int, gauge func(*rig) (int64, error)) (float64, error) {
	r, err := t.open(ctx, setup{tasks: n, submitOnly: true})
	if err != nil {
		return 0, err
	}
	defer r.close()
	before, err := gauge(r)
	if err != nil {
		return 0, err
	}
	if _, err := t.timed(func() error { return r.fill(ctx, n, numbered) }); err != nil {
		return 0, err
	}
	after, err := gauge(r)
	return float64(after-before) / float64(n), errors.Join(err, r.finish(ctx, n))
}

func bytesStored(ctx context.Context, t trial) (result, error) {
	each, err := t.growth(ctx, 50_000, func(r *rig) (int64, error) { return r.storedBytes(ctx) })
	return result{Value: each}, err
}

func heapPerTask(ctx context.Context, t trial) (result, error) {
	sample, err := json.Marshal(numbered(million - 1))
	if err != nil {
		return result{}, err
	}
	each, err := t.growth(ctx, million, func(*rig) (int64, error) {
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return int64(memory.HeapAlloc), nil
	})
	return result{Value: each - float64(len(sample))}, err
}

// leaveBacklog stops a dispatcher on which n tasks wait.
func (t trial) leaveBacklog(ctx context.Context, n int) error {
	r, err := t.open(ctx, setup{})
	if err != nil {
		return err
	}
	defer r.close()
	return r.fill(ctx, n, numbered)
}

func loadMillion(ctx context.Context, t trial) (result, error) {
	if err := t.leaveBacklog(ctx, million); err != nil {
		return result{}, err
	}
	debug.FreeOSMemory() // a new process would have to ask for its pages too
	var r *rig
	spent, err := t.timed(func() (err error) {
		// Opening ends with a change that is committed, which needs everything loaded.
		r, err = t.open(ctx, setup{tasks: million})
		return err
	})
	if err != nil {
		return result{}, err
	}
	defer r.close()
	return result{Value: spent.Wall.Seconds(), Note: spent.rate(million).Note}, r.finish(ctx, million)
}

// backlog is so many tasks, spread evenly over so many tenants.
type backlog struct{ tasks, tenants int }

// startCost compares the CPU that a task takes from its start to its stored end.
func startCost(small, large backlog) func(context.Context, trial) (result, error) {
	return func(ctx context.Context, t trial) (result, error) {
		var each [2]float64
		for i, b := range [...]backlog{small, large} {
			fresh := t
			fresh.URL, fresh.Dir = strings.TrimSuffix(t.URL, "0")+strconv.Itoa(i), filepath.Join(t.Dir, strconv.Itoa(i))
			spent, err := b.drain(ctx, fresh)
			if err != nil {
				return result{}, err
			}
			each[i] = float64(spent.CPU.Microseconds()) / float64(b.tasks)
		}
		return result{Value: each[1] / each[0], Note: fmt.Sprintf("%s µs against %s µs", figure(each[1]), figure(each[0]))}, nil
	}
}

func (b backlog) drain(ctx context.Context, t trial) (cost, error) {
	// With a full history, the large backlog does not pay for trimming alone.
	r, err := t.open(ctx, setup{tasks: b.tasks, aged: true})
	if err != nil {
		return cost{}, err
	}
	defer r.close()
	if err := r.fill(ctx, b.tasks, func(n int) payload { return payload{N: n, Tenant: n % b.tenants, Text: filler} }); err != nil {
		return cost{}, err
	}
	return t.timed(func() error { return r.finish(ctx, b.tasks) })
}

// floodOverrun takes the total work from the handlers, since a sleep runs a little over.
func floodOverrun(ctx context.Context, t trial) (result, error) {
	var work atomic.Int64
	r, err := t.open(ctx, setup{tasks: floodTasks, workers: floodWorkers, working: true, handle: func(payload) {
		began := time.Now()
		time.Sleep(floodWork)
		work.Add(int64(time.Since(began)))
	}})
	if err != nil {
		return result{}, err
	}
	defer r.close()
	spent, err := t.timed(func() error {
		if err := r.fill(ctx, floodTasks, numbered); err != nil {
			return err
		}
		return r.settle(ctx, floodTasks)
	})
	ideal := time.Duration(work.Load()) / floodWorkers
	return result{
		Value: 100 * float64(spent.Wall-ideal) / float64(ideal),
		Note:  fmt.Sprintf("%s s against %s s", figure(spent.Wall.Seconds()), figure(ideal.Seconds())),
	}, err
}

func busyLatency(ctx context.Context, t trial) (result, error) {
	watch := newStopwatch(t.trickleTasks())
	r, err := t.open(ctx, setup{tasks: len(watch.from), handle: watch.start, working: true})
	if err != nil {
		return result{}, err
	}
	defer r.close()
	q := r.queue.(*weirQueue)
	shed, err := q.ballast(ctx, million)
	if err != nil {
		return result{}, err
	}
	var (
		reader errgroup.Group
		over   atomic.Bool
		passes int
	)
	reader.Go(func() error {
		for ; !over.Load(); passes++ {
			if err := q.browse(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	got, err := t.trickle(ctx, r, watch)
	over.Store(true)
	if err := errors.Join(err, reader.Wait()); err != nil {
		return result{}, err
	}
	got.Note += fmt.Sprintf(", beside %d passes of the reader", passes)
	return got, shed()
}

// browse makes the calls behind the dashboard's pages, with no pause.
func (q *weirQueue) browse(ctx context.Context) error {
	for _, filter := range []task.Filter{{}, {Tenants: []string{tenantName(7)}}, {Text: "matches nothing"}} {
		if _, err := q.List(ctx, task.Query{Filter: filter}); err != nil {
			return err
		}
	}
	if _, err := q.Summarize(ctx, task.Filter{}, task.ByTenant); err != nil {
		return err
	}
	_, err := q.Stats(ctx)
	return err
}
