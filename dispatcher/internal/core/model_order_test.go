package core_test

import (
	"cmp"
	"slices"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

// referee is the model of who runs next.
type referee struct {
	*model
	lanes     map[string]*laneState
	throttles []task.Throttle
	// paced has the last start under each rate, and launching the task of one that is still being committed.
	paced     map[string]int64
	launching map[string]task.ID
}

type laneState struct {
	*core.Ledger
	levels   [task.Low + 1]core.LevelLedger
	reserved *item
	granted  bool
}

var laneNames = []string{"core", "default", "extra"}

func newReferee(m *model) *referee {
	r := &referee{model: m, lanes: map[string]*laneState{}, paced: map[string]int64{}, launching: map[string]task.ID{}}
	for _, name := range laneNames {
		r.lanes[name] = new(laneState)
	}
	return r
}

func (r *referee) running(match func(*item) bool) (count, weight int) {
	for _, t := range r.tasks {
		if t.state == task.Running && match(t) {
			count, weight = count+1, weight+t.Weight
		}
	}
	return count, weight
}

func (r *referee) inUse(lane string) int {
	_, weight := r.running(func(t *item) bool { return t.lane == lane })
	return weight
}

// rates returns the rates that apply to a task, by a name for each.
func (r *referee) rates(t *item) map[string]task.Rate {
	job := r.job(t)
	return map[string]task.Rate{t.Job: job.Rate, t.Job + "/" + t.Tenant: job.TenantRate, job.Downstream: r.input.Downstreams[job.Downstream].Rate}
}

func (r *referee) held(t *item) bool {
	job := r.job(t)
	paused := func(scope task.Scope, name string) bool { return r.control(core.KindPause, scope, name) != nil }
	reached := func(limit int, match func(*item) bool) bool {
		count, _ := r.running(match)
		return limit > 0 && count >= limit
	}
	sharing := func(o *item) bool { return r.job(o).Downstream == job.Downstream }
	for name, rate := range r.rates(t) {
		if !rate.IsZero() && (r.now < r.paced[name]+int64(rate.Per)/int64(rate.Count) || !r.launching[name].IsZero()) {
			return true
		}
	}
	for _, th := range r.throttles {
		under := func(o *item) bool {
			return sharing(o) && o.lane == th.Lane && (th.Tenant == "" || th.Tenant == o.Tenant)
		}
		if job.Downstream != "" && under(t) && (reached(max(th.Limit, 1), under) || th.Limit == 0 && r.now < core.Nanos(th.NextProbe)) {
			return true
		}
	}
	return t.Weight > r.capacity(t.lane) || !r.hasWorker(t) ||
		paused(task.ScopeJob, t.Job) || paused(task.ScopeTenant, t.Tenant) || paused(task.ScopeDownstream, job.Downstream) ||
		job.Window != "" && core.Time(r.now).Hour() >= 13 ||
		reached(job.MaxRunning, func(o *item) bool { return o.Job == t.Job }) ||
		reached(r.input.Tenants[t.Tenant].MaxRunning, func(o *item) bool { return o.Tenant == t.Tenant }) ||
		reached(r.input.Downstreams[job.Downstream].MaxRunning, sharing)
}

func (r *referee) hasWorker(t *item) bool {
	for name := range r.workers {
		count, _ := r.running(func(o *item) bool { return o.owner == name })
		if offer := offers[name]; slices.Contains(offer.Jobs, t.Job) && (offer.Room == 0 || count < offer.Room) {
			return true
		}
	}
	return false
}

func (r *referee) ready(lane string, p task.Priority) []*item {
	return r.where(func(t *item) bool {
		return t.lane == lane && t.Priority == p && t.state == task.Ready && t.due <= r.now
	})
}

// first applies the rules of job, tenant and age to one priority.
func (r *referee) first(lane string, p task.Priority) *item {
	free := slices.DeleteFunc(r.ready(lane, p), r.held)
	if len(free) == 0 {
		return nil
	}
	hog := func(t *item) int {
		if _, weight := r.running(func(o *item) bool { return o.lane == lane && o.Job == t.Job }); 2*weight > r.capacity(lane) {
			return 1
		}
		return 0
	}
	usage := r.lanes[lane].Usage
	return slices.MinFunc(free, func(a, b *item) int {
		return cmp.Or(hog(a)-hog(b), cmp.Compare(usage[a.Tenant], usage[b.Tenant]), cmp.Compare(a.due, b.due))
	})
}

// next returns a lane's choice, and whether starvation made it.
func (r *referee) next(lane string) (*item, bool) {
	l := r.lanes[lane]
	var best, starved *item
	for p := task.High; p <= task.Low; p++ {
		t, v := r.first(lane, p), &l.levels[p]
		best = cmp.Or(best, t)
		v.Starving = p != task.High && (v.Starving || r.now-v.Since >= int64(r.input.Lanes[lane].StarveAfter))
		if t != nil && v.Starving && v.Passed >= 9 && (starved == nil || v.Passed > l.levels[starved.Priority].Passed) {
			starved = t
		}
	}
	if l.reserved != nil && r.held(l.reserved) {
		l.reserved = nil
	}
	switch kept := l.reserved; {
	case kept == nil:
		return cmp.Or(starved, best), starved != nil
	case l.granted || starved != nil && starved.Priority == kept.Priority:
		return kept, true
	case best.Priority < kept.Priority:
		return best, false
	default:
		return kept, false
	}
}

// dispatch starts all that should start, and returns it in order. The core is free to pick the worker.
func (r *referee) dispatch(owner func(*item) string) (started []task.ID) {
	done := map[string]bool{}
	for {
		var next *item
		var granted bool
		for _, lane := range laneNames {
			if done[lane] || r.inUse(lane) >= r.capacity(lane) || r.control(core.KindPause, task.ScopeLane, lane) != nil ||
				next != nil && next.lane == "core" {
				continue
			}
			t, starved := r.next(lane)
			if t != nil && (next == nil || cmp.Or(cmp.Compare(t.Priority, next.Priority), cmp.Compare(t.due, next.due)) < 0) {
				next, granted = t, starved
			}
		}
		if next == nil {
			return started
		}
		if l := r.lanes[next.lane]; r.inUse(next.lane)+next.Weight > r.capacity(next.lane) {
			l.reserved, l.granted, done[next.lane] = next, granted, true
			continue
		}
		r.start(next, owner(next))
		started = append(started, next.ID)
	}
}

func (r *referee) start(t *item, owner string) {
	t.state, t.owner, t.launched = task.Running, owner, false
	t.attempts++
	t.starts++
	for name, rate := range r.rates(t) {
		if !rate.IsZero() {
			r.paced[name], r.launching[name] = r.now, t.ID
		}
	}
	l := r.lanes[t.lane]
	for p := range l.levels {
		l.levels[p].Passed++
	}
	l.reserved, l.levels[t.Priority].Passed, l.levels[t.Priority].Since = nil, 0, r.now
	clock := &l.Levels[t.Priority].Clock
	*clock = max(*clock, l.Usage[t.Tenant])
	l.Usage[t.Tenant] = *clock + int64(float64(l.Estimates[t.ID])/1000*float64(t.Weight)/cmp.Or(r.input.Tenants[t.Tenant].Share, 1))
}

// noteLaunches counts each rate from when its last start was launched or taken back.
func (r *referee) noteLaunches() {
	for name, id := range r.launching {
		if t := r.find(id); t == nil || t.launched || t.state != task.Running {
			r.paced[name] = r.now
			delete(r.launching, name)
		}
	}
}
