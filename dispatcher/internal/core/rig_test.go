package core_test

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/internal/record"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

type (
	lanes = map[string]task.LaneOptions
	jobs  = map[string]task.JobOptions
)

// noon is when a rig starts, a Monday.
var noon = time.Date(2027, 1, 25, 12, 0, 0, 0, time.UTC)

// rig plays the loop, the journal and one worker around a core, on a clock of its own.
type rig struct {
	testing.TB
	*core.Core
	input   core.Input
	now     int64
	ids     uint64
	random  *rand.Rand
	store   *memstore.Store // nil in benchmarks, which store nothing
	commits uint64
	changes core.Changes

	// handler, if set, decides how each run ends. Otherwise runs last until finish.
	handler func(core.Assignment) core.Finish
	running []*attempt
	started []core.Assignment
}

type attempt struct {
	core.Assignment
	outcome core.Finish
	ends    int64
}

func newRig(t testing.TB, input core.Input) *rig { return newRigAt(t, noon, input) }

func newRigAt(t testing.TB, at time.Time, input core.Input) *rig {
	r := &rig{TB: t, input: input, now: at.UnixNano(), random: rand.New(rand.NewPCG(1, 2)), store: memstore.New()}
	_, err := r.store.Acquire(t.Context(), store.Claim{Token: "rig", TTL: time.Hour})
	r.must(err)
	r.restart()
	return r
}

// oneLane is a default lane of that capacity, and a job named "job".
func oneLane(capacity int, job task.JobOptions) core.Input {
	return core.Input{Timezone: "UTC", Lanes: lanes{"default": {Capacity: capacity}}, Jobs: jobs{"job": job}}
}

