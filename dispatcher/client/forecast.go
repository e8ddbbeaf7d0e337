package client

import (
	"context"

	"github.com/weir/weir/dispatcher/forecast/outlook"
	"github.com/weir/weir/dispatcher/task"
)

// Forecast has the server look ahead with its own settings. The server bounds the work, so SkipSearch and MaxTasks are refused.
func (c *Client) Forecast(ctx context.Context, o outlook.Options) (*outlook.Forecast, error) {
	if o.SkipSearch || o.MaxTasks != 0 {
		return nil, task.Errorf(task.ErrInvalid, "a server takes neither SkipSearch nor MaxTasks")
	}
	return c.get[*outlook.Forecast](ctx, "/v1/forecast", o.Values())
}
