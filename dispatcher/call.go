package dispatcher

import (
	"context"
	"errors"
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
	// slight calls are quick to apply and show only once committed, so during a commit several share a round.
	slight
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
	done chan *task.Error
	// timeout is made when a call first needs it, and kept when the call is reused.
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

func (c *call) givenUp() bool {
	return c.stage.Load() >= withdrawn || c.peer != nil && c.peer.closed.Load()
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
		c = &call{done: make(chan *task.Error, 1)}
	}
	c.command, c.manner = command, how
	c.stage.Store(queued)
	p := pendingCall{d: d, call: c}
	if _, bounded := ctx.Deadline(); !bounded {
		if c.timeout == nil {
			c.timeout = time.NewTimer(callTimeout)
		}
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
			if p.expired != nil {
				c.timeout.Stop()
			}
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
