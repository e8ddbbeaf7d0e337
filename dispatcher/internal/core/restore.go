package core

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/dispatcher/task"
)

// Restorer builds a core from stored records, given in any order.
// A record given twice counts once, but for a Sheet.
type Restorer struct {
	c        *Core
	config   *Config
	tasks    []*Task
	sheets   []*Sheet
	unread   map[task.ID]bool
	keys     map[KeyName]*Key
	controls map[ControlKey]Control
}

// NewRestorer starts from an empty store.
func NewRestorer(config *Config, now int64, sources Sources) *Restorer {
	return &Restorer{config: config, keys: map[KeyName]*Key{}, controls: map[ControlKey]Control{}, c: &Core{
		config: config, now: now, newID: sources.NewID, random: sources.Random, store: task.StoreStats{Reachable: true},
		jobs: map[string]*job{}, downstreams: map[string]*downstream{},
		tenants: map[string]*tenant{}, workers: map[string]*worker{}, controls: map[ControlKey]*control{},
		unique: map[KeyName]*Task{}, keys: keys{byName: map[KeyName]*Key{}}, memos: map[string][]byte{},
		schedules: schedules{byName: map[CursorName]*cursor{}},
	}}
}

// Task adds a task. sheet is the one that its status came from, if any.
func (r *Restorer) Task(spec *Spec, status Status, payload []byte, sheet *Sheet) {
	if r.c.tasks.get(spec.ID) != nil {
		return
	}
	t := newTask(spec, payload)
	if t.Status = status; sheet != nil {
		t.joinSheet(sheet)
	}
	r.c.tasks.add(t)
	r.tasks = append(r.tasks, t)
}

// Sheet adds a sheet.
func (r *Restorer) Sheet(sheet *Sheet) {
	r.sheets = append(r.sheets, sheet)
	r.c.sheets, r.c.seq = max(r.c.sheets, sheet.Number), max(r.c.seq, slices.Max(sheet.Tasks))
}

// Unread names a task that is left out. Those that wait for it are skipped.
func (r *Restorer) Unread(id task.ID) { put(&r.unread, id, true) }

// Cursor adds a schedule's cursor.
func (r *Restorer) Cursor(stored Cursor) {
	k := r.c.schedules.cursor(stored.CursorName)
	k.Cursor, k.stored = stored, true
}

// Key adds an idempotency key that has outlived its task.
func (r *Restorer) Key(held Key) { r.keys[held.KeyName] = &held }

// Control adds a pause, a resize or a throttle.
func (r *Restorer) Control(record Control) { r.controls[record.ControlKey] = record }

// Memo adds a remembered value.
func (r *Restorer) Memo(key string, value []byte) { r.c.memos[key] = value }

// Dropped sets the count of tasks that have left history.
func (r *Restorer) Dropped(tally task.Tally) { r.c.dropped = tally }

