package dashboard

import (
	"cmp"
	"context"
	"embed"
	"html/template"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/forecast"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

//go:embed assets templates
var embedded embed.FS

const (
	policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'self'; frame-ancestors 'none'"
	// readTimeout is how long a page waits for the dispatcher before it says that there was no answer.
	readTimeout = 3 * time.Second
)

// Options sets up a Dashboard.
type Options struct {
	// Guard is that of the httpapi.Options whose Pages this is, and nil if that one is.
	Guard *access.Guard
	// Alerts gives the alerts, silences and channels.
	Alerts *alert.Monitor
	// Version is shown on the System page.
	Version string
	// Config is the file that the program's settings come from.
	Config access.Reloader
	// Logger is slog.Default if nil.
	Logger *slog.Logger
}

// Dashboard is the http.Handler of the pages.
type Dashboard struct {
	options Options
	// unscoped is for what is not about tasks: health, settings and samples.
	unscoped   *dispatcher.Dispatcher
	scoped     *access.Scoped
	program    access.Program
	forecaster *forecast.Forecaster
	mux        *http.ServeMux
	templates  *template.Template
	location   atomic.Pointer[time.Location]

	history   history
	summaries recent[[]task.Group]
	tenants   recent[[]wire.Tenant]
	forecasts recent[*forecast.Forecast]
}

// New returns the dashboard of d. Call Run too, or it has no charts.
func New(d *dispatcher.Dispatcher, o Options) *Dashboard {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	if o.Guard == nil {
		o.Guard, _ = access.New(access.Options{Logger: o.Logger}) // only a prefix or a URL can be wrong
	}
	b := &Dashboard{options: o, unscoped: d, scoped: access.Scope(d), forecaster: forecast.New(d), mux: http.NewServeMux(),
		program: access.Program{Guard: o.Guard, Alerts: o.Alerts, Config: o.Config}}
	b.templates = template.Must(template.New("").Funcs(b.templateFuncs()).ParseFS(embedded, "templates/*.html"))
	for _, r := range routes() {
		b.mux.HandleFunc(r.pattern, func(w http.ResponseWriter, req *http.Request) { b.serve(r, w, req) })
	}
	return b
}

type route struct {
	pattern string
	need    access.Need
	handle  func(*visit) error
}

func routes() []route {
	all := []route{
		{"GET /{$}", access.Read, (*visit).nowPage},
		{"GET /tasks", access.Read, (*visit).tasksPage},
		{"GET /tasks/{id}", access.Read, (*visit).taskPage},
		{"GET /tenants", access.Read, (*visit).tenantsPage},
		{"GET /tenants/{name}", access.Read, (*visit).tenantPage},
		{"GET /upcoming", access.Observe, (*visit).upcomingPage},
		{"GET /schedules", access.Observe, (*visit).schedulesPage},
		{"GET /system", access.Observe, (*visit).systemPage},
		{"GET /login", access.Public, (*visit).loginPage},
		{"POST /login", access.Public, (*visit).login},
		{"POST /logout", access.Public, (*visit).logout},
		{"GET /assets/{name}", access.Public, (*visit).asset},
		{"/", access.Public, (*visit).missing},
	}
	for _, a := range actions() {
		all = append(all, route{"POST " + a.path, a.need, a.perform})
		if a.ask != nil {
			all = append(all, route{"GET " + a.path, a.need, a.confirm})
		}
	}
	return all
}

// ServeHTTP implements http.Handler.
func (b *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	b.mux.ServeHTTP(w, r)
}

func (b *Dashboard) serve(route route, w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	v := &visit{Dashboard: b, ctx: ctx, w: w, r: r, caller: access.From(ctx)}
	if route.need != access.Public && !v.caller.Known() {
		v.askToLogIn(v.back(), "")
		return
	}
	err := v.caller.Check(route.need)
	if err == nil {
		err = v.readForm()
	}
	if err == nil {
		err = route.handle(v)
	}
	if err != nil {
		v.fail(err)
	}
}

// Run takes the samples for the charts until ctx ends, and returns nil.
func (b *Dashboard) Run(ctx context.Context) error {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		b.sample(ctx)
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

func (b *Dashboard) sample(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, sampleEvery)
	defer cancel()
	if stats, err := b.unscoped.Stats(ctx); err == nil {
		b.history.record(time.Now(), &stats)
	} else {
		b.history.record(time.Now(), nil)
	}
}

// zone is that of the times on the pages: the dispatcher's, else UTC.
func (b *Dashboard) zone() *time.Location {
	name := cmp.Or(b.unscoped.Settings().Timezone, "UTC")
	if zone := b.location.Load(); zone != nil && zone.String() == name {
		return zone
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return time.UTC // each time names its zone, so none is misread
	}
	b.location.Store(zone)
	return zone
}
