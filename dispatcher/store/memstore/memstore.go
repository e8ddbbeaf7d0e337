package memstore

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/internal/head"
)

// Store is a handle on data in memory. The data outlives Close, so that a test
// can start a second dispatcher on what the first one left.
type Store struct {
	*shared
	faults faults // guarded by shared.mu
}

var _ store.Store = (*Store)(nil)

// shared is what all handles of a store see.
type shared struct {
	mu sync.Mutex
	contents
	full bool
}

type contents struct {
	head         head.Head
	live, staged generation
}

// generation holds the entries of each space. Values are never changed in place.
type generation [store.Spaces]map[string][]byte

func (g *generation) apply(ops []store.Op) {
	for _, op := range ops {
		if op.Value == nil {
			delete(g[op.Space], string(op.Key))
			continue
		}
		if g[op.Space] == nil {
			g[op.Space] = map[string][]byte{}
		}
		g[op.Space][string(op.Key)] = bytes.Clone(op.Value)
	}
}

// New returns an empty store.
func New() *Store { return &Store{shared: &shared{}} }

// Connect returns another handle on the same data. Fail, Hold and LoseReplies
// act on one handle, as a bad link affects one process.
func (s *Store) Connect() *Store { return &Store{shared: s.shared} }

// call runs f under the lock, unless the call is to fail.
func (s *Store) call(ctx context.Context, f func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := errors.Join(ctx.Err(), s.faults.err); err != nil {
		return err
	}
	return f()
}

func (s *Store) leaseLocked() store.Lease {
	if !s.head.Staging {
		s.staged = generation{}
	}
	lease := s.head.Lease(time.Now())
	lease.Full = s.full
	return lease
}

// Acquire implements [store.Store].
func (s *Store) Acquire(ctx context.Context, claim store.Claim) (lease store.Lease, err error) {
	err = s.call(ctx, func() error {
		s.head.Acquire(claim, time.Now())
		lease = s.leaseLocked()
		return nil
	})
	return lease, err
}

// Renew implements [store.Store].
func (s *Store) Renew(ctx context.Context, token string, at store.Position, ttl time.Duration) (lease store.Lease, err error) {
	err = s.call(ctx, func() error {
		if err := s.head.Renew(token, at, time.Now().Add(ttl)); err != nil {
			return err
		}
		lease = s.leaseLocked()
		return nil
	})
	return lease, err
}

// Release implements [store.Store].
func (s *Store) Release(ctx context.Context, token string) error {
	return s.call(ctx, func() error {
		s.head.Release(token)
		return nil
	})
}

// Commit implements [store.Store].
func (s *Store) Commit(ctx context.Context, batch store.Batch) (receipt store.Receipt, err error) {
	if err := s.awaitRelease(ctx); err != nil {
		return receipt, err
	}
	err = s.call(ctx, func() error {
		apply, err := s.head.Commit(batch)
		if err != nil {
			return err
		}
		if apply {
			s.applyLocked(batch)
		}
		if s.faults.lostReplies > 0 {
			s.faults.lostReplies--
			return ErrReplyLost
		}
		receipt.Full = s.full
		return nil
	})
	return receipt, err
}

func (s *Store) applyLocked(batch store.Batch) {
	switch batch.Kind {
	case store.Live:
		s.live.apply(batch.Ops)
	case store.Begin:
		s.staged = generation{}
		s.staged.apply(batch.Ops)
	case store.Stage:
		s.staged.apply(batch.Ops)
	case store.Switch:
		s.staged.apply(batch.Ops)
		s.live, s.staged = s.staged, generation{}
	}
}

// Load implements [store.Store].
func (s *Store) Load(ctx context.Context, space store.Space, visit func(key, value []byte) error) error {
	var entries map[string][]byte
	err := s.call(ctx, func() error {
		entries = maps.Clone(s.live[space])
		return nil
	})
	if err != nil {
		return err
	}
	for key, value := range entries {
		if err := visit([]byte(key), bytes.Clone(value)); err != nil {
			return err
		}
	}
	return nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, space store.Space, keys ...[]byte) (values [][]byte, err error) {
	err = s.call(ctx, func() error {
		values = make([][]byte, len(keys))
		for i, key := range keys {
			values[i] = bytes.Clone(s.live[space][string(key)])
		}
		return nil
	})
	return values, err
}

// Close does nothing: the store can be used again.
func (s *Store) Close() error { return nil }
