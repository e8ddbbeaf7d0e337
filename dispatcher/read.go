package dispatcher

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/internal/record"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
)

// Get returns a task, with its payload and result.
func (d *Dispatcher) Get(ctx context.Context, id ID) (Task, error) {
	answer, err := d.find(ctx, id)
	if err != nil {
		return Task{}, err
	}
	return d.whole(ctx, answer)
}

func (d *Dispatcher) find(ctx context.Context, id ID) (*core.Answer, error) {
	m := &core.Get{IDs: []ID{id}}
	if err := d.call(ctx, m, repeatable); err != nil {
		return nil, err
	}
	return &m.Answers[0], refusal(m.Answers[0].Err)
}

// List returns a page of tasks, newest first.
func (d *Dispatcher) List(ctx context.Context, query Query) (task.Page, error) {
	if query.Limit = cmp.Or(query.Limit, 100); query.Limit < 1 || query.Limit > task.MaxBatch {
		return task.Page{}, task.Errorf(ErrInvalid, "limit %d is not between 1 and %d", query.Limit, task.MaxBatch)
	}
	m := &core.List{Query: query}
	if err := d.call(ctx, m, patient|readOnly); err != nil {
		return task.Page{}, err
	}
	if m.Err != nil {
		return task.Page{}, m.Err
	}
	if !query.Bodies {
		return task.Page{Tasks: headers(m.Tasks), NextCursor: m.NextCursor}, nil
	}
	tasks, err := d.withBodies(ctx, m.Tasks)
	return task.Page{Tasks: tasks, NextCursor: m.NextCursor}, err
}

// All yields every task that a query matches, page after page.
func (d *Dispatcher) All(ctx context.Context, query Query) iter.Seq2[Task, error] {
	query.Limit = cmp.Or(query.Limit, task.MaxBatch)
	return func(yield func(Task, error) bool) {
		for next := query; ; {
			page, err := d.List(ctx, next)
			if err != nil {
				yield(Task{}, err)
				return
			}
			for i := range page.Tasks {
				if !yield(page.Tasks[i], nil) {
					return
				}
			}
			if next.Cursor = page.NextCursor; next.Cursor == "" {
				return
			}
		}
	}
}

// Summarize counts the tasks that match a filter by up to three dimensions, largest
// group first. It looks at every task, in slices that do not hold up dispatch.
func (d *Dispatcher) Summarize(ctx context.Context, filter Filter, by ...task.Dimension) ([]task.Group, error) {
	m := &core.Summarize{Filter: filter, By: by}
	if err := d.call(ctx, m, patient|urgent|readOnly); err != nil {
		return nil, err
	}
	return m.View(), refusal(m.Err)
}

// Why says why a task is not running, even while the store is unreachable.
func (d *Dispatcher) Why(ctx context.Context, id ID) (task.Why, error) {
	m := &core.Why{ID: id}
	if err := d.call(ctx, m, repeatable|urgent); err != nil {
		return task.Why{}, err
	}
	return m.Why, refusal(m.Err)
}

// Stats returns the state of lanes, jobs and downstreams, even while the store is unreachable.
func (d *Dispatcher) Stats(ctx context.Context) (task.Stats, error) {
	m := new(core.Stats)
	if err := d.call(ctx, m, repeatable|urgent); err != nil {
		return task.Stats{}, err
	}
	return m.Stats, nil
}

// Schedules returns the state of every schedule.
func (d *Dispatcher) Schedules(ctx context.Context) ([]task.ScheduleStats, error) {
	m := new(core.Schedules)
	if err := d.call(ctx, m, repeatable|urgent); err != nil {
		return nil, err
	}
	return m.Schedules, nil
}

// Logs returns a task's log, of its last ten attempts. from is zero, or the Next of an earlier answer.
func (d *Dispatcher) Logs(ctx context.Context, id ID, from int) (task.Logs, error) {
	answer, err := d.find(ctx, id)
	if err != nil {
		return task.Logs{}, err
	}
	logs := task.Logs{Lines: []task.LogLine{}, Next: from, Ended: answer.State.Ended()}
	var names []core.DetailKey
	for _, name := range answer.Details() {
		if name != core.ResultKey(id) && int(name.Chunk) >= from {
			names, logs.Next = append(names, name), int(name.Chunk)+1
		}
	}
	chunks, err := d.details(ctx, names)
	for i := 0; i < len(chunks) && err == nil; i++ {
		var lines []task.LogLine
		lines, err = record.Lines(chunks[i])
		logs.Lines = append(logs.Lines, lines...)
	}
	return logs, err
}

