package main

import (
	"context"
	"time"
)

// floodBounds is how many tasks a run of submissions has at most, and for how
// long it goes on at most.
func (t trial) floodBounds() (most int, limit time.Duration) {
	return size(t, 400_000, 100_000), size(t, 5*time.Second, 2*time.Second)
}

// slow marks a peer with its defaults, which would take minutes over a whole run.
func (t trial) slow() bool { return t.System != weir && !t.Tuned }

// submitting measures submissions alone; the tasks run afterwards.
func submitting(callers int) func(context.Context, trial) (result, error) {
	return func(ctx context.Context, t trial) (result, error) {
		most, limit := t.floodBounds()
		r, err := t.open(ctx, setup{tasks: most, submitOnly: true})
		if err != nil {
			return result{}, err
		}
		defer r.close()
		var n int
		spent, err := t.timed(func() (err error) {
			n, err = flood(ctx, callers, most, limit, func(n int) error { return r.submit(ctx, numbered(n), time.Time{}) })
			return err
		})
		if err != nil {
			return result{}, err
		}
		return spent.rate(n), r.finish(ctx, n)
	}
}

func submitBatches(ctx context.Context, t trial) (result, error) {
	n := size(t, 200_000, 50_000)
	r, err := t.open(ctx, setup{tasks: n, submitOnly: true})
	if err != nil {
		return result{}, err
	}
	defer r.close()
	spent, err := t.timed(func() error { return r.fill(ctx, n, numbered) })
	if err != nil {
		return result{}, err
	}
	return spent.rate(n), r.finish(ctx, n)
}

// drain times a backlog from the workers' start until its last end is stored.
func drain(ctx context.Context, t trial) (result, error) {
	n := 50_000
	if t.slow() {
		n /= 10
	}
	r, err := t.open(ctx, setup{tasks: n, aged: !t.Quick})
	if err != nil {
		return result{}, err
	}
	defer r.close()
	if err := r.fill(ctx, n, numbered); err != nil {
		return result{}, err
	}
	if q, ok := r.queue.(*riverQueue); ok {
		if err := q.analyze(ctx); err != nil {
			return result{}, err
		}
	}
	spent, err := t.timed(func() error { return r.finish(ctx, n) })
	return spent.rate(n), err
}

// endToEnd times from the first submission until the last end is stored.
func endToEnd(ctx context.Context, t trial) (result, error) {
	most, limit := t.floodBounds()
	if t.slow() {
		most /= 20
	}
	r, err := t.open(ctx, setup{tasks: most, aged: !t.Quick, working: true})
	if err != nil {
		return result{}, err
	}
	defer r.close()
	var n int
	spent, err := t.timed(func() (err error) {
		n, err = flood(ctx, callers, most, limit, func(n int) error { return r.submit(ctx, numbered(n), time.Time{}) })
		if err != nil {
			return err
		}
		return r.settle(ctx, n)
	})
	return spent.rate(n), err
}
