package core_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

// model is the rules of a task's life, written the slow way: one list, searched for every question.
// Delayed and retrying tasks are Ready here, with a due time in the future.
type model struct {
	input    *core.Input
	now      int64
	tasks    []*item
	received int
	keys     []item // the accepted tasks that had an idempotency key
	controls []core.Control
	// workers maps each live worker to when it was last heard of.
	workers map[string]int64
}

type item struct {
	task.Request
	lane          string
	state         task.State
	stop          core.Stop
	created       int64
	expires       int64
	due, latest   int64 // the bounds of its due time, which meet once the core has drawn it
	attempts      int
	starts        uint32
	owner         string
	launched      bool
	parent, cause task.ID
	// seen is how many children its handler has been called for, and family how many it had when it ended.
	seen, family int
	refusedAt    int64
}

func (m *model) clone() model {
	c := *m
	c.keys, c.controls, c.tasks, c.workers = slices.Clone(m.keys), slices.Clone(m.controls), nil, map[string]int64{}
	for _, t := range m.tasks {
		c.tasks = append(c.tasks, new(*t))
	}
	return c
}

func (m *model) where(match func(*item) bool) (found []*item) {
	for _, t := range m.tasks {
		if match(t) {
			found = append(found, t)
		}
	}
	return found
}

func (m *model) find(id task.ID) *item {
	if i := slices.IndexFunc(m.tasks, func(t *item) bool { return t.ID == id }); i >= 0 {
		return m.tasks[i]
	}
	return nil
}

func (m *model) job(t *item) task.JobOptions { return m.input.Jobs[t.Job] }

func (m *model) control(kind core.ControlKind, scope task.Scope, name string) *core.Control {
	for i, c := range m.controls {
		if c.ControlKey == (core.ControlKey{Kind: kind, Scope: scope, Name: name}) && (c.Until == 0 || m.now < c.Until) {
			return &m.controls[i]
		}
	}
	return nil
}

func (m *model) capacity(lane string) int {
	if resize := m.control(core.KindResize, task.ScopeLane, lane); resize != nil {
		return resize.Limit
	}
	return m.input.Lanes[lane].Capacity
}

func (m *model) children(parent *item) []*item {
	return m.where(func(t *item) bool { return t.parent == parent.ID })
}

func live(t *item) bool   { return t.state.Live() }
func broken(t *item) bool { return t.state.Ended() && t.state != task.Succeeded }

func (m *model) predecessors(t *item, match func(*item) bool) []*item {
	if len(t.After) == 0 {
		return nil
	}
	return m.where(func(p *item) bool { return slices.Contains(t.After, p.ID) && match(p) })
}

func (m *model) orphaned(t *item) bool {
	parent := m.find(t.parent)
	return parent != nil && parent.state == task.Cancelled
}

func (m *model) depth(lane string, match func(*item) bool) int {
	return len(m.where(func(t *item) bool {
		distant := t.state == task.Ready && t.due > m.now && t.due-t.created > int64(time.Hour) && t.starts == 0
		return t.lane == lane && t.state.Waiting() && !distant && match(t)
	}))
}

func anyone(*item) bool { return true }

func sameScope(a *item, b *task.Request) bool { return a.Job == b.Job && a.Tenant == b.Tenant }

func (m *model) twin(r *task.Request) (id task.ID) {
	for _, t := range m.tasks {
		if r.UniqueKey != "" && t.UniqueKey == r.UniqueKey && sameScope(t, r) && live(t) {
			id = t.ID
		}
	}
	return id
}

func (m *model) keyHolder(r *task.Request) (id task.ID) {
	for _, k := range m.keys {
		if k.IdempotencyKey == r.IdempotencyKey && sameScope(&k, r) && m.now-k.created < int64(24*time.Hour) {
			id = k.ID
		}
	}
	return id
}

func (m *model) claim(t *item) {
	if t.IdempotencyKey != "" {
		m.keys = append(m.keys, *t)
	}
}

// submit returns the id and the error that the caller should get.
func (m *model) submit(r task.Request) (task.ID, task.Code) {
	if id := cmp.Or(m.keyHolder(&r), m.twin(&r)); !id.IsZero() {
		return id, ""
	}
	job := m.input.Jobs[r.Job]
	if r.Weight > m.capacity(job.Lane) {
		return task.ID{}, task.ErrInvalid
	}
	limits := m.input.Lanes[job.Lane]
	full := m.depth(job.Lane, anyone) >= limits.MaxDepth ||
		r.Tenant != "" && 10*m.depth(job.Lane, func(t *item) bool { return t.Tenant == r.Tenant }) >= 8*limits.MaxDepth
	full = full && r.OnFull != task.Overflow && time.Duration(r.Delay) <= time.Hour || m.crowded(job.Lane)
	t := m.add(r)
	if full {
		t.state = task.Rejected
		return t.ID, task.ErrFull
	}
	m.claim(t)
	return t.ID, ""
}

func (m *model) crowded(lane string) bool {
	return len(m.where(func(t *item) bool { return t.lane == lane && live(t) })) >= m.input.Lanes[lane].MaxTasks
}

func (m *model) add(r task.Request) *item {
	job := m.input.Jobs[r.Job]
	r.Priority, r.Weight = cmp.Or(r.Priority, job.Priority, task.Medium), cmp.Or(r.Weight, job.Weight, 1)
	t := &item{Request: r, lane: job.Lane, state: task.Ready, created: m.now}
	m.wait(t, time.Duration(r.Delay), time.Duration(r.Delay))
	if len(r.After) > 0 {
		t.state = task.Blocked
	}
	if r.ExpiresAfter != 0 {
		t.expires = t.due + int64(r.ExpiresAfter)
	}
	m.tasks = append(m.tasks, t)
	m.received++
	return t
}

