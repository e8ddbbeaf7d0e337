package dispatcher_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
)

func TestCancellingAPredecessorSkipsTheChainAndNamesIt(t *testing.T) {
	for name, delay := range map[string]time.Duration{"running": 0, "waiting": time.Hour} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := launch(t, dispatcher.Options{Settings: oneJob(sleeper(time.Minute), dispatcher.JobOptions{})})
				a := p.submit(task.Request{Delay: task.Duration(delay)})
				b := p.submit(task.Request{After: []task.ID{a}})
				c := p.submit(task.Request{After: []task.ID{b}})
				must(p.Cancel(t.Context(), a))(t)
				pass(time.Second)
				for _, id := range []task.ID{b, c} {
					if got := p.get(id); got.State != task.Skipped || !strings.Contains(got.Error, a.String()) {
						t.Errorf("a dependent is %s (%q), want skipped, naming %s", got.State, got.Error, a)
					}
				}
			})
		})
	}
}
