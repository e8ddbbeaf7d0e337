package memstore

import (
	"context"
	"errors"
	"maps"

	"github.com/weir/weir/dispatcher/store"
)

// ErrReplyLost is what a commit returns after [Store.LoseReplies].
var ErrReplyLost = errors.New("the store's reply was lost")

type faults struct {
	err         error
	held        chan struct{} // closed to let commits go on
	lostReplies int
}

// Fail makes every call on this handle return err and do nothing, until Heal.
func (s *Store) Fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults.err = err
}

// Hold makes commits on this handle wait, unapplied, until Heal or the end of
// their context. Other calls go on.
func (s *Store) Hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.faults.held == nil {
		s.faults.held = make(chan struct{})
	}
}

// LoseReplies makes the next n successful commits on this handle return
// [ErrReplyLost], though they are applied.
func (s *Store) LoseReplies(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults.lostReplies = n
}

// Heal ends Fail, Hold and LoseReplies.
func (s *Store) Heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.faults.held != nil {
		close(s.faults.held)
	}
	s.faults = faults{}
}

func (s *Store) awaitRelease(ctx context.Context) error {
	s.mu.Lock()
	held := s.faults.held
	s.mu.Unlock()
	if held == nil {
		return nil
	}
	select {
	case <-held:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// SetFull sets what receipts say of the store's room.
func (s *Store) SetFull(full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.full = full
}

// Len returns the number of entries in a space.
func (s *Store) Len(space store.Space) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.live[space])
}

// Put sets or deletes entries behind the holder's back, as damage would.
func (s *Store) Put(ops ...store.Op) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live.apply(ops)
}

// Snapshot is a store at one moment, lease included.
type Snapshot struct{ contents contents }

// Snapshot copies the store.
func (s *Store) Snapshot() Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Snapshot{s.clone()}
}

// Rewind puts the store back to a snapshot, as a failover that lost writes does.
func (s *Store) Rewind(to Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contents = to.contents.clone()
}

// Wipe empties the store, lease included.
func (s *Store) Wipe() { s.Rewind(Snapshot{}) }

func (c contents) clone() contents {
	for space := range store.Spaces {
		c.live[space] = maps.Clone(c.live[space])
		c.staged[space] = maps.Clone(c.staged[space])
	}
	return c
}
