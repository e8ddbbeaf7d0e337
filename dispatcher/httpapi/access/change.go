package access

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// Submit queues a task. A tenant's is its own, of a job with TenantSubmit, and
// chooses no priority, weight, overflow or id.
func (s *Scoped) Submit(ctx context.Context, request task.Request) (task.Task, error) {
	open, err := s.submitter(ctx)
	if err == nil {
		err = s.vet(ctx, open, &request)
	}
	if err != nil {
		return task.Task{}, err
	}
	return s.d.Submit(ctx, request)
}

// SubmitBatch queues up to 1,000 tasks. Each is accepted or refused alone.
func (s *Scoped) SubmitBatch(ctx context.Context, requests []task.Request) ([]task.Outcome, error) {
	open, err := s.submitter(ctx)
	if err != nil {
		return nil, err
	}
	if len(requests) > task.MaxBatch {
		return nil, task.Errorf(task.ErrTooLarge, "the batch has %d tasks; the limit is %d", len(requests), task.MaxBatch)
	}
	outcomes, allowed := make([]task.Outcome, len(requests)), make([]task.Request, 0, len(requests))
	for i, request := range requests {
		if outcomes[i].Err = s.vet(ctx, open, &request); outcomes[i].Err == nil {
			allowed = append(allowed, request)
		}
	}
	answers, err := s.d.SubmitBatch(ctx, allowed)
	if err != nil {
		return nil, err
	}
	for i := range outcomes {
		if outcomes[i].Err == nil {
			outcomes[i], answers = answers[0], answers[1:]
		}
	}
	return outcomes, nil
}

// openJobs is the state of the jobs, read for a tenant's call.
type openJobs []task.JobStats

// check says the same of a job that does not exist, so that names cannot be probed.
func (jobs openJobs) check(name string) error {
	if slices.ContainsFunc(jobs, func(j task.JobStats) bool { return j.Name == name && j.TenantSubmit }) {
		return nil
	}
	return task.Errorf(wire.ErrForbidden, "a tenant may submit only jobs with tenant_submit, and %.80q is not one", name)
}

// submitter checks the caller, and for a tenant reads the jobs.
func (s *Scoped) submitter(ctx context.Context) (openJobs, error) {
	p := From(ctx)
	if err := p.Check(Act); err != nil || p.Role != Tenant {
		return nil, err
	}
	stats, err := s.d.Stats(ctx)
	return stats.Jobs, err
}

