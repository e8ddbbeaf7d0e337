package core

import (
	"slices"

	"github.com/weir/weir/dispatcher/task"
)

// hold is a limit that keeps tasks from starting. The zero hold is none.
type hold struct {
	reason task.Reason
	// scope is whose limit it is.
	scope task.Scope
	// until is when it ends by itself; zero if it ends only through some event.
	until int64
}

// jobHold returns the first limit on all of a job's tasks in a lane.
func (c *Core) jobHold(j *job, l *lane, pinned bool) hold {
	d := j.downstream
	switch {
	case len(j.workers) == 0:
		return hold{task.ReasonNoHandler, task.ScopeJob, 0}
	case j.pause != nil:
		return hold{task.ReasonPaused, task.ScopeJob, 0}
	case d != nil && d.pause != nil:
		return hold{task.ReasonPaused, task.ScopeDownstream, 0}
	}
	if until := j.window.closedUntil(c.now, c.config.Zone); until != 0 {
		return hold{task.ReasonWindow, task.ScopeJob, until}
	}
	if d != nil {
		if h := findThrottle(d.throttles, d, l).hold(c.now, task.ScopeDownstream); h.reason != "" {
			return h
		}
		if d.MaxRunning > 0 && d.running >= d.MaxRunning {
			return hold{task.ReasonDownstreamLimit, task.ScopeDownstream, 0}
		}
		if until := d.pace.closedUntil(d.Rate, c.now); until != 0 {
			return hold{task.ReasonRateLimit, task.ScopeDownstream, until}
		}
	}
	if until := j.pace.closedUntil(j.Rate, c.now); until != 0 {
		return hold{task.ReasonRateLimit, task.ScopeJob, until}
	}
	if j.MaxRunning > 0 && j.running >= j.MaxRunning {
		return hold{task.ReasonJobLimit, task.ScopeJob, 0}
	}
	if !pinned && j.freestWorker() == nil {
		return hold{task.ReasonLaneFull, task.ScopeJob, 0}
	}
	return hold{}
}

// tenantHold returns the first limit on one tenant's tasks of a job in a lane.
func (c *Core) tenantHold(j *job, f *flow) hold {
	t := f.tenant
	if t.pause != nil {
		return hold{task.ReasonPaused, task.ScopeTenant, 0}
	}
	if h := findThrottle(t.throttles, j.downstream, f.lane).hold(c.now, task.ScopeTenant); h.reason != "" {
		return h
	}
	if r := t.rates[j]; r != nil {
		if until := r.starts.closedUntil(j.TenantRate, c.now); until != 0 {
			return hold{task.ReasonRateLimit, task.ScopeTenant, until}
		}
	}
	if most := c.limitsOf(t).MaxRunning; most > 0 && t.running >= most {
		return hold{task.ReasonTenantLimit, task.ScopeTenant, 0}
	}
	return hold{}
}

var reasons = task.Reasons()

// first returns the hold whose reason takes precedence.
func first(a, b hold) hold {
	if b.reason != "" && (a.reason == "" || slices.Index(reasons, b.reason) < slices.Index(reasons, a.reason)) {
		return b
	}
	return a
}

// hold returns the first limit on a live task.
func (c *Core) hold(t *Task) hold {
	return first(first(c.pinHold(t), c.jobHold(t.job, t.lane, t.pinned())), c.tenantHold(t.job, t.flow))
}

func (c *Core) parkNode(n *node, h hold) {
	j := n.job
	n.parked = true
	n.rank()
	if h.until != 0 {
		c.armBy(&j.wake, h.until)
	}
	if h.scope == task.ScopeDownstream && !j.awaitsDownstream {
		j.awaitsDownstream = true
		j.downstream.parked = append(j.downstream.parked, j)
	}
	c.crowded = c.crowded || h.reason == task.ReasonLaneFull
}

func (c *Core) parkQueue(q *queue, h hold) {
	t := q.flow.tenant
	q.parked = true
	c.rank(q)
	t.parked = append(t.parked, q)
	if h.reason == task.ReasonPaused || h.reason == task.ReasonTenantLimit { // these hold all of its jobs
		q.flow.parkRacks(true)
	}
	put(&c.held, t, struct{}{})
	if h.until != 0 {
		if t.wake.fire == nil {
			t.wake.fire = func() { c.wakeTenant(t) }
		}
		c.armBy(&t.wake, h.until)
	}
}

// wakeJob puts a job's nodes back, to be checked again when they come to the top.
func (c *Core) wakeJob(j *job) {
	for _, s := range j.shares {
		for p := task.High; p <= task.Low; p++ {
			s.nodes[p].wake()
			s.pinned[p].wake()
		}
	}
	c.disarm(&j.wake)
}

func (n *node) wake() {
	if n.parked {
		n.parked = false
		n.rank()
	}
}

func (c *Core) wakeAllJobs() {
	c.crowded = false
	for _, j := range c.jobs {
		c.wakeJob(j)
	}
}

func (c *Core) wakeDownstream(d *downstream) {
	for _, j := range d.parked {
		j.awaitsDownstream = false
		c.wakeJob(j)
	}
	d.parked = d.parked[:0]
}

func (c *Core) wakeTenant(t *tenant) {
	if len(t.parked) == 0 {
		return
	}
	delete(c.held, t)
	for _, q := range t.parked {
		if q.parked = false; len(t.parked) > maxOpen && q.tasks.len() > 0 {
			q.putOnRack()
		} else {
			c.rank(q)
		}
	}
	for _, f := range t.flows {
		f.parkRacks(false)
	}
	clear(t.parked)
	t.parked = t.parked[:0]
	c.disarm(&t.wake)
}
