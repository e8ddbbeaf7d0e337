package dispatcher

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/internal/link"
	"github.com/weir/weir/dispatcher/task"
)

// farewellWait is how long a leader that hands over waits for its followers to have heard all.
const farewellWait = 300 * time.Millisecond

// hub is the leader's end of its followers' links. It puts their calls in the same inbox as its own.
type hub struct {
	term *term
	// ctx outlasts the term by the farewell.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	peers map[uint64]*peer
	// ended is the links that were closed, so that a late copy of a first frame cannot open one again.
	ended map[uint64]time.Time
}

// peer is one follower.
type peer struct {
	link  *link.Link[message]
	close context.CancelFunc
	// closed makes the loop drop its calls: the follower puts them again, or gives them up.
	closed    atomic.Bool
	heardAt   atomic.Int64
	successor atomic.Bool
	// left says that it has made its last call, and will acknowledge nothing more.
	left atomic.Bool

	mu sync.Mutex
	// slow is its unanswered calls that it may desert.
	slow map[uint64]*call
}

func newHub(life context.Context, t *term) *hub {
	h := &hub{term: t, peers: map[uint64]*peer{}, ended: map[uint64]time.Time{}}
	h.ctx, h.stop = context.WithCancel(context.WithoutCancel(life))
	return h
}

func (h *hub) receive(frame *link.Frame) {
	d := h.term.d
	p, ended := h.peerOf(frame)
	if p == nil {
		if refusal := frame.Refusal(d.id, ended); refusal != nil {
			ctx, cancel := context.WithTimeout(h.ctx, storeTimeout)
			defer cancel()
			// If it is lost, the follower's next frame brings another.
			_ = d.board.transport.Send(ctx, frame.From, refusal)
		}
		return
	}
	p.heardAt.Store(time.Now().UnixNano())
	messages, err := p.link.Receive(frame)
	if err != nil {
		d.log.Error("the link to a follower broke", "replica", frame.From, "error", err)
		h.drop(func(other *peer) bool { return other == p })
	}
	calls := make([]*call, 0, len(messages))
	for i := range messages {
		if c := p.take(&messages[i]); c != nil {
			calls = append(calls, c)
		}
	}
	// Together, so that they share a commit.
	d.inbox.add(calls...)
}

// peerOf returns the peer that a frame is from, opening its link if the frame does.
// Without one, it reports whether the link was closed.
func (h *hub) peerOf(frame *link.Frame) (p *peer, ended bool) {
	h.mu.Lock()
	p = h.peers[frame.Link]
	_, ended = h.ended[frame.Link]
	h.mu.Unlock()
	if p != nil || ended || !frame.Opens() {
		return p, ended
	}
	h.drop(func(old *peer) bool { return old.link.Peer == frame.From })

	d := h.term.d
	ctx, cancel := context.WithCancel(h.ctx)
	p = &peer{close: cancel, slow: map[uint64]*call{}}
	p.link = link.New[message](d.board.transport, link.Ends{Self: d.id, Peer: frame.From, ID: frame.Link, Term: frame.Term})
	p.heardAt.Store(time.Now().UnixNano())
	h.mu.Lock()
	defer h.mu.Unlock()
	if ctx.Err() != nil {
		return nil, true
	}
	h.peers[frame.Link] = p
	h.running.Go(func() {
		if err := p.link.Run(ctx); err != nil {
			d.log.Error("the link to a follower broke", "replica", frame.From, "error", err)
			h.drop(func(other *peer) bool { return other == p })
		}
	})
	return p, false
}

func (p *peer) take(m *message) *call {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m.Deserted {
		if c := p.slow[m.Call]; c != nil {
			c.desert()
			delete(p.slow, m.Call)
		}
		return nil
	}
	switch command := m.Command.(type) {
	case *core.Hello:
		p.successor.Store(m.Successor)
	case *core.Bury:
		p.left.Store(command.Worker == p.link.Peer)
	}
	c := &call{command: m.command(), manner: m.Manner, peer: p, number: m.Call}
	if m.Manner&(parking|readOnly) != 0 {
		p.slow[m.Call] = c
	}
	return c
}

func (p *peer) answer(c *call, err *task.Error) {
	if c.manner&(parking|readOnly) != 0 {
		p.mu.Lock()
		delete(p.slow, c.number)
		p.mu.Unlock()
	}
	// A call that failed here was cut short by the end of the term, which the follower finds out for itself.
	if err == nil && !p.closed.Load() {
		p.link.Send(carrying(c.number, answerOf(c.command), 0))
	}
}

func (h *hub) drop(which func(*peer) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, p := range h.peers {
		if which(p) {
			p.closed.Store(true)
			p.close()
			delete(h.peers, id)
			h.ended[id] = time.Now()
		}
	}
}

func (p *peer) silence() time.Duration { return time.Since(time.Unix(0, p.heardAt.Load())) }

// sweep closes the links of followers that have been silent for as long as makes them dead.
func (h *hub) sweep() {
	limit := h.term.d.options.OrphanAfter
	h.drop(func(p *peer) bool { return p.silence() > limit })
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, at := range h.ended {
		if time.Since(at) > 10*limit {
			delete(h.ended, id)
		}
	}
}

// hasSuccessor reports whether a live follower would take the lead.
func (h *hub) hasSuccessor() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.peers {
		if p.successor.Load() && p.silence() < h.term.d.patience() {
			return true
		}
	}
	return false
}

// close ends every link. After a clean end of the term it first says farewell, and waits to have been heard.
func (h *hub) close(clean bool) {
	ctx, cancel := context.WithTimeout(h.ctx, farewellWait)
	defer cancel()
	var told sync.WaitGroup
	h.mu.Lock()
	for _, p := range h.peers {
		if clean && p.silence() < h.term.d.patience() {
			p.link.Send(message{Farewell: true})
			if !p.left.Load() {
				told.Go(func() { p.link.Flush(ctx) })
			}
		}
	}
	h.mu.Unlock()
	told.Wait()
	h.stop()
	h.drop(func(*peer) bool { return true })
	h.running.Wait()
}