// Core returns the core. Tasks that were running keep their permits until their
// workers say Hello, are buried, or stay silent too long.
func (r *Restorer) Core() *Core {
	c := r.c
	c.Configure(c.now, r.config)
	for _, held := range slices.SortedFunc(maps.Values(r.keys), func(a, b *Key) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) }) {
		c.keys.add(held)
	}

	c.pending.spent = slices.DeleteFunc(r.sheets, func(sheet *Sheet) bool { return sheet.current > 0 })
	sortTasks(r.tasks, func(t *Task) int64 { return int64(t.Seq) })
	var ended, parents, behind []*Task
	for _, t := range r.tasks {
		c.restore(t)
		switch {
		case t.State.Ended():
			ended = append(ended, t)
		case t.State != task.Blocked:
			c.resume(t)
		case t.Reported > 0 && t.Flags&RetriesChildren == 0:
			parents = append(parents, t)
		default:
			behind = append(behind, t)
		}
	}
	// The head of a line is whichever task was let go, not the oldest.
	for _, t := range slices.Concat(parents, behind) {
		c.resume(t)
	}
	sortTasks(ended, func(t *Task) int64 { return t.FinishedAt })
	for _, t := range ended {
		if c.enter(t); !t.related() {
			t.Payload = nil
		}
		if t.State == task.Succeeded && t.StartedAt != 0 {
			t.job.typical = average(t.job.typical, max(1, t.FinishedAt-t.StartedAt))
		}
	}
	for _, t := range r.tasks {
		if t.Flags&RetriesChildren != 0 && t.State.Live() {
			c.resumeRetry(t)
		}
		if t.State == task.Blocked || t.links != nil && (t.State.Live() || !t.Cause.IsZero()) {
			c.chores.push(chore{task: t})
		}
	}
	for _, t := range behind {
		if i := slices.IndexFunc(t.After, func(id task.ID) bool { return r.unread[id] }); i >= 0 {
			c.end(t, task.Skipped, "the record of its predecessor "+t.After[i].String()+" could not be read")
		}
	}
	for _, record := range r.controls {
		c.restoreControl(record)
	}
	c.liftUnused()
	for _, l := range c.lanes {
		c.resizeLane(l)
	}
	return c
}

// sortTasks sorts on keys read once, since chasing a million pointers for each comparison is slow.
func sortTasks(tasks []*Task, by func(*Task) int64) {
	type keyed struct {
		key  int64
		task *Task
	}
	pairs := make([]keyed, len(tasks))
	for i, t := range tasks {
		pairs[i] = keyed{by(t), t}
	}
	slices.SortFunc(pairs, func(a, b keyed) int {
		if a.key == b.key {
			return cmp.Compare(a.task.Seq, b.task.Seq)
		}
		return cmp.Compare(a.key, b.key)
	})
	for i := range pairs {
		tasks[i] = pairs[i].task
	}
}

// restore makes a task known, and replays its part in keys and rates.
func (c *Core) restore(t *Task) {
	j := c.job(t.Job)
	t.job, t.lane = j, cmp.Or(c.lane(t.Lane), j.lane)
	t.Lane, c.seq = t.lane.name, max(c.seq, t.Seq)
	c.remember(t)
	c.link(t)
	if t.State == task.Rejected {
		return
	}
	c.keys.claim(c, t)
	if tally := c.schedules.tallies[t.Schedule]; tally != nil && t.Origin <= Concurrent {
		tally.lastSlot = max(tally.lastSlot, t.Slot)
	}
	if c.now-t.CreatedAt < int64(j.SubmitRate.Per) && t.Schedule == "" && t.Parent.IsZero() {
		c.tenant(t.Tenant).noteSubmission(j, t.CreatedAt)
	}
	j.pace.last = max(j.pace.last, t.StartedAt)
	if j.downstream != nil {
		j.downstream.pace.last = max(j.downstream.pace.last, t.StartedAt)
	}
	if !j.TenantRate.IsZero() && c.now-t.StartedAt < gap(j.TenantRate) {
		starts := &c.tenant(t.Tenant).ratesOf(j).starts
		starts.last = max(starts.last, t.StartedAt)
	}
}

func (c *Core) resume(t *Task) {
	c.activate(t)
	c.enter(t)
	if t.State == task.Running {
		c.occupy(t, c.worker(t.Owner))
		t.run.launched = true
		t.lane.inUse += int(t.Weight)
	}
}

func (c *Core) restoreControl(record Control) {
	if record.Kind != KindThrottle {
		c.setControl(record.ControlKey, &record)
		return
	}
	d, l := c.downstreams[record.Name], c.lane(record.Lane)
	if d == nil || l == nil {
		c.pending.control(record.ControlKey, nil)
		return
	}
	var owner *tenant
	if record.Tenant != "" {
		owner = c.tenant(record.Tenant)
	}
	th := c.throttle(d, l, owner)
	th.limit, th.since, th.probeAt, th.cause = record.Limit, record.Since, record.Until, record.Note
}
