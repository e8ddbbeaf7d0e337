package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// storeTimeout bounds one small call to the store.
	storeTimeout = 2 * time.Second
	// askEvery is how often a standby asks for the lease, and a failed call is repeated.
	askEvery = 200 * time.Millisecond
	// renewalsPerLease leaves room for several to fail.
	renewalsPerLease = 5
	// stallAfter is how many renewals may pass without the loop turning.
	stallAfter = 2 * renewalsPerLease
	// lossWait is how many leases a standby gives a live leader to repair a store that lost data.
	lossWait = 3
	// successorWait is how long a stopping process leaves the lease to others, before it takes it to store its results.
	successorWait = time.Second
)

// candidate is a process's knowledge of the store between terms.
type candidate struct {
	d    *Dispatcher
	home *dataDir
	// seen is the furthest that the store is known to have come.
	seen store.Position
	// answered says that the store has ever answered; blind, that it failed to before that.
	answered, blind bool
	// doubtSince is when the store was first found behind what it should be.
	doubtSince time.Time
	// vacantSince is when a leader last stepped down.
	vacantSince time.Time
	// handedOver is the last term that ended with a farewell.
	handedOver uint64
	follower   *follower
}

// campaign leads whenever it can get the lease and follows whoever has it otherwise, until ctx ends.
func (d *Dispatcher) campaign(ctx context.Context, home *dataDir) error {
	c := &candidate{d: d, home: home}
	defer c.unfollow()
	if d.board != nil {
		// Nobody knows of this process yet. A follower's first task may come before any other word.
		d.pool.vouch(time.Now())
	}
	for ctx.Err() == nil {
		asked := time.Now()
		lease, err := c.ask(ctx)
		switch {
		case ctx.Err() != nil && lease.Holder != d.id:
			return nil
		case errors.Is(err, store.ErrUnusable) && !c.answered:
			return err
		case err != nil:
			c.blind = c.blind || !c.answered
			d.vitals.leased(false, nil, err)
		case lease.Holder == d.id:
			d.vitals.leased(lease.Full, lease.Warnings, nil)
			c.unfollow()
			c.seen = d.lead(ctx, lease, asked, home.dead)
			c.doubtSince, c.vacantSince = time.Time{}, time.Now()
		default:
			d.vitals.leased(lease.Full, lease.Warnings, nil)
			c.serve(ctx, lease)
		}
		d.inbox.sweep()
		c.rest(ctx)
	}
	return nil
}

// serve follows the lease's holder, or on a store that is not shared waits for it.
func (c *candidate) serve(ctx context.Context, lease store.Lease) {
	d := c.d
	if d.Health().Role == task.Starting && (d.board == nil || lease.Holder == "") {
		d.log.Info("waiting as a standby", "leader", lease.Holder)
		d.vitals.setRole(task.Standby)
	}
	vacant := time.Since(c.vacantSince)
	if c.follower == nil && vacant > 2*d.options.Lease && d.Health().Role == task.Follower {
		d.log.Warn("no replica leads")
		d.vitals.setRole(task.Standby)
	}
	if lease.Term == c.handedOver && vacant < successorWait {
		// That leader is about to release the lease, and would drop what it was sent.
		return
	}
	if f := c.follower; d.board == nil || lease.Holder == "" || f != nil && f.link.Peer == lease.Holder && f.link.Term == lease.Term {
		return
	}
	c.unfollow()
	// A process that restarts as a follower still knows that its predecessors' tasks need not wait.
	for _, name := range c.home.dead {
		d.inbox.add(&call{command: &core.Bury{Worker: name}})
	}
	c.follower = d.follow(ctx, lease.Holder, lease.Term)
}

func (c *candidate) unfollow() {
	c.follower.stop()
	c.follower = nil
}

