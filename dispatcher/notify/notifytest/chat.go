package notifytest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/notify"
)

// What the fakes expect of a sender.
const (
	// Token is the secret part of each address, and Slack's bot token.
	Token = "T0KEN-of-the-fake"
	// Secret signs requests, and is the mail password.
	Secret = "SECRET-of-the-fake"
	// SlackChannel is a channel that the bot is in. So is any other id that starts with C.
	SlackChannel = "C0REPORTS"
)

// Received is a message that a fake accepted.
type Received struct {
	Time time.Time
	// ID is a webhook's id, or mail's Message-ID.
	ID string
	// Subject is set for mail and webhooks; in chat it is the first line of Text.
	Subject string
	Text    string
	To      []string
	// Event, Fields and Links are set for webhooks.
	Event  string
	Fields map[string]string
	Links  []notify.Link

	FileName string
	File     []byte
}

// inbox is the record that every fake keeps.
type inbox struct {
	mu       sync.Mutex
	received []Received
	refusals []string
	arrival  chan struct{} // closed at the next message
}

// Received lists the accepted messages, oldest first.
func (b *inbox) Received() []Received {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.received)
}

// Refusals says why each refused request broke the service's rules.
func (b *inbox) Refusals() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.refusals)
}

// Await returns the messages once there are n, and fails the test if that takes a minute.
func (b *inbox) Await(t testing.TB, n int) []Received {
	t.Helper()
	timeout := time.After(time.Minute)
	for {
		b.mu.Lock()
		if b.arrival == nil {
			b.arrival = make(chan struct{})
		}
		got, arrival := slices.Clone(b.received), b.arrival
		b.mu.Unlock()
		if len(got) >= n {
			return got
		}
		select {
		case <-arrival:
		case <-timeout:
			t.Fatalf("got %d messages, want %d: %+v; refused: %q", len(got), n, got, b.Refusals())
		}
	}
}

func (b *inbox) acceptLocked(r Received) {
	r.Time = time.Now()
	b.received = append(b.received, r)
	if b.arrival != nil {
		close(b.arrival)
		b.arrival = nil
	}
}

// Chat stands in for a service that is reached over HTTP. It is an
// http.Handler, and an http.RoundTripper that needs no socket and so works
// inside testing/synctest.
type Chat struct {
	inbox
	kind notify.Type
	bot  bool

	// The inbox's mutex guards these.
	faults       []http.HandlerFunc
	blockedUntil time.Time
	uploads      []upload
}

// NewChat returns a fake of any type but mail. Slack is an incoming webhook.
func NewChat(kind notify.Type) *Chat { return &Chat{kind: kind} }

// NewSlackBot returns a fake of Slack's Web API, which takes text and files.
func NewSlackBot() *Chat { return &Chat{kind: notify.Slack, bot: true} }

// Options describes a channel that reaches c in memory.
func (c *Chat) Options() notify.Options {
	o := c.options("http://chat.invalid")
	o.Transport = c
	return o
}

// Serve listens on loopback until the test ends, and describes a channel that reaches c there.
func (c *Chat) Serve(t testing.TB) notify.Options {
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	return c.options(server.URL)
}

// Interrupt has each of the next requests answered by the next of faults instead.
func (c *Chat) Interrupt(faults ...http.HandlerFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, faults...)
}

// Reply is a fault that answers with a status, a body, and headers as name and value in turn.
func Reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Hang is a fault that never answers.
func Hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// RoundTrip implements http.RoundTripper.
func (c *Chat) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	recorder := httptest.NewRecorder()
	c.ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

// ServeHTTP implements http.Handler.
func (c *Chat) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body) // a short body fails the checks that follow
	}
	c.answer(r, body)(w, r)
}

func (c *Chat) answer(r *http.Request, body []byte) http.HandlerFunc {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.faults) > 0 {
		fault := c.faults[0]
		c.faults = c.faults[1:]
		return fault
	}
	switch {
	case c.bot:
		return c.slackAPILocked(r, body)
	case c.kind == notify.Slack:
		return c.slackLocked(r, body)
	case c.kind == notify.Feishu:
		return c.feishuLocked(r, body)
	case c.kind == notify.DingTalk:
		return c.dingTalkLocked(r, body)
	case c.kind == notify.WeCom:
		return c.weComLocked(r, body)
	default:
		return c.webhookLocked(r, body)
	}
}

func (c *Chat) refuseLocked(status int, body string, headers ...string) http.HandlerFunc {
	c.refusals = append(c.refusals, body)
	return Reply(status, body, headers...)
}

// atRateLocked reports whether n messages have come within the last window.
func (c *Chat) atRateLocked(n int, window time.Duration) bool {
	return len(c.received) >= n && time.Since(c.received[len(c.received)-n].Time) < window
}
