package command

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/attempt"
)

// New returns the handler of the job that o describes.
func New(o Options) (dispatcher.Handler, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	return func(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
		result, err := o.run(ctx, attempt.Of(run))
		if err != nil || len(result) == 0 {
			return err
		}
		return task.Permanent(run.SetResult(result))
	}, nil
}
