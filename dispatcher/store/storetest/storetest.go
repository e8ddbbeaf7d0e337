package storetest

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/store"
)

// Factory makes an empty store. Each call of the function that it returns opens
// that store, as a process that starts does.
type Factory func(t *testing.T) func() store.Store

// Run checks the stores that factory makes, each behaviour in a subtest.
func Run(t *testing.T, factory Factory) {
	for _, c := range slices.Concat(leaseCases, commitCases) {
		t.Run(c.name, func(t *testing.T) {
			s := &subject{T: t, open: factory(t)}
			s.Store = s.open()
			defer func() { s.must(s.Close()) }()
			c.run(s)
		})
	}
}

type testCase struct {
	name string
	run  func(s *subject)
}

// subject is a store under test, with calls that fail the test on a surprise.
type subject struct {
	*testing.T
	store.Store
	open func() store.Store
}

func (s *subject) must(err error) {
	s.Helper()
	s.wantErr(err, nil)
}

func (s *subject) wantErr(got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Fatalf("got error %v, want %v", got, want)
	}
}

func (s *subject) reopen() {
	s.Helper()
	s.must(s.Close())
	s.Store = s.open()
}

func at(term, seq uint64) store.Position { return store.Position{Term: term, Seq: seq} }

func (s *subject) wantLease(lease store.Lease, holder string, position store.Position) {
	s.Helper()
	if lease.Holder != holder || lease.Position != position {
		s.Fatalf("the lease is %q's at %+v, want %q's at %+v", lease.Holder, lease.Position, holder, position)
	}
}

// claim asks for the lease for an hour, and checks the answer.
func (s *subject) claim(claim store.Claim, holder string, position store.Position) {
	s.Helper()
	claim.TTL = time.Hour
	lease, err := s.Acquire(s.Context(), claim)
	s.must(err)
	s.wantLease(lease, holder, position)
}

// lead gives the lease of an empty store to "a".
func (s *subject) lead() {
	s.Helper()
	s.claim(store.Claim{Token: "a"}, "a", at(1, 0))
}

// expire shortens the lease of its holder, and waits for its end.
func (s *subject) expire(token string) {
	s.Helper()
	_, err := s.Renew(s.Context(), token, store.Position{}, time.Millisecond)
	s.must(err)
	deadline := time.Now().Add(10 * time.Second)
	for now := range time.Tick(time.Millisecond) {
		lease, err := s.Acquire(s.Context(), store.Claim{Peek: true})
		s.must(err)
		if lease.Holder == "" {
			return
		}
		if now.After(deadline) {
			s.Fatal("the lease does not expire")
		}
	}
}

// commit sends ops on Tasks: "k=v" sets a key, and "k" deletes it.
func (s *subject) commit(token string, seq uint64, kind store.Kind, ops ...string) error {
	batch := store.Batch{Token: token, Seq: seq, Kind: kind}
	for _, text := range ops {
		key, value, set := strings.Cut(text, "=")
		op := store.Op{Key: []byte(key)}
		if set {
			op.Value = []byte(value)
		}
		batch.Ops = append(batch.Ops, op)
	}
	_, err := s.Commit(s.Context(), batch)
	return err
}

// entries loads a space. It keeps the slices until the end, as a visitor may.
func (s *subject) entries(space store.Space) map[string]string {
	s.Helper()
	var kept [][2][]byte
	s.must(s.Load(s.Context(), space, func(key, value []byte) error {
		kept = append(kept, [2][]byte{key, value})
		return nil
	}))
	entries := map[string]string{}
	for _, entry := range kept {
		entries[string(entry[0])] = string(entry[1])
	}
	return entries
}

// wantTasks checks the whole of Tasks, given as "k=v" in the order of keys.
func (s *subject) wantTasks(want ...string) {
	s.Helper()
	entries := s.entries(store.Tasks)
	var got []string
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		got = append(got, key+"="+entries[key])
	}
	if !slices.Equal(got, want) {
		s.Fatalf("the store holds %q, want %q", got, want)
	}
}
