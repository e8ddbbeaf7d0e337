package config

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/config/internal/problem"
	"github.com/weir/weir/config/internal/strict"
	"github.com/weir/weir/config/internal/tenantlist"
	"github.com/weir/weir/config/tenants"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/source"
)

// maxBadRows is where a list counts as broken, and not as having some bad rows.
const maxBadRows = 1000

// admit makes the rows of a list the listed tenants. A bad row is a problem of the
// load, except while serving, when its tenant keeps its last good settings.
func (l *loader) admit(rows []tenantlist.Row) {
	at := strict.Path{"tenants_from"}
	if len(rows) == 0 && len(l.lastGood) > 0 {
		l.doc.Report(at, "the list is now empty, which is taken for a mistake")
		return
	}
	slices.SortFunc(rows, func(a, b tenantlist.Row) int { return strings.Compare(a.Name, b.Name) })
	sound := l.findFaults(rows)

	var bad Problems
	l.listed, l.unusable = make([]tenants.Tenant, 0, len(rows)), map[string]bool{}
	for _, row := range rows {
		if row.Fault == nil {
			l.listed = append(l.listed, row.Tenant)
			continue
		}
		bad.Add(problem.At(row.Place, "tenant %.80q: %v", row.Name, row.Fault))
		if _, declared := l.Tenants[row.Name]; declared {
			continue
		}
		if before, ok := find(l.lastGood, row.Name); ok {
			l.listed = append(l.listed, before)
		} else if row.Name != "" {
			l.unusable[row.Name] = true
		}
	}
	if l.serving == nil || !sound || len(l.listed) == 0 {
		l.doc.Problems.Add(bad...)
	} else {
		l.BadRows = bad
	}
}

// findFaults sets the Fault of each bad row. It gives up, with false, if they are too many.
func (l *loader) findFaults(rows []tenantlist.Row) bool {
	var good []*tenantlist.Row
	for i := range rows {
		row := &rows[i]
		if _, declared := l.Tenants[row.Name]; declared {
			row.Fault = errors.New("duplicate tenant; it is also under tenants in " + l.name)
		} else if err := l.checkOwnSource(row.Tenant); err != nil {
			row.Fault = cmp.Or(row.Fault, fmt.Errorf("source: %w", err))
		}
		if row.Fault == nil {
			good = append(good, row)
		}
	}
	left := maxBadRows - (len(rows) - len(good))
	if l.sift(good, &left); left < 0 || l.serving == nil {
		return left >= 0
	}

	// Whether a tenant's data is its own depends on the others, so all are tried together.
	trial := *l.Config
	trial.listed = nil
	good = slices.DeleteFunc(good, func(row *tenantlist.Row) bool { return row.Fault != nil })
	for _, row := range good {
		trial.listed = append(trial.listed, row.Tenant)
	}
	parts, _ := trial.NewParts() // finish reports what is wrong with these
	assembly, _ := trial.Assemble(parts)
	for r := range trial.refusals(parts, assembly) {
		if i, ok := slices.BinarySearchFunc(good, r.tenant, func(row *tenantlist.Row, name string) int { return strings.Compare(row.Name, name) }); ok {
			good[i].Fault = fmt.Errorf("job %q: %w", r.job, r.err)
		}
	}
	return true
}

func (c *Config) checkOwnSource(t tenants.Tenant) error {
	name := string(t.Source)
	if source.IsURL(name) {
		return source.Options{URL: task.Secret(name)}.Validate()
	}
	if _, known := c.Sources[name]; !known && name != "" {
		// The text is not repeated: it may be a mistyped URL with its password.
		return fmt.Errorf("is neither a URL nor one of the sources %q", slices.Sorted(maps.Keys(c.Sources)))
	}
	return nil
}

// sift finds the rows that the dispatcher would refuse. That names only its first
// few faults, so a list that has any is halved until each stands alone.
func (l *loader) sift(rows []*tenantlist.Row, left *int) {
	if len(rows) == 0 || *left < 0 {
		return
	}
	for _, err := range split(l.settingsFor(rows).Validate()) {
		path, cause := locate(err)
		switch {
		case len(path) < 2 || path[0] != "tenants":
			continue
		case len(rows) > 1:
			l.sift(rows[:len(rows)/2], left)
			l.sift(rows[len(rows)/2:], left)
		default:
			*left--
			if rows[0].Fault = cause; len(path) > 2 {
				rows[0].Fault = fmt.Errorf("%s: %w", strings.TrimPrefix(path[2:].String(), "schedules."), cause)
			}
		}
		return
	}
}

// settingsFor returns the schedules as they would be if these, in order of name, were the only tenants.
func (l *loader) settingsFor(rows []*tenantlist.Row) dispatcher.Settings {
	list := make([]tenants.Tenant, len(rows))
	for i, row := range rows {
		list[i] = row.Tenant
	}
	s := dispatcher.Settings{Timezone: l.Timezone, Calendars: l.calendars, Tenants: tenantOptions(list), Schedules: slices.Clone(l.schedules)}
	for i := range s.Schedules {
		s.Schedules[i].Tenants = slices.DeleteFunc(slices.Clone(s.Schedules[i].Tenants), func(name string) bool {
			_, among := find(list, name)
			return !among
		})
	}
	return s
}

// refusal is a scheduled task that its job would refuse to run.
type refusal struct {
	schedule, job, tenant string
	err                   error
}

func (r refusal) String() string {
	if r.tenant == "" {
		return fmt.Sprintf("in schedule %q: %v", r.schedule, r.err)
	}
	return fmt.Sprintf("in schedule %q, for tenant %.80q: %v", r.schedule, r.tenant, r.err)
}

// refusals tries each scheduled SQL job for each of its tenants, without connecting.
// It configures the sources of parts.
func (c *Config) refusals(parts Parts, assembly Assembly) iter.Seq[refusal] {
	return func(yield func(refusal) bool) {
		if len(assembly.SQL) == 0 || c.ConfigureSources(parts.Sources, nil) != nil {
			return // a bad source is reported where it is written
		}
		for _, s := range c.schedules {
			names := c.TenantsOf(s.Name)
			for _, job := range append(c.Reach(s.Job), s.Job) {
				_, known := c.Sources[c.Jobs[job].Source]
				if assembly.SQL[job] == nil || !known && (c.Jobs[job].Source != "" || !c.mayHaveOwnSources()) {
					continue
				}
				for _, tenant := range names {
					if err := assembly.SQL[job].CheckTenant(tenant); err != nil && !yield(refusal{s.Name, job, tenant, err}) {
						return
					}
				}
			}
		}
	}
}
