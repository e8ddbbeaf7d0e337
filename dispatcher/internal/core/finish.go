package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const (
	// maxAttemptsKept is how many failed attempts a task remembers, and maxLogsKept how many runs' logs.
	maxAttemptsKept = 20
	maxLogsKept     = 10
	// A downstream's throttle already decides how much it gets, so a task that it
	// refused backs off only between these.
	firstRefusalWait = 200 * time.Millisecond
	lastRefusalWait  = 15 * time.Second
)

// Report carries a running handler's progress and log lines.
type Report struct {
	Ref
	Progress task.Progress
	// Log is a chunk of encoded lines.
	Log []byte
}

func (c *Core) running(ref Ref) *Task {
	if t := c.tasks.get(ref.ID); t != nil && t.State == task.Running && t.Starts == ref.Start {
		return t
	}
	return nil
}

func (m *Report) apply(c *Core) bool {
	if t := c.running(m.Ref); t != nil {
		c.report(t, m)
	}
	return true
}

func (c *Core) report(t *Task, m *Report) {
	if m.Progress == t.Progress && len(m.Log) == 0 {
		return
	}
	c.touch(t)
	trail := t.editTrail()
	if trail.Progress = m.Progress; len(m.Log) == 0 {
		return
	}
	spans := slices.Clone(trail.Logs)
	if n := len(spans); n == 0 {
		spans = append(spans, LogSpan{Start: t.Starts})
	} else if last := spans[n-1]; last.Start != t.Starts {
		spans = append(spans, LogSpan{Start: t.Starts, From: last.To, To: last.To})
	}
	current := &spans[len(spans)-1]
	c.pending.detail(LogKey(t.ID, current.To), m.Log)
	current.To++
	current.Bytes += uint32(len(m.Log))
	if len(spans) > maxLogsKept {
		for chunk := spans[0].From; chunk < spans[0].To; chunk++ {
			c.pending.detail(LogKey(t.ID, chunk), nil)
		}
		spans = spans[1:]
	}
	trail.Logs = spans
}

// Finish says that a handler has returned. One for a run that is over is ignored.
type Finish struct {
	Report
	// Class is zero for a success.
	Class task.Class
	Error string
	// Wait is how long the downstream asked to be left alone.
	Wait    time.Duration
	Elapsed time.Duration
	Result  []byte
}

func (m *Finish) apply(c *Core) bool {
	t := c.running(m.Ref)
	if t == nil {
		return true
	}
	c.report(t, &m.Report)
	if len(m.Result) > 0 {
		t.editTrail().ResultSize = int32(len(m.Result))
		c.pending.detail(ResultKey(t.ID), m.Result)
	}
	// A refusal keeps its estimate: were it cheap, tenants that fail would always go first, and take every probe.
	if m.Class != task.ClassUnavailable || int64(m.Elapsed) > t.run.charged {
		c.charge(t, int64(m.Elapsed))
	}
	class, message := m.Class, m.Error
	switch {
	case t.Stop >= StopReplace:
		class, message = task.ClassCancelled, "stopped: "+t.Error
	case class == 0:
		t.learn(int64(m.Elapsed))
	case t.Stop == StopRequeue:
		class, message = task.ClassInterrupted, "requeued"
	case t.Stop == StopShutdown && class != task.ClassPermanent:
		class, message = task.ClassInterrupted, "interrupted by a shutdown"
	}
	if t.run.downstream != nil {
		switch class {
		case 0:
			c.reward(t)
		case task.ClassUnavailable, task.ClassTimeout:
			c.complain(t, message, m.Wait)
		default:
		}
	}
	c.closeAttempt(t, class, message)
	switch class {
	case 0:
		c.succeed(t)
	case task.ClassCancelled, task.ClassInterrupted:
		c.afterStop(t, message)
	case task.ClassUnavailable:
		c.afterRefusal(t, message, m.Wait)
	default:
		if class == task.ClassPermanent || int(t.Attempt) >= t.job.Retry.Attempts {
			c.end(t, task.Failed, message)
		} else {
			c.again(t, message, c.backoff(t.job.Retry.Backoff, t.job.Retry.MaxBackoff, t.Attempt))
		}
	}
	if class != 0 && len(m.Result) > 0 && t.State.Live() {
		// A later attempt must not succeed with this one's result.
		t.editTrail().ResultSize = 0
		c.pending.detail(ResultKey(t.ID), nil)
	}
	return true
}

