package httpapi

import (
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
)

func (s *server) alertRoutes() {
	s.handle(route{id: "list-alerts", pattern: "GET /v1/alerts", summary: "List the alerts that are firing, and the silences", need: access.Observe}, s.alerts)
	s.handle(route{id: "silence-alerts", pattern: "POST /v1/alerts/silence", summary: "Keep alerts from the channels", need: access.Operate},
		func(c *call, in wire.NewSilence) (alert.Silence, error) {
			return s.program.Silence(c, in.Key, in.Terms)
		})
	s.handle(route{id: "unsilence-alerts", pattern: "POST /v1/alerts/unsilence", summary: "Lift a silence", need: access.Operate},
		func(c *call, in wire.AlertKey) (wire.AlertKey, error) { return in, s.program.Unsilence(c, in.Key) })
	s.handle(route{id: "test-channel", pattern: "POST /v1/alerts/test", summary: "Send a test message to a channel", need: access.Operate},
		func(c *call, in wire.Channel) (wire.Channel, error) { return in, s.program.TestChannel(c, in.Channel) })
}

func (s *server) alerts(c *call, _ none) (wire.Alerts, error) {
	monitor, err := s.program.Monitor(c, access.Observe)
	if err != nil {
		return wire.Alerts{}, err
	}
	active, err := monitor.Active(c)
	if err != nil {
		return wire.Alerts{}, err
	}
	list := wire.Alerts{Alerts: append([]alert.Alert{}, active...)}
	// Alerts matter most while the store is down, so they are then given without the silences that it holds.
	if s.health().Store.Reachable {
		list.Silences, err = monitor.Silences(c)
	}
	return list, err
}
