// Package interrupt lets a context's cancellation end a call that notices only its deadline, as go-redis's do.
package interrupt

import "context"

// Call returns what f does, or ctx's error as soon as it ends. f may then run on.
func Call[T any](ctx context.Context, f func() (T, error)) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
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
