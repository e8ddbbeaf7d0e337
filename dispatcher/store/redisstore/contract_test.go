package redisstore_test

import (
	"crypto/rand"
	"testing"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/redisstore"
	"github.com/weir/weir/dispatcher/store/storetest"
)

func open(tb testing.TB, url string, options ...redisstore.Option) *redisstore.Store {
	tb.Helper()
	s, err := redisstore.Open(url, options...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = s.Close() })
	return s
}

// conform runs the suite with a namespace for each case.
func conform(t *testing.T, url string) {
	storetest.Run(t, func(t *testing.T) func() store.Store {
		namespace := redisstore.Namespace(rand.Text())
		return func() store.Store { return open(t, url, namespace) }
	})
}

func TestContract(t *testing.T) {
	t.Parallel()
	conform(t, testserver.NewRedis(t).URL())
}

func TestContractOnValkey(t *testing.T) {
	t.Parallel()
	conform(t, testserver.NewValkey(t).URL())
}

func BenchmarkStore(b *testing.B) {
	storetest.Benchmark(b, func(b *testing.B) store.Store { return open(b, testserver.NewRedis(b).URL()) })
}