// rest waits before the next look at the lease: briefly, while one is about to change hands.
func (c *candidate) rest(ctx context.Context) {
	wait := min(askEvery, c.d.options.Lease/renewalsPerLease)
	if time.Since(c.vacantSince) < successorWait {
		wait /= 10
	}
	var broken <-chan struct{}
	if c.follower != nil {
		broken = c.follower.done
	}
	select {
	case <-broken:
		if c.follower.farewell {
			c.handedOver = c.follower.link.Term
		}
		c.follower, c.vacantSince = nil, time.Now()
		sleep(ctx, wait/10)
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

// ask tries for the lease. A store that is behind what this process has seen is
// left alone for a while, so that an empty view cannot win over a live leader's.
func (c *candidate) ask(ctx context.Context) (store.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	o := &c.d.options
	claim := store.Claim{Token: c.d.id, TTL: o.Lease, Seen: c.seen, Peek: true}
	lease, err := o.Store.Acquire(ctx, claim)
	if err != nil {
		return lease, err
	}
	c.answered = true
	// An empty store that appears after an outage may have been a full one before it.
	if lease.Before(c.seen) || c.blind && lease.Position == (store.Position{}) && !lease.Exclusive {
		if c.doubtSince.IsZero() {
			c.doubtSince = time.Now()
		}
		if claim.AcceptLoss = time.Since(c.doubtSince) >= lossWait*o.Lease; !claim.AcceptLoss {
			// The live leader, or one that has waited its time, has kept the term up.
			// A newcomer that knows no better is about to be overwritten.
			if lease.Term < c.seen.Term || lease.Holder == c.d.id {
				lease.Holder = ""
			}
			return lease, nil
		}
	}
	if !claim.AcceptLoss || lease.Holder != "" {
		c.seen, claim.Seen, c.doubtSince, c.blind = lease.Position, lease.Position, time.Time{}, false
	}
	if o.NeverLead || c.d.stopping.Load() && time.Since(c.vacantSince) < successorWait {
		return lease, nil
	}
	if slices.Contains(c.home.dead, lease.Holder) {
		claim.Dead = lease.Holder
	} else if lease.Holder != "" && lease.Holder != c.d.id && !lease.Exclusive {
		return lease, nil
	}
	claim.Peek = false
	// A shutdown must hear the answer, or it would leave the lease held.
	taking, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	return o.Store.Acquire(taking, claim)
}

// keepLease renews the lease until the term ends, and ends it if the lease is lost or the loop stalls.
func (t *term) keepLease(ctx context.Context) {
	every := t.d.options.Lease / renewalsPerLease
	var turns uint64
	for still, wait := 0, every; sleep(ctx, wait); {
		// Counting renewals, not time, keeps a frozen process from blaming its loop.
		if now := t.turns.Load(); now != turns || now == 0 {
			turns, still = now, 0
		} else if wait == every {
			still++
		}
		if still >= stallAfter {
			t.d.vitals.setStalled()
			t.end(errors.New("the dispatch loop has stalled"))
			t.d.release(ctx)
			return
		}
		committed := t.journal.committed.Load()
		if wait < every && !t.hearsStore(ctx) {
			continue
		}
		lease, err := t.renew(ctx)
		if wait = every; err != nil {
			wait = min(askEvery, every/2)
		} else if lease.Seq < committed {
			t.doubted.Store(true)
			t.d.inbox.poke()
		}
	}
}

// hearsStore looks without renewing. A leader whose requests arrive and whose
// replies do not can dispatch nothing, so it must not keep the lease alive.
func (t *term) hearsStore(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_, err := t.d.options.Store.Acquire(ctx, store.Claim{Token: t.d.id, Peek: true})
	// A store that has become unfit to start on still answers.
	return err == nil || errors.Is(err, store.ErrUnusable)
}

// renew extends the lease, or takes back a store that has lost it. If another process leads, it ends the term.
func (t *term) renew(ctx context.Context) (store.Lease, error) {
	d, asked := t.d, time.Now()
	bounded, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	lease, err := d.options.Store.Renew(bounded, d.id, t.position(), d.options.Lease)
	switch {
	case errors.Is(err, store.ErrFenced):
		t.end(fmt.Errorf("the lease was lost: %w", err))
	case ctx.Err() == nil:
		d.vitals.leased(lease.Full, lease.Warnings, err)
		if err == nil && !lease.Exclusive {
			d.pool.vouch(asked)
		}
	}
	return lease, err
}

func (t *term) position() store.Position {
	return store.Position{Term: t.number, Seq: t.journal.committed.Load()}
}

func (d *Dispatcher) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := d.options.Store.Release(ctx, d.id); err != nil {
		d.log.Warn("the lease was not handed over, and will expire by itself", "error", err)
	}
}
