package httpapi

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"
	"weak"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// rollLife is how long later pages are cut from the list that a first page made.
const rollLife = 30 * time.Second

func (s *server) tenantRoutes() {
	s.handle(route{id: "list-tenants", pattern: "GET /v1/tenants", summary: "List tenants by name, with counts of their tasks",
		need: access.Read, query: []param{limitParam, cursorParam}}, s.tenants)
	s.handle(route{id: "get-tenant", pattern: "GET /v1/tenants/{name}", summary: "Read a tenant", need: access.Read}, s.tenant)
}

// roll is the latest list of all tenants, while someone may be paging through
// it. Making one looks at every task, which is too much to do for each page.
type roll struct{ atomic.Pointer[[]wire.Tenant] }

func (r *roll) keep(all *[]wire.Tenant) {
	r.Store(all)
	// The timer must not hold on to a list that a newer one has replaced.
	kept := weak.Make(all)
	time.AfterFunc(rollLife, func() { r.CompareAndSwap(kept.Value(), nil) })
}

func (s *server) tenants(c *call, _ none) (page wire.Tenants, err error) {
	limit, err := c.number(limitParam.name, 1)
	if err != nil {
		return page, err
	}
	if limit = cmp.Or(limit, 100); limit > task.MaxBatch {
		return page, invalid("limit %d is not between 1 and %d", limit, task.MaxBatch)
	}
	cursor := c.query.Get(cursorParam.name)
	all, err := s.allTenants(c, cursor != "")
	from, found := slices.BinarySearchFunc(all, cursor, func(t wire.Tenant, name string) int { return cmp.Compare(t.Name, name) })
	if found {
		from++
	}
	if page.Tenants = all[from:]; len(page.Tenants) > limit {
		page.Tenants, page.NextCursor = page.Tenants[:limit], page.Tenants[limit-1].Name
	}
	return page, err
}

// allTenants returns those that the caller may see. A first page is always counted afresh.
func (s *server) allTenants(c *call, laterPage bool) ([]wire.Tenant, error) {
	var roll *roll
	switch access.From(c).Role {
	case access.Admin:
		roll = &s.adminRoll
	case access.Viewer:
		roll = &s.viewerRoll
	default:
		return s.tasks.Tenants(c)
	}
	if kept := roll.Load(); kept != nil && laterPage {
		return *kept, nil
	}
	all, err := s.tasks.Tenants(c)
	if err == nil {
		roll.keep(&all)
	}
	return all, err
}

func (s *server) tenant(c *call, _ none) (wire.Tenant, error) {
	found, err := s.tasks.Tenants(c, c.name())
	if err != nil {
		return wire.Tenant{}, err
	}
	if len(found) == 0 {
		return wire.Tenant{}, task.Errorf(task.ErrNotFound, "tenant %.80q is not listed, and has no tasks", c.name())
	}
	return found[0], nil
}
