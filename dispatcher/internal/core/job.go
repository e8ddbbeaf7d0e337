package core

import (
	"time"

	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// job is a job's settings and the state of its limits.
type job struct {
	task.JobOptions
	name string
	// declared is false for a job known only from its stored tasks.
	declared   bool
	lane       *lane
	downstream *downstream
	pause      *control
	workers    []*worker // those with its handler, by name

	shares  []*share
	running int
	pace    pace
	window  window
	wake    timer
	// awaitsDownstream says that it is listed in its downstream's parked jobs.
	awaitsDownstream bool

	typical int64
	states  task.Tally
}

// share is a job's presence in one lane.
type share struct {
	lane  *lane
	inUse int
	// nodes has a node for each priority, and pinned one for pinned tasks, which need no worker with room.
	nodes, pinned [task.Low + 1]node
}

// job returns the job of that name, making it if need be.
func (c *Core) job(name string) *job {
	j := c.jobs[name]
	if j == nil {
		j = &job{name: name, pause: c.pauseOf(task.ScopeJob, name)}
		j.wake.fire = func() { c.wakeJob(j) }
		c.jobs[name] = j
		c.configureJob(j)
	}
	return j
}

func (c *Core) configureJob(j *job) {
	options, declared := c.config.Jobs[j.name]
	j.JobOptions, j.declared = jobDefaults(options), declared
	j.lane = c.lane(j.Lane)
	j.window = window{Window: c.config.windows[j.name]}
	j.downstream, j.awaitsDownstream = nil, false
	if j.Downstream != "" {
		j.downstream = c.downstream(j.Downstream)
	}
}

func (j *job) shareOf(l *lane) *share {
	for _, s := range j.shares {
		if s.lane == l {
			return s
		}
	}
	s := &share{lane: l}
	for p := task.High; p <= task.Low; p++ {
		s.nodes[p] = node{job: j, share: s, level: &l.levels[p], priority: p}
		s.pinned[p] = node{job: j, share: s, level: &l.levels[p], priority: p, pinned: true}
	}
	j.shares = append(j.shares, s)
	return s
}

// average folds a sample into a moving average that starts at zero.
func average(mean, sample int64) int64 {
	if mean == 0 {
		return sample
	}
	return mean + (sample-mean)/4
}

// window caches a daily window's answer for a second, since dispatch asks often.
type window struct {
	schedule.Window
	second, opens int64
}

// closedUntil returns when the window opens, or zero if it is open.
func (w *window) closedUntil(now int64, zone *time.Location) int64 {
	if w.IsZero() {
		return 0
	}
	if second := now / int64(time.Second); second != w.second {
		w.second, w.opens = second, Nanos(w.Opens(Time(now), zone))
		if w.opens <= now {
			w.opens = 0
		}
	}
	return w.opens
}

// pace spaces starts evenly.
type pace struct {
	last int64
	// launching says that the last start is still being committed. Its real time
	// is not known yet, so the next must wait, or a slow commit would bunch them.
	launching bool
}

const (
	// finePace is the spacing below which timers and commits are too coarse to
	// keep each gap, so only the average is kept, within paceSlack.
	finePace  = int64(50 * time.Millisecond)
	paceSlack = int64(5 * time.Millisecond)
)

func gap(rate task.Rate) int64 { return max(1, int64(rate.Per)/int64(rate.Count)) }

// closedUntil returns when the next start may be, or zero if that is now.
func (p *pace) closedUntil(rate task.Rate, now int64) int64 {
	switch {
	case rate.IsZero():
		return 0
	case p.last+gap(rate) > now:
		return p.last + gap(rate)
	case p.launching:
		return now + finePace
	}
	return 0
}

func (p *pace) start(rate task.Rate, now int64) {
	switch {
	case rate.IsZero():
	case gap(rate) < finePace:
		p.last = max(p.last+gap(rate), now-paceSlack)
	default:
		p.last, p.launching = now, true
	}
}

func (p *pace) launch(now int64) {
	if p.launching {
		p.last, p.launching = now, false
	}
}
