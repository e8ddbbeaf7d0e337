package dispatcher

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// loop is the one goroutine that owns the core. It blocks on nothing but its inbox's bell.
type loop struct {
	*term
	core *core.Core
	now  int64

	// What the core was last told of this process.
	setup    *setup
	health   *task.Health
	stopping bool
	plans    chan *schedule.Plan

	// backlog is the calls not yet applied, ongoing those with slices to go, and applied those done in this round.
	backlog, ongoing, applied []*call
	// gathering collects the answers that wait for the next commit, and flying is the commit under way.
	gathering, flying, spare *batch
	batches                  uint64
	// starts are committed, and not yet handed to their workers.
	starts []core.Start
	// totals is the count of tasks as last committed.
	totals   task.Totals
	watchers watchers
	workers  map[string]*peer
	noticed  time.Time
}

// batch is one commit, and the calls to answer once it is made.
type batch struct {
	number  uint64
	changes core.Changes
	calls   []*call
	// replaces is the commit that a rewrite of the whole store stands in for.
	replaces *batch
}

func newLoop(t *term, c *core.Core) *loop {
	return &loop{term: t, core: c, gathering: new(batch), spare: new(batch), plans: make(chan *schedule.Plan, 1), totals: c.Totals(), workers: map[string]*peer{}}
}

// run turns until the term ends, or until this process is stopping and has finished or has a successor.
// It reports whether the term ended cleanly, with every applied call answered.
//
// Whatever it waits for pokes the inbox, since a select over them all would cost more than a round does.
func (l *loop) run(ctx, life context.Context) (clean bool) {
	in := l.d.inbox
	defer in.committing.Store(false)
	defer context.AfterFunc(ctx, in.poke)()
	defer context.AfterFunc(life, in.poke)()
	// The tick rereads the wall clock, which may step while a timer sleeps, and shows that the loop turns.
	every := min(time.Second, l.d.options.Lease/renewalsPerLease)
	tick, due, aim := in.newAlarm(every), in.newAlarm(time.Hour), int64(0)
	defer tick.Stop()
	defer due.Stop()
	for {
		l.round()
		if l.stopping && l.hub != nil && len(l.ongoing) == 0 && l.health.Store.Reachable && l.hub.hasSuccessor() {
			return l.windDown(ctx)
		}
		if next := l.core.NextWake(); next > l.now && !l.hasWork() {
			if next != aim && next != core.Never {
				aim = next
				due.Reset(time.Duration(next - l.d.now()))
			}
			<-in.wake
		}
		select {
		case lost := <-l.journal.done:
			l.land(lost)
		default:
		}
		if due.rang() {
			aim = 0
		}
		if tick.rang() {
			aim = 0
			tick.Reset(every)
			l.tidy()
		}
		switch {
		case ctx.Err() != nil:
			return false
		case life.Err() != nil:
			return l.health.Store.Reachable && l.windDown(ctx)
		}
	}
}

func (l *loop) hasWork() bool {
	return len(l.starts) > 0 || !l.core.Saturated() && (len(l.ongoing) > 0 || len(l.backlog) > 0 && l.health.Store.Reachable)
}

// round applies what has come in, dispatches, and sends the changes on their way.
func (l *loop) round() {
	l.turns.Add(1)
	l.backlog = l.d.inbox.drain(l.backlog)
	l.now = l.d.now()
	l.refresh()
	l.handOut(startsPerRound)
	l.applyBacklog()
	// One slice a round, so that many scans delay dispatch no more than one does.
	if len(l.ongoing) > 0 {
		c := l.ongoing[0]
		if l.ongoing = slices.Delete(l.ongoing, 0, 1); !c.givenUp() || c.manner&readOnly == 0 {
			l.apply(c)
		}
	}
	l.core.Step(l.now)

	dirty := l.core.Dirty()
	for _, c := range l.applied {
		switch {
		case c.manner&urgent != 0 && !l.health.Store.Reachable:
			l.answerEarly(c)
		case dirty:
			l.gathering.calls = append(l.gathering.calls, c)
		case l.flying != nil:
			l.flying.calls = append(l.flying.calls, c)
		default:
			c.answer(nil)
		}
	}
	clear(l.applied)
	l.applied = l.applied[:0]
	if l.flying == nil && (dirty || l.doubted.Swap(false) || l.core.Untidy()) {
		l.core.Take(&l.gathering.changes)
		l.commit()
	}
}

// commit hands the gathered batch to the journal.
func (l *loop) commit() {
	l.batches++
	l.flying, l.gathering, l.spare = l.gathering, l.spare, nil
	l.flying.number = l.batches
	l.d.inbox.committing.Store(true)
	l.journal.next <- l.flying
}

// refresh tells the core what has changed in this process.
func (l *loop) refresh() {
	if health := l.d.vitals.current.Load(); health != l.health {
		l.health = health
		if l.core.SetStore(health.Store); !health.Store.Reachable {
			l.hurry(l.gathering)
			l.hurry(l.flying)
		}
	}
	u, stopping := l.d.setup.Load(), l.d.stopping.Load()
	if u == l.setup && stopping == l.stopping {
		return
	}
	if u != l.setup {
		l.core.Configure(l.now, u.config)
		select {
		case <-l.plans:
		default:
		}
		l.plans <- u.config.Plan
	}
	l.setup, l.stopping = u, stopping
	hello := l.d.hello(u, stopping)
	hello.Local = true
	l.core.Do(l.now, hello)
}

