package access

import (
	"context"
	"errors"
	"log/slog"

	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// Reloader is a config that can be read again.
type Reloader interface {
	Reload(context.Context) error
	ConfigStatus() wire.ConfigStatus
}

// Program is the changes that an admin can make to what runs beside a dispatcher.
// Each is audited. One to a part that is nil is task.ErrNotFound.
type Program struct {
	Guard  *Guard
	Alerts *alert.Monitor
	Config Reloader
}

// Monitor returns Alerts, to a caller who meets a need.
func (p Program) Monitor(ctx context.Context, need Need) (*alert.Monitor, error) {
	if err := From(ctx).Check(need); err != nil {
		return nil, err
	}
	if p.Alerts == nil {
		return nil, task.Errorf(task.ErrNotFound, "this server has no alerts")
	}
	return p.Alerts, nil
}

// Silence keeps the alerts under a key from the channels.
func (p Program) Silence(ctx context.Context, key string, terms task.Terms) (alert.Silence, error) {
	monitor, err := p.Monitor(ctx, Operate)
	if err != nil {
		return alert.Silence{}, err
	}
	silence, err := monitor.Silence(ctx, key, terms)
	if err == nil {
		p.Guard.Audit(ctx, "silence", slog.String("alert", key))
	}
	return silence, err
}

// Unsilence lifts the silence with exactly this key.
func (p Program) Unsilence(ctx context.Context, key string) error {
	monitor, err := p.Monitor(ctx, Operate)
	if err != nil {
		return err
	}
	if err = monitor.Unsilence(ctx, key); err == nil {
		p.Guard.Audit(ctx, "unsilence", slog.String("alert", key))
	}
	return err
}

// TestChannel sends a test message. One that is not taken is wire.ErrChannel.
func (p Program) TestChannel(ctx context.Context, channel string) error {
	monitor, err := p.Monitor(ctx, Operate)
	if err != nil {
		return err
	}
	if channel == "" {
		return task.Errorf(task.ErrInvalid, "the request names no channel")
	}
	if err = monitor.Test(ctx, channel); errors.Is(err, task.ErrNotFound) {
		return err
	}
	p.Guard.Audit(ctx, "test", slog.String("channel", channel))
	if err != nil {
		return task.Errorf(wire.ErrChannel, "channel %s did not take the message: %v", channel, err)
	}
	return nil
}

// Reload reads the config again. One that is refused is task.ErrInvalid.
func (p Program) Reload(ctx context.Context) (wire.ConfigStatus, error) {
	if err := From(ctx).Check(Operate); err != nil {
		return wire.ConfigStatus{}, err
	}
	if p.Config == nil {
		return wire.ConfigStatus{}, task.Errorf(task.ErrNotFound, "this server has no config file")
	}
	err := p.Config.Reload(ctx)
	p.Guard.Audit(ctx, "reload", slog.Bool("applied", err == nil))
	if err != nil && !errors.Is(err, task.ErrUnavailable) && !errors.Is(err, task.ErrStopped) {
		err = task.Errorf(task.ErrInvalid, "the config was refused, and the old one is still in force:\n%v", err)
	}
	return p.Config.ConfigStatus(), err
}
