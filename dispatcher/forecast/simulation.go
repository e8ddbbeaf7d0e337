package forecast

import (
	"container/heap"
	"context"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// worker is the one pretended process.
	worker = "forecast"
	minute = int64(time.Minute)
	// drain is how long past the range its tasks are followed.
	drain = 7 * day
	// workPerTask is what a task costs: it changes three times, in up to two steps.
	workPerTask = 5
)

// simulation is one run of the core through a scenario.
type simulation struct {
	*scenario
	core    *core.Core
	now     int64
	changes core.Changes
	endings endings
	// seen is the highest Seq that has been counted.
	seen uint64
	// work is how many more steps and changes the simulation may take.
	work int

	ledgers map[string]*ledger
	jobs    map[string]bool
	// trial is set when all that matters is whether that lane meets its deadlines.
	trial *ledger
}

func (s *scenario) simulation(maxTasks int, more ...core.Control) *simulation {
	// A schedule starts after the present, and a slot at From is to count.
	sim := &simulation{scenario: s, now: s.From.UnixNano() - 1, work: maxTasks * workPerTask, ledgers: map[string]*ledger{}, jobs: map[string]bool{}}
	if len(s.backlog) > 0 {
		sim.now++ // that slot has fired already
	}
	var ids uint64
	restorer := core.NewRestorer(s.config, sim.now, core.Sources{
		Random: rand.New(rand.NewPCG(1, 1)), // The same question must get the same answer.
		NewID: func() (id task.ID) {
			ids++
			binary.BigEndian.PutUint64(id[8:], ids)
			return id
		},
	})
	handled := slices.Collect(maps.Keys(s.config.Jobs))
	for _, r := range s.backlog {
		restorer.Task(r.Spec, r.Status, nil, nil)
		sim.seen = r.Seq
	}
	for _, control := range slices.Concat(s.controls, more) {
		restorer.Control(control)
	}
	sim.core = restorer.Core()
	sim.core.Do(sim.now, &core.Hello{Worker: worker, Jobs: handled, Local: true, Room: s.observed.room()})
	for _, l := range sim.stats() {
		sim.ledgers[l.Name] = newLedger(s, l)
	}
	for i := range s.backlog {
		r := &s.backlog[i]
		if sim.arrive(r); r.State == task.Running {
			sim.begin(r)
		}
	}
	return sim
}

func (sim *simulation) stats() []task.LaneStats {
	var read core.Stats
	sim.core.Do(sim.now, &read)
	return read.Stats.Lanes
}

func (sim *simulation) exhausted() bool { return sim.work <= 0 }

// run goes from event to event until the range's tasks have ended, or the work is used up.
func (sim *simulation) run(ctx context.Context) error {
	to := sim.To.UnixNano()
	gaugeAt := sim.now
	for closed := false; !sim.exhausted() && (sim.trial == nil || !sim.trial.late); {
		if !closed && sim.now >= to {
			closed = true
			for name := range sim.deadlines {
				sim.core.Do(sim.now, &core.Steer{Kind: core.KindPause, Scope: task.ScopeSchedule, Name: name})
			}
		}
		fires := sim.core.NextSlot() <= sim.now
		if err := sim.settle(ctx); err != nil {
			return err
		}
		if sim.trial == nil && (fires || sim.now >= gaugeAt) {
			sim.gauge()
			gaugeAt = (sim.now/minute + 1) * minute
		}
		totals := sim.core.Totals()
		next, idle := min(sim.core.NextWake(), sim.endings.next()), totals.Waiting()+totals.Running == 0
		if !closed {
			next = min(next, sim.core.NextSlot(), to)
		} else if idle || next > to+int64(drain) {
			break
		}
		if sim.trial == nil && !idle {
			next = min(next, gaugeAt)
		}
		sim.now = next
	}
	return nil
}

// settle does all that happens at the present instant.
func (sim *simulation) settle(ctx context.Context) error {
	for more := true; more && !sim.exhausted(); {
		if err := ctx.Err(); err != nil {
			return err
		}
		for sim.endings.next() <= sim.now {
			e := heap.Pop(&sim.endings).(ending)
			sim.core.Do(sim.now, &core.Finish{Ref: e.ref, Elapsed: time.Duration(e.at - e.started)})
		}
		sim.core.Step(sim.now)
		sim.core.Take(&sim.changes)
		sim.commit()
		more = sim.core.Dirty() || min(sim.core.NextWake(), sim.endings.next()) <= sim.now
	}
	return nil
}

// commit does what a dispatcher would once the changes were stored, and books them.
func (sim *simulation) commit() {
	sim.work -= 1 + len(sim.changes.Tasks)
	seen := sim.seen
	for i := range sim.changes.Tasks {
		r := &sim.changes.Tasks[i].Record
		if r.Seq > seen {
			sim.seen = max(sim.seen, r.Seq)
			sim.arrive(r)
		}
		if r.State.Ended() {
			sim.ledger(r).end(r)
		}
	}
	for _, start := range sim.changes.Starts {
		if assignment, ok := sim.core.Launch(sim.now, start); ok {
			sim.begin(&assignment.Record)
		}
	}
	for _, halt := range sim.changes.Halts {
		sim.core.Do(sim.now, &core.Finish{Ref: halt.Ref, Class: task.ClassCancelled})
	}
}

// ledger finds a task's lane. As in the core, one whose own lane has gone takes its job's.
func (sim *simulation) ledger(r *core.Record) *ledger {
	for _, name := range [...]string{r.Lane, sim.config.Jobs[r.Job].Lane} {
		if l := sim.ledgers[name]; l != nil {
			return l
		}
	}
	return sim.ledgers[task.DefaultLane]
}

func (sim *simulation) arrive(r *core.Record) {
	sim.jobs[r.Job] = true
	sim.ledger(r).arrive(r, sim.duration(r))
}

func (sim *simulation) begin(r *core.Record) {
	heap.Push(&sim.endings, ending{
		ref: core.Ref{ID: r.ID, Start: r.Starts}, started: r.StartedAt, at: max(sim.now, r.StartedAt+sim.duration(r)),
	})
}

func (sim *simulation) gauge() {
	for _, l := range sim.stats() {
		sim.ledgers[l.Name].gauge(max(sim.now, sim.From.UnixNano()), &l)
	}
}

// lanes closes the ledgers.
func (sim *simulation) lanes() []Lane {
	sim.gauge()
	var lanes []Lane
	for _, l := range sim.stats() {
		lanes = append(lanes, sim.ledgers[l.Name].close(sim.now, sim.exhausted()))
	}
	return lanes
}

// ending is when a pretended handler returns.
type ending struct {
	at, started int64
	ref         core.Ref
}

// endings is a heap, earliest first.
type endings []ending

func (h *endings) next() int64 {
	if len(*h) == 0 {
		return core.Never
	}
	return (*h)[0].at
}

func (h *endings) Len() int           { return len(*h) }
func (h *endings) Less(i, j int) bool { return (*h)[i].at < (*h)[j].at }
func (h *endings) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *endings) Push(e any)         { *h = append(*h, e.(ending)) }

func (h *endings) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
