package dispatcher_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

func TestWithNoFollowerTheLeaseIsHeldThroughTheGraceAndThenFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := memstore.New()
		held := func() bool { return must(data.Acquire(t.Context(), store.Claim{Peek: true}))(t).Holder != "" }
		p := launch(t, dispatcher.Options{Store: data, Settings: oneJob(sleeper(time.Minute), dispatcher.JobOptions{}), ShutdownGrace: 20 * time.Second})
		p.submit(task.Request{})
		synctest.Wait()

		go p.stop()
		pass(19 * time.Second)
		equal(t, "held, several leases into the grace", held(), true)
		pass(time.Second)
		equal(t, "held at its end", held(), false)
	})
}
