package core

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// Never is a time after every other.
const Never = math.MaxInt64

const (
	// slice is how many items of big work one step takes on: a millisecond or two.
	slice = 1024
	// maxNotices is how many notices are kept.
	maxNotices = 20
)

// Core is the whole state of a dispatcher.
type Core struct {
	config *Config
	// revision counts the changes of config.
	revision int
	now      int64
	newID    func() task.ID
	random   *rand.Rand
	store    task.StoreStats

	tasks     index
	newest    *Task
	seq       uint64
	starts    uint64
	sheets    uint64
	summaries uint64
	states    task.Tally // of the tasks in memory
	dropped   task.Tally // of those that have left history

	lanes       []*lane // core first
	jobs        map[string]*job
	downstreams map[string]*downstream
	tenants     map[string]*tenant
	idle        fifo[*tenant]
	held        map[*tenant]struct{} // those with parked queues
	workers     map[string]*worker
	controls    map[ControlKey]*control

	timers   heap[timer]
	timerSeq uint64
	chores   fifo[chore]
	// crowded says that some job is parked for want of a worker with room.
	crowded     bool
	spareQueues []*queue
	spareRuns   []*run

	unique    map[KeyName]*Task
	keys      keys
	history   history
	schedules schedules
	memos     map[string][]byte
	notices   []task.Notice
	pending   pending
}

// Command is a request to the core. It is plain data: its exported fields carry
// the request in and the answer out.
type Command interface {
	// apply does the work, or a slice of it, and reports whether it is done.
	apply(c *Core) bool
}

// Sources are the core's only inputs besides commands and the time.
type Sources struct {
	NewID  func() task.ID
	Random *rand.Rand
}

// New returns an empty core.
func New(config *Config, now int64, sources Sources) *Core {
	return NewRestorer(config, now, sources).Core()
}

// Do applies a command. If it returns false there is more to do: Step, and call it again.
func (c *Core) Do(now int64, command Command) bool {
	c.now = now
	return command.apply(c)
}

// Step does what has come due, and starts every task that may start.
func (c *Core) Step(now int64) {
	c.now = now
	for n := 0; n < slice && c.timers.due(now); n++ {
		t := c.timers.top()
		c.disarm(t)
		t.fire()
	}
	if !c.Saturated() {
		c.stepSchedules()
		c.stepChores()
		c.keys.expire(c)
	}
	c.sweepTenants()
	c.dispatch()
	for _, l := range c.lanes {
		l.gauge()
	}
}

// NextWake is when Step next has work, apart from the slots of schedules and the
// slow expiry of history, keys and idle tenants.
func (c *Core) NextWake() int64 {
	if !c.Saturated() && (c.chores.len() > 0 || c.schedules.busy(c)) {
		return c.now
	}
	next := c.timers.next()
	for _, l := range c.lanes {
		next = min(next, l.delayed.next())
	}
	return next
}

// SetStore tells the core how the store is doing. While it is unreachable
// nothing starts, and while it is full nothing is admitted.
func (c *Core) SetStore(state task.StoreStats) { c.store = state }

// Notify records a one-off event for operators.
func (c *Core) Notify(kind task.NoticeKind, message string) {
	at := Time(c.now)
	if n := len(c.notices); n > 0 && !at.After(c.notices[n-1].Time) {
		at = c.notices[n-1].Time.Add(time.Nanosecond)
	}
	c.notices = append(c.notices[max(0, len(c.notices)+1-maxNotices):], task.Notice{Time: at, Kind: kind, Message: message})
}

// Notices returns the latest notices, oldest first.
func (c *Core) Notices() []task.Notice { return c.notices }

// clock prints a time for a sentence, with its date unless that is today's.
func (c *Core) clock(at int64) string {
	t, now := Time(at).In(c.config.Zone), Time(c.now).In(c.config.Zone)
	layout := "15:04 MST"
	if t.Sub(now).Abs() < 10*time.Minute {
		layout = "15:04:05 MST"
	}
	if t.YearDay() != now.YearDay() || t.Year() != now.Year() {
		layout = "2006-01-02 " + layout
	}
	return t.Format(layout)
}

// span prints a length of time for a sentence.
func span(nanos int64) string { return task.Duration(max(nanos, 0)).Rough() }
