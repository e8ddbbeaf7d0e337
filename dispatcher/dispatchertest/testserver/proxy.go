package testserver

import (
	"net"
	"sync"
	"testing"
	"time"
)

// Proxy forwards TCP connections to a server, through one fault at a time.
type Proxy struct {
	target   string
	listener net.Listener
	workers  sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	fault   fault
	links   map[*link]struct{}
}

type fault struct {
	cut, silent, dropReplies bool
	delay                    time.Duration
}

// link is a client's connection and the one made for it.
type link struct {
	client, server net.Conn
	// Guarded by the proxy's mutex.
	lossy, closed bool
}

// NewProxy starts a proxy to a host and port, for the length of a test.
func NewProxy(tb testing.TB, target string) *Proxy {
	tb.Helper()
	p, err := StartProxy(target)
	return during(tb, p, err)
}

// StartProxy starts a healthy proxy to a host and port.
func StartProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", address(0))
	if err != nil {
		return nil, err
	}
	p := &Proxy{target: target, listener: listener, links: map[*link]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	p.workers.Go(p.accept)
	return p, nil
}

// Addr returns the host and port for clients.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut closes every connection, and each new one at once.
func (p *Proxy) Cut() { p.set(fault{cut: true}) }

// Silence passes nothing either way, and closes nothing. As after a real
// partition, what was sent meanwhile arrives late, when the proxy heals.
func (p *Proxy) Silence() { p.set(fault{silent: true}) }

// Delay holds each piece of data for d, in each direction.
func (p *Proxy) Delay(d time.Duration) { p.set(fault{delay: d}) }

// DropReplies passes requests and discards what the server answers. A
// connection that has lost data is closed when the fault ends.
func (p *Proxy) DropReplies() { p.set(fault{dropReplies: true}) }

// Heal ends the fault.
func (p *Proxy) Heal() { p.set(fault{}) }

// Close ends every connection and stops listening. Closing twice is harmless.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
	p.workers.Wait()
}

func (p *Proxy) set(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = f
	for l := range p.links {
		if f.cut || l.lossy && !f.dropReplies {
			p.closeLocked(l)
		}
	}
	p.changed.Broadcast()
}

func (p *Proxy) closeLocked(l *link) {
	l.closed = true
	_ = l.client.Close()
	_ = l.server.Close()
	delete(p.links, l)
	p.changed.Broadcast()
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", p.target)
		if err != nil {
			_ = client.Close()
			continue
		}
		l := &link{client: client, server: server}
		p.mu.Lock()
		p.links[l] = struct{}{}
		if p.fault.cut {
			p.closeLocked(l)
		}
		p.mu.Unlock()
		p.workers.Go(func() { p.forward(l, client, server) })
		p.workers.Go(func() { p.forward(l, server, client) })
	}
}

func (p *Proxy) forward(l *link, from, to net.Conn) {
	buf := make([]byte, 256<<10)
	for {
		n, err := from.Read(buf)
		if p.admit(l, to == l.client) && n > 0 {
			_, err = to.Write(buf[:n])
		}
		if err != nil {
			break
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeLocked(l)
}

// admit holds data for as long as the fault says, and reports whether it may pass.
func (p *Proxy) admit(l *link, reply bool) bool {
	p.mu.Lock()
	for p.fault.silent && !l.closed {
		p.changed.Wait()
	}
	delay, drop := p.fault.delay, reply && p.fault.dropReplies
	l.lossy = l.lossy || drop
	p.mu.Unlock()
	time.Sleep(delay)
	return !drop
}
