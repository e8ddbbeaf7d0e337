package httpapi_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

var (
	anyone    = []string{nobody, "wrong", admin, viewer, acme}
	everyRole = []string{admin, viewer, acme}
	actors    = []string{admin, acme}
	operators = []string{admin, viewer}
	admins    = []string{admin}
)

// allowed is written apart from the routes, so that a new one fails until someone has said who may call it.
var allowed = map[string][]string{
	"GET /healthz": anyone, "GET /readyz": anyone,

	"GET /openapi.json": everyRole, "GET /v1/stats": everyRole, "GET /v1/events": everyRole,
	"GET /v1/tasks": everyRole, "GET /v1/tasks/summary": everyRole, "GET /v1/tasks/{id}": everyRole,
	"GET /v1/tasks/{id}/why": everyRole, "GET /v1/tasks/{id}/logs": everyRole, "GET /v1/tasks/{id}/output": everyRole,
	"GET /v1/tenants": everyRole, "GET /v1/tenants/{name}": everyRole,

	"POST /v1/tasks": actors, "POST /v1/tasks/batch": actors,
	"POST /v1/tasks/cancel": actors, "POST /v1/tasks/retry": actors, "POST /v1/tasks/requeue": actors,
	"POST /v1/tasks/{id}/cancel": actors, "POST /v1/tasks/{id}/retry": actors, "POST /v1/tasks/{id}/requeue": actors,

	"GET /metrics": operators, "GET /v1/schedules": operators, "GET /v1/alerts": operators, "GET /v1/system": operators,
	"GET /v1/forecast": operators,

	"PATCH /v1/lanes/{name}": admins, "POST /v1/reload": admins, "GET /v1/export": admins,
	"POST /v1/schedules/{name}/run": admins, "POST /v1/schedules/{name}/backfill": admins,
	"POST /v1/alerts/silence": admins, "POST /v1/alerts/unsilence": admins, "POST /v1/alerts/test": admins,
	"POST /v1/lanes/{name}/pause": admins, "POST /v1/lanes/{name}/resume": admins,
	"POST /v1/jobs/{name}/pause": admins, "POST /v1/jobs/{name}/resume": admins,
	"POST /v1/tenants/{name}/pause": admins, "POST /v1/tenants/{name}/resume": admins,
	"POST /v1/downstreams/{name}/pause": admins, "POST /v1/downstreams/{name}/resume": admins,
	"POST /v1/schedules/{name}/pause": admins, "POST /v1/schedules/{name}/resume": admins,
}

type document struct {
	Paths      map[string]map[string]struct{ OperationID string }
	Components struct {
		Schemas map[string]struct {
			Required   []string
			Properties map[string]struct {
				Type any
				Enum []string
			}
		}
	}
}

func (r *rig) routes() (routes []string) {
	for path, methods := range as[document](r.do(admin, "GET /openapi.json", "").is(200)).Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	slices.Sort(routes)
	return routes
}

func TestEveryRouteChecksEveryRole(t *testing.T) {
	bubble(t, func(r *rig) {
		fill := strings.NewReplacer("{id}", idOf(r.submit("echo", "acme")), "{name}", "acme")
		routes := r.routes()
		equal(r, "routes in the document", len(routes), len(allowed))
		for _, route := range routes {
			for _, token := range anyone {
				switch a := r.do(token, fill.Replace(route), ""); {
				case allowed[route] == nil:
					r.Errorf("nobody has said who may call %s", route)
				case slices.Contains(allowed[route], token):
					if a.Code == 401 || a.Code == 403 || a.Code >= 500 {
						r.Errorf("%s with %q: %d %s", route, token, a.Code, a.Body)
					}
				case slices.Contains(everyRole, token):
					a.is(403, `"code":"forbidden"`)
				default:
					equal(r, "challenge", a.is(401, `"code":"unauthorized"`).Header().Get("WWW-Authenticate"), `Bearer realm="weir"`)
				}
			}
		}
	})
}

func TestEveryRouteRefusesWhatItDoesNotKnow(t *testing.T) {
	bubble(t, func(r *rig) {
		fill := strings.NewReplacer("{id}", idOf(r.submit("echo", "")), "{name}", "default")
		for _, route := range r.routes() {
			if strings.Contains(route, " /v1/") {
				r.do(admin, fill.Replace(route)+"?colour=red", "").is(400, "colour")
			}
			if !strings.HasPrefix(route, http.MethodGet) {
				r.do(admin, fill.Replace(route), `{"colour": "red"}`).is(400, "colour")
			}
		}
		r.do(admin, "GET /v1/task", "").is(404, "/openapi.json")
		r.do(nobody, "GET /v1/task", "").is(401)
		equal(r, "Allow", r.do(admin, "DELETE /v1/tasks", "").is(405).Header().Get("Allow"), "GET, POST")
	})
}

