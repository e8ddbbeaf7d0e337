package forecast

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// maxSamples is how many of the latest successes are read, and maxBacklog how many live tasks.
	maxSamples = 100_000
	maxBacklog = 250_000
)

// Source is a running dispatcher, or a client of one.
type Source interface {
	Stats(ctx context.Context) (task.Stats, error)
	All(ctx context.Context, query task.Query) iter.Seq2[task.Task, error]
}

// Observed is what a running dispatcher has done, and has yet to do. It never changes.
type Observed struct {
	stats task.Stats
	jobs  map[string]*history
	// backlog is the live tasks, oldest first. cut says that there were more.
	backlog []core.Record
	cut     bool
}

// history is one job's successes.
type history struct {
	all     mean
	tenants map[string]mean
	spawns  bool
}

type mean struct {
	sum   time.Duration
	count int
}

func (m mean) with(d time.Duration) mean { return mean{m.sum + d, m.count + 1} }

func (m mean) value() time.Duration { return m.sum / time.Duration(max(m.count, 1)) }

// Observe reads the recorded durations, the backlog, the pauses and the resizes.
func Observe(ctx context.Context, source Source) (*Observed, error) {
	o := &Observed{jobs: map[string]*history{}}
	err := o.readHistory(ctx, source)
	if err == nil {
		// The time in the stats becomes the start, so the backlog is read straight after.
		o.stats, err = source.Stats(ctx)
	}
	if err == nil {
		err = o.readBacklog(ctx, source)
	}
	if err != nil {
		return nil, fmt.Errorf("read the dispatcher's tasks: %w", err)
	}
	for _, job := range o.stats.Jobs {
		// A rare job's runs may all be older than the samples.
		if o.jobs[job.Name] == nil && job.Typical > 0 {
			o.jobs[job.Name] = &history{all: mean{}.with(time.Duration(job.Typical))}
		}
	}
	return o, nil
}

func inStates(states ...task.State) task.Query {
	return task.Query{States: states, Limit: task.MaxBatch}
}

func (o *Observed) readHistory(ctx context.Context, source Source) error {
	read := 0
	for t, err := range source.All(ctx, inStates(task.Succeeded)) {
		if read++; err != nil || read > maxSamples {
			return err
		}
		h := o.jobs[t.Job]
		if h == nil {
			h = &history{tenants: map[string]mean{}}
			o.jobs[t.Job] = h
		}
		took := max(t.FinishedAt.Sub(t.StartedAt), time.Microsecond)
		h.all, h.tenants[t.Tenant] = h.all.with(took), h.tenants[t.Tenant].with(took)
		h.spawns = h.spawns || t.Children.Total > 0
	}
	return nil
}

func (o *Observed) readBacklog(ctx context.Context, source Source) error {
	for t, err := range source.All(ctx, inStates(task.Delayed, task.Ready, task.Retrying, task.Blocked, task.Running)) {
		if err != nil {
			return err
		}
		if o.cut = len(o.backlog) == maxBacklog; o.cut {
			break
		}
		// The simulation fires the later slots itself.
		if !t.Slot.After(o.stats.Time) {
			o.backlog = append(o.backlog, recordOf(&t))
		}
	}
	slices.Reverse(o.backlog)
	for i := range o.backlog {
		o.backlog[i].Seq = uint64(i + 1)
	}
	return nil
}

// recordOf rebuilds as much of the core's record as decides when a live task runs.
func recordOf(t *task.Task) core.Record {
	r := core.Record{
		Spec: &core.Spec{
			ID: t.ID, Job: t.Job, Tenant: t.Tenant, Lane: t.Lane, CreatedAt: core.Nanos(t.CreatedAt),
			Weight: int32(t.Weight), Priority: t.Priority, Occasion: core.NoOccasion, Extra: core.NoExtra,
		},
		State: t.State, RunAt: core.Nanos(t.RunAt), Trail: core.NoTrail,
	}
	related := !t.Parent.IsZero() || len(t.After) > 0
	if related || !t.ExpiresAt.IsZero() {
		r.Extra = &core.Extra{Parent: t.Parent, After: t.After, ExpiresAt: core.Nanos(t.ExpiresAt)}
	}
	if t.Children.Total > 0 {
		r.Trail = &core.Trail{Reported: t.Children.Total}
	}
	if t.State == task.Running {
		r.Attempt, r.Starts, r.StartedAt, r.Owner = 1, 1, core.Nanos(t.StartedAt), worker
	}
	if t.Schedule != "" {
		r.Occasion = &core.Occasion{Schedule: t.Schedule, Slot: core.Nanos(t.Slot), Origin: core.Serial}
		switch {
		case related:
			r.Origin = core.Inherited
		case t.Priority == task.Low && t.CreatedAt.Sub(t.Slot) > time.Minute: // a task does not show its origin
			r.Origin = core.Backfilled
		}
	}
	return r
}

// controls returns the operators' pauses and resizes.
func (o *Observed) controls() []core.Control {
	var controls []core.Control
	for _, p := range o.stats.Pauses {
		controls = append(controls, core.Control{
			Kind: core.KindPause, Scope: p.Scope, Name: p.Name, Until: core.Nanos(p.Until),
		})
	}
	for _, l := range o.stats.Lanes {
		asConfigured := l.ConfiguredCapacity <= l.Capacity && l.Capacity <= cmp.Or(l.MaxCapacity, l.ConfiguredCapacity)
		if !asConfigured || !l.ResizedUntil.IsZero() {
			controls = append(controls, resize(l.Name, l.Capacity, l.ResizedUntil))
		}
	}
	return controls
}

func resize(lane string, capacity int, until time.Time) core.Control {
	return core.Control{
		Kind: core.KindResize, Scope: task.ScopeLane, Name: lane, Limit: capacity, Until: core.Nanos(until),
	}
}

// room is the most tasks that the replicas run at once; zero is no limit.
func (o *Observed) room() int {
	room := 0
	for _, replica := range o.stats.Replicas {
		if replica.MaxRunning == 0 {
			return 0
		}
		room += replica.MaxRunning
	}
	return room
}
