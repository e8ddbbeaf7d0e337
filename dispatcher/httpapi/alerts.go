package httpapi

import (
	"errors"
	"log/slog"

	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

func (s *server) alertRoutes() {
	handle(s, route{id: "list-alerts", pattern: "GET /v1/alerts", summary: "List the alerts that are firing, and the silences", need: access.Observe},
		withMonitor(s, s.alerts))
	handle(s, route{id: "silence-alerts", pattern: "POST /v1/alerts/silence", summary: "Keep alerts from the channels", need: access.Operate},
		withMonitor(s, s.silence))
	handle(s, route{id: "unsilence-alerts", pattern: "POST /v1/alerts/unsilence", summary: "Lift a silence", need: access.Operate},
		withMonitor(s, s.unsilence))
	handle(s, route{id: "test-channel", pattern: "POST /v1/alerts/test", summary: "Send a test message to a channel", need: access.Operate},
		withMonitor(s, s.testChannel))
}

func withMonitor[In, Out any](s *server, answer func(*call, In) (Out, error)) func(*call, In) (Out, error) {
	if s.Alerts != nil {
		return answer
	}
	return func(*call, In) (out Out, err error) { return out, lacks("alerts") }
}

func (s *server) alerts(c *call, _ none) (wire.Alerts, error) {
	active, err := s.Alerts.Active(c)
	if err != nil {
		return wire.Alerts{}, err
	}
	list := wire.Alerts{Alerts: append([]alert.Alert{}, active...)}
	// Alerts matter most while the store is down, so they are then given without the silences that it holds.
	if s.health().Store.Reachable {
		list.Silences, err = s.Alerts.Silences(c)
	}
	return list, err
}

func (s *server) silence(c *call, in wire.NewSilence) (alert.Silence, error) {
	silence, err := s.Alerts.Silence(c, in.Key, in.Terms)
	if err == nil {
		s.Guard.Audit(c, "silence", slog.String("alert", in.Key))
	}
	return silence, err
}

func (s *server) unsilence(c *call, in wire.AlertKey) (wire.AlertKey, error) {
	err := s.Alerts.Unsilence(c, in.Key)
	if err == nil {
		s.Guard.Audit(c, "unsilence", slog.String("alert", in.Key))
	}
	return in, err
}

func (s *server) testChannel(c *call, in wire.Channel) (wire.Channel, error) {
	if in.Channel == "" {
		return in, invalid("the request names no channel")
	}
	err := s.Alerts.Test(c, in.Channel)
	if errors.Is(err, task.ErrNotFound) {
		return in, err
	}
	s.Guard.Audit(c, "test", slog.String("channel", in.Channel))
	if err != nil {
		return in, task.Errorf(wire.ErrChannel, "channel %s did not take the message: %v", in.Channel, err)
	}
	return in, nil
}
