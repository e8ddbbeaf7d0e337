package core_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
)

var (
	seeds = flag.Uint64("model.seeds", 8, "how many seeds the model test tries")
	steps = flag.Int("model.steps", 1200, "how many random commands each seed gets")
)

const silence = 30 * time.Second

var (
	jobNames    = []string{"plain", "plain", "other", "other", "once", "limited", "paced", "night", "urgent", "side"}
	tenantNames = []string{"", "a", "b", "c"}
	offers      = map[string]core.Hello{
		"here":  {Worker: "here", Jobs: []string{"plain", "other", "once", "limited", "paced", "night", "urgent"}, Local: true},
		"there": {Worker: "there", Jobs: []string{"plain", "side", "urgent"}, Room: 3},
	}
)

func modelInput() core.Input {
	retry := task.RetryPolicy{Attempts: 3, Backoff: time.Second, MaxBackoff: 3 * time.Second, GiveUpAfter: 20 * time.Second}
	once := retry
	once.Attempts = 1
	lane := func(capacity, depth int) task.LaneOptions {
		return task.LaneOptions{Capacity: capacity, MaxDepth: depth, MaxTasks: 2 * depth, StarveAfter: 3 * time.Second}
	}
	return core.Input{
		Timezone: "UTC", OrphanAfter: silence, History: task.HistoryOptions{Max: 15, MaxRejected: 3},
		Lanes:       lanes{"core": lane(2, 5), "default": lane(4, 25), "extra": lane(3, 5)},
		Downstreams: map[string]task.DownstreamOptions{"db": {MaxRunning: 3, Rate: task.Rate{Count: 10, Per: time.Second}}},
		Tenants:     map[string]core.TenantLimits{"a": {Share: 2}, "b": {MaxRunning: 2}},
		Jobs: jobs{
			"plain":   {Lane: "default", Retry: retry},
			"other":   {Lane: "default", Retry: retry, Priority: task.High},
			"once":    {Lane: "default", Retry: once, Weight: 2},
			"limited": {Lane: "default", Retry: retry, MaxRunning: 1, Downstream: "db"},
			"paced":   {Lane: "default", Retry: retry, Rate: task.Rate{Count: 2, Per: time.Second}, TenantRate: task.Rate{Count: 1, Per: 2 * time.Second}},
			"night":   {Lane: "default", Retry: retry, Window: "00:00-13:00"},
			"urgent":  {Lane: "core", Retry: retry, Downstream: "db"},
			"side":    {Lane: "extra", Retry: retry, Downstream: "db"},
		},
	}
}

// trial gives the same random commands to a core and to the model.
type trial struct {
	*rig
	dice   *rand.Rand
	model  *referee
	stored model
	// waiting has the tasks that were ready at each level when last looked at.
	waiting map[string][]*item
	slots   map[string]task.ID
	log     []string
}

func TestRandomCommandsMatchTheModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			x := &trial{rig: newRig(t, modelInput()), dice: rand.New(rand.NewPCG(seed, 0)), slots: map[string]task.ID{}}
			defer func() {
				if t.Failed() {
					t.Log("the last commands:\n" + strings.Join(x.log[max(0, len(x.log)-12):], "\n"))
				}
			}()
			x.input.Plan = x.plan(schedule.Input{Schedules: []schedule.Schedule{{
				Name: "tick", Job: "plain", Tenants: []string{"a", "c"}, Every: time.Minute, Overlap: schedule.OverlapAllow,
			}}})
			x.stored = model{input: &x.input}
			x.crash()
			for range *steps {
				x.command()
				x.catchUp()
				if x.chance(70) {
					x.dispatch()
				}
				if x.chance(60) {
					x.save()
				}
			}
		})
	}
}

func pick[T any](x *trial, among ...T) T { return among[x.dice.IntN(len(among))] }
func (x *trial) chance(percent int) bool { return x.dice.IntN(100) < percent }

