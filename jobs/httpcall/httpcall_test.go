package httpcall_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/httpcall"
)

type (
	params  = map[string]string
	headers = map[string]task.Secret
)

func serve(t *testing.T, handler http.HandlerFunc) task.Secret {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return task.Secret(server.URL)
}

func handler(t *testing.T, o httpcall.Options) dispatcher.Handler {
	t.Helper()
	h, err := httpcall.New(o)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func call(t *testing.T, o httpcall.Options, payload string, p params) dispatchertest.Outcome {
	t.Helper()
	return dispatchertest.Call(t, handler(t, o), json.RawMessage(payload), func(e *dispatcher.Execution) {
		e.Tenant, e.TenantOptions = "acme", &dispatcher.TenantOptions{Params: p}
	})
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s %s", r.Method, r.RequestURI, body)
}

func reply(t *testing.T, result json.RawMessage) string {
	t.Helper()
	var got struct{ Body string }
	if err := json.Unmarshal(result, &got); err != nil {
		t.Fatalf("result %s: %v", result, err)
	}
	return got.Body
}

func TestPostsThePayloadWithTheTasksHeaders(t *testing.T) {
	seen := make(chan http.Header, 1)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Header
		_, _ = io.Copy(w, r.Body)
	})
	slot, id := time.Date(2027, 1, 25, 9, 0, 0, 0, time.UTC), task.NewID()
	got := dispatchertest.Call(t, handler(t, httpcall.Options{URL: url}), json.RawMessage(`{"n":12345678901234567890}`), func(e *dispatcher.Execution) {
		e.ID, e.Tenant, e.Slot, e.Zone = id, "acme", slot, time.FixedZone("", 8*3600)
		e.Period = task.Period{Start: slot.Add(-time.Hour), End: slot}
	})
	if want := `{"status":200,"body":{"n":12345678901234567890}}`; string(got.Result) != want {
		t.Fatalf("result %s, error %v; want %s", got.Result, got.Err, want)
	}
	header := <-seen
	for name, want := range (params{
		"Content-Type": "application/json", "Weir-Task-Id": id.String(), "Weir-Tenant": "acme", "Weir-Attempt": "1",
		"Weir-Slot": "2027-01-25T17:00:00+08:00", "Weir-Period-Start": "2027-01-25T16:00:00+08:00", "Weir-Period-End": "2027-01-25T17:00:00+08:00",
	}) {
		if header.Get(name) != want {
			t.Errorf("%s is %q, want %q", name, header.Get(name), want)
		}
	}
}

func TestStatusDecidesTheClass(t *testing.T) {
	for status, want := range map[int]task.Class{
		204: 0, 400: task.ClassPermanent, 404: task.ClassPermanent, 408: task.ClassError, 429: task.ClassUnavailable,
		500: task.ClassError, 502: task.ClassError, 503: task.ClassUnavailable,
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		if err := call(t, httpcall.Options{URL: url}, `{}`, nil).Err; task.ClassOf(err) != want {
			t.Errorf("%d gives %v of class %v, want %v", status, err, task.ClassOf(err), want)
		}
	}
}

func TestValuesStayText(t *testing.T) {
	url := serve(t, echo)
	const payload = `{"text":"a\"/b?&c d","n":{"deep":[1]},"sly":"{\"admin\":true}","none":null}`
	for _, c := range []struct {
		options httpcall.Options
		want    string
	}{
		{httpcall.Options{URL: url + "/x/{payload.text}?t={tenant}", Method: "get"}, "GET /x/a%22%2Fb%3F%26c%20d?t=acme "},
		{httpcall.Options{URL: "{hook}/more?b=2", Method: "GET"}, "GET /base/more?a=1&b=2 "},
		{httpcall.Options{URL: "http://{host}/", Method: "PUT", Body: new(`{"t":"\"{payload.text}","n":{payload.n.deep}}`)}, `PUT / {"t":"\"a\"/b?&c d","n":[1]}`},
		{httpcall.Options{URL: url + "?q={payload.none}", Body: new(`[{payload.sly},{payload.none},"{payload.none}"]`)}, `POST /?q= ["{\"admin\":true}",null,""]`},
		{httpcall.Options{URL: url, Body: new("t={payload.text}"), Headers: headers{"content-type": "application/x-www-form-urlencoded"}}, "POST / t=a%22%2Fb%3F%26c+d"},
		{httpcall.Options{URL: url, Body: new("<t>{payload.text}</t>"), Headers: headers{"Content-Type": "text/xml"}}, "POST / <t>a&#34;/b?&amp;c d</t>"},
	} {
		c.options.PublicOnly = new(false)
		got := call(t, c.options, payload, params{"hook": url.Reveal() + "/base/?a=1", "host": strings.TrimPrefix(url.Reveal(), "http://")})
		if got.Err != nil || reply(t, got.Result) != c.want {
			t.Errorf("sent %s, error %v; want %s", got.Result, got.Err, c.want)
		}
	}
}

