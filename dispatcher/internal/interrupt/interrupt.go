// Package interrupt lets a context's cancellation end a call that notices only its deadline, as go-redis's do.
package interrupt

import (
	"context"
	"time"
)

// nearEnough is a deadline so close that it is waited for, which saves each commit a goroutine.
const nearEnough = 2 * time.Second

// Call returns what f does, or ctx's error once it has ended: at once, or at its
// deadline if that is two seconds away at most. f may then run on.
func Call[T any](ctx context.Context, f func() (T, error)) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= nearEnough {
		value, err := f()
		if err != nil && !time.Now().Before(deadline) {
			err = context.DeadlineExceeded
		}
		return value, err
	}
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := f()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
