package dashboard

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/weir/weir/dispatcher/task"
)

// allowed is who may use each route, written apart from the routes so that a new one fails here until it is decided.
var allowed = map[string]string{
	"GET /{$}":                 "admin viewer tenant",
	"GET /tasks":               "admin viewer tenant",
	"GET /tasks/{id}":          "admin viewer tenant",
	"GET /tenants":             "admin viewer tenant",
	"GET /tenants/{name}":      "admin viewer tenant",
	"GET /upcoming":            "admin viewer",
	"GET /schedules":           "admin viewer",
	"GET /system":              "admin viewer",
	"GET /tasks/{id}/cancel":   "admin tenant",
	"POST /tasks/{id}/cancel":  "admin tenant",
	"GET /tasks/{id}/retry":    "admin tenant",
	"POST /tasks/{id}/retry":   "admin tenant",
	"GET /tasks/{id}/requeue":  "admin tenant",
	"POST /tasks/{id}/requeue": "admin tenant",
	"GET /controls/bulk":       "admin tenant",
	"POST /controls/bulk":      "admin tenant",
	"GET /controls/pause":      "admin",
	"POST /controls/pause":     "admin",
	"POST /controls/resume":    "admin",
	"GET /controls/resize":     "admin",
	"POST /controls/resize":    "admin",
	"GET /schedules/run":       "admin",
	"POST /schedules/run":      "admin",
	"GET /schedules/backfill":  "admin",
	"POST /schedules/backfill": "admin",
	"GET /alerts/silence":      "admin",
	"POST /alerts/silence":     "admin",
	"POST /alerts/unsilence":   "admin",
	"POST /alerts/test":        "admin",
	"POST /system/reload":      "admin",
	"GET /login":               "anyone",
	"POST /login":              "anyone",
	"POST /logout":             "anyone",
	"GET /assets/{name}":       "anyone",
	"/":                        "anyone",
}

func TestEveryRouteChecksEveryRole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		fill := strings.NewReplacer("{$}", "", "{id}", w.crowd().String(), "assets/{name}", "assets/style.css", "{name}", "acme")
		if len(routes()) != len(allowed) {
			t.Errorf("there are %d routes, and %d are listed here", len(routes()), len(allowed))
		}
		for _, route := range routes() {
			who, listed := allowed[route.pattern]
			if !listed {
				t.Errorf("%s is not listed with who may use it", route.pattern)
			}
			method, path, found := strings.Cut(fill.Replace(route.pattern), " ")
			if !found {
				method, path = http.MethodGet, "/nowhere"
			}
			for _, role := range []string{stranger, "wrong-token", viewer, tenant, admin} {
				got := w.call(role, method, path)
				switch {
				case who == "anyone" && (role == stranger || role == "wrong-token"):
					got.hides("acme", "globex", "Upcoming")
				case who == "anyone":
				case role == stranger || role == "wrong-token":
					got.shows(http.StatusUnauthorized, "Log in").hides("globex", "Schedules")
				case !strings.Contains(who, role):
					got.shows(http.StatusForbidden, "Not allowed")
				case got.Code == http.StatusUnauthorized || got.Code == http.StatusForbidden || got.Code >= http.StatusInternalServerError:
					t.Errorf("%s: status %d\n%s", got.request, got.Code, got.text())
				}
				if role == tenant {
					got.hides("globex", "initech")
				}
				if !strings.HasPrefix(got.Header().Get("Content-Security-Policy"), "default-src 'none'") {
					t.Errorf("%s has no content security policy", got.request)
				}
			}
		}
	})
}

func TestATenantSeesAndTouchesOnlyItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		theirs := w.finish("report", "globex", order{Fail: "globex's secret"})
		own := w.crowd()
		for _, path := range []string{"/tasks", "/tasks?lane=reports&state=ready", "/tasks?state=failed", "/tenants", "/tenants/acme", "/tasks/" + own.String()} {
			w.get(admin, path).shows(http.StatusOK) // what an admin has just seen is kept, and must not be passed on
			w.get(tenant, path).shows(http.StatusOK).hides("globex", "initech")
		}
		w.get(admin, "/tenants/globex").shows(http.StatusOK)
		w.get(tenant, "/tenants/globex").shows(http.StatusForbidden).hides("secret")
		w.get(tenant, "/tenants/nobody").shows(http.StatusForbidden)
		w.get(tenant, "/tasks?tenant=globex").shows(http.StatusForbidden)
		w.get(tenant, "/tasks/"+theirs.String()).shows(http.StatusNotFound).hides("globex")
		w.post(tenant, "/tasks/"+theirs.String()+"/retry").shows(http.StatusNotFound).hides("globex")
		if to := w.get(tenant, "/").Header().Get("Location"); to != prefix+"/tenants/acme" {
			t.Errorf("a tenant's start page is %q", to)
		}

		const bulk = "/controls/bulk?action=cancel&lane=reports"
		counted := w.get(tenant, bulk).shows(http.StatusOK, "Cancel 3 tasks in lane reports?").find(`name="counted" value="(.*?)"`)
		w.post(tenant, bulk, "counted", counted).shows(http.StatusSeeOther)
		if running := w.stats().Totals.Running; running != 4 || w.task(theirs).State != task.Failed {
			t.Errorf("the other tenant has %d running, and its failure is %s", running, w.task(theirs).State)
		}
	})
}

func TestAViewerIsToldWhyButtonsAreDisabled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		for _, path := range []string{"/tasks/" + w.crowd().String(), "/", "/tasks?lane=reports", "/tenants/acme", "/schedules", "/system"} {
			page := w.get(viewer, path).shows(http.StatusOK, "Read-only: changes need an admin").hides("controls/", "/cancel", "schedules/run", "alerts/", "system/reload")
			page.find(`<button disabled title="(The role viewer may not)`)
		}
	})
}

func TestLoginReturnsOnlyToThisSite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		action := "/" + w.get(stranger, "/tasks?lane=reports&state=ready").find(`action="(.*?)"`)
		w.post(stranger, action, "token", "mistyped").shows(http.StatusUnauthorized, "not one of this server's tokens").hides("mistyped")
		w.post(stranger, action, "token", strings.Repeat("x", maxStrangerForm)).shows(http.StatusRequestEntityTooLarge)
		if to := w.post(stranger, action, "token", admin).Header().Get("Location"); to != prefix+"/tasks?lane=reports&state=ready" {
			t.Errorf("the login led to %q", to)
		}
	})
	for back, want := range map[string]string{
		"": "./", "./": "./", "./tenants/a%2Fb?x=1": "./tenants/a%2Fb?x=1", "/system": "./system", "https://elsewhere.example/x": "./x",
		"//elsewhere.example": "./", "///elsewhere.example": "./elsewhere.example", `/\elsewhere.example`: "./%5Celsewhere.example",
		"/\t/elsewhere.example": "./", `x:\elsewhere.example`: "./", "javascript:alert(1)": "./",
	} {
		if got := local(back); got != want {
			t.Errorf("local(%q) = %q, want %q", back, got, want)
		}
	}
}
