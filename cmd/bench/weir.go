package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/filestore"
	"github.com/weir/weir/dispatcher/store/redisstore"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// weirCapacity is as many tasks at once as tuned Asynq runs.
	weirCapacity = 1024
	weirDepth    = 2_000_000
	// weirHistory is the default bound on ended tasks.
	weirHistory = 200_000
)

var warnings = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))

// rawRun is what a handler gets that leaves its payload as JSON.
type rawRun = dispatcher.Run[json.RawMessage]

// weirQueue is weir with its defaults, bar capacity and depth.
type weirQueue struct {
	*dispatcher.Dispatcher
	job        *dispatcher.Job[payload]
	url        string
	priorities []task.Priority
	earlier    int // tasks of ballast
	held       bool
	stop       func()
}

// startWeir runs a dispatcher, and returns once it takes submissions.
func startWeir(ctx context.Context, t trial, s setup) (q *weirQueue, err error) {
	var records store.Store
	if t.Embedded {
		records, err = filestore.Open(t.Dir)
	} else {
		records, err = redisstore.Open(t.URL)
	}
	if err != nil {
		return nil, err
	}
	settings := s.settings
	settings.Lanes = map[string]dispatcher.LaneOptions{
		task.DefaultLane: {Capacity: cmp.Or(s.workers, weirCapacity), MaxDepth: weirDepth, MaxTasks: weirDepth},
	}
	d, err := dispatcher.New(dispatcher.Options{Store: records, DataDir: t.Dir, Logger: warnings, Settings: settings})
	if err != nil {
		return nil, errors.Join(err, records.Close())
	}
	q = &weirQueue{Dispatcher: d, url: t.URL, priorities: []task.Priority{task.Medium, task.High, task.Low}}
	if s.onePriority {
		q.priorities = q.priorities[:1]
	}
	q.job = dispatcher.Register(d, jobName, func(_ context.Context, run *dispatcher.Run[payload]) error {
		s.handle(run.Payload)
		return nil
	}, dispatcher.JobOptions{})

	q.stop, err = launch(ctx, d, func(ctx context.Context) error { return errors.Join(d.Run(ctx), records.Close()) })
	return q, err
}

// launch calls run in the background, and returns once the dispatcher is ready.
func launch(ctx context.Context, d *dispatcher.Dispatcher, run func(context.Context) error) (stop func(), err error) {
	running, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		defer cancel()
		if err := run(running); err != nil {
			warnings.Error("weir stopped", "error", err)
		}
	}()
	stop = func() { cancel(); <-stopped }
	if err := until(running, func() (bool, error) { return d.Health().Ready, nil }); err != nil {
		stop()
		return stop, fmt.Errorf("start weir: %w", err)
	}
	return stop, nil
}

func openWeir(ctx context.Context, t trial, s setup) (*weirQueue, error) {
	q, err := startWeir(ctx, t, s)
	if err != nil {
		return nil, err
	}
	if s.aged {
		err = q.age(ctx)
	}
	if err == nil && !s.working {
		err = q.hold(ctx)
	}
	if err != nil {
		q.close()
		return nil, err
	}
	return q, nil
}

// ballast submits n tasks of a paused job. shed runs them, and leaves them out of
// later counts; nothing else may end meanwhile.
func (q *weirQueue) ballast(ctx context.Context, n int) (shed func() error, err error) {
	var ran atomic.Int64
	job := dispatcher.Register(q.Dispatcher, "ballast", func(context.Context, *dispatcher.Run[payload]) error {
		ran.Add(1)
		return nil
	}, dispatcher.JobOptions{})
	if err := q.Pause(ctx, task.ScopeJob, job.Name(), task.Terms{}); err != nil {
		return nil, err
	}
	err = inBatches(n, numbered, func(batch []payload) error { return accepted(job.SubmitBatch(ctx, q.items(batch))) })
	return func() error {
		before, err := q.ended(ctx)
		if err = errors.Join(err, q.Resume(ctx, task.ScopeJob, job.Name())); err != nil {
			return err
		}
		q.earlier += n
		return until(ctx, func() (bool, error) {
			ended, err := q.ended(ctx)
			return ended == before && int(ran.Load()) == n, err
		})
	}, err
}

// age runs as many tasks as the history holds.
func (q *weirQueue) age(ctx context.Context) error {
	shed, err := q.ballast(ctx, weirHistory)
	if err != nil {
		return err
	}
	return shed()
}

const tenantPrefix = "tenant-"

func tenantName(n int) string { return tenantPrefix + strconv.Itoa(n) }

// usualNames saves each submission the formatting of a name that a real caller would have at hand.
var usualNames = func() (names [tenants]string) {
	for n := range names {
		names[n] = tenantName(n)
	}
	return names
}()

func (p payload) tenant() string {
	if p.Tenant < len(usualNames) {
		return usualNames[p.Tenant]
	}
	return tenantName(p.Tenant)
}

func (q *weirQueue) priority(p payload) task.Priority { return q.priorities[p.N%len(q.priorities)] }

func (q *weirQueue) items(batch []payload) []dispatcher.Item[payload] {
	items := make([]dispatcher.Item[payload], len(batch))
	for i, p := range batch {
		items[i] = dispatcher.Item[payload]{Payload: p, Options: []dispatcher.SubmitOption{dispatcher.Tenant(p.tenant()), dispatcher.Priority(q.priority(p))}}
	}
	return items
}

// accepted returns the first refusal of a batch.
func accepted(outcomes []task.Outcome, err error) error {
	for i := range outcomes {
		if outcomes[i].Err != nil {
			return outcomes[i].Err
		}
	}
	return err
}

func (q *weirQueue) submit(ctx context.Context, p payload, due time.Time) error {
	_, err := q.job.Submit(ctx, p, dispatcher.Tenant(p.tenant()), dispatcher.Priority(q.priority(p)), dispatcher.RunAt(due))
	return err
}

func (q *weirQueue) submitBatch(ctx context.Context, batch []payload) error {
	return accepted(q.job.SubmitBatch(ctx, q.items(batch)))
}

func (q *weirQueue) hold(ctx context.Context) error {
	q.held = true
	return q.Pause(ctx, task.ScopeLane, task.DefaultLane, task.Terms{})
}

func (q *weirQueue) work(ctx context.Context) error {
	if !q.held {
		return nil
	}
	return q.Resume(ctx, task.ScopeLane, task.DefaultLane)
}

// committed returns totals that the store holds. Stats may run ahead of it, but
// commits go in order, so a write that is acknowledged later vouches for them.
func committed(ctx context.Context, d *dispatcher.Dispatcher) (task.Totals, error) {
	stats, err := d.Stats(ctx)
	if err != nil {
		return task.Totals{}, err
	}
	return stats.Totals, d.Remember(ctx, "bench", []byte(stats.Time.String()))
}

func (q *weirQueue) ended(ctx context.Context) (int, error) {
	totals, err := committed(ctx, q.Dispatcher)
	return totals.Succeeded - q.earlier, err
}

func (q *weirQueue) storedBytes(ctx context.Context) (int64, error) { return redisBytes(ctx, q.url) }

func (q *weirQueue) close() { q.stop() }
