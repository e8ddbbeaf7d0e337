package link

import (
	"bytes"
	"testing"
)

func FuzzFrameReadsBackAsItWasSent(f *testing.F) {
	f.Add((&Frame{From: "replica", Link: 7, Term: 2, kind: last, seq: 1, data: []byte("data")}).encode())
	f.Add((&Frame{kind: ack, ack: 1<<64 - 1}).encode())
	f.Fuzz(func(t *testing.T, message []byte) {
		frame, err := Parse(message)
		if err != nil {
			return
		}
		if again := frame.encode(); !bytes.Equal(again, message) {
			t.Fatalf("%x reads back as %x", message, again)
		}
		// An acknowledgement of any number meets a frame that waits for one.
		end := New[string](nil, Ends{})
		end.Send("waiting")
		if err := end.frameOutbox(); err != nil {
			t.Fatal(err)
		}
		if messages, _ := end.Receive(frame); len(messages) > len(message) {
			t.Fatalf("%d messages from %d bytes", len(messages), len(message))
		}
		end.next()
	})
}
