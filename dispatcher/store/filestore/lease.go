package filestore

import (
	"context"
	"time"

	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/internal/head"
)

// Acquire implements [store.Store]. The lease of an earlier process is free.
func (s *Store) Acquire(ctx context.Context, claim store.Claim) (store.Lease, error) {
	return s.changeLease(ctx, "take the lease of", func(h *head.Head) error {
		h.Acquire(claim, time.Now())
		return nil
	})
}

// Renew implements [store.Store].
func (s *Store) Renew(ctx context.Context, token string, at store.Position, ttl time.Duration) (store.Lease, error) {
	return s.changeLease(ctx, "renew the lease of", func(h *head.Head) error {
		return h.Renew(token, at, time.Now().Add(ttl))
	})
}

// Release implements [store.Store].
func (s *Store) Release(ctx context.Context, token string) error {
	_, err := s.changeLease(ctx, "release the lease of", func(h *head.Head) error {
		h.Release(token)
		return nil
	})
	return err
}

func (s *Store) changeLease(ctx context.Context, action string, change func(*head.Head) error) (lease store.Lease, err error) {
	err = s.write(ctx, action, func() error {
		next := s.head
		if err := change(&next); err != nil {
			return err
		}
		// A mere renewal writes nothing, so it is free and works on a full disk.
		if next.Token != s.head.Token {
			if err := s.writer.changeHolder(next); err != nil {
				return err
			}
		}
		s.head = next
		s.measureRoom()
		lease = next.Lease(time.Now())
		lease.Exclusive, lease.Full = true, s.room.full
		return nil
	})
	return lease, err
}
