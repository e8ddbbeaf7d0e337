package config

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/weir/weir/config/internal/strict"
	"github.com/weir/weir/config/internal/tenantlist"
	"github.com/weir/weir/config/tenants"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/jobs/source"
)

// queryOrigin stands for the tenants' query where a message would name a file.
const queryOrigin = "tenants_from.query"

// AllTenants returns the tenants of weir.yaml and then those of tenants_from, each in order of name.
func (c *Config) AllTenants() []tenants.Tenant {
	all := append(append(make([]tenants.Tenant, 0, len(c.declared)+len(c.listed)), c.declared...), c.listed...)
	none := map[string]string{}
	for i := range all {
		if all[i].Params == nil {
			all[i].Params = none // an object in JSON, not null
		}
	}
	return all
}

// Listed returns the tenants of tenants_from alone.
func (c *Config) Listed() []tenants.Tenant { return slices.Clone(c.listed) }

// HasQuery reports whether tenants come from a query.
func (f *File) HasQuery() bool { return f.TenantsFrom != nil && f.TenantsFrom.Query != "" }

// AwaitsQuery reports whether the tenants of a query are still missing from c.
func (c *Config) AwaitsQuery() bool { return c.awaitsQuery }

// WithQueryRows returns c with the result of its query as the listed tenants. A bad
// row goes to BadRows, and its tenant keeps the settings that it has in c. A
// result is refused if it has no rows while c has listed tenants, or no row of use.
func (c *Config) WithQueryRows(columns []string, cells [][]string) (*Config, error) {
	l := c.revise()
	rows, err := tenantlist.ReadRows(queryOrigin, columns, cells, slices.Collect(maps.Keys(c.Schedules)))
	if err != nil {
		return nil, err
	}
	l.admit(rows)
	return l.finish()
}

// WithListed returns c with these as the listed tenants: those that an earlier run of its query gave.
func (c *Config) WithListed(listed []tenants.Tenant) (*Config, error) {
	l := c.revise()
	l.listed = listed
	return l.finish()
}

// revise starts on a copy of c that will have other listed tenants.
func (c *Config) revise() *loader {
	next := *c
	next.Warnings, next.BadRows, next.unusable, next.awaitsQuery = slices.Clone(c.fileWarnings), nil, nil, false
	next.lastGood = c.latestList()
	// The file's own text is not kept: it is large, and has been checked.
	doc, _ := strict.Parse(c.name, nil, os.LookupEnv)
	return &loader{Config: &next, doc: doc, serving: c}
}

func (c *Config) latestList() []tenants.Tenant {
	if c.awaitsQuery {
		return c.lastGood
	}
	return c.listed
}

func (l *loader) readTenants() {
	for name, t := range sorted(l.Tenants) {
		t.Name = name
		l.declared = append(l.declared, t)
		l.report(strict.Path{"tenants", name, "source"}, l.checkOwnSource(t))
	}
	from, at := l.TenantsFrom, strict.Path{"tenants_from"}
	switch {
	case from == nil:
	case from.CSV != "" && (from.Query != "" || from.Source != "" || from.Refresh != 0):
		l.doc.Report(at, "give csv, which is read again when it changes, or else source, query and refresh")
	case from.CSV != "":
		if data, ok := l.readCSV(at.With("csv"), from.CSV); ok {
			rows, warnings, err := tenantlist.ReadCSV(l.shown(from.CSV), data, slices.Collect(maps.Keys(l.Schedules)))
			l.Warnings = append(l.Warnings, warnings...)
			if l.report(at.With("csv"), err); err == nil {
				l.admit(rows)
			}
		}
	case from.Source == "" || from.Query == "":
		l.doc.Report(at, "give csv, or both source and query")
	default:
		l.refer(at.With("source"), "source", from.Source, l.Sources)
		_, err := source.ParseOne(from.Query)
		l.report(at.With("query"), err)
		l.inheritListed()
	}
}

// inheritListed lets a reload go ahead without the database, unless the query has changed.
func (l *loader) inheritListed() {
	l.awaitsQuery = true
	if before := l.serving; before != nil {
		l.awaitsQuery = before.awaitsQuery || !before.HasQuery() ||
			before.TenantsFrom.Query != l.TenantsFrom.Query || before.Sources[before.TenantsFrom.Source] != l.Sources[l.TenantsFrom.Source]
		if !l.awaitsQuery {
			l.listed, l.BadRows, l.unusable = before.listed, before.BadRows, before.unusable
		}
	}
}

// warnOfStrangers points out schedules that name a tenant who is nowhere else, or run for nobody.
func (l *loader) warnOfStrangers() {
	if l.awaitsQuery {
		return
	}
	for _, s := range l.schedules {
		at, none := strict.Path{"schedules", s.Name, "tenants"}, len(l.declared)+len(l.listed) == 0
		if s.AllTenants && none {
			l.warn(at, "there are no tenants, so it never runs")
		}
		if i := slices.IndexFunc(s.Tenants, func(name string) bool { return !l.knows(name) }); i >= 0 && !none {
			l.warn(at, "%q is not among the tenants, so it runs with no settings of its own", s.Tenants[i])
		}
	}
}

func (c *Config) knows(tenant string) bool {
	_, declared := c.Tenants[tenant]
	_, listed := find(c.listed, tenant)
	return declared || listed
}

// find looks a tenant up in a list that is in order of name.
func find(list []tenants.Tenant, name string) (tenants.Tenant, bool) {
	i, found := slices.BinarySearchFunc(list, name, func(t tenants.Tenant, name string) int { return strings.Compare(t.Name, name) })
	if !found {
		return tenants.Tenant{}, false
	}
	return list[i], true
}

// unsettled reports whether a tenant's settings exist but are not to be had.
func (c *Config) unsettled(tenant string) bool {
	return c.unusable[tenant] || c.awaitsQuery && !c.knows(tenant)
}

// standIns switch the schedules off for each unsettled tenant that one names, which
// would otherwise run in the wrong zone, or on the wrong data.
func (c *Config) standIns() []dispatcher.TenantOptions {
	off := convert(c.Schedules, func(Schedule) schedule.Override { return schedule.Override{Disabled: true} })
	var standIns []dispatcher.TenantOptions
	seen := map[string]bool{"": true}
	for _, s := range c.schedules {
		for _, name := range s.Tenants {
			if !seen[name] && c.unsettled(name) {
				seen[name] = true
				standIns = append(standIns, dispatcher.TenantOptions{Name: name, Schedules: off})
			}
		}
	}
	return standIns
}

// TenantsOf lists those for whom a schedule runs: the one name "" if it has no tenants.
func (c *Config) TenantsOf(name string) []string {
	i := slices.IndexFunc(c.schedules, func(s schedule.Schedule) bool { return s.Name == name })
	if i < 0 {
		return nil
	}
	s := c.schedules[i]
	if !s.AllTenants && len(s.Tenants) == 0 {
		return []string{""}
	}
	var names []string
	add := func(t tenants.Tenant) {
		if enabled := t.Schedules[name].Enabled; enabled == nil || *enabled {
			names = append(names, t.Name)
		}
	}
	if s.AllTenants {
		for _, t := range c.AllTenants() {
			add(t)
		}
	}
	for _, tenant := range s.Tenants {
		t, declared := c.Tenants[tenant]
		if !declared {
			t, _ = find(c.listed, tenant)
		}
		if t.Name = tenant; !c.unsettled(tenant) {
			add(t)
		}
	}
	return names
}