func (s *Scoped) vet(ctx context.Context, open openJobs, r *task.Request) error {
	p := From(ctx)
	switch {
	case p.Role != Tenant:
		return nil
	case r.Job == "":
		return task.Errorf(task.ErrInvalid, "the request names no job")
	case r.Tenant != "" && r.Tenant != p.Tenant:
		return onlyOwn(p)
	case r.Priority != 0 || r.Weight != 0 || r.OnFull == task.Overflow:
		return task.Errorf(wire.ErrForbidden, "a tenant may not choose a priority, a weight or overflow")
	case !r.ID.IsZero():
		return task.Errorf(wire.ErrForbidden, "a tenant may not choose an id; use idempotency_key")
	}
	r.Tenant = p.Tenant
	if err := open.check(r.Job); err != nil {
		return err
	}
	// The dispatcher also takes a task with no tenant, whose result is not this one's to read.
	for _, id := range r.After[:min(len(r.After), task.MaxAfter)] {
		if err := s.reach(ctx, Read, id); errors.Is(err, task.ErrNotFound) {
			return task.Errorf(task.ErrInvalid, "after: %v", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Cancel ends a task, and its children.
func (s *Scoped) Cancel(ctx context.Context, id task.ID) (task.Task, error) {
	if err := s.reach(ctx, Act, id); err != nil {
		return task.Task{}, err
	}
	return s.d.Cancel(ctx, id)
}

// Requeue stops a running task and gives its attempt back, or ends a back-off.
func (s *Scoped) Requeue(ctx context.Context, id task.ID) (task.Task, error) {
	if err := s.reach(ctx, Act, id); err != nil {
		return task.Task{}, err
	}
	return s.d.Requeue(ctx, id)
}

// Retry runs an ended task again. A tenant may not force it, may change the
// payload only of a job that it may submit, and needs room in the lane.
func (s *Scoped) Retry(ctx context.Context, id task.ID, options task.RetryOptions) (task.Task, error) {
	err := s.reach(ctx, Act, id)
	if err == nil {
		err = s.vetRetry(ctx, task.Filter{IDs: []task.ID{id}}, &options)
	}
	if err != nil {
		return task.Task{}, err
	}
	return s.d.Retry(ctx, id, options)
}

// Apply cancels, retries or requeues every task that matches a filter.
func (s *Scoped) Apply(ctx context.Context, bulk task.Bulk) (task.BulkResult, error) {
	bulk.Filter.Text = strings.TrimSpace(bulk.Filter.Text) // as the search reads it
	// Once narrowed to a tenant, an empty filter would no longer look empty.
	empty := len(wire.FilterValues(bulk.Filter)) == 0
	err := narrow(ctx, Act, &bulk.Filter)
	switch {
	case err != nil:
	case empty && !bulk.DryRun:
		err = task.Errorf(task.ErrInvalid, "the filter is empty; to %s every task, list the states", bulk.Action)
	case bulk.Action == task.Retry && !bulk.DryRun:
		err = s.vetRetry(ctx, bulk.Filter, &bulk.RetryOptions)
	}
	if err != nil {
		return task.BulkResult{}, err
	}
	return s.d.Apply(ctx, bulk)
}

// vetRetry keeps a tenant from getting by a retry what a submission would not give it.
func (s *Scoped) vetRetry(ctx context.Context, filter task.Filter, options *task.RetryOptions) error {
	if From(ctx).Role != Tenant {
		return nil
	}
	if options.Metered = true; options.Force {
		return task.Errorf(wire.ErrForbidden, "a tenant may not force a retry; submit the task again")
	}
	groups, err := s.Summarize(ctx, filter, task.ByJob)
	if err != nil {
		return err
	}
	stats, err := s.d.Stats(ctx)
	if err != nil {
		return err
	}
	added := map[string]int{}
	for _, g := range groups {
		if err := openJobs(stats.Jobs).check(g.Keys[0]); err != nil && len(options.Payload) > 0 {
			return err
		}
		if i := slices.IndexFunc(stats.Jobs, func(j task.JobStats) bool { return j.Name == g.Keys[0] }); i >= 0 {
			added[stats.Jobs[i].Lane] += g.States.Failed + g.States.Cancelled + g.States.Rejected + g.States.Skipped
		}
	}
	for _, l := range stats.Lanes {
		// The dispatcher never rejects a retry, so a tenant's share of the depth is kept here.
		if n := added[l.Name]; n > 0 && l.Depth+n > max(1, l.MaxDepth*4/5) {
			full := task.Errorf(task.ErrFull, "lane %s has no room for %d more; retry fewer, or later", l.Name, n)
			full.RetryAfter = 10 * time.Second
			return full
		}
	}
	return nil
}

// Pause holds back a lane, job, tenant, downstream or schedule.
func (s *Scoped) Pause(ctx context.Context, scope task.Scope, name string, terms task.Terms) error {
	if err := From(ctx).Check(Operate); err != nil {
		return err
	}
	return s.d.Pause(ctx, scope, name, terms)
}

// Resume undoes Pause.
func (s *Scoped) Resume(ctx context.Context, scope task.Scope, name string) error {
	if err := From(ctx).Check(Operate); err != nil {
		return err
	}
	return s.d.Resume(ctx, scope, name)
}

// Resize gives a lane a capacity, and zero goes back to the configured one.
func (s *Scoped) Resize(ctx context.Context, lane string, capacity int, terms task.Terms) error {
	if err := From(ctx).Check(Operate); err != nil {
		return err
	}
	return s.d.Resize(ctx, lane, capacity, terms)
}

// RunSchedule fires a schedule now.
func (s *Scoped) RunSchedule(ctx context.Context, name string, trigger task.Trigger) (task.Triggered, error) {
	if err := From(ctx).Check(Operate); err != nil {
		return task.Triggered{}, err
	}
	return s.d.RunSchedule(ctx, name, trigger)
}

// Backfill makes one task for each past slot in a range of days.
func (s *Scoped) Backfill(ctx context.Context, name string, backfill task.Backfill) (task.Triggered, error) {
	if err := From(ctx).Check(Operate); err != nil {
		return task.Triggered{}, err
	}
	return s.d.Backfill(ctx, name, backfill)
}
