package dispatcher

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/weir/weir/dispatcher/internal/record"
	"github.com/weir/weir/dispatcher/store"
)

// journal is the goroutine that encodes batches and commits them, one at a time.
// While one is in flight the loop gathers the next, which is all that group commit is.
type journal struct {
	term *term
	next chan *batch
	// done answers each batch: true says that the store has lost commits and needs a rewrite.
	done      chan bool
	committed atomic.Uint64
	encoder   record.Encoder
}

// errLost says that the store has lost commits, and that the lease is still ours.
var errLost = errors.New("the store has lost commits")

// maxStoreTimeout is how far the timeout of a commit grows, so that a slow store still gets it in the end.
const maxStoreTimeout = 30 * time.Second

func newJournal(t *term, seq uint64) *journal {
	j := &journal{term: t, next: make(chan *batch, 1), done: make(chan bool, 1)}
	j.committed.Store(seq)
	return j
}

// run commits batches until next is closed or the term ends.
func (j *journal) run(ctx context.Context) {
	for b := range j.next {
		err := j.write(ctx, b)
		if err != nil && !errors.Is(err, errLost) {
			return
		}
		j.done <- err != nil
		j.term.d.inbox.poke()
	}
}

func (j *journal) write(ctx context.Context, b *batch) error {
	defer j.encoder.Reset()
	if b.replaces == nil {
		j.encoder.Changes(&b.changes)
		return j.send(ctx, store.Live, j.encoder.Ops)
	}
	for {
		if err := j.rewrite(ctx, b); !errors.Is(err, errLost) {
			return err
		}
	}
}

// send commits, resending until the outcome is known. Its error is errLost, or the end of the term.
func (j *journal) send(ctx context.Context, kind store.Kind, ops []store.Op) error {
	d := j.term.d
	commit := store.Batch{Token: d.id, Seq: j.committed.Load() + 1, Kind: kind, Ops: ops}
	var lost bool
	err := j.persist(ctx, isLarge(ops), func(ctx context.Context) error {
		asked := time.Now()
		receipt, err := d.options.Store.Commit(ctx, commit)
		if errors.Is(err, store.ErrGap) || errors.Is(err, store.ErrFenced) {
			// The lease tells a store that lost data from one that another process now leads.
			_, err = j.term.renew(ctx)
			lost = err == nil
		} else if err == nil {
			j.committed.Store(commit.Seq)
			if !d.vitals.current.Load().Store.Reachable && d.pool.hasLapsed() {
				// Tasks start again now, before the next renewal, and a lapsed pool would refuse them.
				d.pool.vouch(asked)
			}
			d.vitals.committed(receipt.Full, nil)
		}
		return err
	})
	if lost {
		return errLost
	}
	return err
}

// persist repeats a call to the store until it works or the term ends.
func (j *journal) persist(ctx context.Context, large bool, try func(context.Context) error) error {
	for timeout, wait := storeTimeout, 10*time.Millisecond; ; wait = min(2*wait, askEvery) {
		bounded, cancel := context.WithTimeout(ctx, timeout)
		err := try(bounded)
		if bounded.Err() != nil && large {
			timeout = min(2*timeout, maxStoreTimeout)
		}
		if cancel(); err == nil {
			return nil
		}
		if ctx.Err() == nil {
			j.term.d.vitals.committed(false, err)
		}
		if !sleep(ctx, wait) {
			return context.Cause(ctx)
		}
	}
}

// isLarge reports whether a timeout may be the commit's own doing.
func isLarge(ops []store.Op) bool {
	size := 0
	for i := range ops {
		size += len(ops[i].Key) + len(ops[i].Value)
	}
	return size > 64<<10
}
