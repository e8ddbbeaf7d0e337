package storetest

import (
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/store"
)

// Benchmark measures commits and loads, each on an empty store from open.
func Benchmark(b *testing.B, open func(b *testing.B) store.Store) {
	b.Run("CommitOneOp", func(b *testing.B) {
		w := newWorkload(b, open)
		for b.Loop() {
			w.add(store.Tasks, w.next, w.payload)
			w.next++
			w.commit()
		}
	})
	// A task is a set when it arrives and a delete when it leaves the history.
	for _, tasks := range []uint64{32, 400} {
		b.Run(fmt.Sprintf("Commit%dTasks", tasks), func(b *testing.B) {
			const history = 10_000
			w := newWorkload(b, open)
			w.fill(history)
			for b.Loop() {
				for range tasks {
					w.add(store.Tasks, w.next, w.payload)
					w.add(store.Tasks, w.next-history, nil)
					w.next++
				}
				w.commit()
			}
			b.ReportMetric(float64(w.next-history)/b.Elapsed().Seconds(), "tasks/s")
		})
	}
	b.Run("LoadMillion", func(b *testing.B) {
		w := newWorkload(b, open)
		w.fill(1_000_000)
		for b.Loop() {
			var n uint64
			err := w.store.Load(b.Context(), store.Tasks, func(_, _ []byte) error { n++; return nil })
			if err != nil || n < w.next {
				b.Fatalf("loaded %d of %d: %v", n, w.next, err)
			}
		}
	})
}

// workload builds batches without allocating.
type workload struct {
	b       *testing.B
	store   store.Store
	batch   store.Batch
	keys    []byte
	payload []byte
	next    uint64 // the next task's id
}

func newWorkload(b *testing.B, open func(b *testing.B) store.Store) *workload {
	w := &workload{b: b, store: open(b), batch: store.Batch{Token: "benchmark"}, payload: make([]byte, 150)}
	b.Cleanup(func() { _ = w.store.Close() })
	if _, err := w.store.Acquire(b.Context(), store.Claim{Token: w.batch.Token, TTL: time.Hour}); err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	return w
}

func (w *workload) add(space store.Space, id uint64, value []byte) {
	w.keys = binary.BigEndian.AppendUint64(append(w.keys, "01234567"...), id)
	w.batch.Ops = append(w.batch.Ops, store.Op{Space: space, Key: w.keys[len(w.keys)-16:], Value: value})
}

func (w *workload) commit() {
	w.batch.Seq++
	if _, err := w.store.Commit(w.b.Context(), w.batch); err != nil {
		w.b.Fatal(err)
	}
	w.batch.Ops, w.keys = w.batch.Ops[:0], w.keys[:0]
}

func (w *workload) fill(tasks uint64) {
	for w.next < tasks {
		w.add(store.Tasks, w.next, w.payload)
		if w.next++; w.next%2000 == 0 {
			w.commit()
		}
	}
}