// closeAttempt frees what the task held, and records how the attempt went.
func (c *Core) closeAttempt(t *Task, class task.Class, message string) {
	c.vacate(t)
	t.lane.attempts[class]++
	if class != task.ClassUnavailable && t.Refusals != 0 {
		trail := t.editTrail()
		trail.Refusals, trail.RefusedAt = 0, 0
	}
	if class != 0 {
		kept := t.Attempts[max(0, len(t.Attempts)+1-maxAttemptsKept):]
		t.editTrail().Attempts = append(slices.Clip(kept), task.Attempt{
			Number: int(t.Attempt), StartedAt: Time(t.StartedAt), FinishedAt: Time(c.now), Class: class, Error: message,
		})
	}
}

// succeed ends a task, unless it has children whose outcome its handler has not seen.
func (c *Core) succeed(t *Task) {
	children := t.family().Total
	if children <= t.Reported && !t.awaitsChildren() {
		c.end(t, task.Succeeded, "")
		return
	}
	trail := t.editTrail()
	trail.Reported, trail.Error = children, ""
	t.Attempt, t.Stop = 0, 0
	c.move(t, task.Blocked)
	c.reconsider(t)
}

// afterStop settles a task that weir itself stopped.
func (c *Core) afterStop(t *Task, message string) {
	switch {
	case t.Stop == StopCancel:
		c.end(t, task.Cancelled, t.Error)
	case t.Stop == StopReplace:
		c.end(t, task.Skipped, t.Error)
	case t.Stop != StopRequeue && t.job.Retry.Attempts == 1:
		c.end(t, task.Failed, message+", and the job may run only once")
	default:
		t.Attempt--
		c.again(t, message, 0)
	}
}

// withdraw takes back a start that never reached its worker.
func (c *Core) withdraw(t *Task) {
	c.vacate(t)
	t.StartedAt = 0
	if t.Stop >= StopReplace {
		t.Attempt--
	} else {
		t.Stop = StopRequeue
	}
	c.afterStop(t, t.Error)
}

// orphan settles a task whose worker is gone.
func (c *Core) orphan(t *Task, message string) {
	if t.run.ordinal != 0 && !t.run.launched {
		c.withdraw(t)
		return
	}
	c.closeAttempt(t, task.ClassInterrupted, message)
	switch {
	case t.Stop != 0:
		c.afterStop(t, message)
	case int(t.Attempt) >= t.job.Retry.Attempts:
		c.end(t, task.Failed, message)
	case t.Attempt == 1:
		c.again(t, message, 0)
	default:
		// If one task kills the process, the others must not share all its crashes.
		c.again(t, message, time.Duration(c.random.Int64N(int64(time.Second))))
	}
}

func (c *Core) afterRefusal(t *Task, message string, wait time.Duration) {
	policy, trail := t.job.Retry, t.editTrail()
	if trail.Refusals++; trail.Refusals == 1 {
		trail.RefusedAt = c.now
	}
	left := policy.GiveUpAfter - time.Duration(c.now-trail.RefusedAt)
	if left <= 0 {
		c.end(t, task.Failed, fmt.Sprintf("gave up after %s: %s", task.Duration(policy.GiveUpAfter), message))
		return
	}
	switch {
	case wait > 0:
	case t.job.downstream != nil:
		wait = c.backoff(min(policy.Backoff, firstRefusalWait), min(policy.MaxBackoff, lastRefusalWait), trail.Refusals)
	default:
		wait = c.backoff(policy.Backoff, policy.MaxBackoff, trail.Refusals)
	}
	t.Attempt--
	c.again(t, message, min(wait, left))
}

// again puts a task that was running back in the queue: in its old place, or after a wait.
func (c *Core) again(t *Task, message string, wait time.Duration) {
	t.editTrail().Error, t.Stop = message, 0
	if wait == 0 {
		c.move(t, task.Ready)
	} else {
		t.RunAt = c.now + int64(wait)
		c.move(t, task.Retrying)
	}
	// A relative may have been retried while it ran.
	c.reconsider(t)
}

// backoff returns the wait after the nth failure: doubling from first up to
// most, and drawn from the upper half of that.
func (c *Core) backoff(first, most time.Duration, n int32) time.Duration {
	wait := most
	if doublings := max(n-1, 0); first <= most>>doublings {
		wait = first << doublings
	}
	return wait - time.Duration(c.random.Int64N(int64(wait)/2+1))
}
