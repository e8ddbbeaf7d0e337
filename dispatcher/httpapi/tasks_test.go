package httpapi_test

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

func TestPayloadKeepsItsNumbersAndLists(t *testing.T) {
	bubble(t, func(r *rig) {
		const payload = `{"id":9007199254740993,"tags":[],"huge":1e999,"cost":1.10}`
		a := r.do(admin, "POST /v1/tasks?wait=1m", `{"job": "echo", "delay": "5s", "payload": `+payload+`}`)
		a.is(201, `"payload":`+payload, `"result":`+payload, `"state":"succeeded"`, `"attempt":1`)
		path := a.Header().Get("Location")
		r.do(admin, "POST "+path+"/retry", "").is(409, "force")
		r.do(admin, "POST "+path+"/retry", `{"force": true}`).is(200)
		r.do(admin, "GET "+path+"?wait=1m", "").is(200, `"result":`+payload)
		r.do(admin, "GET /v1/tasks", "").is(200, `"payload":`+payload)
		r.do(admin, "GET /v1/tasks?bodies=false", "").is(200).lacks("payload")
		r.do(admin, "POST /v1/tasks/batch", `{"tasks": [{"job": "slow", "payload": `+payload+`}]}`).is(200, payload)
	})
}

func TestBadSubmissionIsToldWhy(t *testing.T) {
	bubble(t, func(r *rig) {
		for body, why := range map[string]string{
			``:                                          "names no job",
			`null`:                                      "names no job",
			`[]`:                                        "the request must be an object, not array",
			`{"job": "echo"`:                            "ends too soon",
			`{job: "echo"}`:                             "not JSON",
			`{"job": "echo"} {"job": "echo"}`:           "goes on",
			`{"job": "echo", "tenant": 7}`:              "tenant must be a string, not number",
			`{"job": "echo", "delay": 5}`:               "delay must be a duration",
			`{"job": "echo", "jitter": 5}`:              "jitter must be a duration",
			`{"job": "echo", "delay": "-5s"}`:           "not a duration",
			`{"job": "echo", "weight": 1.5}`:            "weight must be a whole number",
			`{"job": "echo", "weight": 5}`:              "capacity of 4",
			`{"job": "echo", "priority": "top"}`:        "high, medium, low",
			`{"job": "echo", "priority": 1}`:            "priority must be a string",
			`{"job": "echo", "run_at": "17:00"}`:        "not a time",
			`{"job": "echo", "after": ["x"]}`:           "not a task id",
			`{"job": "echo", "on_full": "wait"}`:        "neither reject nor overflow",
			"{\"job\": \"echo\", \"tenant\": \"\xe9\"}": "not UTF-8",
			`{"payload": ` + strings.Repeat("[", 1e5):   "depth",
		} {
			r.do(admin, "POST /v1/tasks", body).is(400, why, `"code":"invalid"`)
		}
		r.do(admin, "POST /v1/tasks", `{"job": "ecko"}`).is(422, `"code":"unknown_job"`)
		r.do(admin, "POST /v1/tasks?wait=10", `{"job": "echo"}`).is(400, "wait")
		r.do(admin, "GET /v1/stats", "").is(200, `"received":0`)
		r.do(admin, "POST /v1/tasks", "\ufeff{\r\n\"job\": \"echo\", \"priority\": \"HIGH\"}\r\n").is(201, `"priority":"high"`)
	})
}

func TestBodiesHaveLimits(t *testing.T) {
	bubble(t, func(r *rig) {
		sized := func(n int) string { return `{"job": "slow", "payload": "` + strings.Repeat("<", n-2) + `"}` }
		r.do(admin, "POST /v1/tasks", sized(task.MaxPayload)).is(201)
		r.do(admin, "POST /v1/tasks", sized(task.MaxPayload+1)).is(413)
		r.do(admin, "POST /v1/tasks", sized(2*task.MaxPayload)).is(413)
		r.do(admin, "POST /v1/tasks/batch", `{"tasks": [`+sized(2*task.MaxPayload)+`]}`).is(200, `"status":413`)
		r.do(admin, "POST /v1/tasks/batch", `{"tasks": [`+strings.Repeat(`{"job": "bulk"},`, task.MaxBatch)+`{}]}`).is(413)

		// A body of unknown length is not read past the limit.
		rest := strings.NewReader(sized(3 * task.MaxPayload))
		request, w := httptest.NewRequest(http.MethodPost, "/v1/tasks", io.MultiReader(rest)), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+admin)
		r.handler.ServeHTTP(w, request)
		equal(r, "status, and whether much is unread", fmt.Sprint(w.Code, rest.Len() > task.MaxPayload), "413 true")
	})
}

