package core

import "github.com/weir/weir/dispatcher/task"

// level is one priority of one lane.
type level struct {
	nodes heap[node]
	racks heap[rack]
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
	job      *job
	share    *share
	level    *level
	queues   heap[queue]
	byFlow   map[*flow]*queue
	slot     slot
	priority task.Priority
	parked   bool
	pinned   bool
}

// queue is one tenant's ready tasks in one node.
type queue struct {
	node  *node
	flow  *flow
	tasks heap[Task]
	slot  slot
	open  int32 // its index in flow.open, while slot is set
	// racked is its place on its flow's rack. It is there or in its node, never both.
	racked slot
	parked bool
}

// key is the place of a queue that has tasks among those of its level.
func (q *queue) key() key {
	oldest := q.tasks.topKey()
	return key{q.flow.ranked, oldest.major, oldest.seq}
}

const maxSpare = 1024

func (c *Core) enqueue(t *Task) {
	n, f := &t.job.shareOf(t.lane).nodes[t.Priority], t.flow
	if t.pinned() {
		n = &n.share.pinned[t.Priority]
	}
	if n.level.ready++; n.level.ready == 1 {
		*n.level = level{nodes: n.level.nodes, racks: n.level.racks, ready: 1, clock: t.lane.clock, since: c.now}
	}
	if f.ready++; f.ready == 1 {
		f.usage = max(f.usage, n.level.clock)
		f.ranked = f.usage
		if t.lane.rivals++; t.lane.unranked != nil {
			t.lane.unranked.rerank()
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
	n, f := q.node, q.flow
	switch {
	case q.racked != 0 && q.tasks.len() > 0:
		q.putOnRack()
	case q.racked != 0:
		q.takeOffRack()
	case q.tasks.len() > 0 && !q.parked:
		q.enterNode()
	case q.slot != 0:
		q.leaveNode()
	}
	if q.tasks.len() == 0 && !q.parked {
		delete(n.byFlow, f)
		if q.node, q.flow = nil, nil; len(c.spareQueues) < maxSpare {
			c.spareQueues = append(c.spareQueues, q)
		}
	}
}

// enterNode puts a queue in its node, or moves it there.
func (q *queue) enterNode() {
	n, f, wasFirst := q.node, q.flow, q.slot == 1
	if q.slot == 0 {
		q.open, f.open = int32(len(f.open)), append(f.open, q)
	}
	if n.queues.set(q, &q.slot, q.key()); wasFirst || q.slot == 1 {
		n.rank()
	}
}

func (q *queue) leaveNode() {
	f, wasFirst := q.flow, q.slot == 1
	last := len(f.open) - 1
	f.open[q.open], f.open[last].open = f.open[last], q.open
	f.open = f.open[:last]
	if q.node.queues.remove(&q.slot); wasFirst {
		q.node.rank()
	}
}

// hogs reports whether the node's job holds more than half of its lane, and so goes after the others.
func (n *node) hogs() bool { return 2*n.share.inUse > n.share.lane.capacity() && !n.pinned }

// front returns the node whose turn it is, limits aside. It takes from the racks whatever might go before that.
func (v *level) front() *node {
	for {
		var n *node
		if v.nodes.len() > 0 {
			if n = v.nodes.top(); n.hogs() && v.nodes.len() > 1 {
				n = v.nodes.second()
			}
		}
		if v.racks.len() == 0 || n != nil && !n.hogs() && n.queues.topKey().less(v.racks.topKey()) {
			return n
		}
		q := v.racks.top().queues.top()
		q.takeOffRack()
		q.enterNode()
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
	for n := v.front(); n != nil; n = v.front() {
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
