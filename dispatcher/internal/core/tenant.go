package core

import (
	"cmp"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// tenant is the state of a tenant that has live tasks, or had some lately.
type tenant struct {
	// limits is a copy from the settings, as they stood at that revision; see limitsOf.
	limits   TenantLimits
	revision int

	name    string
	pause   *control
	live    int
	running int
	flows   []*flow

	parked    []*queue
	wake      timer
	rates     map[*job]*tenantRates
	throttles []*throttle
	streaks   map[*downstream]streak
	// idleAt is when it joined the idle queue; zero outside.
	idleAt int64
}

// tenantRates is the state of one job's limits on one tenant.
type tenantRates struct {
	starts pace
	// submitted is the times of the latest submissions, at most SubmitRate.Count.
	submitted fifo[int64]
}

// flow is a tenant's presence in one lane.
type flow struct {
	tenant       *tenant
	lane         *lane
	usage        int64
	depth, ready int
	// open is its queues that are in a node's heap, and ranked the usage that they are keyed by.
	open   []*queue
	ranked int64
	// racks is by priority, and nil until it needs one.
	racks []rack
	// typical is how long its tasks of lastJob take.
	typical  int64
	lastJob  *job
	sighting sighting
}

// idleFor is how long an idle tenant's state is kept.
const idleFor = int64(time.Minute)

// tenant returns the tenant of that name, making it if need be.
func (c *Core) tenant(name string) *tenant {
	t := c.tenants[name]
	if t == nil {
		t = &tenant{name: name, pause: c.pauseOf(task.ScopeTenant, name)}
		c.tenants[name] = t
		c.noteIdle(t)
	}
	return t
}

// limitsOf reads a tenant's settings again after they were replaced, so that a reload need not visit every tenant.
func (c *Core) limitsOf(t *tenant) *TenantLimits {
	if t.revision != c.revision {
		t.limits, t.revision = c.config.Tenants[t.name], c.revision
		t.limits.Share = cmp.Or(t.limits.Share, 1)
	}
	return &t.limits
}

func (t *tenant) flowIn(l *lane) *flow {
	for _, f := range t.flows {
		if f.lane == l {
			return f
		}
	}
	f := &flow{tenant: t, lane: l}
	t.flows = append(t.flows, f)
	return f
}

func (t *tenant) ratesOf(j *job) *tenantRates {
	r := t.rates[j]
	if r == nil {
		if t.rates == nil {
			t.rates = map[*job]*tenantRates{}
		}
		r = new(tenantRates)
		t.rates[j] = r
	}
	return r
}

// checkSubmitRate refuses a tenant that must wait before it submits to j again.
func (t *tenant) checkSubmitRate(j *job, now int64) *task.Error {
	r := t.rates[j]
	if j.SubmitRate.IsZero() || r == nil || r.submitted.len() < j.SubmitRate.Count {
		return nil
	}
	oldest := r.submitted.items[r.submitted.len()-j.SubmitRate.Count]
	wait := time.Duration(oldest-now) + j.SubmitRate.Per
	if wait <= 0 {
		return nil
	}
	err := task.Errorf(task.ErrRateLimited, "%s may be submitted only %s in %s; try again in %s",
		j.name, plural(j.SubmitRate.Count, "time", "times"), task.Duration(j.SubmitRate.Per), span(int64(wait)))
	err.RetryAfter = wait
	return err
}

func (t *tenant) noteSubmission(j *job, at int64) {
	if j.SubmitRate.IsZero() {
		return
	}
	log := &t.ratesOf(j).submitted
	for log.len() >= j.SubmitRate.Count || log.len() > 0 && log.front() <= at-int64(j.SubmitRate.Per) {
		log.pop()
	}
	log.push(at)
}

// limited reports whether forgetting the tenant would let it past a rate.
func (t *tenant) limited(now int64) bool {
	for j, r := range t.rates {
		n := r.submitted.len()
		if r.starts.closedUntil(j.TenantRate, now) != 0 || n > 0 && r.submitted.items[n-1]+int64(j.SubmitRate.Per) > now {
			return true
		}
	}
	return false
}

func (c *Core) noteIdle(t *tenant) {
	if t.live == 0 && t.idleAt == 0 {
		t.idleAt = c.now
		c.idle.push(t)
	}
}

func (c *Core) sweepTenants() {
	for n := 0; n < 4*slice && c.idle.len() > 0 && c.now-c.idle.front().idleAt >= idleFor; n++ {
		t := c.idle.pop()
		t.idleAt = 0
		if t.live > 0 || t.limited(c.now) {
			c.noteIdle(t)
			continue
		}
		for len(t.throttles) > 0 {
			c.lift(t.throttles[0])
		}
		c.wakeTenant(t)
		delete(c.tenants, t.name)
	}
}