func TestBatchAnswersEachTaskInItsPlace(t *testing.T) {
	bubble(t, func(r *rig) {
		body := `{"tasks": [{"job": "slow", "unique_key": "k"}, {"job": "slow", "delay": 1}, {"job": "none"}, 7, {"job": "slow", "unique_key": "k"}` +
			strings.Repeat(`, {"job": "slow"}`, 49) + `]}`
		results := as[wire.BatchResults](r.do(admin, "POST /v1/tasks/batch", body).is(200)).Results
		var statuses []int
		for _, result := range results {
			statuses = append(statuses, result.Status)
			equal(r, "has a task or an error", result.Task == nil, result.Error != nil)
		}
		equal(r, "statuses", fmt.Sprint(statuses), "[201 400 422 400 200"+strings.Repeat(" 201", 23)+strings.Repeat(" 429", 26)+"]")
		equal(r, "the duplicate", results[4].Task.ID, results[0].Task.ID)
		r.do(admin, "GET /v1/stats", "").is(200, `"in_use":4,"depth":20,"max_depth":20`, `"received":50`, `"rejected":26`)
		r.do(admin, "POST /v1/tasks/batch", `{}`).is(400)
		r.do(admin, "POST /v1/tasks/batch", `{"tasks": []}`).is(200, `"results":[]`)

		equal(r, "Retry-After", r.do(admin, "POST /v1/tasks", `{"job": "slow"}`).is(429, `"code":"full"`).Header().Get("Retry-After"), "1")
		r.do(admin, "POST /v1/tasks", `{"job": "slow", "on_full": "overflow"}`).is(201)
		r.do(admin, "POST /v1/tasks", `{"job": "slow", "unique_key": "k"}`).is(200, results[0].Task.ID.String())
	})
}

func TestSubmitRateSaysWhenToComeBack(t *testing.T) {
	bubble(t, func(r *rig) {
		r.submit("limited", "acme")
		time.Sleep(20500 * time.Millisecond)
		a := r.do(admin, "POST /v1/tasks", `{"job": "limited", "tenant": "acme"}`).is(429, `"code":"rate_limited"`)
		equal(r, "Retry-After", a.Header().Get("Retry-After"), "40")
	})
}

func TestWaitAnswersAtOnceOrFallsBackToTheWaitingTask(t *testing.T) {
	bubble(t, func(r *rig) {
		began := time.Now()
		r.do(acme, "POST /v1/tasks?wait=10s", `{"job": "echo", "idempotency_key": "k"}`).is(201, `"state":"succeeded"`)
		r.do(acme, "POST /v1/tasks?wait=10s", `{"job": "echo", "idempotency_key": "k"}`).is(200, `"state":"succeeded"`, `"duplicate":true`)
		equal(r, "the wait on an idle lane", time.Since(began), 0)
		for range 4 {
			r.submit("slow", "")
		}
		r.do(acme, "POST /v1/tasks?wait=10s", `{"job": "echo"}`).is(201, `"state":"ready"`, `"reason":"lane_full"`)
		equal(r, "the wait on a busy lane", time.Since(began), 10*time.Second)

		time.AfterFunc(time.Second, func() { r.store.Fail(errors.New("down")) })
		r.do(acme, "POST /v1/tasks?wait=10s", `{"job": "echo"}`).is(201, `"state":"ready"`)
		r.store.Heal()
	})
}

