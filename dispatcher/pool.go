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

	// The crew's mutex also guards what follows.
	crew
	// executions is each task's run here. Its successor is any later one.
	executions map[ID]*Execution
	// onIdle is called when the last attempt ends.
	onIdle []func()
	cutOff *time.Timer
	// lapsed says that this process may have been taken for dead.
	lapsed bool
	closed bool
}

func newPool(d *Dispatcher) *pool {
	p := &pool{d: d, executions: map[ID]*Execution{}}
	p.take = p.beginLocked
	return p
}

func (p *pool) open(base context.Context) { p.base = base }

// start has an assignment run.
func (p *pool) start(assignment *core.Assignment) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.addLocked(assignment)
	}
}

func (p *pool) beginLocked(assignment *core.Assignment) *Execution {
	// An assignment that was held up on its way may have been given to another since.
	e := newExecution(p, assignment)
	e.interrupted = p.lapsed
	earlier := p.executions[assignment.ID]
	if earlier == nil {
		p.executions[assignment.ID] = e
		return e
	}
	// That one was given up for lost, yet still runs. A task never runs beside itself.
	for earlier.successor != nil {
		earlier = earlier.successor
	}
	earlier.successor = e
	return nil
}

// ending is an attempt's end on its way to the leader. It is reused once it has been committed.
type ending struct {
	core.Finish
	call call
	pool *pool
}

var endings = sync.Pool{New: func() any { return new(ending) }}

func (last *ending) saved() {
	last.pool.unsaved.Add(-1)
	*last = ending{}
	endings.Put(last)
}

// finish sends an attempt's end. Doing so under the lock keeps it in order with account.
func (p *pool) finish(e *Execution, last *ending) {
	last.pool, last.call.command, last.call.manner, last.call.ending = p, &last.Finish, repeatable, last
	p.unsaved.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.d.inbox.add(&last.call)
	if e.successor != nil {
		p.executions[e.spec.ID] = e.successor
		go e.successor.run()
		return
	}
	if delete(p.executions, e.spec.ID); p.idleLocked() {
		for _, tell := range p.onIdle {
			tell()
		}
		p.onIdle = nil
	}
}

func (p *pool) idleLocked() bool { return len(p.executions)+len(p.waiting) == 0 }

func (p *pool) eachLocked(visit func(*Execution)) {
	p.takeAllLocked()
	for _, e := range p.executions {
		for ; e != nil; e = e.successor {
			visit(e)
		}
	}
}

// account tells a new leader which runs this worker still has.
func (p *pool) account() {
	p.mu.Lock()
	defer p.mu.Unlock()
	holding := &core.Holding{Worker: p.d.id}
	p.eachLocked(func(e *Execution) { holding.Runs = append(holding.Runs, e.ref()) })
	p.d.inbox.post(holding)
}

// halt cancels one run's context.
func (p *pool) halt(ref core.Ref) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.takeAllLocked()
	for e := p.executions[ref.ID]; e != nil; e = e.successor {
		if e.ref() == ref {
			e.interrupt()
		}
	}
}

// interruptAll cancels every run's context, and returns how many there were.
func (p *pool) interruptAll() (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eachLocked(func(e *Execution) {
		e.interrupt()
		n++
	})
	return n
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
	if p.idleLocked() {
		tell()
	} else {
		p.onIdle = append(p.onIdle, tell)
	}
	return p.idleLocked()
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
	p.retireLocked()
	if p.closed = true; p.cutOff != nil {
		p.cutOff.Stop()
	}
	p.mu.Unlock()
	p.whenIdle(then)
}