func (m *model) wait(t *item, least, most time.Duration) {
	t.state, t.stop, t.due, t.latest = task.Ready, 0, m.now+int64(least), m.now+int64(most)
}

func (m *model) end(t *item, state task.State) {
	t.state, t.stop, t.family = state, 0, len(m.children(t))
}

func (m *model) finish(t *item, class task.Class) {
	retry := m.job(t).Retry
	if class != task.ClassUnavailable || t.stop != 0 {
		t.refusedAt = 0
	}
	children := m.children(t)
	switch {
	case t.stop == core.StopCancel:
		m.end(t, task.Cancelled)
	case class == 0 && (len(children) > t.seen || slices.ContainsFunc(children, live)):
		t.state, t.stop, t.seen, t.attempts = task.Blocked, 0, len(children), 0
	case class == 0:
		m.end(t, task.Succeeded)
	case t.stop == core.StopRequeue:
		m.giveBack(t)
	case class == task.ClassUnavailable:
		if t.refusedAt = cmp.Or(t.refusedAt, m.now); m.now-t.refusedAt >= int64(retry.GiveUpAfter) {
			m.end(t, task.Failed)
			return
		}
		t.attempts--
		m.wait(t, 1, retry.MaxBackoff)
	case class == task.ClassPermanent || t.attempts >= retry.Attempts:
		m.end(t, task.Failed)
	case class == task.ClassInterrupted && t.attempts == 1:
		t.state = task.Ready
	case class == task.ClassInterrupted:
		m.wait(t, 0, time.Second)
	default:
		full := min(retry.Backoff<<(t.attempts-1), retry.MaxBackoff)
		m.wait(t, full/2, full)
	}
}

// giveBack undoes a start.
func (m *model) giveBack(t *item) {
	if t.attempts--; t.stop == core.StopCancel {
		m.end(t, task.Cancelled)
	} else {
		t.state, t.stop = task.Ready, 0
	}
}

func (m *model) bury(worker string) {
	for _, t := range m.where(func(t *item) bool { return t.state == task.Running && t.owner == worker }) {
		if t.launched {
			m.finish(t, task.ClassInterrupted)
		} else {
			m.giveBack(t)
		}
	}
	delete(m.workers, worker)
}

// act reports whether the action is allowed.
func (m *model) act(action task.Action, t *item, force, backingOff bool) bool {
	switch {
	case action == task.Retry:
		return m.retry(t, force)
	case action == task.Cancel && t.state == task.Running:
		t.stop = core.StopCancel
	case action == task.Cancel && live(t):
		m.end(t, task.Cancelled)
	case action == task.Requeue && t.state == task.Running:
		t.stop = max(t.stop, core.StopRequeue)
	case action == task.Requeue && backingOff:
		m.wait(t, 0, 0)
	default:
		return action == task.Cancel && t.state == task.Cancelled
	}
	return true
}

func (m *model) retry(t *item, force bool) bool {
	if live(t) || t.state == task.Succeeded && !force || len(m.predecessors(t, broken)) > 0 || !m.revive(t) {
		return false
	}
	for _, child := range m.children(t) {
		m.retry(child, force)
	}
	return true
}

func (m *model) revive(t *item) bool {
	if m.orphaned(t) || !m.twin(&t.Request).IsZero() || t.state == task.Rejected && !m.keyHolder(&t.Request).IsZero() {
		return false
	}
	if t.state == task.Rejected {
		m.claim(t)
	}
	if len(m.children(t)) != t.family {
		t.seen = 0
	}
	if t.starts > 0 || t.due < m.now {
		m.wait(t, 0, 0)
	}
	t.state, t.attempts, t.expires, t.refusedAt, t.cause = task.Blocked, 0, 0, 0, task.ID{}
	if parent := m.find(t.parent); parent != nil && parent.state == task.Failed {
		m.revive(parent)
	}
	return true
}

// cascade applies the rules on time and on relatives until none changes anything.
func (m *model) cascade() {
	for _, t := range m.tasks {
		if t.state.Waiting() && t.seen == 0 && t.expires != 0 && t.expires <= m.now {
			m.end(t, task.Skipped)
		}
	}
	for changed := true; changed; {
		changed = false
		for _, t := range m.tasks {
			before := t.state
			m.reconsider(t)
			changed = changed || t.state != before
		}
	}
}

func (m *model) reconsider(t *item) {
	failed := m.predecessors(t, broken)
	waits := len(m.predecessors(t, live)) > 0 || t.seen > 0 && slices.ContainsFunc(m.children(t), live)
	switch {
	case live(t) && m.orphaned(t):
		m.act(task.Cancel, t, false, false)
	case t.state.Waiting() && len(failed) > 0:
		m.end(t, task.Skipped)
		t.cause = failed[0].ID
	case t.state.Waiting() && waits:
		t.state = task.Blocked
	case t.state == task.Blocked:
		t.state, t.due, t.latest = task.Ready, max(t.due, m.now), max(t.latest, m.now)
	case t.state != task.Skipped || m.find(t.cause) == nil:
	case len(failed) > 0:
		t.cause = failed[0].ID
	default:
		m.revive(t)
	}
}

// forget takes a task out of history. One that never succeeded keeps its dependents skipped for good.
func (m *model) forget(gone *item) {
	m.tasks = slices.DeleteFunc(m.tasks, func(t *item) bool { return t == gone })
	for _, t := range m.tasks {
		if broken(gone) && !t.cause.IsZero() && slices.Contains(t.After, gone.ID) {
			t.cause = gone.ID
		}
	}
}

func (m *model) needed(t *item) bool {
	return len(m.where(func(other *item) bool {
		return live(other) && (other == t || other.ID == t.parent || slices.Contains(other.After, t.ID))
	})) > 0
}
