package dispatcher

import (
	"sync"

	"github.com/weir/weir/dispatcher/internal/core"
)

// maxResting is how many goroutines are kept for the next tasks.
const maxResting = 64

// crew finds a goroutine for each assignment at once, reusing those whose
// handlers have returned, with the stacks that they have grown.
//
// While assignments wait, exactly one goroutine has been called to them, and it
// calls the next before it runs anything. So no assignment waits for a handler.
type crew struct {
	// take returns an assignment's execution, or nil if that must wait for another. It is called with mu held.
	take func(*core.Assignment) *Execution

	mu      sync.Mutex
	waiting []core.Assignment
	next    int
	called  bool
	// resting is the idle goroutines. One that is sent false ends.
	resting []chan bool
	retired bool
}

func (c *crew) addLocked(assignment *core.Assignment) {
	c.waiting = append(c.waiting, *assignment)
	c.callLocked()
}

func (c *crew) callLocked() {
	last := len(c.resting) - 1
	switch {
	case c.called:
	case last < 0:
		go c.work()
	default:
		c.resting[last] <- true
		c.resting = c.resting[:last]
	}
	c.called = true
}

// takeAllLocked gives every waiting assignment a goroutine of its own, so that it can be found and stopped.
func (c *crew) takeAllLocked() {
	for c.next < len(c.waiting) {
		if e := c.takeLocked(); e != nil {
			go e.run()
		}
	}
}

func (c *crew) takeLocked() *Execution {
	e := c.take(&c.waiting[c.next])
	c.waiting[c.next] = core.Assignment{}
	if c.next++; c.next == len(c.waiting) {
		c.waiting, c.next = c.waiting[:0], 0
	} else if c.next >= 1024 && 2*c.next >= len(c.waiting) {
		// A queue that never quite empties must not creep along its array for ever.
		c.waiting, c.next = append([]core.Assignment(nil), c.waiting[c.next:]...), 0
	}
	return e
}

func (c *crew) work() {
	bell := make(chan bool, 1)
	for called := true; ; {
		c.mu.Lock()
		c.called = c.called && !called
		if c.next == len(c.waiting) {
			rest := !c.retired && len(c.resting) < maxResting
			if rest {
				c.resting = append(c.resting, bell)
			}
			if c.mu.Unlock(); !rest || !<-bell {
				return
			}
			called = true
			continue
		}
		e := c.takeLocked()
		if c.next < len(c.waiting) {
			c.callLocked()
		}
		c.mu.Unlock()
		if called = false; e != nil {
			e.run()
		}
	}
}

func (c *crew) retireLocked() {
	for _, bell := range c.resting {
		bell <- false
	}
	c.resting, c.retired = nil, true
}
