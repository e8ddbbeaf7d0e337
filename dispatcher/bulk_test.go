package dispatcher_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

// slowReads is a store that takes a while to read payloads.
type slowReads struct{ store.Store }

func (s slowReads) Get(ctx context.Context, space store.Space, keys ...[]byte) ([][]byte, error) {
	time.Sleep(10 * time.Millisecond)
	return s.Store.Get(ctx, space, keys...)
}

func TestBulkRetryRunsEachChildOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const children = 1200
		var ran atomic.Int64
		p := launch(t, dispatcher.Options{Store: slowReads{memstore.New()}, Settings: oneJob(func(_ context.Context, run *rawRun) error {
			if string(run.Payload) != `"parent"` {
				ran.Add(1)
			} else if run.Children.Total == 0 {
				for i := range children {
					if _, err := run.Spawn("work", i); err != nil {
						return err
					}
				}
			}
			return nil
		}, dispatcher.JobOptions{})})
		if _, err := p.Submit(t.Context(), task.Request{Job: "work", Payload: []byte(`"parent"`)}); err != nil {
			t.Fatal(err)
		}
		pass(time.Minute)
		ran.Store(0)
		result, err := p.Apply(t.Context(), task.Bulk{Action: task.Retry, Force: true, Filter: task.Filter{Job: "work"}})
		pass(time.Minute)
		if err != nil || result.Changed != children+1 || ran.Load() != children {
			t.Fatalf("%d children ran %d times; %d changed, error %v", children, ran.Load(), result.Changed, err)
		}
	})
}
