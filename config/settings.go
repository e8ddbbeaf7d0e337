package config

import (
	"cmp"
	"maps"
	"path/filepath"

	"github.com/weir/weir/config/tenants"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/filestore"
	"github.com/weir/weir/dispatcher/store/redisstore"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/source"
)

// Settings returns the lanes, jobs, tenants and schedules, without handlers: all that a forecast needs.
func (c *Config) Settings() dispatcher.Settings {
	h := c.History
	s := dispatcher.Settings{
		Version:     c.Version,
		Timezone:    c.Timezone,
		Lanes:       convert(c.Lanes, Lane.options),
		Downstreams: c.downstreams(),
		History:     task.HistoryOptions{Keep: h.Keep, Max: h.Max, MaxBytes: int64(h.MaxBytes), MaxRejected: h.MaxRejected, MaxKeys: h.MaxKeys},
		Jobs:        make(map[string]task.JobOptions, len(c.Jobs)),
		Tenants:     append(tenantOptions(c.AllTenants()), c.standIns()...),
		Schedules:   append([]schedule.Schedule(nil), c.schedules...),
		Calendars:   maps.Clone(c.calendars),
	}
	for name, j := range c.Jobs {
		s.Jobs[name] = j.options(name)
	}
	return s
}

func (d Downstream) options() task.DownstreamOptions {
	return task.DownstreamOptions{Rate: d.Rate, MaxRunning: d.MaxRunning}
}

func (l Lane) options() task.LaneOptions {
	return task.LaneOptions{Capacity: l.Capacity, MaxCapacity: l.MaxCapacity, MaxDepth: l.MaxDepth,
		MaxTasks: l.MaxTasks, MaxBytes: int64(l.MaxBytes), StarveAfter: l.StarveAfter}
}

// lanes returns every lane, also those that exist without being written down.
func (f *File) lanes() map[string]Lane {
	lanes := map[string]Lane{task.CoreLane: {}, task.DefaultLane: {}}
	maps.Copy(lanes, f.Lanes)
	return lanes
}

func tenantOptions(list []tenants.Tenant) []dispatcher.TenantOptions {
	options := make([]dispatcher.TenantOptions, len(list))
	for i, t := range list {
		options[i] = dispatcher.TenantOptions{Name: t.Name, Timezone: t.Timezone, Calendar: t.Calendar, Share: t.Share,
			MaxRunning: t.MaxRunning, Params: t.Params, Schema: t.Schema, Source: string(t.Source), Schedules: t.Overrides()}
	}
	return options
}

// ConfigureSources gives a set the sources and the tenants. capacities has the
// most that each lane may run; a source's pool adds up those of the lanes that use it.
func (c *Config) ConfigureSources(set *source.Set, capacities map[string]int) error {
	all := c.AllTenants()
	places := make([]source.Tenant, len(all))
	// A tenant's own source takes the place of the job's in every lane.
	ofTenants := map[string]bool{}
	for i, t := range all {
		places[i] = source.Tenant{Name: t.Name, Schema: t.Schema, Source: string(t.Source), Params: t.Params}
		if _, named := c.Sources[string(t.Source)]; named {
			ofTenants[string(t.Source)] = true
		}
	}
	sources := make(map[string]source.Options, len(c.Sources))
	for name, s := range c.Sources {
		sources[name] = source.Options{URL: s.URL, Dir: filepath.Dir(c.Path), PoolSize: c.poolSize(name, ofTenants[name], capacities)}
	}
	return set.Configure(sources, places, filepath.Dir(c.Path))
}

func (f *File) poolSize(source string, ofTenants bool, capacities map[string]int) (size int) {
	counted := map[string]bool{}
	for _, j := range f.Jobs {
		if lane := cmp.Or(j.Lane, task.DefaultLane); j.UsesSQL() && (j.Source == source || ofTenants) && !counted[lane] {
			counted[lane] = true
			size += capacities[lane]
		}
	}
	return size
}

// OpenStore opens the embedded store, or returns a Redis store that has yet to connect.
func (c *Config) OpenStore() (store.Store, error) {
	if c.Store != "" {
		return opened(redisstore.Open(c.Store.Reveal(), redisstore.Namespace(c.Namespace)))
	}
	return opened(filestore.Open(c.DataDir))
}

// opened keeps a nil pointer out of the interface.
func opened[S store.Store](s S, err error) (store.Store, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}

// convert returns a map, never nil, of the same keys.
func convert[A, B any](from map[string]A, each func(A) B) map[string]B {
	to := make(map[string]B, len(from))
	for name, value := range from {
		to[name] = each(value)
	}
	return to
}