func TestQueryMayBeTypedWithSpaces(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.RawQuery) })
	got := call(t, httpcall.Options{URL: server + "/?q=a b&city=Köln%21"}, "{}", nil)
	if got.Err != nil || !strings.HasSuffix(reply(t, got.Result), "q=a%20b&city=K%C3%B6ln%21") {
		t.Errorf("got %s, %v", got.Result, got.Err)
	}
}

func TestUnsafeValuesFailBeforeAnyRequest(t *testing.T) {
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got a request for %s", r.URL) })
	host := strings.TrimPrefix(url.Reveal(), "http://")
	for want, o := range map[string]httpcall.Options{
		"lead elsewhere":    {URL: url + "/a/{payload.up}/b"},
		"part of a host":    {URL: "http://{slashed}/"},
		"line break":        {URL: url, Headers: headers{"X-Note": "{payload.lines}"}},
		"put quotes":        {URL: url, Body: new(`[{list}]`)},
		"has no field":      {URL: url + "/{payload.absent}"},
		"neither a param":   {URL: "{hook}"},
		"is not an address": {URL: "{slashed}"},
		"path is empty":     {URL: url + "/orders/{payload.none}", Method: "DELETE"},
		"part of its path":  {URL: url + "/orders/{payload.null}", Method: "DELETE"},
		"is not public":     {URL: url, PublicOnly: new(true)},
	} {
		err := call(t, o, `{"up":"..","none":"","lines":"a\r\nX: b","null":null,"hook":"`+url.Reveal()+`"}`, params{"slashed": host + "/other", "list": "1,2"}).Err
		if task.ClassOf(err) != task.ClassPermanent || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a permanent error with %q", err, want)
		}
	}
}

func TestHostFromAParamMustBePublicUnlessAllowed(t *testing.T) {
	var calls atomic.Int32
	url := serve(t, func(http.ResponseWriter, *http.Request) { calls.Add(1) }).Reveal()
	port := url[strings.LastIndex(url, ":")+1:]
	p := params{"hook": url, "host": "127.0.0.1", "port": port}
	for _, template := range []string{"{hook}", "http://{host}:" + port, "http://127.0.0.1:{port}/run"} {
		// The allowed call comes first: its idle connection must not serve the other.
		if err := call(t, httpcall.Options{URL: task.Secret(template), PublicOnly: new(false)}, `{}`, p).Err; err != nil {
			t.Errorf("%s, when allowed: %v", template, err)
		}
		err := call(t, httpcall.Options{URL: task.Secret(template)}, `{}`, p).Err
		if task.ClassOf(err) != task.ClassPermanent || !strings.Contains(err.Error(), "public_only: false") {
			t.Errorf("%s gives %v, want a permanent error that names the setting", template, err)
		}
		if n := calls.Swap(0); n != 1 {
			t.Errorf("%s: the server got %d requests, want only the allowed one", template, n)
		}
	}
}

func TestValidateNamesTheKeyAndNoSecret(t *testing.T) {
	const url = "https://a.example/hunter2"
	for want, o := range map[string]httpcall.Options{
		"url: must be":                   {URL: "a.example/hunter2"},
		"url: a payload":                 {URL: "https://{payload.host}/hunter2"},
		"url: a placeholder":             {URL: "https://a.example/{hunter2/"},
		"method:":                        {URL: url, Method: "FETCH"},
		"headers.weir-tenant: is set by": {URL: url, Headers: headers{"weir-tenant": "hunter2"}},
		"headers.Host: takes no":         {URL: url, Headers: headers{"Host": "{payload.host}"}},
		"body: is not valid JSON":        {URL: url, Body: new(`{"a": hunter2}`)},
	} {
		if err := o.Validate(); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}

func TestDownstreamIsTheFixedHost(t *testing.T) {
	for url, want := range map[task.Secret]string{"https://u:p@API.example:8443/{tenant}?k=v": "api.example:8443", "https://{shard}.example/": "", "{hook}": ""} {
		if got := (httpcall.Options{URL: url}).Downstream(); got != want {
			t.Errorf("%s has downstream %q, want %q", url.Reveal(), got, want)
		}
	}
}

func TestRefusedConnectionIsUnavailableAndShowsNoToken(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	got := call(t, httpcall.Options{URL: task.Secret(server.URL + "/hunter2?t=hunter2")}, `{}`, nil)
	if task.ClassOf(got.Err) != task.ClassUnavailable || strings.Contains(fmt.Sprint(got.Err, got.Logs), "hunter2") {
		t.Errorf("got %v of class %v, and logs %v", got.Err, task.ClassOf(got.Err), got.Logs)
	}
}

func TestEchoedSecretsAreHidden(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusForbidden} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, "saw ", r.Header.Get("Authorization"), r.Header.Get("X-Own"), " ")
			echo(w, r)
		})
		got := call(t, httpcall.Options{URL: url + "/?token=hunter1", Body: new(`{"password":"hunter2"}`),
			Headers: headers{"Authorization": "Bearer hunter3", "X-Own": "{api_key}"}}, `{}`, params{"api_key": "hunter4"})
		if shown := fmt.Sprint(got.Err, string(got.Result)); strings.Contains(shown, "hunter") || !strings.Contains(shown, "saw ") {
			t.Errorf("status %d shows %s", status, shown)
		}
	}
}