func TestStoreOutageGives503AndLeavesTheProcessHealthy(t *testing.T) {
	bubble(t, func(r *rig) {
		r.do(nobody, "GET /readyz", "").is(200)
		r.store.Fail(errors.New("dial 10.0.0.7: refused"))
		problem := as[wire.Problem](r.do(admin, "POST /v1/tasks", `{"job": "echo"}`).is(503, `"code":"unavailable"`, "10.0.0.7"))
		r.do(acme, "POST /v1/tasks", `{"job": "echo"}`).is(503).lacks("10.0.0.7")
		r.do(nobody, "GET /readyz", "").is(503, "unreachable").lacks("10.0.0.7")
		r.do(nobody, "GET /healthz", "").is(200)
		r.do(viewer, "GET /v1/system", "").is(200, `"reachable":false`)
		r.do(viewer, "GET /v1/stats", "").is(200)
		r.do(viewer, "GET /v1/alerts", "").is(200)

		r.store.Heal()
		time.Sleep(10 * time.Second)
		r.do(nobody, "GET /readyz", "").is(200)
		r.do(admin, "POST /v1/tasks", fmt.Sprintf(`{"job": "echo", "id": "%s"}`, problem.Task)).is(200, problem.Task.String())
	})
}

func TestStalledLoopIsUnhealthyAndAnIdleOneIsNot(t *testing.T) {
	bubble(t, func(r *rig) {
		time.Sleep(10 * time.Minute)
		r.do(nobody, "GET /healthz", "").is(200)
		held := make(chan struct{})
		r.clock.Store(&held)
		time.Sleep(time.Minute)
		r.do(nobody, "GET /healthz", "").is(503, "stalled")
		r.do(nobody, "GET /readyz", "").is(503, "stalled")
		close(held)
		time.Sleep(time.Minute)
		r.do(nobody, "GET /healthz", "").is(200)
	})
}

func TestListFiltersAndPages(t *testing.T) {
	bubble(t, func(r *rig) {
		a, b := r.submit("echo", "a,b"), r.submit("fail", "")
		time.Sleep(time.Hour)
		c := r.submit("slow", "acme")
		for query, want := range map[string][]string{
			"state=&tenant=&job=&lane=&schedule=&parent=&since=&slot_date=&q=&limit=&cursor=": {c, b, a},
			"state=FAILED,running": {c, b}, "state=failed&state=succeeded": {b, a}, "tenant=a,b": {a}, "no_tenant=true": {b},
			"since=30m": {c}, "since=2000-01-01T08:30:00+08:00": {c}, "q=BROKEN": {b}, "lane=core": nil, "id=" + idOf(a): {a},
		} {
			var got []string
			for _, found := range as[task.Page](r.do(viewer, "GET /v1/tasks?"+query, "").is(200, `"tasks":[`)).Tasks {
				got = append(got, "/v1/tasks/"+found.ID.String())
			}
			equal(r, query, fmt.Sprint(got), fmt.Sprint(want))
		}
		page := as[task.Page](r.do(viewer, "GET /v1/tasks?limit=2", ""))
		r.do(viewer, "GET /v1/tasks?limit=2&cursor="+page.NextCursor, "").is(200, idOf(a)).lacks(idOf(b), "next_cursor")
		for _, query := range []string{"limit=0", "limit=1001", "limit=x", "state=done", "state=,", "cursor=x", "since=today", "parent=1",
			"slot_date=1/2/3", "job=a&job=b", "q=%zz", "bodies=maybe"} {
			r.do(viewer, "GET /v1/tasks?"+query, "").is(400)
		}
		r.do(viewer, "GET /v1/tasks/summary?by=job,error&state=failed", "").is(200, `"keys":["fail","broken"],"count":1`)
		r.do(viewer, "GET /v1/tasks/summary?by=colour", "").is(400)
		r.do(viewer, "GET /v1/tasks/nonsense", "").is(404, "26 letters")
	})
}

