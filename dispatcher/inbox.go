package dispatcher

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

// callTimeout bounds a call whose context has no deadline.
const callTimeout = 5 * time.Second

// manner is how a call is treated when things go wrong.
type manner uint8

const (
	// repeatable calls are put to the next leader if this one falls before answering.
	repeatable manner = 1 << iota
	// urgent calls are answered even while the store is unreachable.
	urgent
	// patient calls wait past callTimeout for as long as the loop has them and the store answers.
	patient
	// parking calls wait for some event, with no timeout once the loop has them.
	parking
	// readOnly calls are dropped part-way if their caller gives up.
	readOnly
)

// The stages of a call.
const (
	queued int32 = iota
	taken
	// withdrawn is given up before the loop took it, and deserted after.
	withdrawn
	deserted
)

// call is a command on its way to the loop and back. While it is taken, only the loop may touch the command.
type call struct {
	command core.Command
	manner  manner
	stage   atomic.Int32
	// done is nil for a post, which nobody waits for.
	done    chan *task.Error
	timeout *time.Timer
	// ending is set for the call that carries one.
	ending *ending
	// peer is the follower that the call came from, if any, and number its name for it.
	peer   *peer
	number uint64
}

// take claims a call for applying, unless its caller has given up.
func (c *call) take() bool {
	return (c.stage.CompareAndSwap(queued, taken) || c.stage.Load() == taken) && !c.givenUp()
}

// desert gives a call up, and reports whether it may take effect all the same.
func (c *call) desert() (maybe bool) {
	if maybe = !c.stage.CompareAndSwap(queued, withdrawn); maybe {
		c.stage.Store(deserted)
	}
	return maybe
}

// answer ends a call. The loop must not touch it afterwards.
func (c *call) answer(err *task.Error) {
	switch {
	case c.peer != nil:
		c.peer.answer(c, err)
	case c.done != nil:
		c.done <- err
	case c.ending != nil && err == nil:
		c.ending.saved()
	}
}

// inbox holds calls until a loop takes them. Their memory is their callers', who
// wait, and posts are bounded by the running tasks, so it needs no bound of its own.
type inbox struct {
	wake  chan struct{}
	spare sync.Pool

	mu     sync.Mutex
	calls  []*call
	closed *task.Error
}

func newInbox() *inbox { return &inbox{wake: make(chan struct{}, 1)} }

// poke wakes the loop.
func (in *inbox) poke() {
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

func (in *inbox) add(calls ...*call) {
	in.mu.Lock()
	closed, first := in.closed, len(in.calls) == 0
	if closed == nil {
		in.calls = append(in.calls, calls...)
	}
	in.mu.Unlock()
	if closed != nil {
		for _, c := range calls {
			c.answer(closed)
		}
	} else if first && len(calls) > 0 {
		in.poke()
	}
}

// post sends a command that needs no answer.
func (in *inbox) post(command core.Command) { in.add(&call{command: command}) }

// drain moves the calls to the end of backlog.
func (in *inbox) drain(backlog []*call) []*call {
	in.mu.Lock()
	defer in.mu.Unlock()
	backlog = append(backlog, in.calls...)
	clear(in.calls)
	in.calls = in.calls[:0]
	return backlog
}

// putBack returns calls to the front, for the next leader. Of those that may have
// been applied, the ones that must not be applied twice fail instead.
func (in *inbox) putBack(begun, untouched []*call) {
	begun = slices.DeleteFunc(begun, func(c *call) bool {
		if c.manner&repeatable == 0 {
			c.answer(task.Errorf(ErrUnavailable, "the leader changed before it could answer"))
		}
		return c.manner&repeatable == 0
	})
	in.mu.Lock()
	defer in.mu.Unlock()
	in.calls = slices.DeleteFunc(slices.Concat(begun, untouched, in.calls), func(c *call) bool {
		// Each leader gets a fresh account of the runs, and an old one would lack some.
		_, stale := c.command.(*core.Holding)
		return stale || c.peer != nil
	})
}

// sweep drops the calls that were given up while no loop was there to take them.
func (in *inbox) sweep() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.calls = slices.DeleteFunc(in.calls, (*call).givenUp)
}

func (c *call) givenUp() bool {
	return c.stage.Load() >= withdrawn || c.peer != nil && c.peer.closed.Load()
}

// close refuses the waiting calls, and all later ones.
func (in *inbox) close(cause error) {
	closed := task.Errorf(ErrStopped, "the dispatcher has stopped")
	if cause != nil {
		closed = task.Errorf(ErrStopped, "the dispatcher could not run: %v", cause)
	}
	in.mu.Lock()
	calls := in.calls
	in.calls, in.closed = nil, closed
	in.mu.Unlock()
	for _, c := range calls {
		c.answer(closed)
	}
}

// unanswered is the error of a call that got no answer.
type unanswered struct {
	reason *task.Error
	cause  error
	// maybe says that the command may have taken effect.
	maybe bool
}

func (e *unanswered) Error() string   { return e.reason.Message }
func (e *unanswered) Unwrap() []error { return []error{e.reason, e.cause} }

// call applies a command, and returns once all that it saw is committed. After an error the command must not be read.
func (d *Dispatcher) call(ctx context.Context, command core.Command, how manner) error {
	return d.begin(ctx, command, how).await(ctx)
}

// pendingCall is a call that has been sent, and must be awaited.
type pendingCall struct {
	d       *Dispatcher
	call    *call
	expired <-chan time.Time
}

func (d *Dispatcher) begin(ctx context.Context, command core.Command, how manner) pendingCall {
	c, _ := d.inbox.spare.Get().(*call)
	if c == nil {
		c = &call{done: make(chan *task.Error, 1), timeout: time.NewTimer(callTimeout)}
	}
	c.command, c.manner = command, how
	c.stage.Store(queued)
	p := pendingCall{d: d, call: c}
	if _, bounded := ctx.Deadline(); !bounded {
		c.timeout.Reset(callTimeout)
		p.expired = c.timeout.C
	}
	if ctx.Err() == nil {
		d.inbox.add(c)
	}
	return p
}

func (p pendingCall) await(ctx context.Context) error {
	d, c, how := p.d, p.call, p.call.manner
	for {
		select {
		case err := <-c.done:
			c.timeout.Stop()
			if err != nil {
				return &unanswered{reason: new(*err), cause: err.Code, maybe: c.stage.Load() != queued}
			}
			c.command = nil
			d.inbox.spare.Put(c)
			return nil
		case <-ctx.Done():
			return d.giveUp(c, ctx.Err())
		case <-p.expired:
			if how&parking == 0 && (how&patient == 0 || c.stage.Load() == queued || !d.Health().Store.Reachable) ||
				d.Health().Role == task.Standby {
				return d.giveUp(c, context.DeadlineExceeded)
			}
			c.timeout.Reset(callTimeout)
		}
	}
}

func (d *Dispatcher) giveUp(c *call, cause error) error {
	c.timeout.Stop()
	maybe := c.desert()
	why := "no answer came in time"
	switch h := d.Health(); {
	case errors.Is(cause, context.Canceled):
		why = "the call was cancelled"
	case !h.Store.Reachable:
		why = "the store is unreachable: " + h.Store.Error
	case h.Role == task.Standby:
		why = "this process is a standby, with no leader to forward to"
	case h.Role == task.Starting:
		why = "the dispatcher has not started yet"
	case c.manner&parking != 0:
		return cause
	}
	return &unanswered{reason: task.Errorf(ErrUnavailable, "%s", why), cause: cause, maybe: maybe}
}
