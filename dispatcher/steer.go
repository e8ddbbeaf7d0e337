package dispatcher

import (
	"context"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

// Pause holds back the starts of a lane, job, tenant or downstream, or the firing
// of a schedule, whose catch-up policy applies on Resume. Submissions are still
// accepted, and running tasks finish. It lasts through reloads and restarts.
func (d *Dispatcher) Pause(ctx context.Context, scope task.Scope, name string, terms task.Terms) error {
	return d.steer(ctx, "pause", &core.Steer{Kind: core.KindPause, Scope: scope, Name: name, Terms: terms})
}

// Resume undoes Pause.
func (d *Dispatcher) Resume(ctx context.Context, scope task.Scope, name string) error {
	return d.steer(ctx, "resume", &core.Steer{Kind: core.KindPause, Scope: scope, Name: name, Undo: true})
}

// Resize gives a lane a capacity in place of its configured one, and zero goes back
// to that. Shrinking stops nothing that runs. It lasts through reloads and restarts.
func (d *Dispatcher) Resize(ctx context.Context, lane string, capacity int, terms task.Terms) error {
	return d.steer(ctx, "resize", &core.Steer{
		Kind: core.KindResize, Scope: task.ScopeLane, Name: lane, Capacity: capacity, Undo: capacity == 0, Terms: terms,
	})
}

func (d *Dispatcher) steer(ctx context.Context, action string, m *core.Steer) error {
	m.By = actor(ctx)
	if err := d.call(ctx, m, repeatable); err != nil {
		return err
	}
	if m.Err == nil {
		attrs := []any{string(m.Scope), m.Name}
		if m.Kind == core.KindResize {
			attrs = append(attrs, "capacity", m.Capacity)
		}
		if m.Terms != (task.Terms{}) {
			attrs = append(attrs, "for", m.For, "note", m.Note)
		}
		d.audit(ctx, action, attrs...)
	}
	return refusal(m.Err)
}

// RunSchedule fires a schedule now, with no jitter. It moves no cursor, so the next slot is unchanged.
func (d *Dispatcher) RunSchedule(ctx context.Context, name string, trigger task.Trigger) (task.Triggered, error) {
	return d.trigger(ctx, "run", &core.Trigger{Schedule: name, Trigger: trigger})
}

// Backfill makes one task for each past slot in a range of days. Each tenant's
// run in order, one at a time, at low priority, and only the first counts toward the lane's depth.
func (d *Dispatcher) Backfill(ctx context.Context, name string, backfill task.Backfill) (task.Triggered, error) {
	if backfill.From == "" || backfill.To == "" {
		return task.Triggered{}, task.Errorf(ErrInvalid, "a backfill needs from and to, written like 2027-01-25")
	}
	return d.trigger(ctx, "backfill", &core.Trigger{Schedule: name, Backfill: backfill})
}

func (d *Dispatcher) trigger(ctx context.Context, action string, m *core.Trigger) (task.Triggered, error) {
	if err := d.call(ctx, m, patient); err != nil {
		return task.Triggered{}, err
	}
	if m.Err != nil {
		return task.Triggered{}, m.Err
	}
	if !m.DryRun {
		d.audit(ctx, action, "schedule", m.Schedule, "tenant", m.Tenant, "tasks", m.Count)
	}
	return task.Triggered{Count: m.Count, Rejected: m.Rejected, Tasks: headers(m.Made)}, nil
}