func TestBulkActionTouchesOnlyWhatItsFilterNames(t *testing.T) {
	bubble(t, func(r *rig) {
		mine, theirs, running := r.submit("fail", "acme"), r.submit("fail", "globex"), r.submit("slow", "")
		for _, filter := range []string{`{}`, `null`, `{"state": ""}`, `{"q": " "}`, `{"q": "\t", "lane": "default"}`, `{"job": "", "lane": "default"}`, `{"ids": [], "lane": "default"}`,
			`{"tenant": null, "lane": "default"}`, `{"tenat": "acme", "lane": "default"}`, `{"job": ["a", "slow"]}`, `{"job": 1}`, `"all"`} {
			r.do(admin, "POST /v1/tasks/cancel", `{"filter": `+filter+`}`).is(400)
		}
		r.do(admin, "POST /v1/tasks/retry", `{"filter": {"state": "failed"}, "dry_run": true}`).is(200, `"matched":2,"changed":0`)
		r.do(admin, "POST /v1/tasks/retry", `{"filter": {"state": ["failed"], "tenant": "acme", "job": "fail", "since": "1h"}, "payload": "mended"}`).
			is(200, `"matched":1,"changed":1`)
		r.do(admin, "GET "+mine+"?wait=1s", "").is(200, `"state":"succeeded"`)
		r.do(admin, "GET "+theirs, "").is(200, `"state":"failed"`)
		r.do(admin, "GET "+running, "").is(200, `"state":"running"`)
		r.submit("slow", "acme")
		r.do(admin, "POST /v1/tasks/cancel", `{"filter": {"tenant": ""}}`).is(200, `"changed":1`, idOf(running))
	})
}

func TestPatchResizesAndPausesALane(t *testing.T) {
	bubble(t, func(r *rig) {
		const patch = "PATCH /v1/lanes/default"
		r.do(admin, patch, `{"capacity": 8, "paused": true, "for": "1m"}`).is(200, `"capacity":8`, `"paused":true`)
		held := r.submit("echo", "")
		r.do(admin, "GET "+held+"/why", "").is(200, `"reason":"paused"`)
		r.do(admin, patch, `{"paused": false}`).is(200, `"capacity":8`, `"paused":false`)
		r.do(admin, "GET "+held+"?wait=1s", "").is(200, `"state":"succeeded"`)
		r.do(admin, patch, `{"reset_capacity": true}`).is(200, `"capacity":4`)
		for _, body := range []string{``, `{"capacity": 0}`, `{"capacity": -1, "paused": true}`, `{"capacity": 2, "reset_capacity": true}`,
			`{"paused": false, "for": "1m"}`, `{"capacity": 2000000, "paused": true}`} {
			r.do(admin, patch, body).is(400)
		}
		r.do(admin, "GET /v1/stats", "").lacks(`"paused":true`)
		r.do(admin, "PATCH /v1/lanes/none", `{"capacity": 2}`).is(404)
	})
}

func TestLogsGoOnFromACursor(t *testing.T) {
	bubble(t, func(r *rig) {
		path := r.submit("slow", "acme")
		time.Sleep(time.Minute)
		first := as[task.Logs](r.do(acme, "GET "+path+"/logs", "").is(200, "began", `"ended":false`))
		time.Sleep(time.Hour)
		synctest.Wait()
		r.do(acme, fmt.Sprintf("GET %s/logs?from=%d", path, first.Next), "").is(200, "done", `"ended":true`).lacks("began")
	})
}

func TestReportIsDownloadedAndNeverRunAsAPage(t *testing.T) {
	bubble(t, func(r *rig) {
		header := r.do(acme, "GET "+r.submit("echo", "acme")+"/output", "").is(200, "<script>").Header()
		kind, params, err := mime.ParseMediaType(header.Get("Content-Disposition"))
		r.must(err)
		equal(r, "disposition", kind+" "+params["filename"], "attachment 订单 1.html")
		equal(r, "sandboxed", strings.HasPrefix(header.Get("Content-Security-Policy"), "sandbox;"), true)
		equal(r, "sniffing", header.Get("X-Content-Type-Options"), "nosniff")
		equal(r, "caching", header.Get("Cache-Control"), "no-store")

		r.do(acme, "GET "+r.submit("slow", "acme")+"/output", "").is(404, "running")
		r.do(acme, "GET "+r.submit("bulk", "acme")+"/output", "").is(500, `"code":"internal"`).lacks("/srv/private")
		equal(r, "the log has the cause", strings.Contains(r.log.String(), "/srv/private"), true)
	})
}
