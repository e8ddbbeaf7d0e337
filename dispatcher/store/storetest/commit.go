package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/dispatcher/store"
)

var commitCases = []testCase{
	{"CommitSetsAndDeletes", func(s *subject) {
		s.lead()
		s.must(s.commit("a", 1, store.Live, "j=1", "k=1", "absent", "=empty key"))
		s.must(s.commit("a", 2, store.Live))
		s.must(s.commit("a", 3, store.Live, "j", "k=2"))
		s.wantTasks("=empty key", "k=2")
	}},
	{"ResendChangesNothing", func(s *subject) {
		s.lead()
		s.must(s.commit("a", 1, store.Live, "k=1"))
		s.must(s.commit("a", 2, store.Live, "k=2"))
		s.must(s.commit("a", 1, store.Live, "k=1"))
		s.must(s.commit("a", 2, store.Live, "k"))
		s.wantTasks("k=2")
		s.claim(store.Claim{Peek: true}, "a", at(1, 2))
	}},
	{"GapIsRefused", func(s *subject) {
		s.lead()
		s.wantErr(s.commit("a", 2, store.Live, "k=1"), store.ErrGap)
		s.wantTasks()
		s.must(s.commit("a", 1, store.Begin))
		s.wantErr(s.commit("a", 3, store.Switch), store.ErrGap)
	}},
	{"RewriteAppearsOnlyAtItsSwitch", func(s *subject) {
		s.lead()
		s.must(s.commit("a", 1, store.Live, "old=1"))
		s.must(s.commit("a", 5, store.Begin, "i=1", "j=1"))
		s.must(s.commit("a", 6, store.Stage, "i", "k=1"))
		s.must(s.commit("a", 5, store.Begin, "i=1", "j=1"))
		s.wantTasks("old=1")
		s.must(s.commit("a", 7, store.Switch, "l=1"))
		s.must(s.commit("a", 7, store.Switch, "l=1"))
		s.must(s.commit("a", 8, store.Live, "m=1"))
		s.wantTasks("j=1", "k=1", "l=1", "m=1")
		s.wantErr(s.commit("a", 9, store.Switch), store.ErrGap)
	}},
	{"BeginDropsAnUnfinishedRewrite", func(s *subject) {
		s.lead()
		s.must(s.commit("a", 1, store.Live, "old=1"))
		s.must(s.commit("a", 2, store.Begin, "j=1"))
		s.must(s.commit("a", 3, store.Begin))
		s.must(s.commit("a", 4, store.Switch))
		s.wantTasks()
	}},
	{"NewHolderDropsAnUnfinishedRewrite", func(s *subject) {
		s.lead()
		s.must(s.commit("a", 1, store.Live, "old=1"))
		s.must(s.commit("a", 2, store.Begin, "j=1"))
		s.reopen()
		s.claim(store.Claim{Token: "b", Dead: "a"}, "b", at(2, 2))
		s.wantErr(s.commit("b", 3, store.Switch), store.ErrGap)
		s.wantTasks("old=1")
	}},
	{"VisitorMayCommitAndEndTheLoad", func(s *subject) {
		s.lead()
		s.must(s.commit("a", 1, store.Live, "j=1", "k=1"))
		enough, visits := errors.New("enough"), 0
		s.wantErr(s.Load(s.Context(), store.Tasks, func(_, _ []byte) error {
			visits++
			return errors.Join(s.commit("a", 2, store.Live, "j"), enough)
		}), enough)
		if visits != 1 {
			s.Fatalf("%d visits, want 1", visits)
		}
		s.wantTasks("k=1")
	}},
	{"EndedContextDoesNothing", func(s *subject) {
		s.lead()
		ctx, cancel := context.WithCancel(s.Context())
		cancel()
		_, err := s.Commit(ctx, store.Batch{Token: "a", Seq: 1})
		s.wantErr(err, context.Canceled)
		_, err = s.Get(ctx, store.Tasks, []byte("k"))
		s.wantErr(err, context.Canceled)
		s.wantErr(s.Load(ctx, store.Tasks, nil), context.Canceled)
		s.wantErr(s.Release(ctx, "a"), context.Canceled)
		s.claim(store.Claim{Peek: true}, "a", at(1, 0))
	}},
	{"ReadersSeeWholeBatches", readersSeeWholeBatches},
	{"RandomBatchesMatchAMap", randomBatchesMatchAMap},
}

