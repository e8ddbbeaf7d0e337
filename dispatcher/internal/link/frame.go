package link

import (
	"encoding/binary"
	"errors"
)

// kind is what a frame carries.
type kind uint8

const (
	// part is a piece of a batch of messages, and last its final piece.
	part kind = iota + 1
	last
	// ack carries only its acknowledgement.
	ack
	// reset says that the link is not known at the other end.
	reset
)

// Frame is one message of the transport.
type Frame struct {
	// From is the sender's token, Link the link's id, and Term the leader's term that it was opened for.
	From string
	Link uint64
	Term uint64

	kind kind
	// seq numbers the frames with data from one; ack is the last that the sender has received.
	seq, ack uint64
	data     []byte
}

const headerBytes = 2 + 4*8

func (f *Frame) encode() []byte {
	out := append(make([]byte, 0, headerBytes+len(f.From)+len(f.data)), byte(f.kind), byte(len(f.From)))
	for _, n := range [...]uint64{f.Link, f.Term, f.seq, f.ack} {
		out = binary.BigEndian.AppendUint64(out, n)
	}
	return append(append(out, f.From...), f.data...)
}

// Parse reads a message of the transport.
func Parse(message []byte) (*Frame, error) {
	if len(message) < headerBytes || len(message) < headerBytes+int(message[1]) {
		return nil, errors.New("a message from another replica is cut short")
	}
	number := func(i int) uint64 { return binary.BigEndian.Uint64(message[2+8*i:]) }
	from := message[headerBytes:][:message[1]]
	return &Frame{
		From: string(from), Link: number(0), Term: number(1),
		kind: kind(message[0]), seq: number(2), ack: number(3), data: message[headerBytes+len(from):],
	}, nil
}

// Opens reports whether f is the first of a new link.
func (f *Frame) Opens() bool { return f.seq == 1 && f.ack == 0 }

// Refusal returns the answer to a frame of a link that self does not know, or nil if it needs none.
// Unless the link was closed, a sender that has heard nothing yet is left to send its first frame again.
func (f *Frame) Refusal(self string, closed bool) []byte {
	if f.kind == reset || f.ack == 0 && !closed {
		return nil
	}
	return (&Frame{From: self, Link: f.Link, Term: f.Term, kind: reset}).encode()
}
