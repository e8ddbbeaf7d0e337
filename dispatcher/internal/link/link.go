// Package link delivers messages between two processes in order and exactly once,
// over a transport that may lose, repeat and reorder. Messages that wait while a
// send is in flight go together in the next. Frames are numbered, acknowledged,
// and sent again from the oldest that was not.
package link

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/dispatcher/store"
)

const (
	frameBytes = 1 << 20
	// The window bounds what is sent and not yet acknowledged.
	windowFrames, windowBytes = 64, 8 << 20
	// ackDelay is how long an acknowledgement waits for data to travel with.
	ackDelay                = 20 * time.Millisecond
	firstResend, lastResend = 200 * time.Millisecond, time.Second
	sendTimeout             = 2 * time.Second
)

// ErrReset means that the other end has forgotten the link.
var ErrReset = errors.New("the other replica has forgotten the link")

// Ends names a link.
type Ends struct {
	Self, Peer string
	ID, Term   uint64
}

// Link is one end. Messages are encoded with gob, some time after Send, so they must not be changed.
type Link[M any] struct {
	Ends
	transport store.Transport
	wake      chan struct{}

	// Run's own.
	encoded bytes.Buffer
	encoder *gob.Encoder
	// Receive's own.
	arrived bytes.Buffer
	decoder *gob.Decoder

	mu     sync.Mutex
	outbox []M
	// encoding says that messages have left the outbox and are not yet frames.
	encoding bool
	// unacked is the frames from the oldest without an acknowledgement; the first sent of them are on their way.
	unacked  []Frame
	sent     int
	lastSeq  uint64
	received uint64
	// owedSince is when a frame came that is not yet acknowledged; waitingSince, when the oldest unacked began to wait.
	owedSince, waitingSince, resendAt time.Time
	patience                          time.Duration
	idle                              []chan struct{}
	sendErr                           error
}

// New returns an end, which sends nothing until Run.
func New[M any](transport store.Transport, ends Ends) *Link[M] {
	l := &Link[M]{Ends: ends, transport: transport, wake: make(chan struct{}, 1), patience: firstResend}
	l.encoder, l.decoder = gob.NewEncoder(&l.encoded), gob.NewDecoder(&l.arrived)
	return l
}

func (l *Link[M]) poke() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Send queues messages. It never blocks.
func (l *Link[M]) Send(messages ...M) {
	l.mu.Lock()
	l.outbox = append(l.outbox, messages...)
	l.mu.Unlock()
	l.poke()
}

// Lag is how long the other end has been leaving a frame unacknowledged.
func (l *Link[M]) Lag() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unacked) == 0 {
		return 0
	}
	return time.Since(l.waitingSince)
}

// Trouble is why the latest frame could not be sent, or nil.
func (l *Link[M]) Trouble() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sendErr
}

// Flush waits until all that was sent has been acknowledged, or ctx ends.
func (l *Link[M]) Flush(ctx context.Context) {
	idle := make(chan struct{})
	l.mu.Lock()
	l.idle = append(l.idle, idle)
	l.mu.Unlock()
	l.poke()
	select {
	case <-idle:
	case <-ctx.Done():
	}
}

// Run sends until ctx ends, or a message cannot be encoded.
func (l *Link[M]) Run(ctx context.Context) error {
	alarm := time.NewTimer(time.Hour)
	defer alarm.Stop()
	for ctx.Err() == nil {
		if err := l.frameOutbox(); err != nil {
			return err
		}
		frame, wait := l.next()
		if frame != nil {
			bounded, cancel := context.WithTimeout(ctx, sendTimeout)
			// A frame that fails is one that was lost, and is sent again in the same way.
			err := l.transport.Send(bounded, l.Peer, frame)
			cancel()
			l.mu.Lock()
			l.sendErr = err
			l.mu.Unlock()
			continue
		}
		alarm.Reset(wait)
		select {
		case <-l.wake:
			// Whoever woke it may have more to send.
			runtime.Gosched()
		case <-alarm.C:
		case <-ctx.Done():
		}
	}
	return nil
}

