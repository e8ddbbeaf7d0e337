package dispatcher

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

// inbox holds calls until a loop takes them. Their memory is their callers', who
// wait, and posts are bounded by the running tasks, so it needs no bound of its own.
type inbox struct {
	wake  chan struct{}
	spare sync.Pool
	// committing says that a commit is under way, whose end will wake the loop.
	committing atomic.Bool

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

// alarm is a timer that wakes the loop.
type alarm struct {
	*time.Timer
	fired atomic.Bool
}

func (in *inbox) newAlarm(after time.Duration) *alarm {
	a := new(alarm)
	a.Timer = time.AfterFunc(after, func() {
		a.fired.Store(true)
		in.poke()
	})
	return a
}

// rang reports whether the alarm has gone off since it was last asked.
func (a *alarm) rang() bool { return a.fired.CompareAndSwap(true, false) }

// slightCalls is how many slight calls share a round. Waking the loop for each costs more than applying it,
// and leaving all of them until the commit ends would keep the store waiting.
const slightCalls = 16

func (in *inbox) add(calls ...*call) {
	in.mu.Lock()
	closed := in.closed
	if closed == nil {
		in.calls = append(in.calls, calls...)
	}
	canWait := len(calls) == 1 && calls[0].manner&slight != 0 && len(in.calls) < slightCalls && in.committing.Load()
	in.mu.Unlock()
	if closed != nil {
		for _, c := range calls {
			c.answer(closed)
		}
	} else if !canWait {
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
