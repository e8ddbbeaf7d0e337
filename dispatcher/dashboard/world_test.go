package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/httpapi"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/channel"
	"github.com/weir/weir/dispatcher/notify/notifytest"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

// Each role's token is its name. The tenant is acme.
const (
	admin, viewer, tenant, stranger = "admin", "viewer", "tenant", ""
	// prefix is where the tests mount the pages, so that a link that forgets it leads nowhere.
	prefix = "/weir"
)

// world is a dispatcher with its alerts, API and pages.
type world struct {
	testing.TB
	d       *dispatcher.Dispatcher
	store   *memstore.Store
	network memstore.Network
	// lag is how long each commit takes, in nanoseconds.
	lag     atomic.Int64
	monitor *alert.Monitor
	chat    *notifytest.Chat
	oncall  notify.Sender
	config  *configFile
	audit   *transcript
	pages   *Dashboard
	handler http.Handler
	// gate holds commits back while it is locked.
	gate sync.Mutex
}

type laggard struct {
	store.Shared
	lag  *atomic.Int64
	gate *sync.Mutex
}

func (l laggard) Commit(ctx context.Context, batch store.Batch) (store.Receipt, error) {
	time.Sleep(time.Duration(l.lag.Load()))
	l.gate.Lock()
	defer l.gate.Unlock()
	return l.Shared.Commit(ctx, batch)
}

// order tells the test jobs what to do.
type order struct {
	Hold bool   `json:"hold,omitempty"`
	Fail string `json:"fail,omitempty"`
	Say  string `json:"say,omitempty"`
	File string `json:"file,omitempty"`
}

func obey(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
	var o order
	_ = json.Unmarshal(run.Payload, &o) // a schedule's task has no payload
	if o.Say != "" {
		run.Log.Info(o.Say)
	}
	switch {
	case o.Hold:
		run.Progress("reading orders", 4200, 10000)
		<-ctx.Done()
		return ctx.Err()
	case o.Fail != "":
		return dispatcher.Permanent(errors.New(o.Fail))
	case o.File != "":
		return run.SetResult(file{Key: "files/" + o.File, Name: o.File, Rows: 1204, Bytes: 48213})
	}
	return nil
}

func settings(tb testing.TB) dispatcher.Settings {
	closing, err := dispatcher.Workflow([]dispatcher.WorkflowStep{
		{Name: "extract", Job: "invoice"},
		{Name: "totals", Job: "invoice", After: []string{"extract"}},
		{Name: "taxes", Job: "invoice", After: []string{"extract"}, Payload: json.RawMessage(`{"hold":true}`)},
		{Name: "publish", Job: "invoice", After: []string{"totals", "taxes"}},
	})
	must(tb, err)
	return dispatcher.Settings{
		Timezone: "Europe/Berlin",
		Lanes:    map[string]task.LaneOptions{"reports": {Capacity: 4}},
		Jobs:     map[string]task.JobOptions{"report": {Lane: "reports", Downstream: "warehouse"}, "invoice": {Lane: "core"}},
		Handlers: map[string]dispatcher.Handler{"report": obey, "invoice": obey, "close-month": closing},
		Tenants:  []dispatcher.TenantOptions{{Name: "acme", MaxRunning: 2}, {Name: "globex"}, {Name: "initech"}},
		Schedules: []schedule.Schedule{{Name: "evening", Job: "report", AllTenants: true, Deadline: 10 * time.Minute,
			Cron: fmt.Sprintf("0 %d * * *", time.Now().UTC().Add(6*time.Hour).Hour())}},
	}
}

func newWorld(tb testing.TB) *world { return newWorldOf(tb, settings(tb), "http://127.0.0.1") }

func newWorldOf(tb testing.TB, settings dispatcher.Settings, origin string) *world {
	w := &world{TB: tb, store: memstore.New(), chat: notifytest.NewChat(notify.Webhook), config: new(configFile), audit: new(transcript)}
	log := slog.New(slog.NewTextHandler(w.audit, nil))
	w.d = dispatchertest.Start(tb, dispatcher.Options{Store: laggard{w.network.Join(w.store), &w.lag, &w.gate}, Settings: settings, Logger: log})
	var err error
	w.oncall, err = channel.New(w.chat.Options())
	must(tb, err)
	w.monitor, err = alert.New(w.d, alert.Options{Channels: map[string]notify.Sender{"oncall": w.oncall}, To: []string{"oncall"},
		PublicURL: origin + prefix, OldestDue: time.Second, Logger: log})
	must(tb, err)
	tokens := []access.Token{
		{Secret: admin, Name: "on-call", Role: access.Admin},
		{Secret: viewer, Role: access.Viewer},
		{Secret: tenant, Role: access.Tenant, Tenant: "acme"},
	}
	guard, err := access.New(access.Options{Tokens: func() []access.Token { return tokens }, Prefix: prefix, Logger: log})
	must(tb, err)
	w.pages = New(w.d, Options{Guard: guard, Alerts: w.monitor, Config: w.config, Version: "1.2.3", Logger: log})
	w.handler, err = httpapi.New(w.d, httpapi.Options{Guard: guard, Pages: w.pages, Logger: log})
	must(tb, err)
	_, err = w.d.List(tb.Context(), task.Query{}) // it answers once the dispatcher is up
	must(tb, err)
	return w
}

