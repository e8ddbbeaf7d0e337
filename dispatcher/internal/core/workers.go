package core

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// worker is a process that runs handlers.
type worker struct {
	name         string
	jobs         []string
	room         int
	running      int
	local        bool
	stopping     bool
	lastSeen     int64
	silence      timer
	host, config string
	// quiet says that it has outlasted its patience, and gets nothing new.
	quiet    bool
	patience timer
	// pinned is the live tasks that only it may run, and awaiting those set aside until it can.
	pinned   map[*Task]struct{}
	awaiting list
}

// Hello says that a worker is alive, and what it will take.
type Hello struct {
	Worker string
	Jobs   []string
	// Room is the most tasks that it runs at once; zero is no limit.
	Room int
	// Local marks the leader's own worker, which is never taken for dead.
	Local bool
	// Stopping asks for no new tasks.
	Stopping bool
	// Host and Config are only shown.
	Host, Config string
	// Patience, if set, is how long it may be silent and still get new tasks.
	Patience time.Duration
}

func (c *Core) worker(name string) *worker {
	w := c.workers[name]
	if w == nil {
		w = &worker{name: name, lastSeen: c.now}
		w.silence.fire = func() { c.bury(w, "interrupted: its process went silent") }
		w.patience.fire = func() { w.quiet = true }
		c.workers[name] = w
		c.arm(&w.silence, c.now+int64(c.orphanAfter()))
	}
	return w
}

func (c *Core) orphanAfter() time.Duration { return cmp.Or(c.config.OrphanAfter, DefaultOrphanAfter) }

// DefaultOrphanAfter is how long a worker may be silent before its tasks are run elsewhere.
const DefaultOrphanAfter = 30 * time.Second

func (m *Hello) apply(c *Core) bool {
	w := c.worker(m.Worker)
	w.lastSeen, w.local, w.host, w.config = c.now, m.Local, m.Host, m.Config
	if c.disarm(&w.silence); !w.local {
		c.arm(&w.silence, c.now+int64(c.orphanAfter()))
	}
	if c.disarm(&w.patience); !w.local && m.Patience > 0 {
		c.arm(&w.patience, c.now+int64(m.Patience))
	}
	if w.quiet || !slices.Equal(w.jobs, m.Jobs) || w.stopping != m.Stopping || w.room != m.Room {
		w.room, w.quiet = m.Room, false
		c.offerJobs(w, m.Jobs, m.Stopping)
		c.recall(w)
	}
	return true
}

// Holding lists a worker's runs whose Finish it has yet to send. Any other run
// that it was handed is over; for the local worker, only those from an earlier leader.
type Holding struct {
	Worker string
	Runs   []Ref

	// Disowned answers with those of Runs that it must stop.
	Disowned []Ref
}

func (m *Holding) apply(c *Core) bool {
	w := c.worker(m.Worker)
	m.Disowned = nil
	holding := setOf(m.Runs)
	for _, ref := range m.Runs {
		if t := c.running(ref); t == nil || t.Stop != 0 {
			m.Disowned = append(m.Disowned, ref)
		}
	}
	for _, t := range c.tasksOf(w) {
		switch {
		case holding[Ref{t.ID, t.Starts}]:
		case t.run.ordinal == 0:
			c.orphan(t, "interrupted by a change of leader")
		case t.run.launched && !w.local:
			c.orphan(t, "interrupted: its replica is no longer running it")
		}
	}
	return true
}

func (c *Core) offerJobs(w *worker, jobs []string, stopping bool) {
	for _, name := range w.jobs {
		j := c.job(name)
		j.workers = slices.DeleteFunc(j.workers, func(other *worker) bool { return other == w })
	}
	w.jobs, w.stopping = jobs, stopping
	if !stopping {
		for _, name := range jobs {
			j := c.job(name)
			j.workers = append(j.workers, w)
			slices.SortFunc(j.workers, func(a, b *worker) int { return cmp.Compare(a.name, b.name) })
		}
	}
	c.wakeAllJobs()
}

// freestWorker returns the worker with the most room among those that have the handler, or nil if all are full.
func (j *job) freestWorker() *worker {
	var best *worker
	most := 0
	for _, w := range j.workers {
		if free := cmp.Or(w.room, math.MaxInt32) - w.running; free > most && !w.quiet {
			best, most = w, free
		}
	}
	return best
}

func (c *Core) tasksOf(w *worker) []*Task {
	var owned []*Task
	for _, l := range c.lanes {
		for t := range l.running.all() {
			if t.run.worker == w {
				owned = append(owned, t)
			}
		}
	}
	return owned
}

// Bury says that a worker has ended, so its tasks need not wait for it.
type Bury struct {
	Worker string
	// AllBut buries every other worker instead.
	AllBut bool
}

func (m *Bury) apply(c *Core) bool {
	for _, name := range sortedKeys(c.workers) {
		if (name == m.Worker) != m.AllBut {
			c.bury(c.workers[name], "interrupted: its process ended")
		}
	}
	return true
}

func (c *Core) bury(w *worker, message string) {
	c.abandon(w, message)
	for _, t := range c.tasksOf(w) {
		c.orphan(t, message)
	}
	c.offerJobs(w, nil, true)
	c.disarm(&w.silence)
	c.disarm(&w.patience)
	delete(c.workers, w.name)
}

// Evict stops a worker's tasks for its shutdown. Their attempts are given back,
// even if the process ends before its handlers return.
type Evict struct{ Worker string }

func (m *Evict) apply(c *Core) bool {
	if w := c.workers[m.Worker]; w != nil {
		for _, t := range c.tasksOf(w) {
			c.stop(t, StopShutdown)
		}
	}
	return true
}

// Halt tells a worker to stop one run.
type Halt struct {
	Ref
	Worker string
	Why    Stop
}

// stop asks for a running task to be stopped. It keeps its permits until its handler returns.
func (c *Core) stop(t *Task, why Stop) {
	if why > t.Stop {
		t.Stop = why
		c.touch(t)
		c.pending.halts = append(c.pending.halts, Halt{Ref{t.ID, t.Starts}, t.Owner, why})
	}
}
