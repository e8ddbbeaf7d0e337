package core

import (
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// run is what a running task holds.
type run struct {
	worker     *worker
	downstream *downstream
	timeout    time.Duration
	// ordinal is the count of starts at this one; zero for one inherited from an earlier leader.
	ordinal uint64
	charged int64
	// launched says that the start was committed and handed to its worker.
	launched bool
}

// Ref names one run of one task.
type Ref struct {
	ID    task.ID
	Start uint32
}

// Assignment tells a worker to run a task.
type Assignment struct {
	Snapshot
	Timeout time.Duration
}

// dispatch promotes the tasks that are due and starts those that may start. Core
// goes first; among the other lanes, a shared limit goes to the highest priority.
func (c *Core) dispatch() {
	for _, l := range c.lanes {
		for n := 0; n < 4*slice && l.delayed.due(c.now); n++ {
			c.promote(l.delayed.top())
		}
		// Until every due task is promoted, the best may still be among them.
		l.stuck = !c.store.Reachable || l.pause != nil || l.delayed.due(c.now) || c.timers.due(c.now)
	}
	for {
		var next *Task
		var granted bool
		for i, l := range c.lanes {
			t, starved := c.offer(l)
			if t != nil && (next == nil || t.Priority < next.Priority || t.Priority == next.Priority && t.RunAt < next.RunAt) {
				next, granted = t, starved
			}
			if i == 0 && t != nil {
				break
			}
		}
		if next == nil {
			return
		}
		if l := next.lane; l.tryTake(int(next.Weight)) {
			l.reserved = nil
			c.start(next)
		} else {
			l.reserved, l.granted, l.stuck = next, granted, true
			c.wantGrowth(l)
		}
	}
}

// promote makes a due task ready. The store need not hear of it: a restored task that is due is promoted again.
func (c *Core) promote(t *Task) {
	c.leave(t)
	t.State = task.Ready
	c.enter(t)
	if c.pending.watched {
		c.touch(t)
	}
}

// offer returns the task that a lane would start, if it has a free permit.
func (c *Core) offer(l *lane) (next *Task, granted bool) {
	switch {
	case l.stuck || l.states[task.Ready] == 0:
	case l.inUse >= l.capacity():
		c.wantGrowth(l)
	default:
		c.topUp(l)
		next, granted = c.choose(l)
	}
	l.stuck = next == nil
	return next, granted
}

// start runs a task whose permits are taken.
func (c *Core) start(t *Task) {
	c.noteStart(t)
	t.lane.noteLateness(c.now - t.RunAt)
	t.Attempt++
	t.Starts++
	t.StartedAt = c.now
	if t.Progress != (task.Progress{}) {
		t.editTrail().Progress = task.Progress{}
	}
	c.move(t, task.Running)
	c.occupy(t, c.workerFor(t))
	c.starts++
	t.run.ordinal = c.starts
	c.charge(t, t.estimate())
	t.eachPace(func(p *pace, rate task.Rate) { p.start(rate, c.now) })
	c.pending.starts = append(c.pending.starts, Start{t, t.Starts})
}

func (t *Task) eachPace(visit func(*pace, task.Rate)) {
	j := t.job
	visit(&j.pace, j.Rate)
	if d := t.run.downstream; d != nil {
		visit(&d.pace, d.Rate)
	}
	if owner := t.flow.tenant; !j.TenantRate.IsZero() || owner.rates[j] != nil {
		visit(&owner.ratesOf(j).starts, j.TenantRate)
	}
}

// occupy counts a running task against every limit but its lane's permits.
func (c *Core) occupy(t *Task, w *worker) {
	if last := len(c.spareRuns) - 1; last >= 0 {
		t.run, c.spareRuns = c.spareRuns[last], c.spareRuns[:last]
	} else {
		t.run = new(run)
	}
	*t.run = run{worker: w, downstream: t.job.downstream, timeout: t.job.Timeout}
	t.Owner = w.name
	t.countRunning(1)
}

// vacate frees everything that a running task holds, and wakes what waited for it.
func (c *Core) vacate(t *Task) {
	if !t.run.launched {
		t.eachPace(func(p *pace, _ task.Rate) { p.launch(c.now) })
	}
	t.countRunning(-1)
	t.lane.giveBack(int(t.Weight))
	c.wakeJob(t.job)
	c.wakeTenant(t.flow.tenant)
	if t.run.downstream != nil {
		c.wakeDownstream(t.run.downstream)
	}
	if c.crowded {
		c.wakeAllJobs()
	}
	if len(c.spareRuns) < maxSpare {
		c.spareRuns = append(c.spareRuns, t.run)
	}
	t.run, t.Owner = nil, ""
}

func (t *Task) countRunning(n int) {
	t.job.running += n
	t.job.shareOf(t.lane).inUse += n * int(t.Weight)
	t.flow.tenant.running += n
	t.run.worker.running += n
	if d := t.run.downstream; d != nil {
		d.running += n
		for _, th := range throttlesOn(t) {
			if th != nil {
				th.running += n
			}
		}
	}
}

// Start is a start that awaits its commit.
type Start struct {
	task   *Task
	Number uint32
}

// Launch is called once a start is committed. It returns what to hand the
// worker named by Owner, or false if the task was stopped in the meantime.
func (c *Core) Launch(now int64, start Start) (Assignment, bool) {
	c.now = now
	t := start.task
	if t.State != task.Running || t.Starts != start.Number {
		return Assignment{}, false
	}
	if t.Stop != 0 || t.run.worker.stopping {
		c.withdraw(t)
		return Assignment{}, false
	}
	t.run.launched, t.StartedAt = true, now
	t.eachPace(func(p *pace, _ task.Rate) { p.launch(now) })
	return Assignment{Snapshot: c.snapshot(t), Timeout: t.run.timeout}, true
}