// frameOutbox turns the waiting messages into frames, once the earlier ones are on their way.
func (l *Link[M]) frameOutbox() error {
	l.mu.Lock()
	var batch []M
	if l.sent == len(l.unacked) {
		batch, l.outbox = l.outbox, nil
	}
	l.encoding = len(batch) > 0
	l.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	if err := l.encoder.Encode(batch); err != nil {
		return fmt.Errorf("encode a message for replica %s: %w", l.Peer, err)
	}
	data := l.encoded.Bytes()
	l.encoded = bytes.Buffer{}

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unacked) == 0 {
		l.restartClockLocked()
	}
	for piece := range slices.Chunk(data, frameBytes) {
		l.lastSeq++
		l.unacked = append(l.unacked, Frame{kind: part, seq: l.lastSeq, data: piece})
	}
	l.unacked[len(l.unacked)-1].kind, l.encoding = last, false
	return nil
}

func (l *Link[M]) restartClockLocked() {
	l.waitingSince, l.patience = time.Now(), firstResend
	l.resendAt = l.waitingSince.Add(l.patience)
}

// next returns a frame to send, or how long there will be none.
func (l *Link[M]) next() (encoded []byte, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, wait := time.Now(), time.Hour
	if len(l.unacked) > 0 {
		if !now.Before(l.resendAt) {
			l.sent, l.patience = 0, min(2*l.patience, lastResend)
			l.resendAt = now.Add(l.patience)
		}
		wait = l.resendAt.Sub(now)
	} else if len(l.outbox) == 0 && !l.encoding && l.owedSince.IsZero() {
		for _, idle := range l.idle {
			close(idle)
		}
		l.idle = nil
	}
	flying := 0
	for i := range l.sent {
		flying += len(l.unacked[i].data)
	}
	frame := Frame{kind: ack}
	window := windowFrames
	if l.patience > firstResend {
		// Until a resend is answered the rest wait, or they would pile up in the stream of a dead process.
		window = 1
	}
	switch owed := now.Sub(l.owedSince); {
	case l.sent < len(l.unacked) && l.sent < window && flying < windowBytes:
		frame = l.unacked[l.sent]
		l.sent++
	case l.owedSince.IsZero():
		return nil, wait
	case owed < ackDelay && len(l.idle) == 0:
		return nil, min(wait, ackDelay-owed)
	}
	frame.From, frame.Link, frame.Term, frame.ack = l.Self, l.ID, l.Term, l.received
	l.owedSince = time.Time{}
	return frame.encode(), 0
}

// Receive takes a frame of this link, and returns the messages that it completes.
// One goroutine at a time may call it. After an error the link is broken.
func (l *Link[M]) Receive(f *Frame) ([]M, error) {
	if f.kind == reset {
		return nil, ErrReset
	}
	l.mu.Lock()
	if len(l.unacked) > 0 && f.ack >= l.unacked[0].seq {
		done := int(min(f.ack-l.unacked[0].seq+1, uint64(len(l.unacked))))
		l.unacked, l.sent = slices.Delete(l.unacked, 0, done), max(0, l.sent-done)
		l.restartClockLocked()
	}
	fresh := f.kind != ack && f.seq == l.received+1
	if fresh {
		l.received++
	}
	if f.kind != ack && l.owedSince.IsZero() {
		l.owedSince = time.Now()
	}
	l.mu.Unlock()
	l.poke()
	if !fresh {
		return nil, nil
	}
	if l.arrived.Write(f.data); f.kind == part {
		return nil, nil
	}
	var batch []M
	if err := l.decoder.Decode(&batch); err != nil {
		return nil, fmt.Errorf("decode a message from replica %s: %w", l.Peer, err)
	}
	if l.arrived.Cap() > 2*frameBytes {
		l.arrived = bytes.Buffer{}
	}
	return batch, nil
}
