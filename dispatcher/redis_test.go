package dispatcher_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/redisstore"
	"github.com/weir/weir/dispatcher/task"
)

func openRedis(t *testing.T, url string) *redisstore.Store {
	s := must(redisstore.Open(url))(t)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func TestWorkResumesAfterEachFaultOfARealRedis(t *testing.T) {
	do := func(t *testing.T, s *redisstore.Store, args ...any) {
		check(t, s.Client().Do(context.Background(), args...).Err())
	}
	type scene struct {
		server *testserver.Redis
		proxy  *testserver.Proxy
		admin  *redisstore.Store
	}
	for name, fault := range map[string]func(*testing.T, scene) (mend func()){
		"killed":          func(t *testing.T, s scene) func() { s.server.Kill(); return func() { check(t, s.server.Start()) } },
		"silent":          func(_ *testing.T, s scene) func() { s.proxy.Silence(); return s.proxy.Heal },
		"replies dropped": func(_ *testing.T, s scene) func() { s.proxy.DropReplies(); return s.proxy.Heal },
		"read-only": func(t *testing.T, s scene) func() {
			do(t, s.admin, "replicaof", "127.0.0.1", must(testserver.FreePort())(t))
			return func() { do(t, s.admin, "script", "flush"); do(t, s.admin, "replicaof", "no", "one") }
		},
		"flushed": func(t *testing.T, s scene) func() {
			s.proxy.Cut()
			return func() { do(t, s.admin, "flushall"); s.proxy.Heal() }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testserver.NewRedis(t)
			s := scene{server, testserver.NewProxy(t, server.Addr()), openRedis(t, server.URL())}
			var ran runs
			began, finish := make(chan struct{}, 10), make(chan struct{})
			settings := oneJob(ran.counting(func(context.Context, *rawRun) error {
				began <- struct{}{}
				<-finish
				return nil
			}), dispatcher.JobOptions{})
			settings.Lanes = capacity(3)
			p := launch(t, dispatcher.Options{Store: openRedis(t, "redis://"+s.proxy.Addr()), Settings: settings})
			var ids []task.ID
			for range 5 {
				ids = append(ids, p.submit(task.Request{}))
			}
			for range 3 {
				<-began
			}

			mend := fault(t, s)
			close(finish)
			brief, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			_, err := p.Submit(brief, task.Request{Job: "work", Delay: task.Duration(time.Hour)})
			equal(t, fmt.Sprint("Submit fails, with ", err), errors.Is(err, dispatcher.ErrUnavailable), true)
			equal(t, "starts meanwhile", ran.total(), 3)
			mend()

			for _, id := range ids {
				p.wait(id, task.Succeeded)
			}
			inMemory := p.stats().Totals
			p.stop()
			equal(t, "runs", ran.total(), 5)
			equal(t, "what Redis holds", launch(t, dispatcher.Options{Store: s.admin}).stats().Totals, inMemory)
		})
	}
}

func TestARedisThatMayEvictKeysIsRefusedAtStart(t *testing.T) {
	server := testserver.NewRedis(t, "--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru")
	d := must(dispatcher.New(dispatcher.Options{Store: openRedis(t, server.URL())}))(t)
	if err := d.Run(t.Context()); !errors.Is(err, store.ErrUnusable) {
		t.Errorf("Run: %v", err)
	}
}
