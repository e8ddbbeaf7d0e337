package httpapi_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/httpapi"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

// The tokens.
const (
	nobody = ""
	admin  = "admin-secret"
	viewer = "viewer-secret"
	acme   = "acme-secret"
)

// rig is a dispatcher and its API, on a fake clock.
type rig struct {
	*testing.T
	d       *dispatcher.Dispatcher
	store   *memstore.Store
	handler http.Handler
	tokens  atomic.Pointer[[]access.Token]
	log     logBuffer
	config  fakeConfig
	// clock, while set, holds up everyone who asks the dispatcher's time until it is closed.
	clock atomic.Pointer[chan struct{}]
}

type run = dispatcher.Run[json.RawMessage]

func settings() dispatcher.Settings {
	return dispatcher.Settings{
		Timezone: "UTC",
		Lanes:    map[string]dispatcher.LaneOptions{"default": {Capacity: 4, MaxDepth: 20}, "wide": {Capacity: 100, MaxDepth: 100_000}},
		Jobs: map[string]dispatcher.JobOptions{
			"echo":    {TenantSubmit: true},
			"slow":    {TenantSubmit: true, Timeout: 2 * time.Hour, Downstream: "db"},
			"fail":    {},
			"bulk":    {Lane: "wide"},
			"limited": {SubmitRate: task.Rate{Count: 1, Per: time.Minute}},
		},
		Handlers: map[string]dispatcher.Handler{
			"echo": echo, "bulk": echo, "limited": echo,
			"slow": func(ctx context.Context, r *run) error {
				r.Log.Info("began")
				select {
				case <-ctx.Done():
				case <-time.After(time.Hour):
					r.Log.Info("done")
				}
				return ctx.Err()
			},
			"fail": func(_ context.Context, r *run) error {
				if string(r.Payload) == `"mended"` {
					return nil
				}
				return dispatcher.Permanent(errors.New("broken"))
			},
		},
		Tenants: []dispatcher.TenantOptions{
			{Name: "acme", Params: map[string]string{"plan": "gold"}},
			{Name: "globex", Source: "postgres://u:hunter2@db/globex"},
		},
		Schedules: []schedule.Schedule{{Name: "evening", Job: "echo", AllTenants: true, At: []string{"17:00"}}},
	}
}

func echo(_ context.Context, r *run) error { return r.SetResult(r.Payload) }

// bubble runs a test on a fake clock.
func bubble(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, store: memstore.New()}
		log := slog.New(slog.NewTextHandler(&r.log, nil))
		r.d = dispatchertest.Start(t, dispatcher.Options{Store: r.store, Logger: log, Settings: settings(), Now: r.now})
		r.tokens.Store(&[]access.Token{
			{Secret: admin, Name: "on-call", Role: access.Admin},
			{Secret: viewer, Role: access.Viewer},
			{Secret: acme, Role: access.Tenant, Tenant: "acme"},
		})
		guard, err := access.New(access.Options{Tokens: func() []access.Token { return *r.tokens.Load() }, Logger: log})
		r.must(err)
		monitor, err := alert.New(r.d, alert.Options{Logger: log,
			Channels: map[string]notify.Sender{"good": channel{}, "dead": channel{errors.New("no such room")}}})
		r.must(err)
		r.handler, err = httpapi.New(r.d, httpapi.Options{Guard: guard, Logger: log, Alerts: monitor, Config: &r.config, Output: output,
			Metrics: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})})
		r.must(err)
		test(r)
	})
}

func (r *rig) now() time.Time {
	if held := r.clock.Load(); held != nil {
		<-*held
	}
	return time.Now()
}

func output(_ context.Context, t task.Task) (*httpapi.File, error) {
	if t.Job != "echo" {
		return nil, errors.New("open /srv/private: permission denied")
	}
	return &httpapi.File{ReadSeekCloser: text{strings.NewReader("<script>1</script>")}, Name: "订单 1.html", ContentType: "text/html"}, nil
}