func TestDocumentDescribesTheTypesAsTheyAreSent(t *testing.T) {
	bubble(t, func(r *rig) {
		a := r.do(viewer, "GET /openapi.json", "")
		schemas := as[document](a).Components.Schemas
		equal(r, "a submission needs", fmt.Sprint(schemas["Submission"].Required), "[job]")
		equal(r, "priorities", fmt.Sprint(schemas["Submission"].Properties["priority"].Enum), "[high medium low]")
		equal(r, "states", len(schemas["Task"].Properties["state"].Enum), len(task.States()))
		equal(r, "id", schemas["Task"].Properties["id"].Type, "string")
		equal(r, "delay", schemas["Submission"].Properties["delay"].Type, "string")
		equal(r, "payload", schemas["Submission"].Properties["payload"].Type, nil)
		equal(r, "slot is required", slices.Contains(schemas["Task"].Required, "slot"), false)
		for _, ref := range regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllStringSubmatch(a.Body.String(), -1) {
			if _, ok := schemas[ref[1]]; !ok {
				r.Errorf("%s leads nowhere", ref[0])
			}
		}
	})
}

func TestAnotherTenantsTaskIsLikeOneThatNeverWas(t *testing.T) {
	bubble(t, func(r *rig) {
		missing := task.NewID().String()
		for _, theirs := range []string{r.submit("echo", "globex"), r.submit("slow", "globex"), r.submit("fail", "")} {
			before := r.do(admin, "GET "+theirs, "").Body.String()
			for _, route := range r.routes() {
				if strings.Contains(route, "{id}") {
					got := r.do(acme, strings.Replace(route, "{id}", idOf(theirs), 1), "").is(404).Body.String()
					want := r.do(acme, strings.Replace(route, "{id}", missing, 1), "").Body.String()
					equal(r, route, strings.ReplaceAll(got, idOf(theirs), missing), want)
				}
			}
			r.do(acme, "POST /v1/tasks", `{"job": "echo", "after": ["`+idOf(theirs)+`"]}`).is(400, "there is no task")
			for _, action := range []string{"cancel", "retry", "requeue"} {
				r.do(acme, "POST /v1/tasks/"+action, `{"filter": {"ids": ["`+idOf(theirs)+`"]}}`).is(200, `"matched":0`)
			}
			equal(r, "the task afterwards", r.do(admin, "GET "+theirs, "").Body.String(), before)
		}
	})
}

func TestTenantSeesOnlyItsOwnNamesAndFigures(t *testing.T) {
	bubble(t, func(r *rig) {
		for range 6 {
			r.submit("slow", "globex")
		}
		r.submit("fail", "globex")
		own := r.submit("slow", "acme")
		r.do(admin, "GET "+own+"/why", "").is(200, "globex holds 4")
		sweep := func() {
			fill := strings.NewReplacer("{id}", idOf(own), "{name}", "acme")
			for _, route := range r.routes() {
				if strings.HasPrefix(route, http.MethodGet) {
					r.do(acme, fill.Replace(route), "").lacks("globex", "gold", "on-call")
				}
			}
		}
		sweep()
		r.do(admin, "POST /v1/tenants/globex/pause", "").is(200)
		r.do(admin, "PATCH /v1/lanes/default", `{"paused": true, "note": "globex floods it"}`).is(200)
		sweep()

		stats := as[task.Stats](r.do(acme, "GET /v1/stats", "").is(200).lacks(`"fail"`, `"db"`))
		equal(r, "totals", stats.Totals, task.Totals{Received: 1, Ready: 1})
		l := stats.Lanes[0]
		equal(r, "lanes, and use, depth and peak", fmt.Sprint(len(stats.Lanes), l.InUse, l.Depth, l.PeakDepth), "1 0 1 0")
		r.do(acme, "GET /v1/tasks/summary?by=tenant", "").is(200, `"count":1`).lacks("globex")
		for _, path := range []string{"tasks?tenant=globex", "tasks?no_tenant=true", "tasks/summary?tenant=globex", "events?tenant=globex", "tenants/globex"} {
			r.do(acme, "GET /v1/"+path, "").is(403)
		}
		r.do(viewer, "GET /v1/tenants", "").is(200, "globex").lacks("hunter2")
	})
}

