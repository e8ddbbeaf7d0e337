package core

import (
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const (
	// minCost is the least that a task is charged, so that instant ones still take turns.
	minCost = int64(time.Millisecond)
	// firstGuess is the estimate for a job that has never run.
	firstGuess = int64(time.Second)
	// topUpEvery is how often running tasks are charged for outlasting their estimates.
	topUpEvery = int64(250 * time.Millisecond)
)

// noteStart moves the clocks and the starvation counts for a task that is about to leave its queue.
func (c *Core) noteStart(t *Task) {
	l, f := t.lane, t.flow
	for p := task.High; p <= task.Low; p++ {
		l.levels[p].passed++
	}
	v := &l.levels[t.Priority]
	v.since, v.passed = c.now, 0
	f.usage = max(f.usage, v.clock)
	v.clock, l.clock = f.usage, max(l.clock, f.usage)
}

func (t *Task) estimate() int64 {
	switch {
	case t.flow.lastJob == t.job:
		return t.flow.typical
	case t.job.typical != 0:
		return t.job.typical
	}
	return firstGuess
}

// charge makes a running task's cost to its tenant that of running for so long.
func (c *Core) charge(t *Task, nanos int64) {
	nanos = max(nanos, minCost)
	if nanos == t.run.charged {
		return
	}
	f := t.flow
	// Usage is in microseconds, so that years of a wide lane fit.
	f.usage += int64(float64(nanos-t.run.charged) / 1000 * float64(t.Weight) / c.limitsOf(f.tenant).Share)
	t.run.charged = nanos
	switch {
	case f.ready == 0:
	case f.lane.rivals == 1:
		// Usage orders only one tenant against another.
		f.lane.unranked = f
	default:
		f.rerank()
	}
}

// rerank keys a flow's queues by its usage.
func (f *flow) rerank() {
	f.ranked, f.lane.unranked = f.usage, nil
	crowded := len(f.open) > maxOpen
	// Backward, since one that leaves is replaced by the last.
	for _, q := range slices.Backward(f.open) {
		// That of a held job would only come back, to be passed over.
		if crowded && !q.node.parked {
			q.leaveNode()
			q.putOnRack()
		} else {
			q.enterNode()
		}
	}
	for i := range f.racks {
		f.racks[i].rank()
	}
}

func (c *Core) topUp(l *lane) {
	if c.now >= l.toppedUp && c.now-l.toppedUp < topUpEvery {
		return
	}
	l.toppedUp = c.now
	for t := range l.running.all() {
		if elapsed := c.now - t.StartedAt; elapsed > t.run.charged {
			c.charge(t, elapsed)
		}
	}
}

// learn records how long a successful attempt took.
func (t *Task) learn(nanos int64) {
	nanos = max(nanos, 1)
	if t.flow.lastJob != t.job {
		t.flow.lastJob, t.flow.typical = t.job, 0
	}
	t.flow.typical = average(t.flow.typical, nanos)
	t.job.typical = average(t.job.typical, nanos)
}
