package access

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// Tenants returns the tenants that are listed, paused or have tasks, in order of
// name: those named, or with no names all that the caller may see. It looks at
// every task. Only an admin gets the values of Params, which are the settings' own
// and must not be changed.
func (s *Scoped) Tenants(ctx context.Context, names ...string) ([]wire.Tenant, error) {
	filter := task.Filter{Tenants: names}
	if err := narrow(ctx, Read, &filter); err != nil {
		return nil, err
	}
	groups, err := s.d.Summarize(ctx, filter, task.ByTenant)
	if err != nil {
		return nil, err
	}
	stats, err := s.d.Stats(ctx)
	if err != nil {
		return nil, err
	}
	settings, noParams := s.d.Settings(), map[string]string{}
	tenants, places := make([]wire.Tenant, 0, len(groups)), make(map[string]int, len(groups))
	edit := func(name string, change func(*wire.Tenant)) {
		if name == "" || len(filter.Tenants) > 0 && !slices.Contains(filter.Tenants, name) {
			return
		}
		i, known := places[name]
		if !known {
			i, places[name] = len(tenants), len(tenants)
			tenants = append(tenants, wire.Tenant{Name: name, Timezone: settings.Timezone, Params: noParams})
		}
		change(&tenants[i])
	}
	role := From(ctx).Role
	for _, o := range settings.Tenants {
		edit(o.Name, func(t *wire.Tenant) {
			t.Listed, t.Timezone, t.Calendar, t.MaxRunning = true, cmp.Or(o.Timezone, t.Timezone), o.Calendar, o.MaxRunning
			if role != Tenant {
				t.Share = o.Share
			}
			if role == Admin && o.Params != nil {
				t.Params = o.Params
			} else if role == Viewer {
				t.Params = masked(o.Params)
			}
		})
	}
	for _, g := range groups {
		edit(g.Keys[0], func(t *wire.Tenant) { t.States, t.InUse, t.OldestDue = g.States, g.InUse, g.OldestDue })
	}
	for _, pause := range stats.Pauses {
		if pause.Scope == task.ScopeTenant {
			edit(pause.Name, func(t *wire.Tenant) { t.Paused = true })
		}
	}
	slices.SortFunc(tenants, func(a, b wire.Tenant) int { return cmp.Compare(a.Name, b.Name) })
	return tenants, nil
}

// masked keeps only the names of params, since any value may be a token or a hook's URL.
func masked(params map[string]string) map[string]string {
	names := make(map[string]string, len(params))
	for name, value := range params {
		names[name] = task.Secret(value).String()
	}
	return names
}