// applyBacklog applies calls in order. While the store is unreachable, or a full
// commit is waiting, they stay unapplied: one that times out then has done nothing.
func (l *loop) applyBacklog() {
	kept := l.backlog[:0]
	held := !l.health.Store.Reachable
	for _, c := range l.backlog {
		if held = held || l.core.Saturated(); held && c.manner&urgent == 0 {
			kept = append(kept, c)
		} else if c.take() {
			l.apply(c)
		}
	}
	clear(l.backlog[len(kept):])
	l.backlog = kept
}

func (l *loop) apply(c *call) {
	// From its account on, a follower's tasks go over this link. Earlier ones that it never got are not in the account.
	if holding, ok := c.command.(*core.Holding); ok && c.peer != nil {
		l.workers[holding.Worker] = c.peer
	}
	switch {
	case !l.core.Do(l.now, c.command):
		l.ongoing = append(l.ongoing, c)
	case c.manner&parking != 0 && l.park(c):
	default:
		l.applied = append(l.applied, c)
	}
}

// hurry answers a batch's urgent calls without waiting for it.
func (l *loop) hurry(b *batch) {
	for ; b != nil; b = b.replaces {
		b.calls = slices.DeleteFunc(b.calls, func(c *call) bool {
			if c.manner&urgent == 0 {
				return false
			}
			l.answerEarly(c)
			return true
		})
	}
}

func (l *loop) answerEarly(c *call) {
	if stats, ok := c.command.(*core.Stats); ok {
		stats.Stats.Totals, stats.Stats.Store = l.totals, l.health.Store
	}
	c.answer(nil)
}

// land takes the journal's word on the commit under way.
func (l *loop) land(lost bool) {
	b := l.flying
	l.d.inbox.committing.Store(false)
	l.now = l.d.now()
	if lost {
		l.core.Notify(task.NoticeRewritten, "The store lost commits, as after a flush or a failover. It was rewritten from memory.")
		l.core.TakeAll(&l.gathering.changes)
		l.gathering.replaces, l.spare = b, new(batch)
		l.commit()
		return
	}
	l.refresh()
	if b.replaces != nil {
		l.settle(b.replaces)
		l.watchers.cutOffAll("the store was rewritten")
	}
	l.settle(b)
	if l.flying, l.spare = nil, b; b.replaces != nil {
		l.spare = new(batch)
	}
}

// settle does what had to wait for a commit.
func (l *loop) settle(b *batch) {
	l.totals = b.changes.Totals
	l.starts = append(l.starts, b.changes.Starts...)
	l.handOut(startsPerRound)
	for _, halt := range b.changes.Halts {
		if halt.Worker == l.d.id {
			l.d.pool.halt(halt.Ref)
		} else {
			l.tell(halt.Worker, message{Halt: new(halt.Ref)})
		}
	}
	l.watchers.publish(b)
	for _, c := range b.calls {
		c.answer(nil)
	}
	clear(b.calls)
	b.calls = b.calls[:0]
}

// startsPerRound keeps a wide lane's permits from moving as one block, which
// would leave the store idle while they run, and the workers while it commits.
const startsPerRound = 128

// handOut gives the workers some of the starts that have been committed.
func (l *loop) handOut(most int) {
	n := min(most, len(l.starts))
	for _, start := range l.starts[:n] {
		if assignment, ok := l.core.Launch(l.now, start); ok {
			l.assign(&assignment)
		}
	}
	if clear(l.starts[:n]); n == len(l.starts) {
		l.starts = l.starts[:0]
	} else {
		l.starts = l.starts[n:]
	}
}

func (l *loop) assign(assignment *core.Assignment) {
	if assignment.Owner == l.d.id {
		l.d.pool.start(assignment)
	} else {
		assignment.Thin()
		l.tell(assignment.Owner, message{Start: new(*assignment)})
	}
}

// tell sends a message to a follower. One that has lost its link gives a new account of its runs, or is buried.
func (l *loop) tell(worker string, m message) {
	if p := l.workers[worker]; p != nil && !p.closed.Load() {
		p.link.Send(m)
	}
}

// tidy is the slow upkeep, once a tick.
func (l *loop) tidy() {
	l.backlog = slices.DeleteFunc(l.backlog, (*call).givenUp)
	l.watchers.sweep(l.now)
	if l.hub != nil {
		l.hub.sweep()
		maps.DeleteFunc(l.workers, func(_ string, p *peer) bool { return p.closed.Load() })
	}
	l.core.SetWatched(l.watchers.wantReady())
	for _, notice := range l.core.Notices() {
		if notice.Time.After(l.noticed) {
			l.noticed = notice.Time
			l.d.log.Warn("notice", "kind", notice.Kind, "message", notice.Message)
		}
	}
}

// handBack gives the unanswered calls to the next term, or fails those that must not be applied twice.
func (l *loop) handBack() {
	var begun []*call
	for b := l.flying; b != nil; b = b.replaces {
		begun = slices.Concat(b.calls, begun)
	}
	l.d.inbox.putBack(slices.Concat(begun, l.gathering.calls, l.ongoing, l.watchers.handBack()), l.backlog)
}

// windDown commits what is pending and applies nothing more, so that the next
// leader starts from exactly this state. It reports whether it got there.
func (l *loop) windDown(ctx context.Context) bool {
	limit := time.After(storeTimeout)
	for l.handOut(len(l.starts)); l.flying != nil || l.core.Dirty(); l.handOut(len(l.starts)) {
		if l.flying == nil {
			l.core.Take(&l.gathering.changes)
			l.commit()
		}
		select {
		case lost := <-l.journal.done:
			l.land(lost)
		case <-limit:
			return false
		case <-ctx.Done():
			return false
		}
	}
	return len(l.ongoing) == 0
}
