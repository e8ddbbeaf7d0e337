package record

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
)

// Damage is a record that could not be used.
type Damage struct {
	store.Op
	Err error
}

// Name says which record it is.
func (d Damage) Name() string {
	if d.Space == store.Tasks && len(d.Key) == len(task.ID{}) {
		return "task " + task.ID(d.Key).String()
	}
	return fmt.Sprintf("record %.80q", d.Key)
}

// SetAside returns the operations that move the record to the Damaged space.
func (d Damage) SetAside() []store.Op {
	ops := []store.Op{{Space: d.Space, Key: d.Key}}
	if len(d.Value) > 0 {
		ops = append(ops, store.Op{Space: store.Damaged, Key: slices.Concat([]byte{byte(d.Space)}, d.Key), Value: d.Value})
	}
	return ops
}

type loader struct {
	reader
	into      *core.Restorer
	occasions map[core.Occasion]*core.Occasion
	spec      core.Spec
	damage    []Damage
	seen      map[string]bool
	sheets    map[string]bool
	rows      map[uint64]*row // by Seq
}

// Load reads a whole store into a restorer, and returns the records that it had to leave out.
func Load(ctx context.Context, from store.Store, into *core.Restorer) ([]Damage, error) {
	l := &loader{into: into, occasions: map[core.Occasion]*core.Occasion{}, seen: map[string]bool{}, sheets: map[string]bool{}, rows: map[uint64]*row{}}
	l.names = map[string]string{}
	for _, part := range []struct {
		space store.Space
		read  func(key, value []byte)
	}{{store.Statuses, l.loadSheet}, {store.Tasks, l.loadTask}, {store.State, l.loadState}} {
		err := from.Load(ctx, part.space, func(key, value []byte) error {
			l.open(key, value)
			part.read(key, value)
			l.note(part.space, key, value)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	// If setting aside is cut short, a sheet must still be there to say which tasks it took with it.
	slices.SortStableFunc(l.damage, func(a, b Damage) int { return cmp.Compare(a.Space, b.Space) })
	return l.damage, nil
}

func (l *loader) note(space store.Space, key, value []byte) {
	if l.err == nil {
		return
	}
	if name := string(rune(space)) + string(key); !l.seen[name] {
		l.seen[name] = true
		l.damage = append(l.damage, Damage{store.Op{Space: space, Key: key, Value: value}, l.err})
	}
}

func (l *loader) loadTask(key, _ []byte) {
	if len(key) != len(task.ID{}) {
		l.fail()
		return
	}
	status, payload := l.task(&l.spec, l.occasions)
	l.spec.ID = task.ID(key)
	var sheet *core.Sheet
	if last := l.rows[l.spec.Seq]; last != nil && l.err == nil {
		// A task whose status is lost may already have run, so it is set aside whole.
		status, sheet, l.err = last.status, last.sheet, last.err
	}
	if l.err != nil {
		l.into.Unread(l.spec.ID)
		return
	}
	// A copy lets the rest of the value, and the page that it came in, be freed.
	l.into.Task(&l.spec, status, bytes.Clone(payload), sheet)
}

func (l *loader) loadState(key, _ []byte) {
	name := reader{buf: key, names: l.names}
	var add func()
	switch name.byte() {
	case tagCursor:
		k := core.Cursor{Schedule: name.name(), Tenant: name.name(), Fingerprint: l.uint(), Slot: l.int()}
		k.PeriodEnd, k.DroppedAt = k.Slot+l.int(), l.int()
		add = func() { l.into.Cursor(k) }
	case tagKey:
		held := core.Key{Job: name.name(), Tenant: name.name(), Key: name.text(),
			ID: l.id(), CreatedAt: l.int(), State: task.State(l.byte())}
		add = func() { l.into.Key(held) }
	case tagControl:
		control := core.Control{Note: l.text(), By: l.text(), Since: l.int(), Until: l.int(), Limit: int(min(l.uint(), task.MaxCapacity)),
			ControlKey: core.ControlKey{
				Kind: core.ControlKind(name.text()), Scope: task.Scope(name.text()), Name: name.text(), Lane: name.text(), Tenant: name.text(),
			}}
		add = func() { l.into.Control(control) }
	case tagMemo:
		memo, value := name.text(), bytes.Clone(l.rest())
		add = func() { l.into.Memo(memo, value) }
	case tagDropped:
		var tally task.Tally
		for state := task.Succeeded; state <= task.Skipped; state++ {
			tally[state] = int(l.uint())
		}
		add = func() { l.into.Dropped(tally) }
	}
	if add == nil || name.err != nil {
		l.fail()
	} else if l.err == nil {
		add()
	}
}
