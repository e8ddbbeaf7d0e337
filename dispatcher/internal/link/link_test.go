package link

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// badWire loses, repeats and delays what it carries to one link.
type badWire struct {
	t       *testing.T
	flights sync.WaitGroup

	mu     sync.Mutex
	random *rand.Rand
	to     *Link[string]
	got    []string
}

func (w *badWire) Listen(context.Context, string, func([]byte)) error { return errors.ErrUnsupported }

func (w *badWire) Send(_ context.Context, _ string, message []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for range []int{0, 1, 1, 1, 2}[w.random.IntN(5)] {
		delay := time.Duration(w.random.IntN(30)) * time.Millisecond
		w.flights.Go(func() {
			time.Sleep(delay)
			w.deliver(message)
		})
	}
	return nil
}

func (w *badWire) deliver(message []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	frame, err := Parse(message)
	var messages []string
	if err == nil {
		messages, err = w.to.Receive(frame)
	}
	if w.got = append(w.got, messages...); err != nil {
		w.t.Error(err)
	}
}

func TestMessagesArriveOnceAndInOrderOverABadTransport(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			wires := [2]*badWire{{t: t, random: rand.New(rand.NewPCG(seed, 0))}, {t: t, random: rand.New(rand.NewPCG(seed, 1))}}
			ends := [2]*Link[string]{New[string](wires[0], Ends{}), New[string](wires[1], Ends{})}
			wires[0].to, wires[1].to = ends[1], ends[0]
			ctx, stop := context.WithCancel(t.Context())
			var running sync.WaitGroup
			for _, end := range ends {
				running.Go(func() {
					if err := end.Run(ctx); err != nil {
						t.Error(err)
					}
				})
			}
			var sent [2][]string
			random := rand.New(rand.NewPCG(seed, 2))
			for i := range 200 {
				message, side := strings.Repeat(string(rune('a'+i%26)), i+1), random.IntN(2)
				if i == 100 {
					message = strings.Repeat("x", 3*frameBytes)
				}
				ends[side].Send(message)
				sent[side] = append(sent[side], message)
				time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond)
			}
			ends[0].Flush(ctx)
			ends[1].Flush(ctx)
			stop()
			running.Wait()
			for side, wire := range wires {
				if wire.flights.Wait(); !slices.Equal(wire.got, sent[side]) {
					t.Errorf("seed %d, side %d: %d messages were sent, and %d came, or in another order", seed, side, len(sent[side]), len(wire.got))
				}
			}
		})
	}
}

func TestAFrameOfAForgottenLinkIsAnsweredWithAReset(t *testing.T) {
	if refusal := (&Frame{kind: last, seq: 2}).Refusal("leader", false); refusal != nil {
		t.Error("a link that is still opening was refused")
	}
	frame, err := Parse((&Frame{kind: last, seq: 9, ack: 4, Link: 7}).Refusal("leader", false))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := New[string](nil, Ends{ID: 7}).Receive(frame); frame.Link != 7 || !errors.Is(err, ErrReset) {
		t.Errorf("got link %d and %v, want 7 and ErrReset", frame.Link, err)
	}
}
