package access

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// Stats returns the state of lanes, jobs and downstreams. A tenant gets the sizes
// of lanes, the jobs that it has or may submit, and counts of its own tasks that
// are live or in history.
func (s *Scoped) Stats(ctx context.Context) (task.Stats, error) {
	p := From(ctx)
	if err := p.Check(Read); err != nil {
		return task.Stats{}, err
	}
	all, err := s.d.Stats(ctx)
	if err != nil || p.Role != Tenant {
		return all, err
	}
	groups, err := s.Summarize(ctx, task.Filter{}, task.ByLane, task.ByJob)
	if err != nil {
		return task.Stats{}, err
	}
	return tenantStats(&all, groups, p.Tenant), nil
}

// usage adds up groups.
type usage struct {
	tally        task.Tally
	count, inUse int
}

func (u usage) plus(g *task.Group) usage {
	for _, state := range task.States() {
		u.tally[state] += g.States.Of(state)
	}
	u.count, u.inUse = u.count+g.Count, u.inUse+g.InUse
	return u
}

// tenantStats copies field by field, so that one added later stays hidden until it is listed here.
func tenantStats(all *task.Stats, byLaneAndJob []task.Group, tenant string) task.Stats {
	var total usage
	lanes, jobs := map[string]usage{}, map[string]usage{}
	for i := range byLaneAndJob {
		g := &byLaneAndJob[i]
		total, lanes[g.Keys[0]], jobs[g.Keys[1]] = total.plus(g), lanes[g.Keys[0]].plus(g), jobs[g.Keys[1]].plus(g)
	}
	own := task.Stats{Time: all.Time, Totals: task.Totals{Received: total.count, Counts: total.tally.Counts()},
		Lanes: []task.LaneStats{}, Jobs: []task.JobStats{}, Downstreams: []task.DownstreamStats{}, Pauses: []task.Pause{},
		Replicas: []task.Replica{}, Notices: []task.Notice{}, Store: task.StoreStats{Reachable: all.Store.Reachable}}
	for _, j := range all.Jobs {
		if u := jobs[j.Name]; u.count > 0 || j.TenantSubmit {
			own.Jobs = append(own.Jobs, task.JobStats{Name: j.Name, Lane: j.Lane, Priority: j.Priority, Weight: j.Weight, Timeout: j.Timeout,
				Attempts: j.Attempts, Handled: j.Handled, Paused: j.Paused, TenantSubmit: j.TenantSubmit, States: u.tally.Counts()})
		}
	}
	for _, l := range all.Lanes {
		// A lane may be named for the tenant that it serves.
		if u := lanes[l.Name]; u.count > 0 || slices.ContainsFunc(own.Jobs, func(j task.JobStats) bool { return j.Lane == l.Name }) {
			states := u.tally.Counts()
			own.Lanes = append(own.Lanes, task.LaneStats{Name: l.Name, Capacity: l.Capacity, ConfiguredCapacity: l.ConfiguredCapacity,
				MaxDepth: l.MaxDepth, Paused: l.Paused, InUse: u.inUse, Depth: states.Waiting(), States: states, Attempts: map[string]int{}})
		}
	}
	for _, pause := range all.Pauses {
		if pause.Scope == task.ScopeTenant && pause.Name == tenant {
			own.Pauses = append(own.Pauses, task.Pause{Scope: pause.Scope, Name: tenant, Since: pause.Since, Until: pause.Until})
		}
	}
	return own
}

// Tenants returns the tenants that are listed, paused or have tasks, in order of
// name: those named, or with no names all that the caller may see.
func (s *Scoped) Tenants(ctx context.Context, names ...string) ([]wire.Tenant, error) {
	filter := task.Filter{Tenants: names}
	if err := narrow(ctx, Read, &filter); err != nil {
		return nil, err
	}
	groups, err := s.d.Summarize(ctx, filter, task.ByTenant)
	if err != nil {
		return nil, err
	}
	stats, err := s.d.Stats(ctx)
	if err != nil {
		return nil, err
	}
	settings, found := s.d.Settings(), map[string]*wire.Tenant{}
	edit := func(name string, change func(*wire.Tenant)) {
		if name == "" || len(filter.Tenants) > 0 && !slices.Contains(filter.Tenants, name) {
			return
		}
		if found[name] == nil {
			found[name] = &wire.Tenant{Name: name, Timezone: settings.Timezone, Params: map[string]string{}}
		}
		change(found[name])
	}
	operator := From(ctx).Role != Tenant
	for _, o := range settings.Tenants {
		edit(o.Name, func(t *wire.Tenant) {
			t.Listed, t.Timezone, t.Calendar, t.MaxRunning = true, cmp.Or(o.Timezone, t.Timezone), o.Calendar, o.MaxRunning
			if operator {
				t.Share = o.Share
				maps.Copy(t.Params, o.Params)
			}
		})
	}
	for _, g := range groups {
		edit(g.Keys[0], func(t *wire.Tenant) { t.States, t.InUse, t.OldestDue = g.States, g.InUse, g.OldestDue })
	}
	for _, pause := range stats.Pauses {
		if pause.Scope == task.ScopeTenant {
			edit(pause.Name, func(t *wire.Tenant) { t.Paused = true })
		}
	}
	tenants := make([]wire.Tenant, 0, len(found))
	for _, name := range slices.Sorted(maps.Keys(found)) {
		tenants = append(tenants, *found[name])
	}
	return tenants, nil
}
