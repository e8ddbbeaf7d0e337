package access

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// Role is what a caller may do.
type Role string

// The roles.
const (
	Admin  Role = "admin"  // sees and changes everything
	Viewer Role = "viewer" // sees everything but the values of params, and changes nothing
	Tenant Role = "tenant" // sees and changes one tenant's tasks
)

// Principal is a caller. The zero value is one who has not logged in.
type Principal struct {
	// Name goes in the audit log. Left empty, the role stands for it.
	Name string
	Role Role
	// Tenant is needed with the role of that name, and not allowed with another.
	Tenant string
}

// Known reports whether p has logged in. One whose fields disagree has not.
func (p Principal) Known() bool {
	if p.Role == Tenant {
		return p.Tenant != ""
	}
	return (p.Role == Admin || p.Role == Viewer) && p.Tenant == ""
}

func (p Principal) String() string {
	if p.Role == Tenant {
		return cmp.Or(p.Name, "tenant "+p.Tenant)
	}
	return cmp.Or(p.Name, string(p.Role))
}

// Need is what a call asks of its caller.
type Need string

// The needs.
const (
	Public  Need = "public"  // nothing
	Read    Need = "read"    // any role; a tenant sees only its own
	Act     Need = "act"     // admin, or a tenant on its own tasks
	Observe Need = "observe" // admin or viewer, since it tells of every tenant
	Operate Need = "operate" // admin
)

// Roles lists the roles that meet the need.
func (n Need) Roles() []Role {
	switch n {
	case Public, Read:
		return []Role{Admin, Viewer, Tenant}
	case Act:
		return []Role{Admin, Tenant}
	case Observe:
		return []Role{Admin, Viewer}
	default:
		return []Role{Admin}
	}
}

// Check returns nil if p meets the need, and else wire.ErrUnauthorized or wire.ErrForbidden.
func (p Principal) Check(need Need) error {
	if need == Public {
		return nil
	}
	if !p.Known() {
		return task.Errorf(wire.ErrUnauthorized, "this needs a valid token, sent as Authorization: Bearer")
	}
	if slices.Contains(need.Roles(), p.Role) {
		return nil
	}
	return task.Errorf(wire.ErrForbidden, "the role %s may not do this; an admin may", p.Role)
}

type principalKey struct{}

// With returns a context whose calls are made by p, and audited under its name.
func With(ctx context.Context, p Principal) context.Context {
	return dispatcher.WithActor(context.WithValue(ctx, principalKey{}, p), p.String())
}

// From returns the caller, or the zero Principal.
func From(ctx context.Context) Principal {
	p, _ := ctx.Value(principalKey{}).(Principal)
	return p
}
