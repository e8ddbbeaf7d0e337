package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// cause returns what keeps a waiting task from running, from the checks that dispatch itself makes.
func (c *Core) cause(t *Task) hold {
	if !t.State.Waiting() {
		return hold{}
	}
	if !c.store.Reachable {
		return hold{reason: task.ReasonStoreUnreachable}
	}
	l, h := t.lane, c.hold(t)
	if int(t.Weight) > l.base {
		h = first(h, hold{reason: task.ReasonTooHeavy})
	}
	if l.pause != nil {
		h = first(hold{reason: task.ReasonPaused, scope: task.ScopeLane}, h)
	}
	switch {
	case t.State == task.Blocked && t.Reported > 0:
		return first(h, hold{reason: task.ReasonChildren})
	case t.State == task.Blocked:
		return first(h, hold{reason: task.ReasonPredecessor})
	case t.State == task.Delayed:
		return first(h, hold{reason: task.ReasonDelay})
	case t.State == task.Retrying:
		return first(h, hold{reason: task.ReasonBackoff})
	case h.reason != "":
		return h
	}
	if t.slot == 1 || l.reserved == t {
		if next, _ := c.choose(l); next == t {
			return hold{reason: task.ReasonLaneFull, scope: task.ScopeLane}
		}
	}
	return hold{reason: task.ReasonBehind}
}

// Why explains a task's wait.
type Why struct {
	ID  task.ID
	Why task.Why
	Err *task.Error
}

func (m *Why) apply(c *Core) bool {
	t := c.tasks.get(m.ID)
	if t == nil {
		m.Err = c.notFound(m.ID)
		return true
	}
	h := c.cause(t)
	m.Why = task.Why{Reason: h.reason, Message: c.sentence(t, h)}
	if blocker := c.blocker(t); h.reason == task.ReasonPredecessor && blocker != nil {
		m.Why.Blocker = blocker.ID
	}
	if h.reason == task.ReasonLaneFull || h.reason == task.ReasonBehind {
		m.Why.Holders = t.lane.holders()
	}
	return true
}

func (c *Core) blocker(t *Task) *Task {
	if t.State != task.Blocked {
		return nil
	}
	return cmp.Or(c.unmet(t), c.aheadInLine(t))
}

func (c *Core) sentence(t *Task, h hold) string {
	j, l := t.job, t.lane
	switch h.reason {
	case task.ReasonStoreUnreachable:
		return fmt.Sprintf("The store hasn't answered for %s, so this cannot start. It is being retried.", span(c.now-Nanos(c.store.DownSince)))
	case task.ReasonNoHandler:
		if t.pinned() {
			return fmt.Sprintf("Only replica %s may run this, and it is taking no %q tasks now.", t.Step, j.name)
		}
		return fmt.Sprintf("Nothing here can run %q. Register its handler.", j.name)
	case task.ReasonTooHeavy:
		return fmt.Sprintf("Needs %d slots, and lane %s now has %d.", t.Weight, l.name, l.base)
	case task.ReasonPaused:
		return c.pausedSentence(t, h.scope)
	case task.ReasonPredecessor:
		return c.predecessorSentence(t)
	case task.ReasonChildren:
		return fmt.Sprintf("Waiting for %d of %s.", t.liveChildren(), plural(t.family().Total, "child", "children"))
	case task.ReasonDelay:
		if t.Slot != 0 && t.Origin != Inherited {
			return fmt.Sprintf("Due %s, moved to %s to spread load (jitter).", c.clock(t.Slot), c.clock(t.RunAt))
		}
		return fmt.Sprintf("Due %s, in %s.", c.clock(t.RunAt), span(t.RunAt-c.now))
	case task.ReasonBackoff:
		return fmt.Sprintf("%s. Next try in %s.", t.lastAttempt(), span(t.RunAt-c.now))
	case task.ReasonWindow:
		return fmt.Sprintf("%s runs only from %s to %s.", j.name, j.window.Start, j.window.End)
	case task.ReasonBreakerOpen, task.ReasonDownstreamLimit:
		return c.downstreamSentence(t, h)
	case task.ReasonRateLimit:
		who, rate := j.name, j.Rate
		switch h.scope {
		case task.ScopeTenant:
			who, rate = cmp.Or(t.Tenant, j.name), j.TenantRate
		case task.ScopeDownstream:
			who, rate = j.downstream.name, j.downstream.Rate
		default:
		}
		return fmt.Sprintf("%s is limited to %s in %s. Next in %s.", who, plural(rate.Count, "start", "starts"), task.Duration(rate.Per), span(h.until-c.now))
	case task.ReasonTenantLimit:
		return atMaximum(t.Tenant, c.limitsOf(t.flow.tenant).MaxRunning)
	case task.ReasonJobLimit:
		return atMaximum(j.name, j.MaxRunning)
	case task.ReasonLaneFull:
		return t.fullSentence(h)
	case task.ReasonBehind:
		return t.behindSentence()
	}
	if t.State == task.Running {
		return fmt.Sprintf("It has been running for %s.", span(c.now-t.StartedAt))
	}
	return fmt.Sprintf("It ended as %s at %s.", t.State, c.clock(t.FinishedAt))
}

func atMaximum(who string, most int) string {
	return fmt.Sprintf("%s is already running its maximum of %s.", who, plural(most, "task", "tasks"))
}

