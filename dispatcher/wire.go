package dispatcher

import (
	"context"
	"encoding/gob"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/internal/link"
	"github.com/weir/weir/dispatcher/store"
)

// message is what a follower and its leader say to each other.
type message struct {
	// Call is the follower's number for a call. The answer has the same one.
	Call    uint64
	Command core.Command
	// Submit and Finish stand in for Command, since gob takes longer over an interface and every task has these.
	Submit *core.Submit
	Finish *core.Finish
	Manner manner
	// Deserted says that the caller has stopped waiting.
	Deserted bool
	// Successor goes with a Hello from a follower that would lead.
	Successor bool

	Start *core.Assignment
	Halt  *core.Ref
	// Farewell says that the leader is handing over, and has applied none of the calls that it has not answered.
	Farewell bool
}

// carrying returns a message with a command, or with its answer.
func carrying(number uint64, command core.Command, how manner) message {
	m := message{Call: number, Manner: how}
	switch c := command.(type) {
	case *core.Submit:
		if m.Submit = c; len(c.Requests) > 0 {
			m.Submit = &core.Submit{Requests: c.Requests, Trace: c.Trace}
		}
	case *core.Finish:
		m.Finish = c
	default:
		m.Command = command
	}
	return m
}

// command undoes carrying.
func (m *message) command() core.Command {
	switch {
	case m.Submit != nil:
		if m.Submit.Answers == nil {
			m.Submit.Answers = make([]core.Answer, len(m.Submit.Requests))
		}
		return m.Submit
	case m.Finish != nil:
		return m.Finish
	}
	return m.Command
}

func init() {
	for _, command := range []core.Command{
		new(core.Spawn), new(core.Report), new(core.Act), new(core.Steer), new(core.Trigger),
		new(core.Get), new(core.List), new(core.Select), new(core.Summarize), new(core.Why), new(core.Stats), new(core.Schedules),
		new(core.Memo), new(core.Copy), new(core.Sync), new(core.Hello), new(core.Holding), new(core.Evict), new(core.Bury),
		new(core.ReportLoad), new(await), new(poll),
	} {
		gob.RegisterName("weir."+reflect.TypeOf(command).Elem().Name(), command)
	}
}

// answerOf returns an applied command without what its caller still has, or nil if it carries no answer.
func answerOf(command core.Command) core.Command {
	switch m := command.(type) {
	case *core.Finish, *core.Report, *core.Hello:
		return nil
	case *core.Submit:
		for i := range m.Answers {
			if m.Answers[i].Thin(); !m.Answers[i].Duplicate {
				m.Answers[i].Payload = nil
			}
		}
		return &core.Submit{Answers: m.Answers}
	case *core.Spawn:
		return &core.Spawn{Err: m.Err}
	case *core.Act:
		m.Targets = nil
	}
	return command
}

// takeAnswer undoes answerOf, on the caller's own command.
func takeAnswer(command, answer core.Command) {
	switch m := answer.(type) {
	case nil:
	case *core.Submit:
		own, _ := command.(*core.Submit)
		for i := range own.Answers {
			m.Answers[i].Fill()
			if own.Answers[i] = m.Answers[i]; !m.Answers[i].Duplicate {
				own.Answers[i].Payload = own.Requests[i].Payload
			}
		}
	default:
		reflect.ValueOf(command).Elem().Set(reflect.ValueOf(answer).Elem())
	}
}

// switchboard hands the frames that come to this process to its hub while it leads, or to its follower.
type switchboard struct {
	transport store.Transport
	hub       atomic.Pointer[hub]
	follower  atomic.Pointer[follower]
	// changedAt is when this process last began to lead, or to follow.
	changedAt atomic.Pointer[time.Time]
}

func (d *Dispatcher) listen(ctx context.Context) {
	s := d.board
	var warned time.Time
	for ctx.Err() == nil {
		err := s.transport.Listen(ctx, d.id, func(raw []byte) {
			frame, err := link.Parse(raw)
			if err != nil {
				d.log.Warn("a message was dropped", "error", err)
			} else if f := s.follower.Load(); f != nil && f.link.ID == frame.Link {
				f.receive(frame)
			} else if h := s.hub.Load(); h != nil && h.term.number == frame.Term {
				h.receive(frame)
			}
		})
		// The lease's calls report a store that is down. This is for one that refuses only streams.
		if sleep(ctx, askEvery) && d.Health().Store.Reachable && time.Since(warned) > time.Minute {
			warned = time.Now()
			d.log.Warn("cannot hear other replicas", "error", err)
		}
	}
}
