package redisstore

import (
	"context"
	_ "embed" // for the script
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/dispatcher/store"
)

var (
	//go:embed lease.lua
	leaseSource string
	leaseScript = redis.NewScript(leaseSource)
)

// Acquire implements [store.Store]. It refuses a Redis that may evict our keys.
func (s *Store) Acquire(ctx context.Context, claim store.Claim) (store.Lease, error) {
	return s.call(ctx, "take the lease in", func() (store.Lease, error) {
		srv, err := s.inspect(ctx)
		if err != nil {
			return store.Lease{}, err
		}
		if err := srv.check(); err != nil {
			return store.Lease{}, err
		}
		action := "acquire"
		if claim.Peek {
			action = "peek"
		}
		lease, err := s.runLease(ctx, action, claim)
		return s.describe(lease, srv), err
	})
}

// Renew implements [store.Store].
func (s *Store) Renew(ctx context.Context, token string, at store.Position, ttl time.Duration) (store.Lease, error) {
	return s.call(ctx, "renew the lease in", func() (store.Lease, error) {
		lease, err := s.runLease(ctx, "renew", store.Claim{Token: token, Seen: at, TTL: ttl})
		if err != nil {
			return lease, err
		}
		srv, err := s.inspect(ctx)
		if err != nil {
			return lease, err
		}
		return s.describe(lease, srv), nil
	})
}

// Release implements [store.Store].
func (s *Store) Release(ctx context.Context, token string) error {
	_, err := s.call(ctx, "release the lease in", func() (store.Lease, error) {
		return s.runLease(ctx, "release", store.Claim{Token: token})
	})
	return err
}

func (s *Store) runLease(ctx context.Context, action string, claim store.Claim) (store.Lease, error) {
	reply, err := leaseScript.Run(ctx, s.client, s.keys, action, store.Format,
		claim.Token, claim.TTL.Milliseconds(), claim.Seen.Term, claim.Seen.Seq, claim.Dead, claim.AcceptLoss).StringSlice()
	if err != nil {
		return store.Lease{}, err
	}
	term, termErr := strconv.ParseUint(reply[1], 10, 64)
	seq, seqErr := strconv.ParseUint(reply[2], 10, 64)
	return store.Lease{Holder: reply[0], Term: term, Seq: seq}, errors.Join(termErr, seqErr)
}

func (s *Store) describe(lease store.Lease, srv *server) store.Lease {
	lease.Full, lease.Warnings = srv.full(), srv.warnings()
	if s.settings.replicas == oneIfAny && s.replicasToAwait(srv) == 0 {
		lease.Warnings = append(lease.Warnings, "The Redis primary has no replica, so tasks are acknowledged with one copy.")
	}
	return lease
}
