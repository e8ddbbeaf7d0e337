package demo

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
)

// reading is the flood as the dispatcher's own records have it at one moment.
type reading struct {
	elapsed time.Duration
	lanes   map[string]task.LaneStats
	jobs    map[string]*progress
	// offsets has the time from the slot to when each report with jitter was due, in order.
	offsets []time.Duration
	// These count the scheduled reports.
	fired, ended, succeeded int
	lastEnd                 time.Duration
	// These count the exports that were submitted meanwhile.
	accepted, rejected, liveExports int
}

// progress is that of one job's reports.
type progress struct {
	done int
	// waits has the time from due to started of each that is due, or until now, in order.
	waits []time.Duration
}

func (p *progress) median() time.Duration  { return p.waits[len(p.waits)/2] }
func (p *progress) longest() time.Duration { return p.waits[len(p.waits)-1] }

func read(ctx context.Context, d *dispatcher.Dispatcher, s *sample) (*reading, error) {
	stats, err := d.Stats(ctx)
	if err != nil {
		return nil, err
	}
	r := &reading{elapsed: time.Since(s.Slot), lanes: map[string]task.LaneStats{}, jobs: map[string]*progress{}}
	for _, lane := range stats.Lanes {
		r.lanes[lane.Name] = lane
	}
	for _, c := range s.Classes {
		r.jobs[c.Job] = &progress{}
	}
	for t, err := range d.All(ctx, task.Query{Limit: task.MaxBatch}) {
		switch {
		case err != nil:
			return nil, err
		case t.Slot.Equal(s.Slot):
			r.addReport(t)
		case t.Job == exportJob:
			r.addExport(t)
		}
	}
	slices.Sort(r.offsets)
	for _, job := range r.jobs {
		slices.Sort(job.waits)
	}
	return r, nil
}

func (r *reading) addReport(t task.Task) {
	job := r.jobs[t.Job]
	r.fired++
	if t.Lane != task.CoreLane {
		r.offsets = append(r.offsets, t.RunAt.Sub(t.Slot))
	}
	if !t.StartedAt.IsZero() {
		job.waits = append(job.waits, t.StartedAt.Sub(t.RunAt))
	} else if t.State == task.Ready {
		job.waits = append(job.waits, time.Since(t.RunAt))
	}
	if t.State.Ended() {
		r.ended, r.lastEnd = r.ended+1, max(r.lastEnd, t.FinishedAt.Sub(t.Slot))
	}
	if t.State == task.Succeeded {
		r.succeeded++
		job.done++
	}
}

func (r *reading) addExport(t task.Task) {
	if t.State == task.Rejected {
		r.rejected++
		return
	}
	r.accepted++
	if t.State.Live() {
		r.liveExports++
	}
}
