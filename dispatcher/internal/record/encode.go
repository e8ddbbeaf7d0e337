package record

import (
	"encoding/binary"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
)

// The first byte of a key in the State space.
const (
	tagCursor  = 'c'
	tagKey     = 'k'
	tagControl = 'p'
	tagMemo    = 'm'
	tagDropped = 'd'
)

// Encoder gathers the operations of one commit. They are valid until Reset.
type Encoder struct {
	Ops []store.Op
	w   writer
	// keyAt and valueAt are where the operation being written starts in w.
	keyAt, valueAt int
}

// maxKept is the largest buffer that is kept for the next commit.
const maxKept = 8 << 20

// Reset empties the encoder.
func (e *Encoder) Reset() {
	clear(e.Ops)
	if e.Ops, e.w.buf = e.Ops[:0], e.w.buf[:0]; cap(e.w.buf) > maxKept {
		e.w.buf = nil
	}
}

func (e *Encoder) key() *writer {
	e.keyAt = len(e.w.buf)
	return &e.w
}

func (e *Encoder) stateKey(tag uint8, names ...string) {
	e.key().byte(tag)
	e.w.texts(names...)
}

func (e *Encoder) value() *writer {
	e.valueAt = len(e.w.buf)
	e.w.byte(version)
	return &e.w
}

// set ends an operation. If the buffer grows later, this one keeps the old array.
func (e *Encoder) set(space store.Space) {
	e.w.buf = binary.LittleEndian.AppendUint32(e.w.buf, checksum(e.w.buf[e.keyAt:e.valueAt], e.w.buf[e.valueAt:]))
	e.Ops = append(e.Ops, store.Op{Space: space, Key: e.w.buf[e.keyAt:e.valueAt], Value: e.w.buf[e.valueAt:]})
}

func (e *Encoder) remove(space store.Space) {
	e.Ops = append(e.Ops, store.Op{Space: space, Key: e.w.buf[e.keyAt:]})
}

// Changes adds everything in changes.
func (e *Encoder) Changes(changes *core.Changes) {
	for i := range changes.Tasks {
		if change := &changes.Tasks[i]; change.WriteSpec {
			e.Task(&change.Record)
		}
	}
	for _, id := range changes.Drops {
		e.key().id(id)
		e.remove(store.Tasks)
	}
	for i := range changes.Sheets {
		e.sheet(&changes.Sheets[i], changes.Tasks)
	}
	for _, sheet := range changes.Spent {
		e.key().sheetKey(sheet)
		e.remove(store.Statuses)
	}
	for name, value := range changes.Details {
		e.Detail(name, value)
	}
	e.State(changes)
}

// Task adds a whole task.
func (e *Encoder) Task(r *core.Record) {
	e.key().id(r.ID)
	e.value().task(r)
	e.set(store.Tasks)
}

// Detail adds a result or a chunk of log, or for nil its deletion.
func (e *Encoder) Detail(name core.DetailKey, value []byte) {
	e.key().rest(DetailKey(name))
	e.raw(store.Details, value)
}

func (e *Encoder) raw(space store.Space, value []byte) {
	if value == nil {
		e.remove(space)
		return
	}
	e.value().rest(value)
	e.set(space)
}

// Copy adds an operation that is encoded already.
func (e *Encoder) Copy(op store.Op) {
	e.key().rest(op.Key)
	e.valueAt = len(e.w.buf)
	e.w.rest(op.Value)
	e.Ops = append(e.Ops, store.Op{Space: op.Space, Key: e.w.buf[e.keyAt:e.valueAt], Value: e.w.buf[e.valueAt:]})
}

// State adds the changes to the State space.
func (e *Encoder) State(changes *core.Changes) {
	for i := range changes.Cursors {
		k := &changes.Cursors[i]
		if e.stateKey(tagCursor, k.Schedule, k.Tenant); k.Delete {
			e.remove(store.State)
			continue
		}
		w := e.value()
		w.uint(k.Fingerprint)
		w.int(k.Slot)
		w.int(k.PeriodEnd - k.Slot)
		w.int(k.DroppedAt)
		e.set(store.State)
	}
	for name, held := range changes.Keys {
		if e.stateKey(tagKey, name.Job, name.Tenant, name.Key); held == nil {
			e.remove(store.State)
			continue
		}
		w := e.value()
		w.id(held.ID)
		w.int(held.CreatedAt)
		w.byte(uint8(held.State))
		e.set(store.State)
	}
	for name, control := range changes.Controls {
		if e.stateKey(tagControl, string(name.Kind), string(name.Scope), name.Name, name.Lane, name.Tenant); control == nil {
			e.remove(store.State)
			continue
		}
		w := e.value()
		w.texts(control.Note, control.By)
		w.int(control.Since)
		w.int(control.Until)
		w.count(control.Limit)
		e.set(store.State)
	}
	for name, value := range changes.Memos {
		e.stateKey(tagMemo, name)
		e.raw(store.State, value)
	}
	if changes.Dropped != nil {
		e.stateKey(tagDropped)
		w := e.value()
		for _, n := range changes.Dropped[task.Succeeded:] {
			w.count(n)
		}
		e.set(store.State)
	}
}

// DetailKey returns the key of a result or a chunk of log.
func DetailKey(name core.DetailKey) []byte {
	return binary.BigEndian.AppendUint32(name.ID[:], name.Chunk)
}

// Detail reads a value of the Details space.
func Detail(key, value []byte) ([]byte, error) {
	var r reader
	r.open(key, value)
	return r.rest(), r.err
}
