package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// downstream is what some jobs lean on.
type downstream struct {
	task.DownstreamOptions
	name    string
	pause   *control
	running int
	pace    pace
	parked  []*job
	load    float64
	// throttles are those on whole lanes, and slowed those on single tenants.
	throttles []*throttle
	slowed    map[*throttle]struct{}
	// suspect is the tenant that complained last, unless something has succeeded since.
	suspect   *tenant
	successes uint64
}

// throttle is an adaptive limit on a downstream in one lane, for one tenant or for all.
// It exists only between a complaint and full recovery.
type throttle struct {
	downstream *downstream
	lane       *lane
	tenant     *tenant
	// limit is how many tasks may run; zero is an open breaker. Up to safe, the
	// most that ran without complaint, each success adds one. Past it that takes a whole round.
	limit, safe int
	running     int
	successes   int
	// cut is the count of starts at the last cut. Attempts up to it say nothing of the new limit.
	cut       uint64
	probeAt   int64
	probeWait int64
	since     int64
	cause     string
}

const (
	firstProbe = int64(time.Second)
	lastProbe  = int64(30 * time.Second)
	// longestRest bounds the wait that a downstream may ask for on behalf of all its tasks.
	longestRest = time.Hour
	// overloaded is the reported load that counts as a complaint.
	overloaded = 0.9
)

func (c *Core) downstream(name string) *downstream {
	d := c.downstreams[name]
	if d == nil {
		d = &downstream{name: name, pause: c.pauseOf(task.ScopeDownstream, name), slowed: map[*throttle]struct{}{}}
		d.configure(c.config.Downstreams[name])
		c.downstreams[name] = d
	}
	return d
}

func (d *downstream) configure(options task.DownstreamOptions) {
	d.DownstreamOptions, d.parked = options, nil
}

func findThrottle(among []*throttle, d *downstream, l *lane) *throttle {
	for _, th := range among {
		if th.downstream == d && th.lane == l {
			return th
		}
	}
	return nil
}

// throttlesOn returns the lane's and the tenant's throttle on a running task. Either may be nil.
func throttlesOn(t *Task) [2]*throttle {
	d := t.run.downstream
	return [2]*throttle{findThrottle(d.throttles, d, t.lane), findThrottle(t.flow.tenant.throttles, d, t.lane)}
}

func (th *throttle) hold(now int64, scope task.Scope) hold {
	switch {
	case th == nil:
	case th.limit == 0 && now < th.probeAt:
		return hold{task.ReasonBreakerOpen, scope, th.probeAt}
	case th.limit == 0 && th.running > 0:
		return hold{task.ReasonBreakerOpen, scope, 0}
	case th.limit > 0 && th.running >= th.limit:
		return hold{task.ReasonDownstreamLimit, scope, 0}
	}
	return hold{}
}

// throttle returns the throttle on a tenant, or for nil on the lane, making one that does not limit yet.
func (c *Core) throttle(d *downstream, l *lane, owner *tenant) *throttle {
	among := &d.throttles
	if owner != nil {
		among = &owner.throttles
	}
	if th := findThrottle(*among, d, l); th != nil {
		return th
	}
	th := &throttle{downstream: d, lane: l, tenant: owner, limit: task.MaxCapacity, since: c.now}
	for t := range l.running.all() {
		if t.run.downstream == d && (owner == nil || t.flow.tenant == owner) {
			th.running++
		}
	}
	*among = append(*among, th)
	if owner != nil {
		d.slowed[th] = struct{}{}
	}
	return th
}

// leansOn reports whether some job sends a lane's new tasks to d. If none does, no probe would ever close a breaker there.
func (c *Core) leansOn(d *downstream, l *lane) bool {
	for _, j := range c.jobs {
		if j.downstream == d && j.lane == l {
			return true
		}
	}
	return false
}

// liftUnused removes the throttles that the settings have left with no job.
func (c *Core) liftUnused() {
	for _, d := range c.downstreams {
		if len(d.throttles)+len(d.slowed) == 0 {
			continue
		}
		unused := slices.DeleteFunc(slices.Clone(c.lanes), func(l *lane) bool { return c.leansOn(d, l) })
		if len(unused) == 0 {
			continue
		}
		for _, th := range slices.AppendSeq(slices.Clone(d.throttles), maps.Keys(d.slowed)) {
			if slices.Contains(unused, th.lane) {
				c.lift(th)
			}
		}
	}
}

// lift removes a throttle.
func (c *Core) lift(th *throttle) {
	same := func(other *throttle) bool { return other == th }
	if th.tenant == nil {
		th.downstream.throttles = slices.DeleteFunc(th.downstream.throttles, same)
		c.wakeDownstream(th.downstream)
	} else {
		th.tenant.throttles = slices.DeleteFunc(th.tenant.throttles, same)
		delete(th.downstream.slowed, th)
		c.wakeTenant(th.tenant)
	}
	c.pending.control(th.record().ControlKey, nil)
}

func (th *throttle) record() *Control {
	name := ControlKey{Kind: KindThrottle, Scope: task.ScopeDownstream, Name: th.downstream.name, Lane: th.lane.name}
	if th.tenant != nil {
		name.Tenant = th.tenant.name
	}
	return &Control{ControlKey: name, Note: th.cause, Since: th.since, Until: th.probeAt, Limit: th.limit}
}

