package record

import (
	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

// The bits that announce a spec's optional parts.
const (
	hasOccasion = 1 << iota
	hasExtra
)

// The bits that announce a status's optional parts.
const (
	hasStart = 1 << iota
	hasEnd
	hasOwner
	hasTrail
)

func bit(set bool, value uint8) uint8 {
	if set {
		return value
	}
	return 0
}

func (w *writer) task(r *core.Record) {
	parts := bit(*r.Occasion != core.Occasion{}, hasOccasion) | bit(r.Extra != core.NoExtra, hasExtra)
	w.byte(parts)
	w.uint(r.Seq)
	w.texts(r.Job, r.Tenant, r.Lane)
	w.int(r.CreatedAt)
	w.count(int(r.Weight))
	w.byte(uint8(r.Priority))
	w.byte(uint8(r.Flags))
	if parts&hasOccasion != 0 {
		w.texts(r.Schedule, r.Zone)
		w.byte(uint8(r.Origin))
		w.int(r.Slot - r.CreatedAt)
		w.int(r.PeriodEnd - r.Slot)
		w.int(r.PeriodStart - r.PeriodEnd)
	}
	if parts&hasExtra != 0 {
		w.id(r.Parent)
		w.texts(r.Step, r.UniqueKey, r.IdempotencyKey, r.Trace)
		w.int(r.ExpiresAt)
		w.count(len(r.After))
		for _, id := range r.After {
			w.id(id)
		}
	}
	w.status(&r.Status, r.CreatedAt)
	w.rest(r.Payload)
}

// task fills spec, and returns the status and the payload. The tasks of a slot share one of occasions.
func (r *reader) task(spec *core.Spec, occasions map[core.Occasion]*core.Occasion) (core.Status, []byte) {
	parts := r.byte()
	spec.Seq = r.uint()
	spec.Job, spec.Tenant, spec.Lane = r.name(), r.name(), r.name()
	spec.CreatedAt, spec.Weight = r.int(), int32(r.uint())
	spec.Priority, spec.Flags = task.Priority(r.byte()), core.Flags(r.byte())
	spec.Occasion, spec.Extra = core.NoOccasion, core.NoExtra
	if parts&hasOccasion != 0 {
		o := core.Occasion{Schedule: r.name(), Zone: r.name(), Origin: core.Origin(r.byte())}
		o.Slot = spec.CreatedAt + r.int()
		o.PeriodEnd = o.Slot + r.int()
		o.PeriodStart = o.PeriodEnd + r.int()
		if spec.Occasion = occasions[o]; spec.Occasion == nil {
			if spec.Occasion = new(o); occasions != nil {
				occasions[o] = spec.Occasion
			}
		}
	}
	if parts&hasExtra != 0 {
		spec.Extra = &core.Extra{Parent: r.id(), Step: r.text(), UniqueKey: r.text(), IdempotencyKey: r.text(), Trace: r.text(), ExpiresAt: r.int()}
		for range r.count() {
			spec.After = append(spec.After, r.id())
		}
	}
	if spec.Priority < task.High || spec.Priority > task.Low || spec.Weight < 1 {
		r.fail()
	}
	return r.status(spec.CreatedAt), r.rest()
}

func (w *writer) status(s *core.Status, since int64) {
	parts := bit(s.StartedAt != 0, hasStart) | bit(s.FinishedAt != 0, hasEnd) | bit(s.Owner != "", hasOwner) | bit(s.Trail != core.NoTrail, hasTrail)
	w.buf = append(w.buf, parts, uint8(s.State), uint8(s.Stop))
	w.count(int(s.Attempt))
	w.count(int(s.Starts))
	w.int(s.RunAt - since)
	if parts&hasStart != 0 {
		w.int(s.StartedAt - s.RunAt)
	}
	if parts&hasEnd != 0 {
		w.int(s.FinishedAt - s.RunAt)
	}
	if parts&hasOwner != 0 {
		w.texts(s.Owner)
	}
	if parts&hasTrail != 0 {
		w.trail(s.Trail)
	}
}

func (r *reader) status(since int64) core.Status {
	parts := r.byte()
	s := core.Status{State: task.State(r.byte()), Stop: core.Stop(r.byte()), Attempt: int32(r.uint()), Starts: uint32(r.uint()), Trail: core.NoTrail}
	s.RunAt = since + r.int()
	if parts&hasStart != 0 {
		s.StartedAt = s.RunAt + r.int()
	}
	if parts&hasEnd != 0 {
		s.FinishedAt = s.RunAt + r.int()
	}
	if parts&hasOwner != 0 {
		s.Owner = r.name()
	}
	if parts&hasTrail != 0 {
		s.Trail = r.trail()
	}
	if s.State < task.Delayed || s.State > task.Skipped || s.Stop > core.StopCancel {
		r.fail()
	}
	return s
}

func (w *writer) trail(t *core.Trail) {
	w.texts(t.Error, t.Progress.Step)
	w.id(t.Cause)
	for _, n := range [...]int64{t.Progress.Done, t.Progress.Total, int64(t.ResultSize), int64(t.Children.Total),
		int64(t.Children.Succeeded), int64(t.Children.Failed), int64(t.Reported), int64(t.Refusals), t.RefusedAt} {
		w.int(n)
	}
	w.count(len(t.Attempts))
	for i := range t.Attempts {
		a := &t.Attempts[i]
		w.count(a.Number)
		w.int(core.Nanos(a.StartedAt))
		w.int(core.Nanos(a.FinishedAt))
		w.byte(uint8(a.Class))
		w.texts(a.Error)
	}
	w.count(len(t.Logs))
	for _, span := range t.Logs {
		for _, n := range [...]uint32{span.Start, span.From, span.To, span.Bytes} {
			w.uint(uint64(n))
		}
	}
}

func (r *reader) trail() *core.Trail {
	t := &core.Trail{Error: r.name()}
	t.Progress.Step, t.Cause = r.name(), r.id()
	t.Progress.Done, t.Progress.Total, t.ResultSize = r.int(), r.int(), int32(r.int())
	t.Children = task.Children{Total: int(r.int()), Succeeded: int(r.int()), Failed: int(r.int())}
	t.Reported, t.Refusals, t.RefusedAt = int(r.int()), int32(r.int()), r.int()
	for range r.count() {
		t.Attempts = append(t.Attempts, task.Attempt{
			Number: int(r.uint()), StartedAt: core.Time(r.int()), FinishedAt: core.Time(r.int()), Class: task.Class(r.byte()), Error: r.name(),
		})
	}
	for range r.count() {
		t.Logs = append(t.Logs, core.LogSpan{Start: uint32(r.uint()), From: uint32(r.uint()), To: uint32(r.uint()), Bytes: uint32(r.uint())})
	}
	return t
}

// Payload reads the payload out of a value of the Tasks space.
func Payload(id task.ID, value []byte) ([]byte, error) {
	var r reader
	r.open(id[:], value)
	_, payload := r.task(new(core.Spec), nil)
	return payload, r.err
}

// AppendLine adds a line to a chunk of log.
func AppendLine(chunk []byte, line task.LogLine) []byte {
	w := writer{chunk}
	w.int(core.Nanos(line.Time))
	w.count(line.Attempt)
	w.texts(line.Level, line.Message)
	return w.buf
}

// Lines reads a chunk of log.
func Lines(chunk []byte) ([]task.LogLine, error) {
	var lines []task.LogLine
	r := reader{buf: chunk}
	for len(r.buf) > 0 {
		lines = append(lines, task.LogLine{Time: core.Time(r.int()), Attempt: int(r.uint()), Level: r.text(), Message: r.text()})
	}
	return lines, r.err
}
