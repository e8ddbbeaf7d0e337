package core

import (
	"math"
	"slices"

	"github.com/weir/weir/dispatcher/task"
)

// Changes is what one commit must store, and what may happen once it has. In
// each map a nil value deletes. The core changes none of it afterwards.
type Changes struct {
	Tasks    []Change
	Drops    []task.ID
	Sheets   []NewSheet
	Spent    []*Sheet // to delete
	Details  map[DetailKey][]byte
	Cursors  []CursorChange
	Keys     map[KeyName]*Key
	Controls map[ControlKey]*Control
	Memos    map[string][]byte
	// Dropped counts all the tasks that have left history, if that has changed.
	Dropped *task.Tally

	Starts []Start
	Halts  []Halt
	// Totals is the count of tasks with these changes made.
	Totals task.Totals
}

// Change is a task that changed. A Spec is stored together with the payload and
// the Status of that moment; a Status on a Sheet overrides it.
type Change struct {
	Snapshot
	WriteSpec bool
}

// CursorChange is a cursor to store or delete.
type CursorChange struct {
	Cursor
	Delete bool
}

// DetailKey names a result, or a chunk of a log.
type DetailKey struct {
	ID    task.ID
	Chunk uint32
}

// ResultKey names a task's result.
func ResultKey(id task.ID) DetailKey { return DetailKey{id, math.MaxUint32} }

// LogKey names a chunk of a task's log.
func LogKey(id task.ID, chunk uint32) DetailKey { return DetailKey{id, chunk} }

// Details names all that a task has in the store besides itself: its log, in order, and its result.
func (r *Record) Details() []DetailKey {
	var names []DetailKey
	for _, span := range r.Logs {
		for chunk := span.From; chunk < span.To; chunk++ {
			names = append(names, LogKey(r.ID, chunk))
		}
	}
	if r.ResultSize > 0 {
		names = append(names, ResultKey(r.ID))
	}
	return names
}

// pending is what has changed since Changes were last taken.
type pending struct {
	tasks    []*Task
	drops    []task.ID
	spent    []*Sheet
	cursors  []*cursor
	details  map[DetailKey][]byte
	keys     map[KeyName]*Key
	controls map[ControlKey]*Control
	memos    map[string][]byte
	dropped  bool
	starts   []Start
	halts    []Halt
	bytes    int
	// watched says that someone wants to hear of every move, even one that need not be stored.
	watched bool
}

// A commit is kept to about this many records and bytes.
const (
	commitRecords = 8192
	commitBytes   = 4 << 20
)

func put[K comparable, V any](m *map[K]V, k K, v V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[k] = v
}

func (p *pending) detail(k DetailKey, value []byte) {
	put(&p.details, k, value)
	p.bytes += len(value)
}

func (p *pending) key(name KeyName, held *Key) {
	if held != nil {
		held = new(*held)
	}
	put(&p.keys, name, held)
}

func (p *pending) control(name ControlKey, record *Control) { put(&p.controls, name, record) }

func (p *pending) records() int {
	return len(p.tasks) + len(p.cursors) + len(p.details) + len(p.keys) + len(p.controls) + len(p.memos)
}

func (c *Core) touch(t *Task) {
	if t.marks&dirty == 0 {
		t.marks |= dirty
		c.pending.tasks = append(c.pending.tasks, t)
		if t.marks&specDirty != 0 {
			c.pending.bytes += len(t.Payload)
		}
	}
}

// SetWatched says whether Changes must show tasks that only came due.
func (c *Core) SetWatched(watched bool) { c.pending.watched = watched }

// Dirty reports whether memory is ahead of the Changes taken so far.
func (c *Core) Dirty() bool { return c.pending.records() > 0 }

// Untidy reports whether Take would drop something from history.
func (c *Core) Untidy() bool { return c.chores.len() == 0 && c.surplus() != nil }

// Saturated reports whether a full commit's worth is waiting to be taken. Big
// work pauses until it is, and so should new commands.
func (c *Core) Saturated() bool {
	return c.pending.records() >= commitRecords || c.pending.bytes >= commitBytes
}