type text struct{ *strings.Reader }

func (text) Close() error { return nil }

type channel struct{ err error }

func (c channel) Send(context.Context, notify.Message) error { return c.err }

type fakeConfig struct{ err error }

func (c *fakeConfig) Reload(context.Context) error    { return c.err }
func (c *fakeConfig) ConfigStatus() wire.ConfigStatus { return wire.ConfigStatus{OK: c.err == nil} }

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// RoundTrip calls the handler through a pipe, since a socket would stop the fake clock.
func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	from, to := io.Pipe()
	w := &pipeWriter{PipeWriter: to, header: http.Header{}, status: make(chan int, 1)}
	go func() {
		r.handler.ServeHTTP(w, request.WithContext(ctx))
		w.WriteHeader(http.StatusOK)
		to.Close()
	}()
	context.AfterFunc(request.Context(), func() { from.Close() })
	return &http.Response{StatusCode: <-w.status, Header: w.header, Body: pipeBody{from, cancel}, ContentLength: -1}, nil
}

type pipeWriter struct {
	*io.PipeWriter
	header http.Header
	status chan int
	once   sync.Once
}

func (w *pipeWriter) Header() http.Header    { return w.header }
func (w *pipeWriter) WriteHeader(status int) { w.once.Do(func() { w.status <- status }) }
func (w *pipeWriter) Flush()                 {}

func (w *pipeWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.PipeWriter.Write(p)
}

type pipeBody struct {
	*io.PipeReader
	cancel func()
}

func (b pipeBody) Close() error {
	b.cancel()
	return b.PipeReader.Close()
}

func (r *rig) client(token task.Secret) *client.Client {
	c, err := client.New("weir.test", client.Options{Token: token, HTTP: &http.Client{Transport: r}})
	r.must(err)
	return c
}

// reply is an answer, read whole.
type reply struct {
	*httptest.ResponseRecorder
	r    *rig
	call string
}

// do makes a call such as "GET /v1/stats".
func (r *rig) do(token, call, body string) reply {
	method, path, _ := strings.Cut(call, " ")
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if strings.HasPrefix(path, "/v1/events") {
		time.AfterFunc(time.Second, cancel)
	}
	request := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body))
	if token != nobody {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	w := httptest.NewRecorder()
	r.handler.ServeHTTP(w, request)
	return reply{w, r, call + " " + body[:min(len(body), 200)]}
}

// is checks the status, and that the body has each of parts.
func (a reply) is(status int, parts ...string) reply {
	a.r.Helper()
	if a.Code != status {
		a.r.Errorf("%s: status %d, want %d: %.400s", a.call, a.Code, status, a.Body)
	}
	if kind := a.Header().Get("Content-Type"); a.Code >= 400 && (kind != wire.ProblemType || as[wire.Problem](a).Code == "") {
		a.r.Errorf("%s: the error is %s: %.400s", a.call, kind, a.Body)
	}
	for _, part := range parts {
		if !strings.Contains(a.Body.String(), part) {
			a.r.Errorf("%s: no %s in %.900s", a.call, part, a.Body)
		}
	}
	return a
}

func (a reply) lacks(parts ...string) reply {
	a.r.Helper()
	for _, part := range parts {
		if strings.Contains(a.Body.String(), part) {
			a.r.Errorf("%s: %s is in %.900s", a.call, part, a.Body)
		}
	}
	return a
}

func as[T any](a reply) (value T) {
	a.r.Helper()
	a.r.must(json.Unmarshal(a.Body.Bytes(), &value))
	return value
}

// submit returns a new task's path, once all that is due has been done.
func (r *rig) submit(job, tenant string) string {
	r.Helper()
	t, err := r.d.Submit(r.Context(), task.Request{Job: job, Tenant: tenant})
	r.must(err)
	synctest.Wait()
	return "/v1/tasks/" + t.ID.String()
}

func idOf(path string) string { return strings.TrimPrefix(path, "/v1/tasks/") }

func equal[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}
