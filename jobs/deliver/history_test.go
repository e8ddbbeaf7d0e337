package deliver_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/notifytest"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/deliver"
)

func TestBacklogOutlastsAShortHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const reports = 20
		hook := notifytest.NewChat(notify.Webhook)
		r := start(t, channels{"hook": hook.Options()}, deliver.Job{Deliver: []deliver.Target{{Channel: "hook"}}}, deliver.Settings{}, "", "")
		settings := r.d.Settings()
		settings.History.Max = 2
		r.must(r.d.Configure(t.Context(), settings))
		r.must(r.d.Pause(t.Context(), task.ScopeLane, deliver.Lane, task.Terms{For: task.Duration(time.Hour)}))
		for range reports {
			_, err := r.d.Submit(t.Context(), task.Request{Job: "orders", Tenant: "acme"})
			r.must(err)
		}
		time.Sleep(2 * time.Hour)
		if got := len(hook.Received()); got != reports {
			t.Errorf("%d of %d reports were delivered", got, reports)
		}
	})
}