func readersSeeWholeBatches(s *subject) {
	s.lead()
	const rounds = 50
	var g errgroup.Group
	for range 2 { // the slower one's commits are resends
		g.Go(func() error {
			for seq := range uint64(rounds) {
				n := strconv.FormatUint(seq, 10)
				if err := s.commit("a", seq+1, store.Live, "j="+n, "k="+n); err != nil {
					return err
				}
			}
			return nil
		})
	}
	g.Go(func() error {
		for range rounds {
			values, err := s.Get(s.Context(), store.Tasks, []byte("j"), []byte("k"))
			if err != nil {
				return err
			}
			if !bytes.Equal(values[0], values[1]) {
				return fmt.Errorf("read half a batch: %q", values)
			}
		}
		return nil
	})
	s.must(g.Wait())
	s.wantTasks("j=49", "k=49")
}

// randomBatchesMatchAMap sends binary keys and values of many sizes to every
// space, in batches on both sides of the stores' chunk sizes.
func randomBatchesMatchAMap(s *subject) {
	const keys = 12000
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	key := func(n int) []byte { return []byte{0, byte(n), byte(n >> 8), 0xff} }
	var model [store.Spaces]map[string]string
	s.lead()
	for i, step := range []struct {
		kind        store.Kind
		ops, spaces int
	}{
		{store.Begin, 300, 5}, {store.Switch, 1, 5}, {store.Live, keys, 1}, {store.Live, 1501, 2}, {store.Live, 63, 5},
		{store.Begin, 3000, 2}, {store.Stage, 65, 3}, {store.Switch, 2, 4}, {store.Live, 3000, 4}, {store.Live, 3, 4},
	} {
		if step.kind == store.Begin {
			for space := range model {
				model[space] = map[string]string{}
			}
		}
		batch := store.Batch{Token: "a", Seq: uint64(i + 1), Kind: step.kind}
		for _, n := range random.Perm(max(step.ops, 3000))[:step.ops] {
			op := store.Op{Space: store.Space(random.IntN(step.spaces)), Key: key(n)}
			delete(model[op.Space], string(op.Key))
			if size := valueSize(random, len(batch.Ops)); size > 0 {
				op.Value = make([]byte, size)
				_, _ = source.Read(op.Value)
				model[op.Space][string(op.Key)] = string(op.Value)
			}
			batch.Ops = append(batch.Ops, op)
		}
		_, err := s.Commit(s.Context(), batch)
		s.must(err)
		for _, op := range batch.Ops { // the store may keep no reference
			clear(op.Key)
			clear(op.Value)
		}
		if step.kind == store.Begin || step.kind == store.Stage {
			continue
		}
		for space, want := range model {
			if got := s.entries(store.Space(space)); !maps.Equal(got, want) {
				s.Fatalf("after batch %d, space %d differs: %d entries, want %d", i+1, space, len(got), len(want))
			}
		}
	}
	asked := make([][]byte, 1000)
	for n := range asked {
		asked[n] = key(n)
	}
	values, err := s.Get(s.Context(), store.Statuses, asked...)
	s.must(err)
	for n, key := range asked {
		if want, present := model[store.Statuses][string(key)]; string(values[n]) != want || present != (values[n] != nil) {
			s.Fatalf("Get(%x) = %.20x, want %.20x", key, values[n], want)
		}
	}
}

// valueSize picks the size of a batch's nth value. Zero stands for a delete.
func valueSize(random *rand.Rand, nth int) int {
	switch roll := random.IntN(10); {
	case nth == 1:
		return 1 << 20
	case roll < 3:
		return 0
	case roll == 3:
		return 1 + random.IntN(3000)
	default:
		return 1 + random.IntN(200)
	}
}
