package faulttest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store/redisstore"
	"github.com/weir/weir/dispatcher/task"
)

// replicaEnv makes the test binary a replica. It holds a replicaSpec.
const replicaEnv = "FAULTTEST_REPLICA"

type replicaSpec struct {
	URL, DataDir string
	// Shared holds the record, and the file that ends the load.
	Shared string
	Seed   uint64
	timing
}

// timing is the dispatcher's. Zero is its defaults.
type timing struct{ Lease, OrphanAfter, Grace time.Duration }

// Each job has a lane of its own name. A brief task fits in the grace period; an
// endless one runs until it is stopped, so every fault finds some under way.
const brief, endless = "brief", "endless"

var capacities = map[string]int{brief: 12, endless: 3}

const recordFile, quietFile = "record", "quiet"

// replica is the program under test: a dispatcher, its handlers and its share of the load.
type replica struct {
	replicaSpec
	d      *dispatcher.Dispatcher
	record *os.File
}

func runReplica(spec string) error {
	r := new(replica)
	if err := json.Unmarshal([]byte(spec), &r.replicaSpec); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // it ends when the test dies
		os.Exit(1)
	}()
	s, err := redisstore.Open(r.URL)
	if err != nil {
		return err
	}
	if r.record, err = os.OpenFile(filepath.Join(r.Shared, recordFile), os.O_WRONLY|os.O_APPEND, 0); err != nil {
		return err
	}
	settings := dispatcher.Settings{
		Lanes: map[string]dispatcher.LaneOptions{}, Jobs: map[string]dispatcher.JobOptions{},
		Handlers:  map[string]dispatcher.Handler{brief: r.handle, endless: r.handle},
		Schedules: []schedule.Schedule{{Name: "tick", Job: brief, Tenants: []string{"a", "b", "c"}, Every: time.Second, Overlap: schedule.OverlapAllow}},
	}
	for name, capacity := range capacities {
		settings.Lanes[name] = dispatcher.LaneOptions{Capacity: capacity}
		settings.Jobs[name] = dispatcher.JobOptions{Lane: name, Retry: task.RetryPolicy{Attempts: 100, Backoff: 10 * time.Millisecond, MaxBackoff: 10 * time.Millisecond}}
	}
	r.d, err = dispatcher.New(dispatcher.Options{Store: s, DataDir: r.DataDir, Settings: settings, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
		Lease: r.Lease, OrphanAfter: r.OrphanAfter, ShutdownGrace: r.Grace})
	if err != nil {
		return err
	}
	go r.reportHealth()
	go r.submit(ctx)
	return r.d.Run(ctx)
}

// note appends to the record. One write is one line, whatever else writes, and outlives a SIGKILL.
func (r *replica) note(e event) {
	e.At, e.Pid = time.Now(), os.Getpid()
	if err := json.NewEncoder(r.record).Encode(e); err != nil {
		panic(err)
	}
}

func (r *replica) quiet() bool {
	_, err := os.Stat(filepath.Join(r.Shared, quietFile))
	return err == nil
}

func (r *replica) handle(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
	e := event{Kind: began, Run: rand.Uint64(), Task: run.ID, Job: run.Job}
	if run.Schedule != "" {
		e.Slot = fmt.Sprint(run.Tenant, " ", run.Slot.Unix())
	}
	r.note(e)
	var length time.Duration
	if len(run.Payload) > 0 {
		if err := json.Unmarshal(run.Payload, &length); err != nil {
			return err
		}
	}
	for again := true; again; {
		again = pause(ctx, length) && run.Job == endless && !r.quiet()
	}
	e.Kind = ended
	var err error
	// An endless task always claims success, so a stale claim would be seen to win.
	if run.Job == brief {
		err = ctx.Err()
	}
	e.Done = err == nil
	r.note(e)
	return errors.Join(err, run.SetResult(e.Run))
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (r *replica) submit(ctx context.Context) {
	random := rand.New(rand.NewPCG(r.Seed, 0))
	var calls sync.WaitGroup
	for n := 0; pause(ctx, 60*time.Millisecond) && !r.quiet(); n++ {
		request, length := task.Request{Job: brief}, time.Duration(random.IntN(100))*time.Millisecond
		switch {
		case n%5 == 0 && r.Grace != 0:
			// One more than the lane holds, so that it is always pressed.
			request = task.Request{Job: endless, UniqueKey: fmt.Sprint(random.IntN(capacities[endless] + 1))}
			length = 100 * time.Millisecond
		case n%5 == 1:
			request.Delay = task.Duration(time.Duration(random.IntN(2000)) * time.Millisecond)
		case n%10 == 2:
			length *= 8
		}
		request.Payload = fmt.Append(nil, int64(length))
		calls.Go(func() {
			if t, err := r.d.Submit(context.Background(), request); err == nil {
				r.note(event{Kind: acknowledged, Task: t.ID})
			}
		})
	}
	calls.Wait()
	r.note(event{Kind: silent})
}

func (r *replica) reportHealth() {
	var last state
	for range time.Tick(20 * time.Millisecond) {
		h := r.d.Health()
		if now := (state{Role: h.Role, Full: h.Store.Full, Well: h.Ready && len(h.Store.Warnings) == 0}); now != last {
			last = now
			r.note(event{Kind: changed, State: now})
		}
	}
}
