package access

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// Scoped is a dispatcher as the Principal in each call's context may use it. Its
// methods are those of [dispatcher.Dispatcher]. To a tenant, another's task does not exist.
type Scoped struct {
	d *dispatcher.Dispatcher
}

// Scope returns d, held to its callers' roles.
func Scope(d *dispatcher.Dispatcher) *Scoped { return &Scoped{d: d} }

// narrow checks the caller, and keeps a tenant's filter to its own tasks.
func narrow(ctx context.Context, need Need, f *task.Filter) error {
	p := From(ctx)
	if err := p.Check(need); err != nil || p.Role != Tenant {
		return err
	}
	for _, name := range f.Tenants {
		if name != p.Tenant {
			return onlyOwn(p)
		}
	}
	f.Tenants = []string{p.Tenant}
	return nil
}

func onlyOwn(p Principal) error {
	return task.Errorf(wire.ErrForbidden, "this login is only for tenant %q", p.Tenant)
}

// reach checks the caller, and that a tenant's task is its own.
func (s *Scoped) reach(ctx context.Context, need Need, id task.ID) error {
	p := From(ctx)
	if err := p.Check(need); err != nil || p.Role != Tenant {
		return err
	}
	_, err := s.Get(ctx, id)
	return err
}

// Get returns a task, with its payload and result.
func (s *Scoped) Get(ctx context.Context, id task.ID) (task.Task, error) {
	p := From(ctx)
	if err := p.Check(Read); err != nil {
		return task.Task{}, err
	}
	t, err := s.d.Get(ctx, id)
	if p.Role == Tenant && (errors.Is(err, task.ErrNotFound) || err == nil && t.Tenant != p.Tenant) {
		return task.Task{}, task.Errorf(task.ErrNotFound, "there is no task %s; it may have left history", id)
	}
	return t, err
}

// Wait returns a task once it has ended.
func (s *Scoped) Wait(ctx context.Context, id task.ID) (task.Task, error) {
	if err := s.reach(ctx, Read, id); err != nil {
		return task.Task{}, err
	}
	return s.d.Wait(ctx, id)
}

// Logs returns a task's log, from a cursor.
func (s *Scoped) Logs(ctx context.Context, id task.ID, from int) (task.Logs, error) {
	if err := s.reach(ctx, Read, id); err != nil {
		return task.Logs{}, err
	}
	return s.d.Logs(ctx, id, from)
}

// Why says why a task is not running. A tenant is told nothing of other tenants.
func (s *Scoped) Why(ctx context.Context, id task.ID) (task.Why, error) {
	if err := s.reach(ctx, Read, id); err != nil {
		return task.Why{}, err
	}
	why, err := s.d.Why(ctx, id)
	if err != nil || From(ctx).Role != Tenant {
		return why, err
	}
	why.Holders = ""
	if why.Reason == task.ReasonPaused {
		// The note on a pause is for operators, and may name anyone.
		why.Message = "An operator has paused this work."
	}
	if !why.Blocker.IsZero() && s.reach(ctx, Read, why.Blocker) != nil {
		why.Message, why.Blocker = "Waiting for an earlier task.", task.ID{}
	}
	return why, nil
}

// List returns a page of tasks, newest first.
func (s *Scoped) List(ctx context.Context, query task.Query) (task.Page, error) {
	if err := narrow(ctx, Read, &query.Filter); err != nil {
		return task.Page{}, err
	}
	return s.d.List(ctx, query)
}

// Summarize counts the tasks that match a filter, in groups.
func (s *Scoped) Summarize(ctx context.Context, filter task.Filter, by ...task.Dimension) ([]task.Group, error) {
	if err := narrow(ctx, Read, &filter); err != nil {
		return nil, err
	}
	return s.d.Summarize(ctx, filter, by...)
}

// Watch subscribes to the tasks that match a filter.
func (s *Scoped) Watch(ctx context.Context, filter task.Filter) (iter.Seq2[task.Task, error], error) {
	if err := narrow(ctx, Read, &filter); err != nil {
		return nil, err
	}
	return s.d.Watch(ctx, filter)
}

// Schedules returns the state of every schedule. Their times are those of all
// tenants together, so a tenant is refused.
func (s *Scoped) Schedules(ctx context.Context) ([]task.ScheduleStats, error) {
	if err := From(ctx).Check(Observe); err != nil {
		return nil, err
	}
	return s.d.Schedules(ctx)
}

// Export writes a backup. It holds every tenant's payloads, so it is for an admin.
func (s *Scoped) Export(ctx context.Context, to io.Writer) error {
	if err := From(ctx).Check(Operate); err != nil {
		return err
	}
	return s.d.Export(ctx, to)
}