func (c *Core) pausedSentence(t *Task, scope task.Scope) string {
	pause := t.flow.tenant.pause
	switch scope {
	case task.ScopeLane:
		pause = t.lane.pause
	case task.ScopeJob:
		pause = t.job.pause
	case task.ScopeDownstream:
		pause = t.job.downstream.pause
	default:
	}
	text := fmt.Sprintf("%s%s %s has been paused since %s", strings.ToUpper(string(scope[:1])), scope[1:], pause.Name, c.clock(pause.Since))
	if pause.Until != 0 {
		text += ", until " + c.clock(pause.Until)
	}
	if pause.Note != "" {
		text += fmt.Sprintf(": %q", pause.Note)
	}
	return text + "."
}

func (c *Core) predecessorSentence(t *Task) string {
	switch p := c.blocker(t); {
	case p == nil:
		return "Its predecessors have just ended."
	case p.State == task.Running:
		return fmt.Sprintf("Waiting for %s, running for %s.", p.title(), span(c.now-p.StartedAt))
	default:
		return fmt.Sprintf("Waiting for %s, which is %s.", p.title(), p.State)
	}
}

func (t *Task) lastAttempt() string {
	outcome := "failed"
	if n := len(t.Attempts); n > 0 {
		switch t.Attempts[n-1].Class {
		case task.ClassUnavailable:
			return cmp.Or(t.job.Downstream, "What it depends on") + " was unavailable, so no attempt was spent"
		case task.ClassTimeout:
			outcome = "timed out"
		case task.ClassPanic:
			outcome = "panicked"
		case task.ClassInterrupted:
			outcome = "was interrupted"
		default:
		}
	}
	return fmt.Sprintf("Attempt %d of %d %s", t.Attempt, t.job.Retry.Attempts, outcome)
}

func (c *Core) downstreamSentence(t *Task, h hold) string {
	d, among, whose := t.job.downstream, t.job.downstream.throttles, ""
	if h.scope == task.ScopeTenant {
		among, whose = t.flow.tenant.throttles, " for "+t.Tenant
	}
	switch th := findThrottle(among, d, t.lane); {
	case th.hold(c.now, h.scope).reason == "":
		return atMaximum(d.name, d.MaxRunning)
	case th.limit > 0:
		return fmt.Sprintf("%s is overloaded, so it is held to %s at a time%s for now.", d.name, plural(th.limit, "task", "tasks"), whose)
	case h.until != 0:
		return fmt.Sprintf("Calls to %s%s keep failing. Holding until a trial at %s.", d.name, whose, c.clock(h.until))
	}
	return fmt.Sprintf("Calls to %s%s keep failing. Holding while a trial runs.", d.name, whose)
}

func (t *Task) fullSentence(h hold) string {
	switch l := t.lane; {
	case h.scope == task.ScopeJob:
		return fmt.Sprintf("Every replica that can run %s is busy.", t.Job)
	case l.inUse < l.capacity():
		return fmt.Sprintf("Next in line. It needs %d slots in %s, and %d of %d are busy.", t.Weight, l.name, l.inUse, l.capacity())
	case l.capacity() == 1:
		return fmt.Sprintf("The one slot in %s is busy. This task is next.", l.name)
	default:
		return fmt.Sprintf("All %d slots in %s are busy. This task is next.", l.capacity(), l.name)
	}
}

// behindSentence estimates the place in line, taking tenants to go in turn.
func (t *Task) behindSentence() string {
	l, higher, own := t.lane, 0, 0
	for p := task.High; p < t.Priority; p++ {
		higher += l.levels[p].ready
	}
	if t.queue == nil {
		return "It is about to be queued again."
	}
	mine := t.queue.tasks.entries[t.slot-1].key
	for i := range t.queue.tasks.entries {
		if t.queue.tasks.entries[i].key.less(&mine) {
			own++
		}
	}
	ahead, place := higher+own, t.queue.key()
	for q := range l.levels[t.Priority].queues() {
		if theirs := q.key(); q != t.queue {
			turns := own
			if !t.queue.parked && theirs.less(&place) {
				turns++
			}
			ahead += min(q.tasks.len(), turns)
		}
	}
	ahead = max(ahead, 1)
	text := "About " + plural(ahead, "task is", "tasks are") + " ahead"
	if higher > 0 {
		text += fmt.Sprintf(", %d with higher priority", higher)
	}
	if wait := min(float64(t.job.typical)*float64(ahead+1)/float64(l.capacity()), float64(task.MaxDelay)); wait >= float64(time.Second) {
		text += ". Roughly " + span(int64(wait))
	}
	return text + "."
}

// holders names the tenants that hold most of a lane.
func (l *lane) holders() string {
	held := map[string]int{}
	for t := range l.running.all() {
		held[cmp.Or(t.Tenant, "(no tenant)")] += int(t.Weight)
	}
	names := sortedKeys(held)
	slices.SortStableFunc(names, func(a, b string) int { return held[b] - held[a] })
	var parts []string
	for _, name := range names[:min(len(names), 3)] {
		parts = append(parts, fmt.Sprintf("%s holds %d", name, held[name]))
	}
	if len(parts) == 0 {
		return ""
	}
	return fmt.Sprintf("Of %d slots, %s.", l.capacity(), strings.Join(parts, ", "))
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
