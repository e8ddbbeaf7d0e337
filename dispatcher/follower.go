package dispatcher

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/internal/link"
	"github.com/weir/weir/dispatcher/task"
)

// follower stands in for the loop while another process leads: it takes the same
// inbox to the leader, and gives the same pool the tasks that the leader assigns.
type follower struct {
	d    *Dispatcher
	link *link.Link[message]
	end  context.CancelCauseFunc
	// done is closed once it has stopped and handed its calls back.
	done chan struct{}

	// What the leader was last told of this process, and when.
	setup    *setup
	stopping bool
	greeted  time.Time
	backlog  []*call

	mu       sync.Mutex
	calls    uint64
	awaiting map[uint64]*call
	// greetings is when each unanswered Hello was sent.
	greetings map[uint64]time.Time
	// known says that the leader has this worker's account of its runs, so it may be given more.
	known   bool
	heardAt time.Time
	over    bool
	// farewell says that the leader handed over cleanly.
	farewell bool
}

var errFarewell = errors.New("the leader handed over")

// maxLag is how far behind a link may be before calls are kept back, so that those that time out have done nothing.
const maxLag = time.Second

// patience is how long a replica may be silent before it is passed over for new work.
func (d *Dispatcher) patience() time.Duration { return d.options.Lease / 2 }

// follow starts following a leader, until ctx ends, stop is called or the link breaks.
func (d *Dispatcher) follow(ctx context.Context, leader string, term uint64) *follower {
	ctx, end := context.WithCancelCause(ctx)
	f := &follower{d: d, end: end, done: make(chan struct{}), awaiting: map[uint64]*call{}, greetings: map[uint64]time.Time{}, heardAt: time.Now()}
	f.link = link.New[message](d.board.transport, link.Ends{Self: d.id, Peer: leader, ID: rand.Uint64(), Term: term})
	d.board.follower.Store(f)
	d.board.changedAt.Store(new(time.Now()))
	d.pool.account()
	go func() {
		defer close(f.done)
		var sending sync.WaitGroup
		// The link outlasts the follower by a last acknowledgement.
		linkCtx, closeLink := context.WithCancel(context.WithoutCancel(ctx))
		sending.Go(func() { end(f.link.Run(linkCtx)) })
		f.run(ctx)
		f.handBack()
		if err := context.Cause(ctx); errors.Is(err, errFarewell) {
			brief, cancel := context.WithTimeout(linkCtx, farewellWait/10)
			f.link.Flush(brief)
			cancel()
		} else if !errors.Is(err, context.Canceled) {
			d.log.Warn("the link to the leader broke", "leader", leader, "error", err)
		}
		closeLink()
		sending.Wait()
	}()
	return f
}

// stop ends the follower, if there is one, and waits for it.
func (f *follower) stop() {
	if f != nil {
		f.end(nil)
		<-f.done
	}
}

func (f *follower) run(ctx context.Context) {
	every := f.d.options.Lease / renewalsPerLease
	tick := time.NewTicker(every / 4)
	defer tick.Stop()
	for stop := ctx.Done(); ; {
		f.backlog = f.d.inbox.drain(f.backlog)
		if f.link.Lag() < maxLag {
			f.forward(every)
		}
		select {
		case <-f.d.inbox.wake:
		case <-tick.C:
			f.tidy()
		case <-stop:
			return
		}
	}
}

// forward sends a Hello if one is due, and the waiting calls.
func (f *follower) forward(greetEvery time.Duration) {
	d := f.d
	messages := make([]message, 0, len(f.backlog)+1)
	f.mu.Lock()
	// Tasks are assigned before the Hello that brought them is answered. A pool that
	// has lapsed would refuse them, so it asks for none until it has had an answer.
	u, stopping := d.setup.Load(), d.stopping.Load() || d.pool.hasLapsed()
	if f.known && (u != f.setup || stopping != f.stopping || time.Since(f.greeted) >= greetEvery*3/4) {
		f.setup, f.stopping, f.greeted = u, stopping, time.Now()
		f.calls++
		f.greetings[f.calls] = f.greeted
		hello := d.hello(u, stopping)
		hello.Patience = d.patience()
		messages = append(messages, message{Call: f.calls, Command: hello, Manner: urgent, Successor: !d.stopping.Load() && !d.options.NeverLead})
	}
	kept := f.backlog[:0]
	for _, c := range f.backlog {
		// The leader must know this process's jobs before its callers submit to them.
		if c.done != nil && f.setup == nil {
			kept = append(kept, c)
		} else if c.take() {
			f.calls++
			f.awaiting[f.calls] = c
			messages = append(messages, carrying(f.calls, c.command, c.manner))
		}
	}
	f.mu.Unlock()
	clear(f.backlog[len(kept):])
	if f.backlog = kept; len(messages) > 0 {
		f.link.Send(messages...)
	}
}

func (p *pool) hasLapsed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lapsed
}

func (f *follower) tidy() {
	f.backlog = slices.DeleteFunc(f.backlog, (*call).givenUp)
	f.mu.Lock()
	defer f.mu.Unlock()
	for number, c := range f.awaiting {
		if c.givenUp() {
			delete(f.awaiting, number)
			f.link.Send(message{Call: number, Deserted: true})
		}
	}
	if time.Since(f.heardAt) > 2*f.d.options.Lease && f.d.Health().Role != task.Standby {
		f.d.log.Warn("the leader does not answer", "leader", f.link.Peer, "send_error", f.link.Trouble())
		f.d.vitals.setRole(task.Standby)
	}
}

// receive takes a frame from the leader. It holds the lock throughout, so that no
// task starts after handBack, where the next leader would not be told of it.
func (f *follower) receive(frame *link.Frame) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.over {
		return
	}
	messages, err := f.link.Receive(frame)
	if err != nil {
		f.end(err)
	}
	for i := range messages {
		switch m := &messages[i]; {
		case m.Start != nil:
			m.Start.Fill()
			f.d.pool.start(m.Start)
		case m.Halt != nil:
			f.d.pool.halt(*m.Halt)
		case m.Farewell:
			f.farewell = true
			f.end(errFarewell)
		default:
			f.answeredLocked(m)
		}
	}
}

func (f *follower) answeredLocked(m *message) {
	d := f.d
	if sent, ok := f.greetings[m.Call]; ok {
		delete(f.greetings, m.Call)
		d.pool.vouch(sent)
		d.inbox.poke()
		if f.heardAt = time.Now(); d.Health().Role != task.Follower {
			d.log.Info("following", "id", d.id, "leader", f.link.Peer)
			d.vitals.setRole(task.Follower)
		}
		return
	}
	c := f.awaiting[m.Call]
	if c == nil {
		return
	}
	delete(f.awaiting, m.Call)
	takeAnswer(c.command, m.command())
	if holding, ok := c.command.(*core.Holding); ok {
		for _, ref := range holding.Disowned {
			d.pool.halt(ref)
		}
		f.known, f.heardAt = true, time.Now()
		d.inbox.poke()
	}
	c.answer(nil)
}

// handBack gives the unanswered calls to whatever comes next.
func (f *follower) handBack() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.over = true
	var begun []*call
	for _, number := range slices.Sorted(maps.Keys(f.awaiting)) {
		begun = append(begun, f.awaiting[number])
	}
	if f.farewell {
		begun, f.backlog = nil, append(begun, f.backlog...)
	}
	f.d.inbox.putBack(begun, f.backlog)
}
