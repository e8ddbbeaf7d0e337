package dispatcher

import (
	"context"
	"io"
	"slices"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/internal/record"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/backup"
)

// Export writes a backup of everything, as it stood at one moment, while the
// dispatcher runs. backup.Restore reads it into any kind of store.
func (d *Dispatcher) Export(ctx context.Context, to io.Writer) error {
	m := new(core.Copy)
	if err := d.call(ctx, m, patient); err != nil {
		return err
	}
	w := backup.NewWriter(to)
	c := copier{
		from: d.options.Store, all: &m.Changes, unsent: new(core.Changes),
		read: func(ctx context.Context, try func(context.Context) error) error { return try(ctx) },
		emit: func(ops []store.Op) error { return w.Add(ops...) },
	}
	if err := c.copy(ctx); err != nil {
		return err
	}
	return w.Close()
}

// rewrite writes a new generation of the store from memory, and switches to it.
func (j *journal) rewrite(ctx context.Context, b *batch) error {
	c := copier{
		from: j.term.d.options.Store, all: &b.changes, unsent: &b.replaces.changes,
		read: func(ctx context.Context, try func(context.Context) error) error { return j.persist(ctx, true, try) },
		emit: func(ops []store.Op) error { return j.send(ctx, store.Stage, ops) },
	}
	if err := j.send(ctx, store.Begin, nil); err != nil {
		return err
	}
	if err := c.copy(ctx); err != nil {
		return err
	}
	return j.send(ctx, store.Switch, nil)
}

// copier encodes every record. What only the store holds is read from it, where it still has that.
type copier struct {
	from store.Store
	// all is the core's records, and unsent a commit that never reached the store.
	all, unsent *core.Changes
	read        func(context.Context, func(context.Context) error) error
	emit        func([]store.Op) error

	encoder  record.Encoder
	payloads map[ID][]byte
}

// stageRecords is how many records are emitted at once, at most.
const stageRecords = 8192

func (c *copier) copy(ctx context.Context) error {
	c.payloads = map[ID][]byte{}
	for i := range c.unsent.Tasks {
		c.payloads[c.unsent.Tasks[i].ID] = c.unsent.Tasks[i].Payload
	}
	for tasks := range parts(c.all.Tasks, func(t *core.Change) int { return int(t.StoredBytes()) }) {
		if err := c.copyTasks(ctx, tasks); err != nil {
			return err
		}
	}
	var damaged map[string][]byte
	err := c.read(ctx, func(ctx context.Context) error {
		damaged = map[string][]byte{}
		return c.from.Load(ctx, store.Damaged, func(key, value []byte) error {
			damaged[string(key)] = value
			return nil
		})
	})
	if err != nil {
		return err
	}
	for key, value := range damaged {
		c.encoder.Copy(store.Op{Space: store.Damaged, Key: []byte(key), Value: value})
	}
	c.encoder.State(c.all)
	return c.flush()
}

func (c *copier) copyTasks(ctx context.Context, tasks []core.Change) error {
	var missing []core.Change
	var taskKeys, detailKeys [][]byte
	for _, change := range tasks {
		if change.Payload == nil {
			change.Payload = c.payloads[change.ID]
		}
		if change.Payload == nil && change.PayloadSize > 0 {
			missing, taskKeys = append(missing, change), append(taskKeys, change.ID[:])
		} else {
			c.encoder.Task(&change.Record)
		}
		for _, name := range change.Details() {
			if value := c.all.Details[name]; value != nil {
				c.encoder.Detail(name, value)
			} else if value = c.unsent.Details[name]; value != nil {
				c.encoder.Detail(name, value)
			} else {
				detailKeys = append(detailKeys, record.DetailKey(name))
			}
		}
	}
	var records, details [][]byte
	err := c.read(ctx, func(ctx context.Context) (err error) {
		if records, err = c.from.Get(ctx, store.Tasks, taskKeys...); err == nil {
			details, err = c.from.Get(ctx, store.Details, detailKeys...)
		}
		return err
	})
	if err != nil {
		return err
	}
	for i, change := range missing {
		if change.Payload, err = record.Payload(change.ID, records[i]); err != nil {
			change.Spec = new(*change.Spec)
			change.Flags |= core.PayloadLost
		}
		c.encoder.Task(&change.Record)
	}
	for i, value := range details {
		if value != nil {
			c.encoder.Copy(store.Op{Space: store.Details, Key: detailKeys[i], Value: value})
		}
	}
	return c.flush()
}

func (c *copier) flush() error {
	defer c.encoder.Reset()
	for ops := range slices.Chunk(c.encoder.Ops, stageRecords) {
		if err := c.emit(ops); err != nil {
			return err
		}
	}
	return nil
}
