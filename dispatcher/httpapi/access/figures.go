package access

import (
	"context"
	"slices"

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
