package httpapi_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/httpapi/wire"
)

func TestOneCallersLargeBodiesTakeTurns(t *testing.T) {
	bubble(t, func(r *rig) {
		// A batch of unknown length begins, and stalls.
		from, to := io.Pipe()
		stalled := httptest.NewRequest(http.MethodPost, "/v1/tasks/batch", from)
		stalled.Header.Set("Authorization", "Bearer "+acme)
		go r.handler.ServeHTTP(httptest.NewRecorder(), stalled)
		synctest.Wait()

		large := `{"tasks": []` + strings.Repeat(" ", 9<<20) + `}`
		r.do(acme, "POST /v1/tasks/batch", large).is(429, "40 MiB at once")
		r.do(acme, "POST /v1/tasks", `{"job": "echo"}`).is(201)
		r.do(admin, "POST /v1/tasks/batch", large).is(200)
		time.AfterFunc(time.Second, func() { to.Close() })
		r.do(acme, "POST /v1/tasks/batch", large).is(200)
	})
}

func TestAFloodOfSubmissionsIsSummedInTheAudit(t *testing.T) {
	bubble(t, func(r *rig) {
		for range 500 {
			r.do(admin, "POST /v1/tasks", `{"job": "bulk"}`).is(201)
		}
		r.do(admin, "POST /v1/tasks/batch", `{"tasks": [{"job": "bulk"}, {"job": "bulk"}]}`).is(200)
		r.do(acme, "POST /v1/tasks", `{"job": "echo"}`).is(201)
		time.Sleep(2 * time.Second)
		r.do(admin, "POST /v1/tasks", `{"job": "bulk"}`).is(201)
		for line, want := range map[string]int{"by=on-call task=": 11, "by=on-call tasks=492\n": 1, `by="tenant acme" task=`: 1, "": 13} {
			equal(r, "lines with "+line, strings.Count(r.log.String(), "action=submit "+line), want)
		}
	})
}

func TestTenantsComeInPagesOfOneCount(t *testing.T) {
	bubble(t, func(r *rig) {
		s := settings()
		for i := range 2500 {
			s.Tenants = append(s.Tenants, dispatcher.TenantOptions{Name: fmt.Sprintf("t%04d", i)})
		}
		r.must(r.d.Configure(r.Context(), s))
		all, err := r.client(viewer).Tenants(r.Context())
		r.must(err)
		names := make([]string, len(all))
		for i := range all {
			names[i] = all[i].Name
		}
		equal(r, "distinct tenants, and whether in order", fmt.Sprint(len(all), slices.IsSorted(names), len(slices.Compact(names))), "2502 true 2502")

		first := as[wire.Tenants](r.do(admin, "GET /v1/tenants", "").is(200))
		equal(r, "the first page", fmt.Sprint(len(first.Tenants), " ", first.NextCursor), "100 t0097")
		r.submit("echo", "t0098")
		const second = "GET /v1/tenants?limit=1&cursor=t0097"
		r.do(admin, second, "").is(200, `"name":"t0098"`, `"succeeded":0`)
		r.do(acme, "GET /v1/tenants?cursor=a", "").is(200, "acme").lacks("globex", "gold", "next_cursor")
		time.Sleep(time.Minute)
		r.do(admin, second, "").is(200, `"name":"t0098"`, `"succeeded":1`)
		r.do(admin, "GET /v1/tenants?cursor=z", "").is(200, `{"tenants":[]}`)
		r.do(admin, "GET /v1/tenants?limit=1001", "").is(400, "1000")
	})
}

func FuzzRequest(f *testing.F) {
	f.Add(`{"job": "echo", "delay": "5s", "payload": [1], "after": []}`, "state=failed,ready&since=24h&limit=5")
	f.Add(`{"tasks": [{"job": "echo", "priority": "high"}, 7]}`, "tenant=a&no_tenant=true&cursor=1.x")
	f.Add(`{"filter": {"state": ["ready"], "tenant": "", "until": "2027-01-25T17:00:00Z"}, "dry_run": true}`, "by=job,error&q=%20")
	f.Fuzz(func(t *testing.T, body, query string) {
		values, _ := url.ParseQuery(query) // what cannot be read is left out
		bubble(t, func(r *rig) {
			var replies []reply
			for _, path := range []string{"/v1/tasks", "/v1/tasks/batch", "/v1/tasks/retry"} {
				replies = append(replies, r.do(admin, "POST "+path, body))
			}
			for _, path := range []string{"/v1/tasks", "/v1/tasks/summary", "/v1/tenants"} {
				replies = append(replies, r.do(admin, "GET "+path+"?"+values.Encode(), ""))
			}
			for _, a := range replies {
				if a.Code >= http.StatusInternalServerError || !json.Valid(a.Body.Bytes()) {
					r.Errorf("%s: status %d: %.400s", a.call, a.Code, a.Body)
				}
			}
		})
	})
}
