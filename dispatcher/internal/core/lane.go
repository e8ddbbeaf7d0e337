package core

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/dispatcher/task"
)

// lane is a weighted semaphore and the tasks that wait for it.
type lane struct {
	task.LaneOptions
	name  string
	pause *control

	// base is the configured or resized capacity, and grown what MaxCapacity has added.
	base, grown int
	permits     *semaphore.Weighted
	inUse       int
	// excess is the part of inUse that the semaphore has no room for, after a shrink.
	excess int

	delayed heap[Task]
	levels  [task.Low + 1]level
	heavy   list // ready, but heavier than base
	running list
	// reserved is the task that free permits are being kept for. granted says
	// that the starvation rule chose it.
	reserved *Task
	granted  bool
	// stuck marks a lane that can start nothing more in this dispatch.
	stuck bool
	// clock is the highest of its levels' clocks.
	clock    int64
	toppedUp int64

	growth     timer
	complained int64

	depth, live int
	bytes       int64
	states      task.Tally
	meters

	// rivals counts the flows with ready tasks. While there is one, unranked is that one if its keys lag behind its usage.
	rivals   int
	unranked *flow
}

// meters are a lane's figures since this process took the lead.
type meters struct {
	pressure             task.Pressure
	timesHigh, timesFull int
	rejections           int
	peakInUse, peakDepth int
	attempts             [task.ClassCancelled + 1]int
	lateness             [len(latenessBounds) + 1]int
	latenessSum          float64
}

var latenessBounds = [...]float64{.001, .005, .025, .1, .5, 1, 5, 15, 60, 300, 900, 1800, 3600, 4 * 3600}

func (c *Core) lane(name string) *lane {
	for _, l := range c.lanes {
		if l.name == name {
			return l
		}
	}
	return nil
}

func (c *Core) addLane(name string) *lane {
	l := &lane{name: name, pause: c.pauseOf(task.ScopeLane, name)}
	l.pressure = task.PressureNormal
	l.growth.fire = func() { c.adapt(l) }
	c.lanes = append(c.lanes, l)
	order := map[string]int{task.CoreLane: -2, task.DefaultLane: -1}
	slices.SortFunc(c.lanes, func(a, b *lane) int {
		return cmp.Or(order[a.name]-order[b.name], cmp.Compare(a.name, b.name))
	})
	return l
}

func (l *lane) capacity() int { return l.base + l.grown }

func (l *lane) tryTake(weight int) bool {
	if !l.permits.TryAcquire(int64(weight)) {
		return false
	}
	l.inUse += weight
	l.peakInUse = max(l.peakInUse, l.inUse)
	return true
}

func (l *lane) giveBack(weight int) {
	owed := min(l.excess, weight)
	l.excess -= owed
	l.inUse -= weight
	l.permits.Release(int64(weight - owed))
}

// setCapacity replaces the semaphore, which cannot be resized, with one that holds what is in use.
func (l *lane) setCapacity(base, grown int) {
	l.base, l.grown = base, grown
	held := min(l.inUse, l.capacity())
	l.excess = l.inUse - held
	l.permits = semaphore.NewWeighted(int64(l.capacity()))
	l.permits.TryAcquire(int64(held))
}

// resizeLane applies the configured capacity, or an operator's, which also stops growth.
func (c *Core) resizeLane(l *lane) {
	base, before := l.Capacity, l.base
	grown := max(0, min(l.grown, l.MaxCapacity-base))
	if resize := c.resizeOf(l); resize != nil {
		base, grown = resize.Limit, 0
	}
	l.setCapacity(base, grown)
	if l.reserved != nil && int(l.reserved.Weight) > base {
		l.reserved = nil
	}
	if base > before {
		for t := range l.heavy.all() {
			if int(t.Weight) <= base {
				l.heavy.remove(t)
				c.enqueue(t)
			}
		}
	}
}

const (
	growEvery = int64(time.Second)
	// growCalm is how long after a complaint a lane may grow again.
	growCalm = int64(10 * time.Second)
)

// wantGrowth is called when a task could start but for the permits.
func (c *Core) wantGrowth(l *lane) {
	if l.capacity() < l.MaxCapacity && c.resizeOf(l) == nil {
		c.armBy(&l.growth, c.now+growEvery)
	}
}

// adapt grows a lane by a quarter while tasks wait and nothing complains, and
// gives back what is not in use when none wait.
func (c *Core) adapt(l *lane) {
	waiting, _ := c.choose(l)
	switch {
	case waiting == nil || l.pause != nil || !c.store.Reachable:
		l.setCapacity(l.base, max(0, min(l.grown, l.inUse-l.base)))
	case c.now-l.complained >= growCalm && c.resizeOf(l) == nil:
		l.setCapacity(l.base, max(0, min(l.grown+max(1, l.capacity()/4), l.MaxCapacity-l.base)))
	}
	if l.grown > 0 {
		c.armBy(&l.growth, c.now+growEvery)
	}
}

// shrink answers a downstream's complaint by halving the lane, down to its base.
func (c *Core) shrink(l *lane) {
	l.complained = c.now
	if l.grown > 0 {
		l.setCapacity(l.base, max(0, l.capacity()/2-l.base))
	}
}

// gauge updates the pressure. It runs after dispatch, so a task that starts at once never counts.
func (l *lane) gauge() {
	l.peakDepth = max(l.peakDepth, l.depth)
	percent := max(l.depth*100/l.MaxDepth, l.live*100/l.MaxTasks, int(l.bytes*100/l.MaxBytes))
	switch {
	case percent >= 100:
		l.markFull()
	case percent >= 80 && l.pressure == task.PressureNormal:
		l.pressure = task.PressureHigh
		l.timesHigh++
	case percent < 60:
		l.pressure = task.PressureNormal
	}
}

func (l *lane) markFull() {
	if l.pressure != task.PressureFull {
		l.pressure = task.PressureFull
		l.timesFull++
	}
}

func (l *lane) noteLateness(nanos int64) {
	seconds := float64(max(nanos, 0)) / float64(time.Second)
	i, _ := slices.BinarySearch(latenessBounds[:], seconds)
	l.lateness[i]++
	l.latenessSum += seconds
}
