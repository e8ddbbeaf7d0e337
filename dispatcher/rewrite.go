package dispatcher

import (
	"context"
	"slices"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/internal/record"
	"github.com/weir/weir/dispatcher/store"
)

// A rewrite is sent in stages of about this size.
const (
	stageRecords = 2048
	stageBytes   = 4 << 20
)

// rewrite writes a new generation of the store from memory, and switches to it.
// What only the store held is copied from the old one, where that still has it.
func (j *journal) rewrite(ctx context.Context, b *batch) error {
	if err := j.send(ctx, store.Begin, nil); err != nil {
		return err
	}
	unsent := map[ID][]byte{}
	for i := range b.replaces.changes.Tasks {
		change := &b.replaces.changes.Tasks[i]
		unsent[change.ID] = change.Payload
	}
	for tasks := b.changes.Tasks; len(tasks) > 0; {
		n := 0
		for size := int64(0); n < len(tasks) && n < stageRecords && size < stageBytes; n++ {
			size += tasks[n].StoredBytes()
		}
		if err := j.stageTasks(ctx, b, tasks[:n], unsent); err != nil {
			return err
		}
		tasks = tasks[n:]
	}
	j.encoder.State(&b.changes)
	if err := j.stage(ctx); err != nil {
		return err
	}
	err := j.persist(ctx, func(ctx context.Context) error {
		j.encoder.Reset()
		seen := map[string]bool{}
		return j.term.d.options.Store.Load(ctx, store.Damaged, func(key, value []byte) error {
			if !seen[string(key)] {
				seen[string(key)] = true
				j.encoder.Copy(store.Op{Space: store.Damaged, Key: key, Value: value})
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	return j.send(ctx, store.Switch, j.encoder.Ops)
}

func (j *journal) stageTasks(ctx context.Context, b *batch, tasks []core.Change, unsent map[ID][]byte) error {
	var missing []core.Change
	var taskKeys, detailKeys [][]byte
	for _, change := range tasks {
		if !change.WriteSpec {
			continue
		}
		if change.Payload == nil {
			change.Payload = unsent[change.ID]
		}
		if change.Payload == nil && change.PayloadSize > 0 {
			missing, taskKeys = append(missing, change), append(taskKeys, change.ID[:])
		} else {
			j.encoder.Task(&change)
		}
		for _, name := range change.Details() {
			if value := b.detail(name); value != nil {
				j.encoder.Detail(name, value)
			} else {
				detailKeys = append(detailKeys, record.DetailKey(name))
			}
		}
	}
	var records, details [][]byte
	err := j.persist(ctx, func(ctx context.Context) (err error) {
		from := j.term.d.options.Store
		if records, err = from.Get(ctx, store.Tasks, taskKeys...); err == nil {
			details, err = from.Get(ctx, store.Details, detailKeys...)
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
		j.encoder.Task(&change)
	}
	for i, value := range details {
		if value != nil {
			j.encoder.Copy(store.Op{Space: store.Details, Key: detailKeys[i], Value: value})
		}
	}
	return j.stage(ctx)
}

// detail returns a result or a chunk of log that has not reached the store, or nil.
func (b *batch) detail(name core.DetailKey) []byte {
	if value := b.changes.Details[name]; value != nil {
		return value
	}
	return b.replaces.changes.Details[name]
}

func (j *journal) stage(ctx context.Context) error {
	defer j.encoder.Reset()
	for ops := range slices.Chunk(j.encoder.Ops, 4*stageRecords) {
		if err := j.send(ctx, store.Stage, ops); err != nil {
			return err
		}
	}
	return nil
}