// Take moves what has changed into out, reusing its slices.
func (c *Core) Take(out *Changes) {
	p := &c.pending
	c.trim()
	clear(out.Tasks)
	clear(out.Starts)
	clear(out.Sheets)
	clear(out.Spent)
	spareStarts, spareSpent := out.Starts[:0], out.Spent[:0]
	*out = Changes{
		Tasks: out.Tasks[:0], Drops: append(out.Drops[:0], p.drops...), Sheets: out.Sheets[:0], Details: p.details, Keys: p.keys,
		Controls: p.controls, Memos: p.memos, Starts: p.starts, Halts: p.halts, Totals: c.Totals(),
	}
	sheets := sheeter{c: c, out: out}
	for _, t := range p.tasks {
		change := Change{Snapshot: c.snapshot(t), WriteSpec: t.marks&specDirty != 0}
		if !change.WriteSpec || t.sheet != nil {
			sheets.add(t)
		}
		t.marks &^= dirty | specDirty
		if t.State.Ended() && !t.related() {
			t.Payload = nil
		}
		out.Tasks = append(out.Tasks, change)
	}
	for _, k := range p.cursors {
		k.dirty = false
		out.Cursors = append(out.Cursors, CursorChange{k.Cursor, !k.stored})
		c.schedules.discardIfUnused(k)
	}
	if p.dropped {
		out.Dropped = new(c.dropped)
	}
	out.Spent = p.spent
	clear(p.tasks)
	*p = pending{tasks: p.tasks[:0], drops: p.drops[:0], spent: spareSpent, starts: spareStarts, watched: p.watched}
}

// TakeAll is Take for a store that must be written from nothing: out holds every
// record. Payloads and details that memory lacks are for the caller to copy.
func (c *Core) TakeAll(out *Changes) {
	c.Take(out)
	fresh := out.Tasks
	c.copyAll(out)
	payloads := make(map[task.ID][]byte, len(fresh))
	for _, change := range fresh {
		payloads[change.ID] = change.Payload
	}
	for i := range out.Tasks {
		if change := &out.Tasks[i]; change.Payload == nil {
			change.Payload = payloads[change.ID]
		}
	}
	for t := c.newest; t != nil; t = t.older {
		t.sheet = nil
	}
}

// Copy reads every record, newest task first, and changes nothing. Payloads and
// details that memory lacks are for the caller to fetch.
type Copy struct{ Changes Changes }

func (m *Copy) apply(c *Core) bool {
	c.copyAll(&m.Changes)
	return true
}

func (c *Core) copyAll(out *Changes) {
	out.Tasks, out.Drops, out.Sheets, out.Spent, out.Cursors = make([]Change, 0, c.tasks.len), nil, nil, nil, nil
	out.Keys, out.Controls, out.Memos, out.Dropped = nil, nil, nil, new(c.dropped)
	for t := c.newest; t != nil; t = t.older {
		out.Tasks = append(out.Tasks, Change{Snapshot: c.snapshot(t), WriteSpec: true})
	}
	for _, k := range c.schedules.all {
		if k.stored {
			out.Cursors = append(out.Cursors, CursorChange{Cursor: k.Cursor})
		}
	}
	for name, held := range c.keys.byName {
		if held.State != 0 {
			put(&out.Keys, name, new(*held))
		}
	}
	for name, held := range c.controls {
		put(&out.Controls, name, new(held.Control))
	}
	for _, d := range c.downstreams {
		for _, th := range d.allThrottles() {
			record := th.record()
			put(&out.Controls, record.ControlKey, record)
		}
	}
	for name, value := range c.memos {
		put(&out.Memos, name, value)
	}
}

const (
	maxMemos    = 10_000
	maxMemoSize = 1 << 20
)

// Memo stores or reads a small value for a part that runs beside the dispatcher.
type Memo struct {
	Key string
	// Set stores Value, or forgets the key if that is empty. Without Set, Value is the answer.
	Set   bool
	Value []byte
	// Swap sets only if the key still holds Old, or holds Value already.
	Swap bool
	Old  []byte
	Err  *task.Error
}

func (m *Memo) apply(c *Core) bool {
	_, known := c.memos[m.Key]
	switch {
	case !m.Set:
		m.Value = c.memos[m.Key]
	case m.Swap && !slices.Equal(c.memos[m.Key], m.Old) && !slices.Equal(c.memos[m.Key], m.Value):
		m.Err = task.Errorf(task.ErrConflict, "the value of %.80q has changed", m.Key)
	case len(m.Value) == 0:
		delete(c.memos, m.Key)
		put(&c.pending.memos, m.Key, nil)
	case len(m.Key) > 4*task.MaxName || len(m.Value) > maxMemoSize || !known && len(c.memos) >= maxMemos:
		m.Err = task.Errorf(task.ErrTooLarge, "at most %d values of 1 MiB can be remembered, under keys of %d bytes", maxMemos, 4*task.MaxName)
	default:
		c.memos[m.Key] = m.Value
		put(&c.pending.memos, m.Key, m.Value)
		c.pending.bytes += len(m.Value)
	}
	return true
}
