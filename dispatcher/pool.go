package dispatcher

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
)

// pool is this process's worker: it runs the handlers of the tasks assigned to it, and reports back.
type pool struct {
	d *Dispatcher
	// base has the values of Run's context, for handlers' contexts.
	base context.Context
	// unsaved counts the handlers' ends that are not yet committed.
	unsaved atomic.Int64

	mu       sync.Mutex
	attempts map[core.Ref]*Execution
	// latest is each task's newest attempt here.
	latest map[ID]*Execution
	// onIdle is called when the last attempt ends.
	onIdle []func()
	cutOff *time.Timer
	// lapsed says that this process may have been taken for dead.
	lapsed bool
	closed bool
}

func newPool(d *Dispatcher) *pool {
	return &pool{d: d, attempts: map[core.Ref]*Execution{}, latest: map[ID]*Execution{}}
}

func (p *pool) open(base context.Context) { p.base = base }

// start runs an assignment on a goroutine of its own.
func (p *pool) start(assignment *core.Assignment) {
	a := &Execution{pool: p, assignment: *assignment}
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return
	}
	// An assignment that was held up on its way may have been given to another since.
	a.interrupted = p.lapsed
	earlier := p.latest[assignment.ID]
	p.attempts[a.ref()], p.latest[assignment.ID] = a, a
	if earlier != nil {
		// It was given up for lost, yet still runs. A task never runs beside itself.
		earlier.successor = a
	}
	p.mu.Unlock()
	if earlier == nil {
		go a.run()
	}
}

// finish sends an attempt's end. Doing so under the lock keeps it in order with account.
func (p *pool) finish(a *Execution) {
	p.unsaved.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.d.inbox.add(&a.ending)
	delete(p.attempts, a.ref())
	if a.successor != nil {
		go a.successor.run()
		return
	}
	if delete(p.latest, a.assignment.ID); len(p.attempts) == 0 {
		for _, tell := range p.onIdle {
			tell()
		}
		p.onIdle = nil
	}
}

// account tells a new leader which runs this worker still has.
func (p *pool) account() {
	p.mu.Lock()
	defer p.mu.Unlock()
	holding := &core.Holding{Worker: p.d.id}
	for ref := range p.attempts {
		holding.Runs = append(holding.Runs, ref)
	}
	p.d.inbox.post(holding)
}

// halt cancels one run's context.
func (p *pool) halt(ref core.Ref) {
	p.mu.Lock()
	a := p.attempts[ref]
	p.mu.Unlock()
	if a != nil {
		a.interrupt()
	}
}

// interruptAll cancels every run's context, and returns how many there were.
func (p *pool) interruptAll() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, a := range p.attempts {
		a.interrupt()
	}
	return len(p.attempts)
}

// vouch records that at a given time no other process could have taken this one for dead.
// Shortly before one can, the handlers are cancelled.
func (p *pool) vouch(at time.Time) {
	left := p.d.options.OrphanAfter*9/10 - time.Since(at)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.lapsed = left <= 0; {
	case p.closed:
	case p.cutOff != nil:
		p.cutOff.Reset(left)
	default:
		p.cutOff = time.AfterFunc(left, func() {
			p.mu.Lock()
			p.lapsed = true
			p.mu.Unlock()
			if n := p.interruptAll(); n > 0 {
				p.d.log.Error("cancelling handlers: this process has been cut off for nearly orphan_after", "tasks", n)
			}
		})
	}
}

// whenIdle calls tell once no handler runs, and reports whether that was at once.
func (p *pool) whenIdle(tell func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.attempts) == 0 {
		tell()
	} else {
		p.onIdle = append(p.onIdle, tell)
	}
	return len(p.attempts) == 0
}

// await waits until no handler runs, and reports whether that came before ctx's end.
func (p *pool) await(ctx context.Context) bool {
	idle := make(chan struct{})
	if p.whenIdle(func() { close(idle) }) {
		return true
	}
	select {
	case <-idle:
		return true
	case <-ctx.Done():
		return false
	}
}

// close cancels what still runs, and calls then once nothing does.
func (p *pool) close(then func()) {
	p.interruptAll()
	p.mu.Lock()
	if p.closed = true; p.cutOff != nil {
		p.cutOff.Stop()
	}
	p.mu.Unlock()
	p.whenIdle(then)
}