func (r *rig) must(err error) {
	if err != nil {
		r.Helper()
		r.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	if got != want {
		t.Helper()
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func within[T cmp.Ordered](t testing.TB, what string, got, least, most T) {
	if got < least || got > most {
		t.Helper()
		t.Fatalf("%s: got %v, want %v to %v", what, got, least, most)
	}
}

func (r *rig) time() time.Time { return core.Time(r.now) }

func (r *rig) newID() (id task.ID) {
	r.ids++
	binary.BigEndian.PutUint64(id[8:], r.ids)
	return id
}

func (r *rig) config() *core.Config {
	config, err := core.Compile(r.input)
	r.must(err)
	return config
}

func (r *rig) plan(in schedule.Input) *schedule.Plan {
	in.Timezone = cmp.Or(in.Timezone, "UTC")
	plan, err := schedule.Compile(in)
	r.must(err)
	return plan
}

func (r *rig) reload() {
	r.Configure(r.now, r.config())
	r.settle()
}

// load replaces the core with what the store holds.
func (r *rig) load() {
	restorer := core.NewRestorer(r.config(), r.now, core.Sources{NewID: r.newID, Random: r.random})
	damage, err := record.Load(r.Context(), r.store, restorer)
	r.must(err)
	equal(r, "damaged records", len(damage), 0)
	r.Core, r.changes = restorer.Core(), core.Changes{}
	equal(r, "sheets left behind", r.SpentSheets(), 0)
}

// restart is a crash, and a new process that knows the old one is dead.
func (r *rig) restart() {
	r.load()
	r.running = nil
	r.apply(&core.Bury{Worker: "w"})
	r.do(&core.Hello{Worker: "w", Jobs: slices.Sorted(maps.Keys(r.input.Jobs)), Local: true})
}

// down is a restart after some time with no process.
func (r *rig) down(d time.Duration) {
	r.now += int64(d)
	r.restart()
}

// commit stores what has changed.
func (r *rig) commit() {
	if r.Take(&r.changes); r.store == nil {
		return
	}
	var encoder record.Encoder
	encoder.Changes(&r.changes)
	r.commits++
	_, err := r.store.Commit(r.Context(), store.Batch{Token: "rig", Seq: r.commits, Ops: encoder.Ops})
	r.must(err)
}

// settle steps, commits and launches until nothing is left to do at this instant.
func (r *rig) settle() {
	for r.Step(r.now); r.Dirty() || r.Untidy() || r.NextWake() <= r.now; r.Step(r.now) {
		r.commit()
		for _, start := range r.changes.Starts {
			if assignment, ok := r.Launch(r.now, start); ok {
				r.launch(assignment)
			}
		}
	}
}

func (r *rig) launch(assignment core.Assignment) {
	a := &attempt{Assignment: assignment, ends: core.Never}
	if r.handler != nil {
		a.outcome = r.handler(assignment)
		a.ends = r.now + int64(a.outcome.Elapsed)
	}
	r.running, r.started = append(r.running, a), append(r.started, assignment)
}

// apply completes a command, and dispatches nothing unless it comes in slices.
func (r *rig) apply(command core.Command) {
	for !r.Do(r.now, command) {
		if r.Saturated() {
			r.settle()
		}
	}
}

func (r *rig) do(command core.Command) {
	r.apply(command)
	r.settle()
}

// advance lets time pass, stopping at every wake-up, slot and end of a run.
func (r *rig) advance(d time.Duration) {
	for end := r.now + int64(d); r.now < end; r.settle() {
		next := min(end, r.NextWake(), r.NextSlot())
		for _, a := range r.running {
			next = min(next, a.ends)
		}
		r.now = max(next, r.now+1)
		for _, a := range slices.Clone(r.running) {
			if a.ends <= r.now {
				r.end(a, a.outcome)
			}
		}
	}
}

func (r *rig) end(a *attempt, outcome core.Finish) {
	r.running = slices.DeleteFunc(r.running, func(other *attempt) bool { return other == a })
	outcome.Ref = core.Ref{ID: a.ID, Start: a.Starts}
	outcome.Elapsed = time.Duration(r.now - a.StartedAt)
	r.apply(&outcome)
}

func (r *rig) attempt(id task.ID) *attempt {
	i := slices.IndexFunc(r.running, func(a *attempt) bool { return a.ID == id })
	if i < 0 {
		r.Helper()
		r.Fatalf("task %s is %s, not running", id, r.get(id).State)
	}
	return r.running[i]
}

// finish ends a run; class zero is a success.
func (r *rig) finish(id task.ID, class task.Class) {
	r.Helper()
	r.end(r.attempt(id), core.Finish{Class: class, Error: "boom"})
	r.settle()
}

// takes is a handler that succeeds after d.
func takes(d time.Duration) func(core.Assignment) core.Finish {
	return func(core.Assignment) core.Finish { return core.Finish{Elapsed: d} }
}

func (r *rig) fill(requests []task.Request) []task.Request {
	for i := range requests {
		requests[i].Job = cmp.Or(requests[i].Job, "job")
		if requests[i].ID.IsZero() {
			requests[i].ID = r.newID()
		}
	}
	return requests
}

func (r *rig) batch(requests ...task.Request) []core.Answer {
	m := &core.Submit{Requests: r.fill(requests), Answers: make([]core.Answer, len(requests))}
	r.do(m)
	return m.Answers
}

func (r *rig) submit(request task.Request) task.ID {
	answer := r.batch(request)[0]
	if answer.Err != nil {
		r.Helper()
		r.Fatal(answer.Err)
	}
	return answer.ID
}

func (r *rig) flood(n int, request task.Request) []core.Answer {
	return r.batch(slices.Repeat([]task.Request{request}, n)...)
}

func (r *rig) spawn(parent task.ID, children ...task.Request) []task.Request {
	m := &core.Spawn{ID: parent, Start: r.attempt(parent).Starts, Requests: r.fill(children)}
	r.do(m)
	equal(r, "the spawn's error", m.Err, nil)
	return children
}

func (r *rig) act(action task.Action, id task.ID) *task.Error {
	m := &core.Act{Action: action, Targets: []core.Target{{ID: id}}, Force: true}
	r.do(m)
	return m.Answers[0].Err
}

func (r *rig) steer(m core.Steer) {
	r.do(&m)
	equal(r, "the control's error", m.Err, nil)
}

func (r *rig) pause(scope task.Scope, name string, paused bool) {
	r.steer(core.Steer{Kind: core.KindPause, Scope: scope, Name: name, Undo: !paused})
}

func (r *rig) resize(capacity int) {
	r.steer(core.Steer{Kind: core.KindResize, Scope: task.ScopeLane, Name: "default", Capacity: capacity})
}

func (r *rig) get(id task.ID) core.Snapshot {
	m := &core.Get{IDs: []task.ID{id}}
	r.apply(m)
	if m.Answers[0].Err != nil {
		r.Helper()
		r.Fatal(m.Answers[0].Err)
	}
	return m.Answers[0].Snapshot
}

// is checks the state of some tasks.
func (r *rig) is(state task.State, ids ...task.ID) {
	r.Helper()
	for _, id := range ids {
		equal(r, "the state of "+id.String(), r.get(id).State, state)
	}
}

// list returns the matching tasks, oldest first.
func (r *rig) list(filter task.Filter) []core.Snapshot {
	m := &core.List{Filter: filter, Bodies: true, Limit: 1 << 30}
	r.apply(m)
	slices.Reverse(m.Tasks)
	return m.Tasks
}

func (r *rig) stats() task.Stats {
	var m core.Stats
	r.apply(&m)
	return m.Stats
}

func (r *rig) lane() task.LaneStats { return r.stats().Lanes[1] }

func (r *rig) last() task.ID { return r.started[len(r.started)-1].ID }
