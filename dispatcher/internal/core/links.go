package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/dispatcher/task"
)

// links ties a task to its relatives that are in memory.
type links struct {
	parent      *Task
	children    map[*Task]struct{}
	childStates task.Tally
	dependents  map[*Task]struct{}
	// needed counts its live dependents.
	needed int
	expiry timer
}

// chore is a step of a cascade.
type chore struct {
	task *Task
	// retry revives the task if it ended badly, and force however it ended. With neither it is reconsidered.
	retry, force bool
	// last follows the chores that retry the task's children.
	last bool
}

func (t *Task) linked() *links {
	if t.links == nil {
		t.links = new(links)
	}
	return t.links
}

// parent returns nil if it has none in memory.
func (t *Task) parent() *Task {
	if t.links == nil {
		return nil
	}
	return t.links.parent
}

func include(set *map[*Task]struct{}, t *Task) {
	if *set == nil {
		*set = map[*Task]struct{}{}
	}
	(*set)[t] = struct{}{}
}

// inOrder lists tasks in order of submission, so that cascades replay alike.
func inOrder(set map[*Task]struct{}) []*Task {
	if len(set) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(set), func(a, b *Task) int { return cmp.Compare(a.Seq, b.Seq) })
}

// link ties a task that has no state yet to its parent and predecessors.
func (c *Core) link(t *Task) {
	if t.Extra == NoExtra {
		return
	}
	if parent := c.tasks.get(t.Parent); parent != nil {
		t.linked().parent = parent
		include(&parent.linked().children, t)
	}
	for _, id := range t.After {
		t.linked()
		// A younger task of that id was spawned anew after the real predecessor left history.
		if p := c.tasks.get(id); p != nil && p.Seq < t.Seq {
			include(&p.linked().dependents, t)
		}
	}
}

// reclaim gives a parent that was spawned anew a child that outlived it in history.
func reclaim(parent, child *Task) {
	if child.Parent == parent.ID && child.linked().parent == nil {
		child.links.parent = parent
		include(&parent.linked().children, child)
		parent.links.childStates[child.State]++
	}
}

// unlink unties a task that is leaving history.
func (c *Core) unlink(t *Task) {
	if t.links == nil {
		return
	}
	if parent := t.links.parent; parent != nil {
		delete(parent.links.children, t)
	}
	for child := range t.links.children {
		child.links.parent = nil
	}
	if t.State != task.Succeeded {
		// It can never succeed now, so no other predecessor's retry may revive them.
		for _, dependent := range inOrder(t.links.dependents) {
			if !dependent.Cause.IsZero() {
				c.blame(dependent, t)
			}
		}
	}
	for _, id := range t.After {
		if p := c.tasks.get(id); p != nil && p.links != nil {
			delete(p.links.dependents, t)
		}
	}
	t.links = nil
}

// predecessors yields those that t is tied to.
func (c *Core) predecessors(t *Task, visit func(*Task) bool) {
	for _, id := range t.After {
		if p := c.tasks.get(id); p != nil && p.links != nil {
			if _, tied := p.links.dependents[t]; tied && !visit(p) {
				return
			}
		}
	}
}

// keepPredecessors keeps them in history while t is live, so that it can read their results.
func (c *Core) keepPredecessors(t *Task, n int) {
	c.predecessors(t, func(p *Task) bool {
		if p.links.needed += n; p.links.needed == 0 && p.State.Ended() {
			c.refile(p)
		}
		return true
	})
}

// kept reports whether a live relative needs t to stay in history.
func (t *Task) kept() bool {
	return t.links != nil && (t.links.needed > 0 || t.links.parent != nil && t.links.parent.State.Live())
}

// servesRetry reports whether t's parent or one of its dependents has not succeeded.
func (t *Task) servesRetry() bool {
	if t.links == nil {
		return false
	}
	for dependent := range t.links.dependents {
		if dependent.State != task.Succeeded {
			return true
		}
	}
	return t.links.parent != nil && t.links.parent.State != task.Succeeded
}

// related reports whether a relative's retry may revive t, which then needs its payload at hand.
func (t *Task) related() bool {
	return t.links != nil && (t.links.parent != nil || len(t.links.children) > 0 || len(t.After) > 0)
}

func (t *Task) family() task.Children {
	if t.links == nil || !t.State.Live() {
		return t.Children
	}
	states := &t.links.childStates
	return task.Children{
		Total:     len(t.links.children),
		Succeeded: states[task.Succeeded],
		Failed:    states[task.Failed] + states[task.Cancelled] + states[task.Rejected] + states[task.Skipped],
	}
}

