package dispatcher

import (
	"context"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
)

// returnGrace is how long handlers get to return once cancelled for a shutdown.
const returnGrace = 2 * time.Second

// shutDown stops the starts, lets handlers end, and stores what they did. The term, or the follower, ends after it.
func (d *Dispatcher) shutDown(life context.Context) {
	grace, cancel := context.WithTimeout(life, d.options.ShutdownGrace)
	defer cancel()
	d.stopping.Store(true)
	d.inbox.poke()
	brief, cancel := context.WithTimeout(grace, returnGrace)
	defer cancel()
	d.settle(brief)
	idle := d.pool.await(grace)
	if !idle {
		d.inbox.add(&call{command: &core.Evict{Worker: d.id}, manner: repeatable})
		d.log.Warn("cancelling handlers that outlasted the shutdown grace", "tasks", d.pool.interruptAll())
		last, cancel := context.WithTimeout(life, returnGrace)
		defer cancel()
		idle = d.pool.await(last)
	}
	if !d.Health().Serving() && (d.board == nil || d.pool.unsaved.Load() == 0) {
		return
	}
	var last core.Command = new(core.Sync)
	if idle {
		d.pool.close(func() {})
		last = &core.Bury{Worker: d.id}
	}
	// Results are worth the rest of the grace. With none waiting, a store that is down is not.
	wait := returnGrace
	if deadline, _ := grace.Deadline(); d.pool.unsaved.Load() > 0 {
		wait = max(wait, time.Until(deadline))
	}
	flush, cancel := context.WithTimeout(life, wait)
	defer cancel()
	if err := d.call(flush, last, repeatable); err != nil && d.pool.unsaved.Load() > 0 {
		d.log.Error("stopping with results not stored; those tasks will run again", "error", err)
	}
}