// start runs a part until the test ends.
func (w *world) start(part func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() { _ = part(w.Context()) })
	w.Cleanup(running.Wait)
}

func (w *world) submit(n int, job, tenant string, o order) (last task.ID) {
	w.Helper()
	payload, err := json.Marshal(o)
	must(w, err)
	for range n {
		t, err := w.d.Submit(w.Context(), task.Request{Job: job, Tenant: tenant, Payload: payload})
		must(w, err)
		last = t.ID
	}
	return last
}

// finish submits a task and waits for its end.
func (w *world) finish(job, tenant string, o order) task.ID {
	w.Helper()
	t, err := w.d.Wait(w.Context(), w.submit(1, job, tenant, o))
	must(w, err)
	return t.ID
}

// crowd has globex fill the lane while three tasks of acme's wait, and returns the last of them.
func (w *world) crowd() task.ID {
	w.submit(4, "report", "globex", order{Hold: true})
	return w.submit(3, "report", "acme", order{})
}

func (w *world) task(id task.ID) task.Task {
	w.Helper()
	t, err := w.d.Get(w.Context(), id)
	must(w, err)
	return t
}

func (w *world) stats() *task.Stats {
	w.Helper()
	stats, err := w.d.Stats(w.Context())
	must(w, err)
	return &stats
}

type reply struct {
	testing.TB
	*httptest.ResponseRecorder
	request string
}

func (w *world) get(token, path string) reply { return w.call(token, http.MethodGet, path) }

// post sends a form of names and values, given in turn.
func (w *world) post(token, path string, pairs ...string) reply {
	return w.call(token, http.MethodPost, path, pairs...)
}

func (w *world) call(token, method, path string, pairs ...string) reply {
	r := httptest.NewRequest(method, prefix+path, strings.NewReader(with(url.Values{}, pairs...).Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if token != stranger {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	answer := reply{w.TB, httptest.NewRecorder(), fmt.Sprintf("%s %s as %q", method, path, token)}
	w.handler.ServeHTTP(answer, r)
	return answer
}

var tags = regexp.MustCompile(`<[^>]*>`)

// text is what a reader sees, on one line.
func (r reply) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(r.Body.String(), ""))), " ")
}

// shows checks the status, and that each phrase is on the page.
func (r reply) shows(status int, phrases ...string) reply {
	r.Helper()
	if r.Code != status {
		r.Errorf("%s: status %d, want %d\n%s", r.request, r.Code, status, r.text())
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.text(), phrase) {
			r.Errorf("%s: the page lacks %q\n%s", r.request, phrase, r.text())
		}
	}
	return r
}

// hides checks that no phrase is anywhere in the page's source.
func (r reply) hides(phrases ...string) reply {
	r.Helper()
	for _, phrase := range phrases {
		if strings.Contains(r.Body.String(), phrase) {
			r.Errorf("%s: the page has %q\n%s", r.request, phrase, r.text())
		}
	}
	return r
}

// find returns the first group of a pattern's first match in the page's source.
func (r reply) find(pattern string) string {
	r.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(r.Body.String())
	if match == nil {
		r.Fatalf("%s: nothing matches %s\n%s", r.request, pattern, r.Body)
	}
	return html.UnescapeString(match[1])
}

type configFile struct {
	mu    sync.Mutex
	fault string
}

func (c *configFile) Reload(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fault = `weir.yaml:14:5: unknown key "limt"`
	return errors.New(c.fault)
}

func (c *configFile) ConfigStatus() wire.ConfigStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	return wire.ConfigStatus{OK: c.fault == "", Error: c.fault, TriedAt: time.Now(), LoadedAt: time.Now().Add(-time.Hour)}
}

// transcript is a log that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
