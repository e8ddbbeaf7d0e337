package dispatcher

import (
	"bytes"
	"context"
	"iter"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

// Wait returns a task once it has ended, with its payload and result. It waits for as long as ctx lets it.
func (d *Dispatcher) Wait(ctx context.Context, id ID) (Task, error) {
	m := &await{IDs: []ID{id}}
	if err := d.call(ctx, m, repeatable|parking); err != nil {
		return Task{}, err
	}
	if m.Result != nil {
		m.Answers[0].Trail = new(*m.Answers[0].Trail)
		m.Answers[0].ResultSize = 0
	}
	ended, err := d.whole(ctx, &m.Answers[0])
	if m.Result != nil {
		ended.Result = bytes.Clone(m.Result)
	}
	return ended, err
}

// Watch subscribes to the tasks that match a filter. The sequence yields each
// one whenever a change to it has been committed, without payload or result;
// changes within one commit come as one. It ends quietly with ctx, and with
// ErrCutOff if the reader falls 20,000 changes or a minute behind or the leader
// changes: read what matters afresh, and watch again. It can be ranged over once.
func (d *Dispatcher) Watch(ctx context.Context, filter Filter) (iter.Seq2[Task, error], error) {
	id := task.NewID()
	open := &poll{Watcher: id, Open: &filter}
	if err := d.call(ctx, open, parking|urgent|repeatable); err != nil {
		return nil, err
	}
	if open.Err != nil {
		return nil, open.Err
	}
	return func(yield func(Task, error) bool) {
		defer d.inbox.add(&call{command: &poll{Watcher: id, Close: true}, manner: parking})
		for {
			m := &poll{Watcher: id}
			err := d.call(ctx, m, parking|urgent|repeatable)
			if ctx.Err() != nil {
				return
			}
			if err == nil {
				err = refusal(m.Err)
			}
			if err != nil {
				yield(Task{}, err)
				return
			}
			for i := range m.Events {
				if !yield(m.Events[i].View(), nil) {
					return
				}
			}
		}
	}, nil
}

// await is a Get that is answered when its task has ended.
type await struct {
	core.Get
	// Result is taken from the commit that ended the task, so that a short history cannot drop it first.
	Result []byte
}

// poll opens or closes a subscription, or asks for its next events. Readers pull,
// so the loop never waits for one.
type poll struct {
	core.Sync
	Watcher ID
	Open    *Filter
	Close   bool

	Events []*core.Snapshot
	Err    *task.Error
}
