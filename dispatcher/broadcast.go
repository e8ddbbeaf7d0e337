package dispatcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

// broadcast makes a task spawn one child for each replica, and only those run the handler.
func broadcast(handler Handler) Handler {
	return func(ctx context.Context, run *Run[json.RawMessage]) error {
		switch {
		case run.spec.Flags&core.Pinned != 0:
			return handler(ctx, run)
		case run.Children.Total > 0:
			return concludeBroadcast(ctx, run.Execution)
		}
		d := run.pool.d
		// A new leader dispatches before the other replicas have found it.
		if d.board != nil && !sleep(ctx, time.Until(d.board.changedAt.Load().Add(d.patience()))) {
			return ctx.Err()
		}
		stats, err := d.Stats(ctx)
		if err != nil {
			return err
		}
		run.pinsChildren = true
		for _, replica := range stats.Replicas {
			if !replica.Stopping && slices.Contains(replica.Jobs, run.Job) {
				if _, err := run.Spawn(run.Job, run.Payload, Step(replica.ID), Weight(int(run.spec.Weight))); err != nil {
					return err
				}
			}
		}
		if len(run.Spawned()) == 0 {
			return errors.New("every replica that can run the job is stopping")
		}
		return nil
	}
}

// concludeBroadcast fails if a replica did. One that left before its turn needs no run.
func concludeBroadcast(ctx context.Context, run *Execution) error {
	outcomes := map[string]task.State{}
	var failures []error
	for child, err := range run.pool.d.All(ctx, Query{Parent: run.ID}) {
		if err != nil {
			return err
		}
		if outcomes[child.Step] = child.State; child.State != task.Succeeded && (child.State != task.Skipped || run.Children.Succeeded == 0) {
			failures = append(failures, fmt.Errorf("on replica %s: %s", child.Step, child.Error))
		}
	}
	return errors.Join(run.SetResult(outcomes), Permanent(errors.Join(failures...)))
}