func TestEchoedLoginIsHidden(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusForbidden} {
		plain := serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			_, login, _ := strings.Cut(r.Header.Get("Authorization"), " ")
			fmt.Fprint(w, "saw ", login, " ", strings.NewReplacer("/", `\/`, "=", `\u003d`).Replace(login))
		})
		withLogin := strings.Replace(plain.Reveal(), "://", "://bob:p%3F%3F%3F%3Fword@", 1)
		for _, o := range []httpcall.Options{
			{URL: task.Secret(withLogin)},
			{URL: "{hook}", PublicOnly: new(false)},
			{URL: plain, Headers: headers{"Authorization": "Basic {login}"}},
		} {
			got := call(t, o, `{}`, params{"hook": withLogin, "login": "Ym9iOnA/Pz8/d29yZA=="})
			if shown := fmt.Sprint(got.Err, string(got.Result)); strings.Contains(shown, "Ym9i") || !strings.Contains(shown, "saw ") {
				t.Errorf("status %d from %s shows %s", status, o.URL.Reveal(), shown)
			}
		}
	}
}

func TestRedirectsStayOnTheServerAndKeepTheMethod(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("another server was called") })
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/same":
			http.Redirect(w, r, "/end", http.StatusPermanentRedirect)
		case "/away":
			http.Redirect(w, r, other.Reveal(), http.StatusTemporaryRedirect)
		case "/login":
			http.Redirect(w, r, "/end", http.StatusFound)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusTemporaryRedirect)
		default:
			echo(w, r)
		}
	})
	if got := reply(t, call(t, httpcall.Options{URL: url + "/same"}, `[1]`, nil).Result); got != "POST /end [1]" {
		t.Errorf("after a 308 it sent %q", got)
	}
	for _, path := range []task.Secret{"/away", "/login", "/loop"} {
		if err := call(t, httpcall.Options{URL: url + path}, `{}`, nil).Err; err == nil || !strings.Contains(err.Error(), "redirect") {
			t.Errorf("%s gives %v", path.Reveal(), err)
		}
	}
}

func TestEndlessReplyIsLeftOut(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 32<<10))
		}
	})
	if got := call(t, httpcall.Options{URL: url}, `{}`, nil); string(got.Result) != `{"status":200,"body_omitted":true}` {
		t.Errorf("result %.100s, error %v", got.Result, got.Err)
	}
}

func finish(t *testing.T, d *dispatcher.Dispatcher, requests ...task.Request) (last task.Task) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	outcomes, err := d.SubmitBatch(ctx, requests)
	if err != nil {
		t.Fatal(err)
	}
	for _, outcome := range outcomes {
		if last, err = d.Wait(ctx, outcome.Task.ID); err != nil || last.State != task.Succeeded {
			t.Fatalf("task is %v (%s); errors %v, %v", last.State, last.Error, outcome.Err, err)
		}
	}
	return last
}

func TestFloodReusesConnections(t *testing.T) {
	var opened atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(echo))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	d := dispatchertest.Start(t, dispatcher.Options{
		Handlers: map[string]dispatcher.Handler{"ping": handler(t, httpcall.Options{URL: task.Secret(server.URL)})}})
	requests := make([]task.Request, 1000)
	for i := range requests {
		requests[i].Job = "ping"
	}
	if finish(t, d, requests...); opened.Load() > 40 {
		t.Errorf("1000 tasks, ten at a time, opened %d connections", opened.Load())
	}
}

func TestStepReadsItsPredecessorsResult(t *testing.T) {
	bodies := make(chan string, 2)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		fmt.Fprint(w, `{"id":42}`)
	})
	flow, err := dispatcher.Workflow([]dispatcher.WorkflowStep{{Name: "a", Job: "open"}, {Name: "b", Job: "close", After: []string{"a"}}})
	if err != nil {
		t.Fatal(err)
	}
	finish(t, dispatchertest.Start(t, dispatcher.Options{Handlers: map[string]dispatcher.Handler{
		"flow": flow, "open": handler(t, httpcall.Options{URL: url}),
		"close": handler(t, httpcall.Options{URL: url, Body: new(`{"order":{results.a.body.id}}`)}),
	}}), task.Request{Job: "flow"})
	if first, second := <-bodies, <-bodies; first != "{}" || second != `{"order":42}` {
		t.Errorf("the steps sent %s and %s", first, second)
	}
}