func (t *Task) liveChildren() int {
	family := t.family()
	return family.Total - family.Succeeded - family.Failed
}

func (t *Task) awaitsChildren() bool {
	return t.Reported > 0 && (t.liveChildren() > 0 || t.Flags&RetriesChildren != 0)
}

// unmet returns a predecessor that ended badly, or else one that is still live.
func (c *Core) unmet(t *Task) (found *Task) {
	if t.Flags&FollowUp != 0 {
		return nil
	}
	c.predecessors(t, func(p *Task) bool {
		if p.State != task.Succeeded && (found == nil || p.State.Ended()) {
			found = p
		}
		return found == nil || !found.State.Ended()
	})
	return found
}

// tellRelatives has those who depend on t look at it again.
func (c *Core) tellRelatives(t *Task) {
	if t.links == nil {
		return
	}
	for _, dependent := range inOrder(t.links.dependents) {
		c.chores.push(chore{task: dependent})
	}
	if t.State.Ended() {
		for _, child := range t.children() {
			c.chores.push(chore{task: child})
		}
	}
	if parent := t.links.parent; parent != nil && parent.State.Waiting() && (parent.State == task.Blocked) != parent.awaitsChildren() {
		c.chores.push(chore{task: parent})
	}
}

func (c *Core) stepChores() {
	for n := 0; n < slice && c.chores.len() > 0; n++ {
		switch next := c.chores.pop(); {
		case next.task.marks&gone != 0:
		case next.last:
			if next.task.State.Live() {
				c.editSpec(next.task).Flags &^= RetriesChildren | ForcesChildren
				c.reconsider(next.task)
			}
		case !next.retry:
			c.reconsider(next.task)
		case next.task.Stop == StopCancel:
			// Its handler has yet to return, and it would end as cancelled after the retry had passed.
			next.task.Stop = StopRequeue
			c.touch(next.task)
		case next.task.State.Ended() && (next.force || next.task.State != task.Succeeded):
			// One that cannot run again stays as it ended, and its parent is told so.
			_ = c.retry(next.task, nil, next.force)
		}
	}
}

// reconsider brings a task in line with its relatives. It may be called at any time.
func (c *Core) reconsider(t *Task) {
	switch {
	case t.State.Live() && t.parent() != nil && t.parent().State == task.Cancelled:
		c.cancel(t, fmt.Sprintf("its parent %s was cancelled", t.Parent))
	case t.State == task.Blocked:
		c.unblock(t)
	case t.State.Waiting() && (c.unmet(t) != nil || t.awaitsChildren()):
		// What it had waited for was retried.
		c.move(t, task.Blocked)
		c.unblock(t)
	case t.State == task.Skipped && c.tasks.get(t.Cause) != nil:
		if p := c.unmet(t); p != nil && p.State.Ended() {
			c.blame(t, p)
		} else {
			// If its key has been taken since, it stays skipped. A retry that it was holding is still owed.
			_ = c.revive(t, revival{flags: t.Flags & (RetriesChildren | ForcesChildren)})
		}
	}
	if t.State.Ended() && !t.kept() {
		c.refile(t)
	}
}

func (c *Core) unblock(t *Task) {
	p := c.unmet(t)
	switch {
	case p != nil && p.State.Ended():
		c.blame(t, p)
		c.end(t, task.Skipped, t.Error)
	case t.marks&holdsRetry != 0:
		c.resumeRetry(t)
	case p == nil && c.aheadInLine(t) == nil && !t.awaitsChildren():
		if t.CreatedAt != c.now { // it has waited, and is due only now
			t.RunAt = max(t.RunAt, c.now)
		}
		c.release(t)
	}
}

func (c *Core) blame(t, predecessor *Task) {
	if t.Cause == predecessor.ID {
		return
	}
	ending := "was " + predecessor.State.String()
	if predecessor.State == task.Failed {
		ending = "failed"
	}
	trail := t.editTrail()
	trail.Cause, trail.Error = predecessor.ID, fmt.Sprintf("its predecessor %s (%s) %s", predecessor.title(), predecessor.ID, ending)
	if !predecessor.Cause.IsZero() {
		// Name the task that began it, which is the one to retry.
		trail.Error = predecessor.Error
	}
	c.touch(t)
}

func (t *Task) title() string { return cmp.Or(t.Step, t.Job) }

func (t *Task) children() []*Task {
	if t.links == nil {
		return nil
	}
	return inOrder(t.links.children)
}
