package httpapi

import (
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

func (s *server) systemRoutes() {
	s.handle(route{id: "get-system", pattern: "GET /v1/system", summary: "Read the state of this process", need: access.Observe}, s.system)
	s.handle(route{id: "reload", pattern: "POST /v1/reload", summary: "Read the config again", need: access.Operate},
		func(c *call, _ none) (wire.ConfigStatus, error) { return s.program.Reload(c) })
	s.handle(route{id: "get-health", pattern: "GET /healthz", summary: "Say whether this process is alive", need: access.Public},
		func(*call, none) (wire.Probe, error) { return probe(s.health(), unhealthy) })
	s.handle(route{id: "get-readiness", pattern: "GET /readyz", summary: "Say whether submissions can be accepted", need: access.Public},
		func(*call, none) (wire.Probe, error) { return probe(s.health(), unready) })
	s.stream(route{id: "get-metrics", pattern: "GET /metrics", summary: "Read the metrics, for Prometheus", need: access.Observe},
		"text/plain", func(c *call) error {
			if s.Metrics == nil {
				return lacks("metrics")
			}
			s.Metrics.ServeHTTP(c.w, c.r)
			return nil
		})
	s.stream(route{id: "get-openapi", pattern: "GET /openapi.json", summary: "Read this document", need: access.Read},
		"application/json", func(c *call) error {
			c.w.Header().Set("Content-Type", "application/json")
			_, _ = c.w.Write(s.document) // it fails only when the caller has gone
			return nil
		})
}

func (s *server) system(*call, none) (wire.System, error) {
	system := wire.System{Version: s.Version, StartedAt: s.started, Health: s.health(), Channels: []alert.ChannelStats{}}
	if s.Alerts != nil {
		system.Channels = append(system.Channels, s.Alerts.Channels()...)
	}
	if s.Config != nil {
		system.Config = new(s.Config.ConfigStatus())
	}
	return system, nil
}

// probe passes unless fault finds one. Anyone may ask, so a fault has no details.
func probe(h task.Health, fault func(task.Health) string) (wire.Probe, error) {
	if why := fault(h); why != "" {
		return wire.Probe{}, task.Errorf(task.ErrUnavailable, "%s", why)
	}
	return wire.Probe{Status: "ok", Role: h.Role}, nil
}

// unhealthy is what a restart would mend. An unreachable store is not that.
func unhealthy(h task.Health) string {
	switch {
	case h.Stalled:
		return "the dispatch loop has stalled"
	case h.Role == task.Stopped:
		return "the dispatcher has stopped"
	}
	return ""
}

func unready(h task.Health) string {
	switch {
	case h.Ready:
		return ""
	case unhealthy(h) != "":
		return unhealthy(h)
	case !h.Store.Reachable:
		return "the store is unreachable"
	case h.Store.Full:
		return "the store is nearly out of room"
	case h.Role == task.Starting:
		return "the dispatcher has not started yet"
	case h.Role == task.Standby:
		return "this process is a standby"
	}
	return "the dispatcher is shutting down"
}