func headers(found []core.Snapshot) []Task {
	tasks := make([]Task, len(found))
	for i := range found {
		tasks[i] = found[i].View()
	}
	return tasks
}

func (d *Dispatcher) whole(ctx context.Context, answer *core.Answer) (Task, error) {
	if answer.Err != nil {
		return Task{}, answer.Err
	}
	tasks, err := d.withBodies(ctx, []core.Snapshot{answer.Snapshot})
	if err != nil {
		return Task{}, err
	}
	return tasks[0], nil
}

// withBodies adds from the store the payloads and results that memory does not keep.
func (d *Dispatcher) withBodies(ctx context.Context, found []core.Snapshot) ([]Task, error) {
	var ids []ID
	var names []core.DetailKey
	lacksPayload := func(s *core.Snapshot) bool { return s.Payload == nil && s.PayloadSize > 0 }
	for i := range found {
		if lacksPayload(&found[i]) {
			ids = append(ids, found[i].ID)
		}
		if found[i].ResultSize > 0 {
			names = append(names, core.ResultKey(found[i].ID))
		}
	}
	payloads, err := d.payloads(ctx, ids)
	if err != nil {
		return nil, err
	}
	results, err := d.details(ctx, names)
	if err != nil {
		return nil, err
	}
	tasks := make([]Task, len(found))
	for i := range found {
		if tasks[i] = found[i].View(); lacksPayload(&found[i]) {
			tasks[i].Payload, payloads = payloads[0], payloads[1:]
		}
		if found[i].ResultSize > 0 {
			tasks[i].Result, results = results[0], results[1:]
		}
	}
	return tasks, nil
}

func (d *Dispatcher) payloads(ctx context.Context, ids []ID) ([][]byte, error) {
	keys := make([][]byte, len(ids))
	for i := range ids {
		keys[i] = ids[i][:]
	}
	return d.fetch(ctx, store.Tasks, keys, func(key, value []byte) ([]byte, error) { return record.Payload(ID(key), value) })
}

func (d *Dispatcher) details(ctx context.Context, names []core.DetailKey) ([][]byte, error) {
	keys := make([][]byte, len(names))
	for i, name := range names {
		keys[i] = record.DetailKey(name)
	}
	return d.fetch(ctx, store.Details, keys, record.Detail)
}

// fetch reads and decodes values. One that has just left history is nil.
func (d *Dispatcher) fetch(ctx context.Context, space store.Space, keys [][]byte, decode func(key, value []byte) ([]byte, error)) ([][]byte, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	values, err := d.options.Store.Get(ctx, space, keys...)
	if err != nil {
		return nil, &unanswered{reason: task.Errorf(ErrUnavailable, "the store did not answer: %v", err), cause: err}
	}
	for i, value := range values {
		if value == nil {
			continue
		}
		if values[i], err = decode(keys[i], value); err != nil {
			return nil, fmt.Errorf("read task %s from the store: %w", ID(keys[i][:len(ID{})]), err)
		}
	}
	return values, nil
}

// Remember stores up to 1 MiB under a key, for a part that runs beside the dispatcher. An empty value forgets the key.
func (d *Dispatcher) Remember(ctx context.Context, key string, value []byte) error {
	return d.remember(ctx, &core.Memo{Key: key, Set: true, Value: append([]byte(nil), value...)})
}

// RememberIf is Remember, but fails with ErrConflict unless the key still holds old.
func (d *Dispatcher) RememberIf(ctx context.Context, key string, old, value []byte) error {
	return d.remember(ctx, &core.Memo{Key: key, Set: true, Value: append([]byte(nil), value...), Swap: true, Old: append([]byte(nil), old...)})
}

func (d *Dispatcher) remember(ctx context.Context, m *core.Memo) error {
	if err := d.call(ctx, m, repeatable); err != nil {
		return err
	}
	return refusal(m.Err)
}

// Recall returns what Remember stored, or nil.
func (d *Dispatcher) Recall(ctx context.Context, key string) ([]byte, error) {
	m := &core.Memo{Key: key}
	if err := d.call(ctx, m, repeatable|urgent); err != nil {
		return nil, err
	}
	return append([]byte(nil), m.Value...), nil
}
