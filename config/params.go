package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/config/internal/strict"
	"github.com/weir/weir/config/internal/tenantlist"
	"github.com/weir/weir/config/tenants"
	"github.com/weir/weir/jobs/deliver"
	"github.com/weir/weir/jobs/source"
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

func firstOf(names []string) string {
	if names[0] == "" {
		return ""
	}
	return "; give that param to " + strings.Join(names[:min(len(names), 3)], ", ")
}

// sqlName also matches in comments and quotations, which is near enough for a warning.
var sqlName = regexp.MustCompile(`\B@([\pL\pN_]+)`)

// sqlNames lists the @names in a job's SQL.
func (j Job) sqlNames() []string {
	texts := append([]string{j.Query}, j.Statements...)
	for _, sheet := range j.Sheets {
		texts = append(texts, sheet.Query)
	}
	var names []string
	for _, match := range sqlName.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		names = append(names, match[1])
	}
	return names
}

// uses reports whether the job names a param.
func (j Job) uses(param string) bool {
	return slices.Contains(slices.Concat(j.params(), j.sqlNames(), template.NamesIn(j.Filename)), param) ||
		strings.Contains(j.Shell+strings.Join(j.Command, " "), "WEIR_PARAM_"+strings.ToUpper(param))
}

// holders maps the name of each param to a tenant that has it.
func holders(list []tenants.Tenant) map[string]string {
	holders := map[string]string{}
	for _, t := range slices.Backward(list) {
		for name := range t.Params {
			holders[name] = t.Name
		}
	}
	return holders
}

// warnOfMistypedColumns points out a param of the list that no job names, and that is nearly a setting.
func (l *loader) warnOfMistypedColumns() {
	schedules, jobs := slices.Sorted(maps.Keys(l.Schedules)), slices.Collect(maps.Values(l.Jobs))
	for param := range sorted(holders(l.listed)) {
		setting := tenantlist.Resembles(param, schedules)
		if setting != "" && !slices.ContainsFunc(jobs, func(j Job) bool { return j.uses(param) }) {
			l.warn(strict.Path{"tenants_from"}, "the column %q sets nothing, and is read as a param; did you mean %q?", param, setting)
		}
	}
}

// builtins lists the names in a job that weir fills in itself, as they are written: {day} or @slot.
func (j Job) builtins() []string {
	var written []string
	add := func(params []string, texts ...string) {
		for _, name := range template.NamesIn(texts...) {
			if template.IsBuiltin(name) || !slices.Contains(params, name) {
				written = append(written, "{"+name+"}")
			}
		}
	}
	request := []string{j.URL.Reveal()}
	for _, value := range j.Headers {
		request = append(request, value.Reveal())
	}
	if j.Body != nil {
		request = append(request, *j.Body)
	}
	add(j.request().Params(), request...)
	add(template.NamesIn(j.Filename), j.Filename)
	var messages []string
	for _, t := range j.Deliver {
		messages = slices.Concat(messages, t.To, []string{t.Subject, t.Body})
	}
	for _, n := range j.Notify {
		messages = slices.Concat(messages, n.To, []string{n.Subject, n.Body})
	}
	for _, text := range messages {
		add(deliver.Target{Body: text}.Params(), text)
	}
	for _, name := range j.sqlNames() {
		if source.IsBuiltin(name) {
			written = append(written, "@"+name)
		}
	}
	slices.Sort(written)
	return slices.Compact(written)
}

// warnOfHiddenParams points out a name whose value is not the param that its writer may have meant.
func (l *loader) warnOfHiddenParams() {
	holders := holders(l.AllTenants())
	for name, j := range sorted(l.Jobs) {
		for _, written := range j.builtins() {
			if tenant, has := holders[strings.Trim(written, "{@}")]; has {
				l.warn(strict.Path{"jobs", name}, "%s is built in, and hides the param of that name, which tenant %.80q has; rename the param", written, tenant)
			}
		}
	}
}