func (x *trial) note(format string, args ...any) {
	x.log = append(x.log, x.time().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (x *trial) command() {
	m := x.model
	running := m.where(func(t *item) bool { return t.state == task.Running && t.launched })
	switch n := x.dice.IntN(100); {
	case n < 32 || len(m.tasks) == 0:
		x.submitOne()
	case n < 62 && len(running) > 0:
		x.finishOne(pick(x, running...))
	case n < 65 && len(running) > 0:
		x.spawnSome(pick(x, running...))
	case n < 80:
		x.passTime()
	case n < 90:
		x.actOn(pick(x, m.tasks...))
	case n < 94:
		x.steerOne()
	case n < 97:
		x.hello("there")
	case n < 98:
		x.note("bury")
		x.apply(&core.Bury{Worker: "there"})
		m.bury("there")
	case n < 99:
		x.note("reload")
		x.input.Tenants = map[string]core.TenantLimits{"a": {Share: 2}, "b": {MaxRunning: x.dice.IntN(3)}}
		x.Configure(x.now, x.config())
	case x.chance(50):
		x.crash()
	}
}

func (x *trial) request() task.Request {
	r := task.Request{
		ID: x.newID(), Job: pick(x, jobNames...), Tenant: pick(x, tenantNames...), Priority: task.Priority(x.dice.IntN(4)),
		Weight: pick(x, 0, 0, 0, 0, 1, 2, 3, 4), OnFull: pick(x, "", "", task.Overflow),
		Delay: task.Duration(pick(x, 0, 0, 0, 0, time.Second, 5*time.Second)), ExpiresAfter: task.Duration(pick(x, 0, 0, 0, 10*time.Second)),
		UniqueKey: pick(x, "", "", "", "", "u"), IdempotencyKey: pick(x, "", "", "", "", "", fmt.Sprint(x.dice.IntN(5))),
	}
	// Padding makes some large enough to have their status stored apart.
	r.Payload = fmt.Appendf(nil, "%*q", pick(x, 0, 300), r.ID)
	return r
}

func (x *trial) submitOne() {
	r := x.request()
	if own := x.model.where(func(t *item) bool { return t.Tenant == r.Tenant }); len(own) > 0 && x.chance(20) {
		r.After, r.UniqueKey = []task.ID{pick(x, own...).ID, pick(x, own...).ID}, ""
	}
	x.note("submit %s %s after %v", r.ID, r.Job, r.After)
	m := &core.Submit{Requests: []task.Request{r}, Answers: make([]core.Answer, 1)}
	x.apply(m)
	id, code := x.model.submit(r)
	if answer := m.Answers[0]; answer.Err != nil {
		equal(x, "the refusal", answer.Err.Code, code)
	} else {
		equal(x, "the refusal", "", code)
		equal(x, "the id", answer.ID, id)
		equal(x, "duplicate", answer.Duplicate, id != r.ID)
	}
}

func (x *trial) finishOne(t *item) {
	class := pick(x, 0, 0, 0, 0, 0, 0, task.ClassError, task.ClassPanic, task.ClassTimeout, task.ClassPermanent, task.ClassUnavailable)
	x.note("finish %s %s", t.ID, class)
	m := &core.Finish{Class: class, Elapsed: time.Duration(x.dice.IntN(2e9))}
	if m.Ref = (core.Ref{ID: t.ID, Start: t.starts}); x.chance(30) {
		m.Result, m.Log = []byte("1"), []byte("line")
	}
	x.apply(m)
	x.apply(m) // a repeat must change nothing
	x.model.finish(t, class)
}

func (x *trial) spawnSome(parent *item) {
	for range 2 {
		r := task.Request{ID: x.newID(), Job: pick(x, "plain", "other"), Tenant: parent.Tenant}
		x.note("spawn %s under %s", r.ID, parent.ID)
		m := &core.Spawn{ID: parent.ID, Start: parent.starts, Requests: []task.Request{r}}
		x.apply(m)
		equal(x, "spawned", m.Err == nil, parent.stop != core.StopCancel && !x.model.crowded("default"))
		if m.Err == nil {
			x.apply(m) // a repeat must make no second child
			x.model.add(r).parent = parent.ID
		}
	}
}

func (x *trial) passTime() {
	d := time.Duration(x.dice.Int64N(int64(pick(x, time.Second/10, time.Second, time.Second, 5*time.Second))))
	if x.chance(1) {
		d = pick(x, 40*time.Second, time.Hour, 11*time.Hour)
	}
	x.now += int64(d)
	x.note("%s has passed", d)
	m := x.model
	m.now = x.now
	for name, seen := range m.workers {
		if name != "here" && x.now >= seen+int64(silence) {
			m.bury(name)
		}
	}
}

func (x *trial) actOn(t *item) {
	m := &core.Act{Action: pick(x, task.Cancel, task.Retry, task.Retry, task.Requeue), Targets: []core.Target{{ID: t.ID, Payload: t.Payload}}, Force: x.chance(30)}
	x.note("%s %s force=%v", m.Action, t.ID, m.Force)
	allowed := x.model.act(m.Action, t, m.Force, x.get(t.ID).State == task.Retrying)
	x.apply(m)
	equal(x, fmt.Sprint("allowed, with error ", m.Answers[0].Err), m.Answers[0].Err == nil, allowed)
}

func (x *trial) steerOne() {
	key := pick(x,
		core.ControlKey{Kind: core.KindResize, Scope: task.ScopeLane, Name: "default"},
		core.ControlKey{Kind: core.KindResize, Scope: task.ScopeLane, Name: "default"},
		core.ControlKey{Kind: core.KindPause, Scope: task.ScopeLane, Name: pick(x, laneNames...)},
		core.ControlKey{Kind: core.KindPause, Scope: task.ScopeJob, Name: pick(x, jobNames...)},
		core.ControlKey{Kind: core.KindPause, Scope: task.ScopeTenant, Name: pick(x, "a", "b")},
		core.ControlKey{Kind: core.KindPause, Scope: task.ScopeDownstream, Name: "db"})
	m := &core.Steer{Kind: key.Kind, Scope: key.Scope, Name: key.Name, Undo: x.chance(40), Capacity: 1 + x.dice.IntN(6)}
	m.For = task.Duration(pick(x, 0, 3*time.Second, 3*time.Second, 10*time.Second))
	x.note("%+v", *m)
	x.apply(m)
	x.model.controls = slices.DeleteFunc(x.model.controls, func(c core.Control) bool { return c.ControlKey == key })
	if control := (core.Control{ControlKey: key, Limit: m.Capacity}); !m.Undo {
		if m.For != 0 {
			control.Until = x.now + int64(m.For)
		}
		x.model.controls = append(x.model.controls, control)
	}
}

func (x *trial) hello(worker string) {
	x.note("hello %s", worker)
	x.apply(new(offers[worker]))
	x.model.workers[worker] = x.now
}

// crash loses all that was not committed. The other worker's runs go on.
func (x *trial) crash() {
	x.note("crash")
	x.load()
	x.model, x.waiting = newReferee(new(x.stored.clone())), map[string][]*item{}
	m := x.model
	m.now = x.now
	for _, s := range x.list(task.Filter{}) {
		t := m.find(s.ID)
		t.launched = true
		for name := range m.rates(t) {
			m.paced[name] = max(m.paced[name], s.StartedAt)
		}
	}
	x.apply(&core.Bury{Worker: "here"})
	m.bury("here")
	x.hello("here")
	x.hello("there")
}

// catchUp has the core do everything but start tasks, and compares it with the model.
func (x *trial) catchUp() {
	x.SetStore(task.StoreStats{})
	for x.Step(x.now); x.NextWake() <= x.now; {
		x.Step(x.now)
	}
	x.model.cascade()
	x.model.noteLaunches()
	x.compare()
}

func (x *trial) compare() {
	m, all := x.model, x.list(task.Filter{})
	for _, s := range all[min(len(m.tasks), len(all)):] {
		equal(x, "the schedule of a task that nobody submitted", s.Schedule, "tick")
		within(x, "its due time", s.RunAt, s.Slot, s.Slot+int64(6*time.Second))
		t := m.add(task.Request{ID: s.ID, Job: s.Job, Tenant: s.Tenant})
		if t.due, t.latest = s.RunAt, s.RunAt; s.State == task.Rejected {
			t.state = s.State
		}
	}
	equal(x, "tasks in memory", len(all), len(m.tasks))
	var counts task.Tally
	for i, s := range all {
		t, state := m.tasks[i], s.State
		if counts[state]++; state == task.Delayed || state == task.Retrying {
			state = task.Ready
		}
		type facts struct {
			ID       task.ID
			State    task.State
			Stop     core.Stop
			Priority task.Priority
			Attempts int
			Starts   uint32
		}
		equal(x, "a task", facts{s.ID, state, s.Stop, s.Priority, int(s.Attempt), s.Starts}, facts{t.ID, t.state, t.stop, t.Priority, t.attempts, t.starts})
		if state == task.Ready {
			within(x, "the due time of "+s.ID.String(), s.RunAt, t.due, t.latest)
			equal(x, "ready once due", s.State == task.Ready, s.RunAt <= x.now)
		}
		t.due, t.latest = s.RunAt, s.RunAt
		if live(t) {
			equal(x, "the payload", string(s.Payload), string(t.Payload))
		}
		if broken(t) && s.Error == "" && len(s.Attempts) == 0 {
			x.Fatalf("task %s is %s with no reason", s.ID, s.State)
		}
	}
	x.compareCounters(&counts)
	x.trackLevels()
}

func (x *trial) compareCounters(counts *task.Tally) {
	m, stats := x.model, x.stats()
	equal(x, "received", stats.Totals.Received, m.received)
	for _, state := range task.States() {
		inLanes := 0
		for _, l := range stats.Lanes {
			inLanes += l.States.Of(state)
		}
		equal(x, "tasks that are "+state.String(), inLanes, counts[state])
	}
	for _, l := range stats.Lanes {
		equal(x, "capacity, use and depth of "+l.Name, [...]int{l.Capacity, l.InUse, l.Depth},
			[...]int{m.capacity(l.Name), m.inUse(l.Name), m.depth(l.Name, anyone)})
	}
	m.throttles = stats.Downstreams[0].Throttles
}

// trackLevels takes the core's word on starvation only where the rules leave it
// open: when all of a level's tasks are new, or some are too heavy to count.
func (x *trial) trackLevels() {
	m := x.model
	for _, lane := range laneNames {
		l := m.lanes[lane]
		l.Ledger = x.Ledger(lane)
		if t := l.reserved; t != nil && (t.state != task.Ready || t.Weight > m.capacity(lane)) {
			l.reserved = nil
		}
		for p := task.High; p <= task.Low; p++ {
			name, ready := lane+p.String(), m.ready(lane, p)
			if !slices.ContainsFunc(x.waiting[name], func(t *item) bool { return slices.Contains(ready, t) }) {
				l.levels[p] = l.Levels[p]
			}
			x.waiting[name] = slices.DeleteFunc(ready, func(t *item) bool { return t.Weight > m.capacity(lane) })
		}
	}
}

func (x *trial) dispatch() {
	before := map[task.ID]bool{}
	for _, t := range x.model.where(func(t *item) bool { return t.state == task.Running }) {
		before[t.ID] = true
	}
	x.SetStore(task.StoreStats{Reachable: true})
	x.Step(x.now)
	x.SetStore(task.StoreStats{})
	want := x.model.dispatch(func(t *item) string { return x.get(t.ID).Owner })
	x.note("dispatch should start %v", want)
	for _, s := range x.list(task.Filter{States: []task.State{task.Running}}) {
		if !before[s.ID] && (!slices.Contains(want, s.ID) || s.RunAt > x.now) {
			x.Fatalf("task %s started out of turn", s.ID)
		}
	}
	x.compare()
}

// save commits, checks what the store now holds, and launches what that allows.
func (x *trial) save() {
	x.note("commit")
	x.commit()
	starts := slices.Clone(x.changes.Starts)
	for x.Untidy() || x.Dirty() {
		x.commit()
	}
	m, kept, details := x.model, map[task.ID]bool{}, 0
	for _, s := range x.list(task.Filter{}) {
		kept[s.ID], details = true, details+len(s.Details())
		if slot := fmt.Sprint(s.Tenant, s.Slot); s.Slot != 0 && s.Parent.IsZero() {
			if first, fired := x.slots[slot]; fired {
				equal(x, "the task of slot "+slot, s.ID, first)
			}
			x.slots[slot] = s.ID
		}
	}
	for _, t := range m.where(func(t *item) bool { return !kept[t.ID] }) {
		equal(x, "dropped while needed: "+t.ID.String(), m.needed(t), false)
		m.forget(t)
	}
	spare := m.where(func(t *item) bool { return t.state != task.Rejected && !m.needed(t) })
	within(x, "tasks in history", len(spare), 0, x.input.History.Max)
	equal(x, "stored tasks and details", [...]int{x.store.Len(store.Tasks), x.store.Len(store.Details)}, [...]int{len(m.tasks), details})
	if x.stored = m.clone(); x.chance(1) {
		x.crash()
		x.catchUp()
		return
	}
	for _, start := range starts {
		if assignment, ok := x.Launch(x.now, start); ok {
			t := m.find(assignment.ID)
			equal(x, "launched twice, or after a stop", t.launched || t.stop != 0 || t.state != task.Running, false)
			t.launched = true
		}
	}
	for _, t := range m.where(func(t *item) bool { return t.state == task.Running && !t.launched }) {
		m.giveBack(t)
	}
	x.catchUp()
}
