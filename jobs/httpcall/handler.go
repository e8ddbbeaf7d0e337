package httpcall

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/jobs/internal/attempt"
)

// New returns the handler of the job that o describes. Its task's result is a [Result].
func New(o Options) (dispatcher.Handler, error) {
	c, err := compile(o)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
		result, err := c.do(ctx, attempt.Of(run))
		if err != nil {
			return err
		}
		return run.SetResult(result)
	}, nil
}
