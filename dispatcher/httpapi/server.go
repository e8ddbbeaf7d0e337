package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/forecast"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// Options adds to what a dispatcher can answer by itself. The route of a part that is left out answers 404.
type Options struct {
	// Guard says who may call, and under what prefix. If nil, only this machine may.
	Guard *access.Guard
	// Pages gets every path that is not the API's, with its caller in the context.
	// That may be a stranger, so it must check. It is the place for the dashboard.
	Pages http.Handler
	// Metrics answers /metrics, to admins and viewers.
	Metrics http.Handler
	Alerts  *alert.Monitor
	// Output opens the file that a task made, or returns task.ErrNotFound. The caller's right to the task has been checked.
	Output func(context.Context, task.Task) (*File, error)
	// Config is the file that the program's settings come from.
	Config access.Reloader
	// Version is the program's: "dev".
	Version string
	// Logger takes the causes of internal errors: slog.Default if nil.
	Logger *slog.Logger
}

type server struct {
	Options
	tasks   *access.Scoped
	health  func() task.Health
	started time.Time
	program access.Program
	audit   submissionAudit
	// Each role has its own, since only an admin's holds the values of params.
	adminRoll, viewerRoll roll
	// streams is by tenant, and bodies is in bytes.
	streams allowance[string]
	bodies  allowance[access.Principal]

	mux      *http.ServeMux
	api      huma.API
	document []byte
}

// New returns the API of a dispatcher. Mount it at the Guard's prefix with a slash
// after it, and do not strip that. It sets no timeouts for the server.
func New(d *dispatcher.Dispatcher, o Options) (_ http.Handler, err error) {
	o.Logger, o.Version = cmp.Or(o.Logger, slog.Default()), cmp.Or(o.Version, "dev")
	if o.Guard == nil {
		if o.Guard, err = access.New(access.Options{Logger: o.Logger}); err != nil {
			return nil, err
		}
	}
	s := &server{Options: o, tasks: access.Scope(d), health: d.Health, started: time.Now(), mux: http.NewServeMux(),
		program: access.Program{Guard: o.Guard, Alerts: o.Alerts, Config: o.Config},
		audit:   submissionAudit{guard: o.Guard, windows: map[access.Principal]*auditCount{}},
		streams: allowance[string]{each: maxTenantStreams},
		bodies:  allowance[access.Principal]{each: maxBodiesAtOnce, patience: bodyPatience},
	}
	s.api = humago.New(s.mux, huma.Config{OpenAPI: newDocument(o.Version, o.Guard.Path(""))})
	s.submitRoutes()
	s.readRoutes()
	s.actionRoutes()
	s.eventRoutes()
	s.controlRoutes()
	s.tenantRoutes()
	s.forecastRoute(forecast.New(d))
	s.alertRoutes()
	s.systemRoutes()
	s.exportRoutes()
	s.mux.HandleFunc("/", s.elsewhere)
	if s.document, err = json.Marshal(s.api.OpenAPI()); err != nil {
		return nil, fmt.Errorf("write the OpenAPI document: %w", err)
	}
	return o.Guard.Wrap(s.mux), nil
}

// elsewhere answers a request that no route matches.
func (s *server) elsewhere(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPatch} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if s.Pages != nil && len(allowed) == 0 && !isCall(r.URL.Path) {
		s.Pages.ServeHTTP(w, r)
		return
	}
	err := access.From(r.Context()).Check(access.Read)
	switch {
	case err != nil:
	case len(allowed) > 0:
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		err = task.Errorf(wire.ErrMethod, "%.100q takes %s", r.URL.Path, strings.Join(allowed, " or "))
	default:
		err = task.Errorf(task.ErrNotFound, "there is no route %.100q; %s lists them", r.URL.Path, s.Guard.Path("/openapi.json"))
	}
	access.WriteProblem(w, s.problem(r.Context(), err))
}

func isCall(path string) bool { return strings.HasPrefix(path+"/", "/v1/") }

// problem returns what the caller is told of err, and logs what that leaves out.
func (s *server) problem(ctx context.Context, err error) *wire.Problem {
	p := wire.ProblemOf(err)
	if p.Code == wire.ErrInternal {
		s.Logger.ErrorContext(ctx, "a call failed", "error", err)
	}
	if errors.Is(err, task.ErrUnavailable) && access.From(ctx).Role == access.Tenant {
		// The cause may give the store's address.
		p.Detail = "the service is unavailable; try again"
	}
	return p
}

func lacks(part string) error { return task.Errorf(task.ErrNotFound, "this server has no %s", part) }
