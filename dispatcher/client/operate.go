package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// Stats returns the state of lanes, jobs and downstreams.
func (c *Client) Stats(ctx context.Context) (task.Stats, error) {
	return c.get[task.Stats](ctx, "/v1/stats", nil)
}

// Schedules returns the state of every schedule.
func (c *Client) Schedules(ctx context.Context) ([]task.ScheduleStats, error) {
	list, err := c.get[wire.Schedules](ctx, "/v1/schedules", nil)
	return list.Schedules, err
}

// Tenants returns the tenants that are listed, paused or have tasks, in order of name, from every page.
func (c *Client) Tenants(ctx context.Context) ([]wire.Tenant, error) {
	all := []wire.Tenant{}
	for cursor := ""; ; {
		page, err := c.get[wire.Tenants](ctx, "/v1/tenants", url.Values{"limit": {strconv.Itoa(task.MaxBatch)}, "cursor": {cursor}})
		if err != nil {
			return nil, err
		}
		if all, cursor = append(all, page.Tenants...), page.NextCursor; cursor == "" {
			return all, nil
		}
	}
}

// Tenant returns one tenant.
func (c *Client) Tenant(ctx context.Context, name string) (wire.Tenant, error) {
	return c.get[wire.Tenant](ctx, "/v1/tenants"+segment(name), nil)
}

func scopePath(scope task.Scope, name string) string {
	return "/v1" + segment(string(scope)+"s") + segment(name)
}

// Pause holds back the starts of a lane, job, tenant or downstream, or the firing of a schedule.
func (c *Client) Pause(ctx context.Context, scope task.Scope, name string, terms task.Terms) error {
	_, err := c.post[wire.PauseState](ctx, scopePath(scope, name)+"/pause", terms)
	return err
}

// Resume undoes Pause.
func (c *Client) Resume(ctx context.Context, scope task.Scope, name string) error {
	_, err := c.post[wire.PauseState](ctx, scopePath(scope, name)+"/resume", struct{}{})
	return err
}

// Resize gives a lane a capacity in place of its configured one, and zero goes back to that.
func (c *Client) Resize(ctx context.Context, lane string, capacity int, terms task.Terms) error {
	resize := wire.LaneChange{Capacity: &capacity, Terms: terms}
	if capacity == 0 {
		resize = wire.LaneChange{ResetCapacity: true}
	}
	_, err := c.change[task.LaneStats](ctx, http.MethodPatch, scopePath(task.ScopeLane, lane), resize)
	return err
}

// RunSchedule fires a schedule now, with no jitter.
func (c *Client) RunSchedule(ctx context.Context, name string, trigger task.Trigger) (task.Triggered, error) {
	return c.post[task.Triggered](ctx, scopePath(task.ScopeSchedule, name)+"/run", trigger)
}

// Backfill makes one task for each past slot in a range of days.
func (c *Client) Backfill(ctx context.Context, name string, backfill task.Backfill) (task.Triggered, error) {
	return c.post[task.Triggered](ctx, scopePath(task.ScopeSchedule, name)+"/backfill", backfill)
}

// Alerts returns the alerts that are firing, the critical ones first, and the silences in force.
func (c *Client) Alerts(ctx context.Context) (wire.Alerts, error) {
	return c.get[wire.Alerts](ctx, "/v1/alerts", nil)
}

// Silence keeps the alerts under key from the channels. See [alert.Monitor.Silence].
func (c *Client) Silence(ctx context.Context, key string, terms task.Terms) (alert.Silence, error) {
	return c.post[alert.Silence](ctx, "/v1/alerts/silence", wire.NewSilence{Key: key, Terms: terms})
}

// Unsilence lifts the silence with exactly this key.
func (c *Client) Unsilence(ctx context.Context, key string) error {
	_, err := c.post[wire.AlertKey](ctx, "/v1/alerts/unsilence", wire.AlertKey{Key: key})
	return err
}

// TestChannel has the server send a test message, and returns the channel's answer.
func (c *Client) TestChannel(ctx context.Context, channel string) error {
	_, err := c.post[wire.Channel](ctx, "/v1/alerts/test", wire.Channel{Channel: channel})
	return err
}

// Reload has the server read its config again. A config that it refuses is
// task.ErrInvalid, with a line for each fault.
func (c *Client) Reload(ctx context.Context) (wire.ConfigStatus, error) {
	return c.post[wire.ConfigStatus](ctx, "/v1/reload", struct{}{})
}

// System returns the state of the process that answers, even while its store is unreachable.
func (c *Client) System(ctx context.Context) (wire.System, error) {
	return c.get[wire.System](ctx, "/v1/system", nil)
}
