package faulttest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

type eventKind int

const (
	acknowledged eventKind = iota
	began
	ended
	changed
	// silent says that the last submission has been answered.
	silent
)

// event is a line of the record that the replicas write.
type event struct {
	Kind eventKind
	At   time.Time
	Pid  int
	Task task.ID `json:",omitzero"`
	// Run names one call of a handler, and Done says that it did its work.
	Run       uint64 `json:",omitempty"`
	Done      bool   `json:",omitempty"`
	Job, Slot string `json:",omitempty"`
	State     state  `json:",omitzero"`
}

type state struct {
	Role       task.Role
	Well, Full bool
}

// run is one call of a handler.
type run struct {
	event
	// until is zero while it runs.
	until time.Time
	// excused marks a run of a process that was frozen past orphan_after.
	excused bool
}

// history is what one process has recorded.
type history struct {
	state
	since, acknowledged, began time.Time
	silent                     bool
}

// record is all that has been read of the replicas' file.
type record struct {
	file *os.File
	rest []byte

	processes map[int]history
	runs      []*run
	open      map[uint64]*run
	done      map[task.ID]bool
	accepted  map[task.ID]bool
}

func newRecord(file *os.File) *record {
	return &record{file: file, processes: map[int]history{}, open: map[uint64]*run{}, done: map[task.ID]bool{}, accepted: map[task.ID]bool{}}
}

func (r *record) catchUp(t *testing.T) {
	text := append(r.rest, must(io.ReadAll(r.file))(t)...) //nolint:gocritic // rest is replaced below
	whole := bytes.LastIndexByte(text, '\n') + 1
	for line := range bytes.Lines(text[:whole]) {
		var e event
		// A SIGKILL can cut short a write that crosses a page, and the next line then follows on.
		check(t, json.Unmarshal(line[max(0, bytes.LastIndex(line, []byte(`{"Kind"`))):], &e))
		r.add(e)
	}
	r.rest = text[whole:]
}

func (r *record) add(e event) {
	h := r.processes[e.Pid]
	switch e.Kind {
	case acknowledged:
		h.acknowledged, r.accepted[e.Task] = e.At, true
	case began:
		h.began, r.open[e.Run] = e.At, &run{event: e}
		r.runs = append(r.runs, r.open[e.Run])
	case ended:
		r.open[e.Run].until = e.At
		delete(r.open, e.Run)
		r.done[e.Task] = r.done[e.Task] || e.Done
	case silent:
		h.silent = true
	case changed:
		if e.State.Role != h.Role {
			h.since = e.At
		}
		h.state = e.State
	}
	r.processes[e.Pid] = h
}

// bury ends the runs of a process that died no earlier than at.
func (r *record) bury(pid int, at time.Time) {
	for id, run := range r.open {
		if run.Pid == pid {
			run.until = slices.MaxFunc([]time.Time{at, run.At}, time.Time.Compare)
			delete(r.open, id)
		}
	}
	delete(r.processes, pid)
}

func (r *record) unfinished() (ids []task.ID) {
	for id := range r.accepted {
		if !r.done[id] {
			ids = append(ids, id)
		}
	}
	return ids
}

// span is a stretch of time.
type span struct{ from, to time.Time }

func (r *run) overlaps(s span) bool {
	return r.At.Before(s.to) && (r.until.IsZero() || r.until.After(s.from))
}

func (r *run) String() string {
	return fmt.Sprintf("task %s on process %d from %s to %s", r.Task, r.Pid, r.At.Format(time.StampMilli), r.until.Format(time.StampMilli))
}

// breaches returns the broken promises. No brief task may be repeated during rollouts.
func (r *record) breaches(rollouts []span) (found []string) {
	for _, id := range r.unfinished() {
		found = append(found, fmt.Sprintf("lost: task %s was acknowledged and never done", id))
	}
	runs := slices.SortedStableFunc(slices.Values(r.runs), func(a, b *run) int { return a.At.Compare(b.At) })
	slots, previous, lanes := map[string]task.ID{}, map[task.ID]*run{}, map[string][]*run{}
	for _, this := range runs {
		if slots[this.Slot] = cmp.Or(slots[this.Slot], this.Task); this.Slot != "" && slots[this.Slot] != this.Task {
			found = append(found, fmt.Sprintf("fired twice: slot %s as %s and %s", this.Slot, slots[this.Slot], this.Task))
		}
		if this.excused {
			continue
		}
		now := span{this.At, this.At.Add(1)}
		switch last := previous[this.Task]; {
		case last == nil:
		case last.overlaps(now):
			found = append(found, fmt.Sprintf("beside itself: %s, and %s", last, this))
		case last.Job == brief && slices.ContainsFunc(rollouts, last.overlaps):
			found = append(found, fmt.Sprintf("repeated by a rolling restart: %s, and %s", last, this))
		}
		previous[this.Task] = this
		lanes[this.Job] = append(slices.DeleteFunc(lanes[this.Job], func(other *run) bool { return !other.overlaps(now) }), this)
		if len(lanes[this.Job]) > capacities[this.Job] {
			found = append(found, fmt.Sprintf("over capacity: lane %s has %s", this.Job, lanes[this.Job]))
		}
	}
	return found
}

func TestTheJudgeSeesEachBreach(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	a, b := task.NewID(), task.NewID()
	ran := func(id task.ID, job, slot string, from, to int64) *run {
		return &run{Task: id, Job: job, Slot: slot, At: at(from), until: at(to)}
	}
	var crowd []*run
	for range capacities[endless] + 1 {
		crowd = append(crowd, ran(task.NewID(), endless, "", 1, 2))
	}
	for want, r := range map[string]*record{
		"lost":          {accepted: map[task.ID]bool{a: true}},
		"fired twice":   {runs: []*run{ran(a, brief, "a 1", 1, 2), ran(b, brief, "a 1", 3, 4)}},
		"beside itself": {runs: []*run{ran(a, brief, "", 1, 3), ran(a, brief, "", 2, 4)}},
		"repeated":      {runs: []*run{ran(a, brief, "", 11, 12), ran(a, brief, "", 21, 22)}},
		"over capacity": {runs: crowd},
	} {
		if got := r.breaches([]span{{at(10), at(20)}}); len(got) != 1 || !strings.HasPrefix(got[0], want) {
			t.Errorf("want %s, got %q", want, got)
		}
	}
}
