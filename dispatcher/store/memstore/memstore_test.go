package memstore_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) func() store.Store {
		s := memstore.New()
		return func() store.Store { return s.Connect() }
	})
}

func TestFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memstore.New()
		claim := store.Claim{Token: "a", TTL: time.Second}
		commit := func(seq uint64, wantErr error, wantLen int) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := s.Commit(ctx, store.Batch{Token: "a", Seq: seq, Ops: []store.Op{{Key: []byte{byte(seq)}, Value: []byte("v")}}})
			if n := s.Len(store.Tasks); !errors.Is(err, wantErr) || n != wantLen {
				t.Fatalf("commit %d: %v with %d entries, want %v with %d", seq, err, n, wantErr, wantLen)
			}
		}

		down := errors.New("down")
		s.Fail(down)
		s.SetFull(true)
		if lease, err := s.Connect().Acquire(t.Context(), claim); err != nil || !lease.Full {
			t.Fatalf("another handle got %+v, %v; want a lease on a full store", lease, err)
		}
		commit(1, down, 0)
		s.Heal()

		s.Hold()
		commit(1, context.DeadlineExceeded, 0)
		time.AfterFunc(time.Second, s.Heal)
		commit(1, nil, 1)

		before := s.Snapshot()
		s.LoseReplies(1)
		commit(2, memstore.ErrReplyLost, 2)
		commit(2, nil, 2)
		s.Rewind(before)
		commit(3, store.ErrGap, 1)
		s.Wipe()
		commit(3, store.ErrFenced, 0)
	})
}