func TestOnlyAnAdminSeesTheValuesOfParams(t *testing.T) {
	bubble(t, func(r *rig) {
		const first, later = "GET /v1/tenants", "GET /v1/tenants?cursor=a"
		r.do(admin, first, "").is(200, `"plan":"gold"`)
		r.do(viewer, later, "").is(200, `"plan":"[hidden]"`)
		fill := strings.NewReplacer("{id}", idOf(r.submit("echo", "acme")), "{name}", "acme")
		for _, route := range r.routes() {
			if strings.HasPrefix(route, http.MethodGet) {
				r.do(viewer, fill.Replace(route), "").lacks("gold")
			}
		}
		r.do(admin, later, "").is(200, `"plan":"gold"`)
	})
}

func TestTenantSubmitsOnlyPlainTasksOfItsOwn(t *testing.T) {
	bubble(t, func(r *rig) {
		theirs := idOf(r.submit("echo", "globex"))
		r.do(acme, "POST /v1/tasks", `{"job": "echo"}`).is(201, `"tenant":"acme"`)
		r.do(acme, "POST /v1/tasks", `{"job": "echo", "tenant": "acme", "on_full": "reject"}`).is(201)
		for _, body := range []string{`"job": "fail"`, `"job": "none"`, `"job": "echo", "tenant": "globex"`, `"job": "echo", "priority": "high"`,
			`"job": "echo", "weight": 1`, `"job": "echo", "on_full": "overflow"`, `"job": "echo", "id": "` + theirs + `"`} {
			r.do(acme, "POST /v1/tasks", "{"+body+"}").is(403)
			results := as[wire.BatchResults](r.do(acme, "POST /v1/tasks/batch", `{"tasks": [{`+body+`}, {"job": "echo"}]}`).is(200)).Results
			equal(r, body, fmt.Sprintf("%d %d %s", results[0].Status, results[1].Status, results[1].Task.Tenant), "403 201 acme")
		}
	})
}

func TestRetryGivesATenantNoMoreThanASubmissionWould(t *testing.T) {
	bubble(t, func(r *rig) {
		closed := r.submit("fail", "acme")
		r.do(acme, "POST "+closed+"/retry", `{"payload": "mended"}`).is(403, "tenant_submit")
		r.do(acme, "POST /v1/tasks/retry", `{"filter": {"job": "fail"}, "payload": "mended"}`).is(403)
		r.do(acme, "POST "+closed+"/retry", "").is(200)
		r.do(acme, "POST "+r.submit("echo", "acme")+"/retry", `{"force": true}`).is(403)
		r.do(acme, "POST /v1/tasks/cancel", `{"filter": {}}`).is(400, "empty")

		var last reply
		for range 30 {
			last = r.do(acme, "POST /v1/tasks", `{"job": "slow"}`)
		}
		rejected := "/v1/tasks/" + as[wire.Problem](last.is(429)).Task.String()
		r.do(acme, "POST "+rejected+"/retry", "").is(429)
		r.do(acme, "POST /v1/tasks/retry", `{"filter": {"state": "rejected"}}`).is(429)
		time.Sleep(61 * time.Minute)
		r.do(acme, "POST "+rejected+"/retry", `{"payload": 7}`).is(200)
	})
}

func TestEachChangeIsAuditedWithWhoMadeIt(t *testing.T) {
	bubble(t, func(r *rig) {
		id := as[task.Task](r.do(acme, "POST /v1/tasks", `{"job": "slow"}`)).ID.String()
		r.do(admin, "POST /v1/tasks/"+id+"/cancel", "").is(200, "cancelled by on-call")
		r.do(admin, "POST /v1/jobs/echo/pause", "").is(200)
		r.do(admin, "POST /v1/alerts/silence", `{"key": "all"}`).is(200)
		r.do(admin, "POST /v1/reload", "").is(200)
		for _, line := range []string{`action=submit by="tenant acme" task=` + id, "action=cancel by=on-call", "action=pause by=on-call",
			"action=silence by=on-call", "action=reload by=on-call"} {
			equal(r, "the log has "+line, strings.Contains(r.log.String(), line), true)
		}
		equal(r, "the log has a token", strings.Contains(r.log.String(), "-secret"), false)
	})
}
