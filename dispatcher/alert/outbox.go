package alert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/dispatcher/notify"
)

const (
	maxQueued = 100
	// A backlog longer than mergeAbove goes out as one message.
	mergeAbove = 5
	minBackoff = time.Second
	maxBackoff = time.Minute
	giveUp     = 24 * time.Hour
)

// letter is a message on its way to one channel.
type letter struct {
	ID      string            `json:"id"`
	Posted  time.Time         `json:"posted"`
	Subject string            `json:"subject"`
	Text    string            `json:"text"`
	Links   []notify.Link     `json:"links,omitempty"`
	Event   string            `json:"event"`
	Fields  map[string]string `json:"fields"`
	// To is who is still without it, after a delivery to only some.
	To []string `json:"to,omitempty"`
	// More is the first lines of the letters that were merged into it.
	More []string `json:"more,omitempty"`
}

func newLetter(m notify.Message, now time.Time) letter {
	return letter{ID: m.ID, Posted: now, Subject: m.Subject, Text: m.Text, Links: m.Links, Event: m.Event, Fields: m.Fields}
}

// topic is the same for letters of which only the latest matters. Failures and notices are events, so each is its own.
func (l letter) topic() string {
	if rule := ruleOf(l.Fields["key"]); len(l.More) > 0 || rule == RuleFailed || rule == RuleNotice {
		return l.ID
	}
	return cmp.Or(l.Fields["key"], l.ID)
}

func (l letter) message() notify.Message {
	if len(l.More) > 0 {
		l.Subject += fmt.Sprintf(" (and %d more)", len(l.More))
		l.Text += "\n\n" + strings.Join(l.More, "\n")
	}
	return notify.Message{ID: l.ID, Subject: l.Subject, Text: l.Text, Links: l.Links, Event: l.Event, Fields: l.Fields, To: l.To}
}

// outbox sends one channel's letters in order. When it is full the oldest is dropped.
type outbox struct {
	log     *slog.Logger
	wake    chan struct{}
	closing chan struct{}

	mu     sync.Mutex
	sender notify.Sender
	// sending is the letter being tried; queue is those behind it.
	sending *letter
	queue   []letter
	stats   ChannelStats
}

func newOutbox(name string, log *slog.Logger) *outbox {
	return &outbox{log: log.With("channel", name), wake: make(chan struct{}, 1), closing: make(chan struct{}), stats: ChannelStats{Name: name}}
}

func (o *outbox) use(sender notify.Sender) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sender = sender
}

// post queues the letters that o does not hold already.
func (o *outbox) post(letters ...letter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, l := range letters {
		if !holds(o.heldLocked(), l) {
			o.queue = append(o.queue, l)
		}
		if len(o.queue) > maxQueued {
			o.log.Error("alert dropped: too many are waiting", "subject", o.queue[0].Subject)
			o.queue = slices.Delete(o.queue, 0, 1)
			o.stats.Dropped++
		}
	}
	signal(o.wake)
}

func (o *outbox) heldLocked() []letter {
	var held []letter
	if o.sending != nil {
		held = append(held, *o.sending)
	}
	return append(held, o.queue...)
}

func (o *outbox) held() []letter {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.heldLocked()
}

// leave forgets these letters, which another process is to send. An attempt that has begun goes on.
func (o *outbox) leave(letters []letter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	left := func(l letter) bool { return holds(letters, l) }
	o.queue = slices.DeleteFunc(o.queue, left)
	if o.sending != nil && left(*o.sending) {
		o.sending = nil
	}
}

func holds(letters []letter, l letter) bool {
	return slices.ContainsFunc(letters, func(held letter) bool { return held.ID == l.ID })
}

func (o *outbox) snapshot() ChannelStats {
	o.mu.Lock()
	defer o.mu.Unlock()
	stats := o.stats
	stats.Queued = len(o.heldLocked())
	return stats
}

// run sends until closing is closed, and then until it has nothing left, a send fails or ctx ends.
// It calls between whenever it is about to look for a letter.
func (o *outbox) run(ctx context.Context, between func()) {
	backoff, closed := minBackoff, false
	for {
		between()
		wake, pause := o.wake, (<-chan time.Time)(nil)
		if l, sender := o.next(); l != nil {
			after, again := o.record(l, sender.Send(ctx, l.message()))
			if !again {
				backoff = minBackoff
				continue
			}
			wake, pause = nil, time.After(max(after, backoff))
			backoff = min(2*backoff, maxBackoff)
		}
		if closed {
			return
		}
		select {
		case <-wake:
		case <-pause:
		case <-o.closing:
			closed = true
		}
	}
}

func (o *outbox) next() (*letter, notify.Sender) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sending == nil && len(o.queue) > 0 {
		// A program opens and closes each alert by its key, and a merged letter has only one.
		program, _ := o.sender.(interface{ CarriesFields() bool })
		if len(o.queue) > mergeAbove && (program == nil || !program.CarriesFields()) {
			o.queue = []letter{merge(o.queue)}
		}
		o.sending, o.queue = new(o.queue[0]), slices.Delete(o.queue, 0, 1)
	}
	return o.sending, o.sender
}

// record notes the outcome of an attempt at l, and says whether to make another.
func (o *outbox) record(l *letter, err error) (after time.Duration, again bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err == nil {
		o.sending, o.stats.Error = nil, ""
		o.stats.Sent++
		return 0, false
	}
	o.stats.Failed++
	o.stats.Error = err.Error()
	after, again = notify.Retryable(err)
	if !again || time.Since(l.Posted) > giveUp {
		o.log.Error("alert not delivered", "subject", l.Subject, "error", err)
		o.sending = nil
		o.stats.Dropped++
		return 0, false
	}
	o.log.Warn("alert not delivered yet", "subject", l.Subject, "error", err)
	if e, ok := errors.AsType[*notify.Error](err); ok && len(e.Delivered)+len(e.Refused) > 0 {
		l.To = e.Pending
	}
	return after, true
}

// condense bounds what is stored of a channel's letters. The first may be on its way, so it stays apart.
func condense(held []letter) []letter {
	if len(held) > 1+mergeAbove {
		return []letter{held[0], merge(held[1:])}
	}
	return held
}

// merge keeps the first line of the latest letter about each alert, the most urgent first.
func merge(letters []letter) letter {
	latest := map[string]letter{}
	for _, l := range letters {
		latest[l.topic()] = l
	}
	urgency := func(l letter) int {
		if l.Event == "alert.resolved" {
			return 0
		}
		return Severity(l.Fields["severity"]).rank()
	}
	kept := slices.SortedFunc(maps.Values(latest), func(a, b letter) int {
		return cmp.Or(urgency(b)-urgency(a), cmp.Compare(a.ID, b.ID))
	})
	merged := kept[0]
	if len(kept) == 1 {
		return merged
	}
	merged.More = slices.Clone(merged.More)
	for _, l := range kept[1:] {
		merged.More = append(append(merged.More, l.Subject), l.More...)
	}
	merged.More = merged.More[:min(len(merged.More), maxQueued)]
	merged.Posted = letters[len(letters)-1].Posted
	return merged
}

// signal wakes the reader of c, a channel with room for one, without waiting.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