func (c *Core) saveThrottle(th *throttle) {
	record := th.record()
	c.pending.control(record.ControlKey, record)
}

// complain answers an Unavailable or a timeout from t, which still counts as running.
// One tenant's complaints slow that tenant. When a second follows with no
// success between, the downstream itself is to blame; but never for a tenant
// that keeps failing while others succeed.
func (c *Core) complain(t *Task, cause string, wait time.Duration) {
	d, owner := t.run.downstream, t.flow.tenant
	if t.run.ordinal == 0 {
		return
	}
	if owner.failsAlone(d) || d.isApart(owner) {
		c.cut(c.throttle(d, t.lane, owner), t, cause, wait)
		return
	}
	on := throttlesOn(t)
	shared, own := on[0], on[1]
	if shared != nil && t.run.ordinal <= shared.cut {
		shared.safe = min(shared.safe, shared.running-1)
		return
	}
	probing := shared != nil && shared.limit == 0
	known := own != nil && own.limit == 0 // its failed probes are no news of the others
	second := !known && d.suspect != nil && d.suspect.name != owner.name
	if owner.name == "" || probing || second {
		if second && !probing {
			// The first to complain was not at fault after all.
			if th := findThrottle(d.suspect.throttles, d, t.lane); th != nil {
				c.lift(th)
			}
		}
		c.cut(c.throttle(d, t.lane, nil), t, cause, wait)
		c.shrink(t.lane)
	} else {
		c.cut(c.throttle(d, t.lane, owner), t, cause, wait)
	}
	if !known {
		d.suspect = owner
	}
}

func (d *downstream) isApart(t *tenant) bool { return t.name != "" && (d.PerTenant || d.Apart[t.name]) }

// streak is a tenant's complaints of a downstream since its last success there.
type streak struct {
	// rounds counts those that others' successes came before; successes is the downstream's count at the last.
	rounds    int
	successes uint64
}

// aloneAfter is how many rounds single a tenant out. Under overload anyone may be refused a few times in a row.
const aloneAfter = 2

// failsAlone notes a complaint, and reports whether the tenant keeps failing while others succeed.
func (t *tenant) failsAlone(d *downstream) bool {
	s, failing := t.streaks[d]
	if failing && s.successes < d.successes {
		s.rounds++
	}
	s.successes = d.successes
	put(&t.streaks, d, s)
	return s.rounds >= aloneAfter && t.name != ""
}

func (c *Core) cut(th *throttle, t *Task, cause string, wait time.Duration) {
	if t.run.ordinal <= th.cut {
		th.safe = min(th.safe, th.running-1)
		return
	}
	th.limit, th.safe = min(th.limit, th.running)/2, th.running-1
	th.cut, th.successes, th.cause = c.starts, 0, cause
	if th.limit == 0 {
		th.probeWait = min(max(2*th.probeWait, firstProbe), lastProbe)
		th.probeAt = c.now + max(th.probeWait, int64(min(wait, longestRest)))
	}
	c.saveThrottle(th)
}

// reward answers a success from t.
func (c *Core) reward(t *Task) {
	d := t.run.downstream
	// A success on another server says nothing of the shared one.
	if !d.isApart(t.flow.tenant) {
		d.suspect = nil
		d.successes++
	}
	delete(t.flow.tenant.streaks, d)
	for _, th := range throttlesOn(t) {
		if th == nil || th.limit == 0 && t.run.ordinal <= th.cut {
			continue
		}
		if th.limit == 0 {
			// An outage says nothing of how much the downstream can take.
			th.safe, th.probeAt, th.probeWait = task.MaxCapacity, 0, 0
		}
		if th.successes++; th.limit < th.safe || th.successes >= th.limit {
			th.limit, th.successes = th.limit+1, 0
		}
		if th.limit >= max(t.lane.capacity(), t.lane.MaxCapacity) {
			c.lift(th)
		} else {
			c.saveThrottle(th)
		}
	}
}

// ReportLoad says how busy a downstream is, from 0 to 1. Above 90% its limits are
// halved, but never to zero: it still answers.
type ReportLoad struct {
	Downstream string
	Load       float64
}

func (m *ReportLoad) apply(c *Core) bool {
	d := c.downstreams[m.Downstream]
	if d == nil {
		return true
	}
	if d.load = m.Load; m.Load <= overloaded {
		return true
	}
	for _, l := range c.lanes {
		var latest uint64
		for t := range l.running.all() {
			if t.run.downstream == d {
				latest = max(latest, t.run.ordinal)
			}
		}
		if th := findThrottle(d.throttles, d, l); latest == 0 || th != nil && (latest <= th.cut || th.limit == 0) {
			continue
		}
		th := c.throttle(d, l, nil)
		th.limit, th.safe = max(1, min(th.limit, th.running)/2), 0
		th.cut, th.successes, th.cause = c.starts, 0, fmt.Sprintf("its load is %.0f%%", m.Load*100)
		c.saveThrottle(th)
		c.shrink(l)
	}
	return true
}
