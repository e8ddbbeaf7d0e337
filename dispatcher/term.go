package dispatcher

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/internal/record"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
)

// term is one spell as leader: from taking the lease to losing it or handing it over.
type term struct {
	d       *Dispatcher
	number  uint64
	end     context.CancelCauseFunc
	journal *journal
	hub     *hub // nil on a store that is not shared
	// turns counts the loop's rounds; zero while the store is being loaded.
	turns atomic.Uint64
	// doubted asks the loop for a commit, which shows whether the store has lost any.
	doubted atomic.Bool
}

// lead serves one term, and returns how far the store had come by its end.
func (d *Dispatcher) lead(life context.Context, lease store.Lease, asked time.Time, dead []string) store.Position {
	// The term outlasts life by its last commit.
	ctx, end := context.WithCancelCause(context.WithoutCancel(life))
	t := &term{d: d, number: lease.Term, end: end}
	t.journal = newJournal(t, lease.Seq)
	if !lease.Exclusive {
		d.pool.vouch(asked)
	}
	if d.board != nil {
		t.hub = newHub(life, t)
		d.board.hub.Store(t.hub)
	}
	var background sync.WaitGroup
	background.Go(func() { t.keepLease(ctx) })

	abandon := context.AfterFunc(life, func() { end(nil) })
	l, err := t.load(ctx)
	abandon()
	clean := false
	if err == nil {
		now := d.now()
		for _, name := range dead {
			l.core.Do(now, &core.Bury{Worker: name})
		}
		if lease.Exclusive {
			l.core.Do(now, &core.Bury{Worker: d.id, AllBut: true})
		}
		if d.board != nil {
			d.board.changedAt.Store(new(time.Now()))
		}
		d.pool.account()
		d.vitals.setRole(task.Leader)
		background.Go(func() { t.journal.run(ctx) })
		background.Go(func() { t.keepWakeUps(ctx, l.plans) })
		clean = l.run(ctx, life)
		close(t.journal.next)
		err = context.Cause(ctx)
	}
	end(err)
	background.Wait()
	if t.hub != nil {
		t.hub.close(clean)
		d.board.hub.Store(nil)
	}
	switch {
	case life.Err() != nil:
	case clean:
		d.log.Info("handing over the lead, to finish as a follower")
		d.vitals.setRole(task.Follower)
	default:
		d.log.Error("stepping down as leader", "why", err)
		if d.vitals.setRole(task.Standby); d.board == nil {
			// With no leader to report to, their tasks will be run elsewhere.
			d.pool.interruptAll()
		}
	}
	if l != nil {
		l.handBack()
	}
	d.release(life)
	return t.position()
}

// load builds the core from the store. Nothing is dispatched from a part of it.
func (t *term) load(ctx context.Context) (*loop, error) {
	d, began := t.d, time.Now()
	// An empty commit first, so that a late copy of an earlier term's cannot land after the load.
	if err := t.journal.send(ctx, store.Live, nil); err != nil {
		return nil, fmt.Errorf("fence the store: %w", err)
	}
	u := d.setup.Load()
	sources := core.Sources{NewID: task.NewID, Random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))}
	restorer := core.NewRestorer(u.config, d.now(), sources)
	damage, err := record.Load(ctx, d.options.Store, restorer)
	if err != nil {
		return nil, fmt.Errorf("load the store: %w", err)
	}
	l := newLoop(t, restorer.Core())
	var names []string
	for chunk := range slices.Chunk(damage, 100) {
		var ops []store.Op
		for _, bad := range chunk {
			ops, names = append(ops, bad.SetAside()...), append(names, bad.Name())
			d.log.Error("an unreadable record was set aside", "record", bad.Name(), "error", bad.Err)
		}
		if err := t.journal.send(ctx, store.Live, ops); err != nil {
			return nil, fmt.Errorf("set unreadable records aside: %w", err)
		}
	}
	if len(names) > 0 {
		l.core.Notify(task.NoticeDamaged, fmt.Sprintf("Unreadable records were set aside in the store: %s (%d in all).",
			strings.Join(names[:min(len(names), 5)], ", "), len(names)))
	}
	d.log.Info("leading", "id", d.id, "term", t.number, "loaded_in", task.Duration(time.Since(began)).Rough())
	return l, nil
}

// keepWakeUps has the loop woken at each slot. If that fails, the loop's own tick still finds them.
func (t *term) keepWakeUps(ctx context.Context, plans <-chan *schedule.Plan) {
	waker, err := schedule.NewWaker(t.d.inbox.poke)
	for err == nil {
		select {
		case plan := <-plans:
			if err := waker.Set(plan); err != nil {
				t.d.log.Warn("schedules may fire up to a second late", "error", err)
			}
		case <-ctx.Done():
			if err = waker.Close(); err == nil {
				return
			}
		}
	}
	t.d.log.Warn("the timer for schedules failed", "error", err)
}
