package dispatcher

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

// pollLoads asks each busy downstream for its load, once a second.
func (d *Dispatcher) pollLoads(ctx context.Context) {
	for sleep(ctx, time.Second) {
		loads := d.Settings().Loads
		if len(loads) == 0 || d.Health().Role != task.Leader {
			continue
		}
		stats, err := d.Stats(ctx)
		if err != nil {
			continue
		}
		round, cancel := context.WithTimeout(ctx, 2*time.Second)
		var asked sync.WaitGroup
		for _, downstream := range stats.Downstreams {
			if ask := loads[downstream.Name]; ask != nil && downstream.Running > 0 {
				asked.Go(func() {
					if load, err := ask(round); err != nil {
						d.log.Debug("load not known", "downstream", downstream.Name, "error", err)
					} else if load >= 0 {
						d.inbox.post(&core.ReportLoad{Downstream: downstream.Name, Load: min(load, 1)})
					}
				})
			}
		}
		asked.Wait()
		cancel()
	}
}
