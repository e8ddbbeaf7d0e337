package httpapi

import (
	"slices"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

func (s *server) controlRoutes() {
	s.handle(route{id: "get-stats", pattern: "GET /v1/stats", summary: "Read the state of lanes, jobs and downstreams", need: access.Read},
		func(c *call, _ none) (task.Stats, error) { return s.tasks.Stats(c) })
	s.handle(route{id: "change-lane", pattern: "PATCH /v1/lanes/{name}", summary: "Resize, pause or resume a lane", need: access.Operate}, s.changeLane)
	s.handle(route{id: "list-schedules", pattern: "GET /v1/schedules", summary: "List schedules", need: access.Observe},
		func(c *call, _ none) (list wire.Schedules, err error) {
			list.Schedules, err = s.tasks.Schedules(c)
			return list, err
		})
	s.handle(route{id: "run-schedule", pattern: "POST /v1/schedules/{name}/run", summary: "Fire a schedule now", need: access.Operate},
		func(c *call, in task.Trigger) (task.Triggered, error) { return s.tasks.RunSchedule(c, c.name(), in) })
	s.handle(route{id: "backfill-schedule", pattern: "POST /v1/schedules/{name}/backfill", summary: "Run a schedule's past slots", need: access.Operate},
		func(c *call, in task.Backfill) (task.Triggered, error) { return s.tasks.Backfill(c, c.name(), in) })
	for _, scope := range []task.Scope{task.ScopeLane, task.ScopeJob, task.ScopeTenant, task.ScopeDownstream, task.ScopeSchedule} {
		s.pauseRoutes(scope)
	}
}

func (s *server) pauseRoutes(scope task.Scope) {
	kind := string(scope)
	s.handle(route{id: "pause-" + kind, pattern: "POST /v1/" + kind + "s/{name}/pause", summary: "Pause a " + kind, need: access.Operate},
		func(c *call, terms task.Terms) (wire.PauseState, error) {
			return wire.PauseState{Scope: scope, Name: c.name(), Paused: true}, s.tasks.Pause(c, scope, c.name(), terms)
		})
	s.handle(route{id: "resume-" + kind, pattern: "POST /v1/" + kind + "s/{name}/resume", summary: "Resume a " + kind, need: access.Operate},
		func(c *call, _ none) (wire.PauseState, error) {
			return wire.PauseState{Scope: scope, Name: c.name()}, s.tasks.Resume(c, scope, c.name())
		})
}

func (s *server) changeLane(c *call, in wire.LaneChange) (task.LaneStats, error) {
	var err error
	switch {
	case in.Capacity == nil && in.Paused == nil && !in.ResetCapacity:
		err = invalid("the body changes nothing; give capacity, paused or reset_capacity")
	case in.Capacity != nil && in.ResetCapacity:
		err = invalid("give capacity or reset_capacity, not both")
	case in.Capacity != nil && *in.Capacity < 1:
		err = invalid("capacity must be 1 or more; to start nothing, set paused")
	case in.Capacity == nil && (in.Paused == nil || !*in.Paused) && in.Terms != (task.Terms{}):
		err = invalid("note and for go only with a capacity or a pause")
	case in.Capacity != nil:
		err = s.tasks.Resize(c, c.name(), *in.Capacity, in.Terms)
	case in.ResetCapacity:
		err = s.tasks.Resize(c, c.name(), 0, in.Terms)
	}
	switch {
	case err != nil || in.Paused == nil:
	case *in.Paused:
		err = s.tasks.Pause(c, task.ScopeLane, c.name(), in.Terms)
	default:
		err = s.tasks.Resume(c, task.ScopeLane, c.name())
	}
	if err != nil {
		return task.LaneStats{}, err
	}
	return s.lane(c)
}

func (s *server) lane(c *call) (task.LaneStats, error) {
	stats, err := s.tasks.Stats(c)
	if err != nil {
		return task.LaneStats{}, err
	}
	i := slices.IndexFunc(stats.Lanes, func(l task.LaneStats) bool { return l.Name == c.name() })
	if i < 0 {
		return task.LaneStats{}, task.Errorf(task.ErrNotFound, "there is no lane %.80q", c.name())
	}
	return stats.Lanes[i], nil
}
