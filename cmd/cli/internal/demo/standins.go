package demo

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/notify/webhook"
)

// A sample query takes a millisecond, so each report is held for between these as well.
const (
	leastHold = 200 * time.Millisecond
	mostHold  = 400 * time.Millisecond
)

// gauge slows the handlers, and counts how many run at once. The count is its own,
// so that the demo does not take the dispatcher's word for it.
type gauge struct {
	mu        sync.Mutex
	now, peak map[string]int // by lane
}

func newGauge() *gauge { return &gauge{now: map[string]int{}, peak: map[string]int{}} }

func (g *gauge) middleware(next dispatcher.Handler) dispatcher.Handler {
	return func(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
		g.add(run.Lane, 1)
		defer g.add(run.Lane, -1)
		if err := sleep(ctx, leastHold+rand.N(mostHold-leastHold)); err != nil {
			return err
		}
		return next(ctx, run)
	}
}

func (g *gauge) add(lane string, n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now[lane] += n
	g.peak[lane] = max(g.peak[lane], g.now[lane])
}

func (g *gauge) peakOf(lane string) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.peak[lane]
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// chat is the on-call channel: a webhook on this machine.
type chat struct {
	url      string
	messages chan webhook.Payload
	server   *http.Server
	served   chan error
}

func openChat() (*chat, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c := &chat{url: "http://" + listener.Addr().String() + "/oncall", messages: make(chan webhook.Payload), served: make(chan error, 1)}
	c.server = &http.Server{Handler: http.MaxBytesHandler(c, 1<<20), ReadHeaderTimeout: time.Minute}
	go func() { c.served <- c.server.Serve(listener) }()
	return c, nil
}

func (c *chat) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message webhook.Payload
	if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	select {
	case c.messages <- message:
	case <-r.Context().Done():
	}
}

func (c *chat) close() {
	c.server.Close()
	<-c.served //nolint:errcheck // always http.ErrServerClosed
}
