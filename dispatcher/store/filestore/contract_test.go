package filestore

import (
	"path/filepath"
	"testing"

	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/storetest"
)

func open(tb testing.TB, dir string) *Store {
	tb.Helper()
	s, err := Open(dir)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = s.Close() })
	return s
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() store.Store {
		dir := filepath.Join(t.TempDir(), "new", "my données? #1 100%")
		return func() store.Store { return open(t, dir) }
	})
}

func BenchmarkStore(b *testing.B) {
	storetest.Benchmark(b, func(b *testing.B) store.Store { return open(b, b.TempDir()) })
}
