// Package head holds the rules of the lease and the fence, for the stores that
// decide them in Go. Redis must decide them on the server, in redisstore's
// scripts; storetest holds both to the same contract.
package head

import (
	"time"

	"github.com/weir/weir/dispatcher/store"
)

// Head is what a store knows besides its entries. The zero value is that of an
// empty store.
type Head struct {
	store.Position
	// Token is the holder's, even if the lease has expired.
	Token   string
	Expires time.Time
	// Staging says that a rewrite has begun and not finished.
	Staging bool
}

// Lease describes h at a moment.
func (h *Head) Lease(now time.Time) store.Lease {
	lease := store.Lease{Position: h.Position}
	if now.Before(h.Expires) {
		lease.Holder = h.Token
	}
	return lease
}

// Acquire grants the claim if the contract allows it.
func (h *Head) Acquire(claim store.Claim, now time.Time) {
	holder := h.Lease(now).Holder
	taken := holder != "" && holder != claim.Token && holder != claim.Dead
	if claim.Peek || taken || h.Before(claim.Seen) && !claim.AcceptLoss {
		return
	}
	if h.Token != claim.Token {
		h.Token, h.Term, h.Staging = claim.Token, max(h.Term, claim.Seen.Term)+1, false
	}
	h.Expires = now.Add(claim.TTL)
}

// Renew extends the lease of token, or gives it back after a loss.
func (h *Head) Renew(token string, at store.Position, expires time.Time) error {
	if !h.heldBy(token) {
		if !h.Before(at) {
			return store.ErrFenced
		}
		*h = Head{Term: at.Term, Token: token}
	}
	h.Expires = expires
	return nil
}

// Release frees the lease if token holds it.
func (h *Head) Release(token string) {
	if h.heldBy(token) {
		h.Token, h.Expires = "", time.Time{}
	}
}

// Commit advances h past a batch, and reports whether its ops are to be applied.
func (h *Head) Commit(batch store.Batch) (apply bool, err error) {
	switch {
	case !h.heldBy(batch.Token):
		return false, store.ErrFenced
	case batch.Seq <= h.Seq:
		return false, nil
	case batch.Kind == store.Begin:
		h.Staging = true
	case batch.Seq > h.Seq+1, batch.Kind != store.Live && !h.Staging:
		return false, store.ErrGap
	case batch.Kind == store.Switch:
		h.Staging = false
	}
	h.Seq = batch.Seq
	return true, nil
}

func (h *Head) heldBy(token string) bool { return token != "" && token == h.Token }
