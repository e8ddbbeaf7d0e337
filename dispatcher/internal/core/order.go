package core

import (
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// level is one priority of one lane.
type level struct {
	nodes heap[node]
	ready int
	clock int64
	// since is its last start, or when it stopped being empty; passed counts the lane's starts since.
	since    int64
	passed   int
	starving bool
}

// starveTurn is how many other starts go before each of a starving level's.
const starveTurn = 9

// node is one job's ready tasks at one level.
type node struct {
	job    *job
	share  *share
	level  *level
	queues heap[queue]
	byFlow map[*flow]*queue
	slot   slot
	parked bool
	pinned bool
}

// queue is one tenant's ready tasks in one node.
type queue struct {
	node   *node
	flow   *flow
	tasks  heap[Task]
	slot   slot
	open   int32 // its index in flow.open, while slot is set
	parked bool
}

const maxSpare = 1024

func (c *Core) enqueue(t *Task) {
	n, f := &t.job.shareOf(t.lane).nodes[t.Priority], t.flow
	if t.pinned() {
		n = &n.share.pinned[t.Priority]
	}
	if n.level.ready++; n.level.ready == 1 {
		*n.level = level{nodes: n.level.nodes, ready: 1, clock: t.lane.clock, since: c.now}
	}
	if f.ready++; f.ready == 1 {
		f.usage = max(f.usage, n.level.clock)
		f.ranked = f.usage
		if t.lane.rivals++; t.lane.unranked != nil {
			c.rerank(t.lane.unranked)
		}
	}
	q := n.byFlow[f]
	if q == nil {
		if last := len(c.spareQueues) - 1; last >= 0 {
			q, c.spareQueues = c.spareQueues[last], c.spareQueues[:last]
		} else {
			q = new(queue)
		}
		if n.byFlow == nil {
			n.byFlow = map[*flow]*queue{}
		}
		q.node, q.flow, n.byFlow[f] = n, f, q
	}
	t.queue = q
	q.tasks.set(t, &t.slot, key{major: t.RunAt, seq: t.Seq})
	if t.slot == 1 {
		c.rank(q)
	}
}

func (c *Core) dequeue(t *Task) {
	q := t.queue
	if t.lane.reserved == t {
		t.lane.reserved = nil
	}
	if q == nil {
		c.asideIn(t).remove(t)
		t.marks &^= awaitsWorker
		return
	}
	t.queue = nil
	q.node.level.ready--
	if q.flow.ready--; q.flow.ready == 0 {
		t.lane.rivals, t.lane.unranked = t.lane.rivals-1, nil
	}
	q.tasks.remove(&t.slot)
	c.rank(q)
}

// rank puts a queue, and then its node, where they now belong.
func (c *Core) rank(q *queue) {
	n, f, wasFirst := q.node, q.flow, q.slot == 1
	if q.tasks.len() > 0 && !q.parked {
		if q.slot == 0 {
			q.open, f.open = int32(len(f.open)), append(f.open, q)
		}
		oldest := q.tasks.topKey()
		n.queues.set(q, &q.slot, key{f.ranked, oldest.major, oldest.seq})
	} else if q.slot != 0 {
		n.queues.remove(&q.slot)
		last := len(f.open) - 1
		f.open[q.open], f.open[last].open = f.open[last], q.open
		f.open = f.open[:last]
	}
	if wasFirst || q.slot == 1 {
		n.rank()
	}
	if q.tasks.len() == 0 && !q.parked {
		delete(n.byFlow, f)
		if q.node, q.flow = nil, nil; len(c.spareQueues) < maxSpare {
			c.spareQueues = append(c.spareQueues, q)
		}
	}
}

func (n *node) rank() {
	if n.queues.len() > 0 && !n.parked {
		n.level.nodes.set(n, &n.slot, *n.queues.topKey())
	} else {
		n.level.nodes.remove(&n.slot)
	}
}

// choose returns the task that is next in a lane, whatever permits are free, and
// whether the starvation rule chose it.
func (c *Core) choose(l *lane) (next *Task, granted bool) {
	var starved *level
	for p := task.Medium; p <= task.Low; p++ {
		v := &l.levels[p]
		v.starving = v.ready > 0 && (v.starving || c.now-v.since >= int64(l.StarveAfter))
		if v.starving && v.passed >= starveTurn && (starved == nil || v.passed > starved.passed) {
			if t := c.best(l, v); t != nil {
				starved, next = v, t
			}
		}
	}
	if l.reserved != nil && c.hold(l.reserved).reason != "" {
		l.reserved = nil
	}
	switch {
	case l.reserved != nil && l.granted:
		return l.reserved, true
	case l.reserved != nil && starved == &l.levels[l.reserved.Priority]:
		return l.reserved, true
	case l.reserved == nil && starved != nil:
		return next, true
	}
	for p := task.High; p <= task.Low; p++ {
		if l.reserved != nil && l.reserved.Priority == p {
			return l.reserved, false
		}
		if t := c.best(l, &l.levels[p]); t != nil {
			return t, false
		}
	}
	return nil, false
}

// best returns the first task of a level that no limit holds, parking whatever is held on the way.
func (c *Core) best(l *lane, v *level) *Task {
	for v.nodes.len() > 0 {
		n := v.nodes.top()
		if 2*n.share.inUse > l.capacity() && v.nodes.len() > 1 && !n.pinned {
			n = v.nodes.second()
		}
		if h := c.jobHold(n.job, l, n.pinned); h.reason != "" {
			c.parkNode(n, h)
			continue
		}
		q := n.queues.top()
		if h := c.tenantHold(n.job, q.flow); h.reason != "" {
			c.parkQueue(q, h)
			continue
		}
		t := q.tasks.top()
		stranded := c.pinHold(t).reason != ""
		if !stranded && int(t.Weight) <= l.base {
			return t
		}
		if c.dequeue(t); stranded {
			t.marks |= awaitsWorker
		}
		c.asideIn(t).push(t)
	}
	return nil
}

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
		// Usage orders only one tenant against another, and ranking costs a fix for each of its jobs.
		f.lane.unranked = f
	default:
		c.rerank(f)
	}
}

// rerank keys a flow's queues by its usage.
func (c *Core) rerank(f *flow) {
	f.ranked, f.lane.unranked = f.usage, nil
	for _, q := range f.open {
		c.rank(q)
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
