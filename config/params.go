package config

import (
	"slices"
	"strings"

	"github.com/weir/weir/config/internal/strict"
	"github.com/weir/weir/jobs/deliver"
	"github.com/weir/weir/jobs/template"
)

// params lists the names in a job's request and messages that only a tenant can supply.
func (j Job) params() []string {
	names := j.request().Params()
	for _, target := range j.Deliver {
		names = append(names, target.options().Params()...)
	}
	for _, notice := range j.Notify {
		// A tenant with no address has asked for no notices.
		names = append(names, deliver.Target{Subject: notice.Subject, Body: notice.Body}.Params()...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), template.IsBuiltin)
}

// checkParams warns now of scheduled tasks that would fail on a placeholder at their slot.
func (l *loader) checkParams() {
	params := map[string]map[string]string{}
	for _, t := range l.AllTenants() {
		params[t.Name] = t.Params
	}
	for _, s := range l.schedules {
		names := l.TenantsOf(s.Name)
		for _, job := range append(l.Reach(s.Job), s.Job) {
			for _, param := range l.Jobs[job].params() {
				lacking := slices.DeleteFunc(slices.Clone(names), func(tenant string) bool {
					_, has := params[tenant][param]
					return has
				})
				if len(lacking) > 0 {
					l.warn(strict.Path{"jobs", job}, "{%s} has no value in %d of the %d tasks of schedule %s, which will fail on it%s",
						param, len(lacking), len(names), s.Name, firstOf(lacking))
				}
			}
		}
	}
}

func firstOf(tenants []string) string {
	if tenants[0] == "" {
		return ""
	}
	return "; give that param to " + strings.Join(tenants[:min(len(tenants), 3)], ", ")
}
