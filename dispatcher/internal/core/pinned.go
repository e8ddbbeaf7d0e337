package core

import (
	"slices"

	"github.com/weir/weir/dispatcher/task"
)

func (s *Spec) pinned() bool { return s.Flags&Pinned != 0 }

// pinHold holds a pinned task whose worker cannot take it now.
func (c *Core) pinHold(t *Task) hold {
	if t.pinned() {
		if w := c.workers[t.Step]; w.quiet || !slices.Contains(t.job.workers, w) {
			return hold{reason: task.ReasonNoHandler}
		}
	}
	return hold{}
}

// workerFor returns the worker to start a task on.
func (c *Core) workerFor(t *Task) *worker {
	if t.pinned() {
		return c.workers[t.Step]
	}
	return t.job.freestWorker()
}

// asideIn returns the list that holds a ready task while it is in no queue.
func (c *Core) asideIn(t *Task) *list {
	if t.marks&awaitsWorker != 0 {
		return &c.workers[t.Step].awaiting
	}
	return &t.lane.heavy
}

// recall queues again the tasks that were set aside for a worker.
func (c *Core) recall(w *worker) {
	for t := range w.awaiting.all() {
		c.dequeue(t)
		c.enqueue(t)
	}
}

// abandon ends the tasks that only a departed worker could run.
func (c *Core) abandon(w *worker, message string) {
	for _, t := range inOrder(w.pinned) {
		if t.State == task.Running {
			c.closeAttempt(t, task.ClassInterrupted, message)
		}
		if t.Stop == StopCancel {
			c.end(t, task.Cancelled, t.Error)
		} else {
			c.end(t, task.Skipped, "replica "+w.name+" left")
		}
	}
}
