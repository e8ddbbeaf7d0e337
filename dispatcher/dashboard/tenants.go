package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// latestTasks is how many a tenant's page lists.
	latestTasks    = 15
	maxSuggestions = 5
)

type tenantsData struct {
	Search         string
	Count          int
	Tenants        []wire.Tenant
	Previous, Next string
}

// allTenants lists those that the caller may see, the longest wait first and then the most failures.
func (v *visit) allTenants() ([]wire.Tenant, error) {
	all, at, err := v.tenants.get(v.ctx, v.caller.Tenant, func(ctx context.Context) ([]wire.Tenant, error) {
		tenants, err := v.scoped.Tenants(ctx)
		never := time.Now().Add(time.Hour)
		slices.SortFunc(tenants, func(a, b wire.Tenant) int {
			return cmp.Or(earlier(a.OldestDue, never).Compare(earlier(b.OldestDue, never)), b.States.Failed-a.States.Failed, cmp.Compare(a.Name, b.Name))
		})
		return tenants, err
	})
	v.asOf = earlier(v.asOf, at)
	return all, err
}

func (v *visit) tenantsPage() error {
	if v.value("name") != "" {
		return v.tenantPage()
	}
	all, err := v.allTenants()
	if err != nil {
		return err
	}
	data := tenantsData{Search: strings.TrimSpace(v.value("q"))}
	from, err := strconv.Atoi(cmp.Or(v.value("from"), "0"))
	if err != nil || from < 0 {
		return task.Errorf(task.ErrInvalid, "from must be a whole number")
	}
	wanted := strings.ToLower(data.Search)
	for i := range all {
		if strings.Contains(strings.ToLower(all[i].Name), wanted) {
			if data.Count++; data.Count > from && len(data.Tenants) < pageSize {
				data.Tenants = append(data.Tenants, all[i])
			}
		}
	}
	if from > 0 {
		data.Previous = address("tenants", "q", data.Search, "from", strconv.Itoa(max(0, from-pageSize)))
	}
	if from < data.Count-pageSize {
		data.Next = address("tenants", "q", data.Search, "from", strconv.Itoa(from+pageSize))
	}
	v.render(page{Title: "Tenants", Section: "Tenants", Live: true, template: "tenants.html"}, data)
	return nil
}

type tenantData struct {
	Name string
	// Settings is nil for a tenant that is not listed.
	Settings                            *dispatcher.TenantOptions
	Observer                            bool
	Pause                               *task.Pause
	Buttons                             []*button
	Running, Waiting, Failed, Succeeded int
	OldestDue                           time.Time
	Waits                               []wait
	Failures                            []failure
	Tasks                               []task.Task
	TasksError                          string
}

func (v *visit) tenantPage() error {
	name := cmp.Or(v.r.PathValue("name"), v.value("name"))
	filter := with(nil, "tenant", name)
	groups, err := v.census(filter, task.ByError)
	if err != nil {
		return err
	}
	stats, err := v.scoped.Stats(v.ctx)
	if err != nil {
		return err
	}
	data := tenantData{Name: name, Observer: v.may(access.Observe), Pause: findPause(&stats, task.ScopeTenant, name),
		Running: total(groups, task.Running), Failed: total(groups, task.Failed), Succeeded: total(groups, task.Succeeded),
		Waits: v.waits(filter, groups), Failures: failures(filter, groups)}
	listed := v.unscoped.Settings().Tenants
	if i := slices.IndexFunc(listed, func(o dispatcher.TenantOptions) bool { return o.Name == name }); i >= 0 {
		data.Settings = &listed[i]
	}
	if data.Observer && len(groups) == 0 && data.Settings == nil && data.Pause == nil {
		v.fail(task.Errorf(task.ErrNotFound, "no tenant %.80q is listed or has tasks", name), v.similarTenants(name)...)
		return nil
	}
	for _, w := range data.Waits {
		data.Waiting, data.OldestDue = data.Waiting+w.Count, earlier(data.OldestDue, w.OldestDue)
	}
	if data.Failed > 0 {
		data.Buttons = append(data.Buttons, v.button(access.Act, "Retry "+count(data.Failed, "failure"), "controls/bulk",
			with(filter, "state", "failed", "action", string(task.Retry))).asking())
	}
	section := "Overview"
	if data.Observer {
		section, data.Buttons = "Tenants", append(data.Buttons, v.pauseButton(task.ScopeTenant, name, data.Pause != nil))
	}
	found, err := v.list(task.Query{Tenants: []string{name}, Limit: latestTasks})
	if data.Tasks = found.Tasks; err != nil {
		data.TasksError = v.explain(err)
	}
	v.render(page{Title: name, Section: section, Live: true, template: "tenant.html"}, data)
	return nil
}

func (v *visit) similarTenants(name string) (similar []link) {
	all, _ := v.allTenants() // the refusal stands without suggestions
	name = strings.ToLower(name)
	for i := 0; i < len(all) && len(similar) < maxSuggestions; i++ {
		other := strings.ToLower(all[i].Name)
		if strings.Contains(other, name) || len(name) <= len(other)+2 && levenshtein.ComputeDistance(name, other) <= 2 {
			similar = append(similar, link{all[i].Name, tenantURL(all[i].Name)})
		}
	}
	return similar
}
