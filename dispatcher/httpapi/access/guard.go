package access

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// Options says who may call. With neither tokens nor Login, a caller on this
// machine is an admin and everyone else is refused.
type Options struct {
	// Tokens returns those in force, so they can change while serving. It is called for
	// each request: return the same slice until they change, and never alter one.
	Tokens func() []Token
	// Login is an embedding program's own login, asked when a request has no token
	// of ours. It returns the zero Principal for a stranger.
	Login func(*http.Request) Principal
	// Prefix is the path under which the handler is mounted, such as /weir.
	Prefix string
	// PublicURL is the address that browsers use, if a proxy stands between.
	PublicURL string
	// Logger takes the audit lines: slog.Default if nil.
	Logger *slog.Logger
}

// Guard identifies callers, and refuses what a browser sends for another site.
type Guard struct {
	options Options
	public  *url.URL
	origins *http.CrossOriginProtection
	keys    atomic.Pointer[keyring]
}

// New checks the options.
func New(o Options) (*Guard, error) {
	o.Prefix, o.Logger = strings.TrimRight(o.Prefix, "/"), cmp.Or(o.Logger, slog.Default())
	if o.Prefix != "" && (o.Prefix != path.Clean("/"+o.Prefix) || o.Prefix != (&url.URL{Path: o.Prefix}).EscapedPath()) {
		return nil, fmt.Errorf("prefix %q is not a plain path like /weir", o.Prefix)
	}
	g := &Guard{options: o, origins: http.NewCrossOriginProtection()}
	var err error
	if g.public, err = url.Parse(o.PublicURL); err == nil && o.PublicURL != "" {
		err = g.origins.AddTrustedOrigin(g.public.Scheme + "://" + g.public.Host)
	}
	if err != nil {
		return nil, fmt.Errorf("read the public URL: %w", err)
	}
	return g, nil
}

// Path returns the path by which a browser reaches one of ours, such as /tasks.
func (g *Guard) Path(ours string) string { return g.options.Prefix + ours }

// HasTokens reports whether there are tokens to log in with.
func (g *Guard) HasTokens() bool { return len(g.keyring().tokens) > 0 }

// Wrap strips the prefix from each request, and puts its caller in the context,
// for [From]. A stranger is passed on as the zero Principal, so that next can
// offer a login. What Identify refuses gets 403 here.
func (g *Guard) Wrap(next http.Handler) http.Handler {
	next = http.StripPrefix(g.options.Prefix, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		p, err := g.Identify(r)
		switch {
		case err != nil:
			WriteProblem(w, wire.ProblemOf(err))
		case r.URL.Path == g.options.Prefix:
			http.Redirect(w, r, g.Path("/"), http.StatusTemporaryRedirect)
		default:
			next.ServeHTTP(w, r.WithContext(With(r.Context(), p)))
		}
	})
}

// Identify returns a request's caller. The error is for a cross-site request, or
// one from afar or through a proxy when there is no login. A long stream asks again now and then,
// since a token can be withdrawn.
func (g *Guard) Identify(r *http.Request) (Principal, error) {
	if g.crossSite(r) {
		return Principal{}, task.Errorf(wire.ErrForbidden, "a request from another site's page is refused")
	}
	keys := g.keyring()
	if len(keys.tokens) == 0 && g.options.Login == nil {
		if !isLoopback(r.Host) || !isLoopback(r.RemoteAddr) {
			return Principal{}, task.Errorf(wire.ErrForbidden,
				"with no tokens, weir answers only this machine, as localhost or 127.0.0.1; add tokens to reach it as %.100q", r.Host)
		}
		// A proxy on this machine may put its upstream's address in Host, and its callers may be anyone.
		// One that adds no header, as nginx with a bare proxy_pass, often speaks HTTP/1.0.
		if !r.ProtoAtLeast(1, 1) || slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header.Get(name) != "" }) {
			return Principal{}, task.Errorf(wire.ErrForbidden, "with no tokens, weir does not answer through a proxy, or to HTTP/1.0 as proxies speak it; add tokens")
		}
		return Principal{Name: "localhost", Role: Admin}, nil
	}
	p := keys.caller(r)
	if !p.Known() && g.options.Login != nil {
		p = g.options.Login(r)
	}
	if !p.Known() {
		return Principal{}, nil
	}
	return p, nil
}

var proxyHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip", "Via"}

// crossSite lets another site link to a page, as an alert in chat does, and nothing more.
func (g *Guard) crossSite(r *http.Request) bool {
	if r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return false
	}
	// The check passes every read, so each request is put to it as a write.
	return g.origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil
}

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(host, "localhost")
}

// Audit logs a change, with its caller. The dispatcher does so itself for what
// an operator does to tasks, lanes and schedules.
func (g *Guard) Audit(ctx context.Context, action string, attrs ...slog.Attr) {
	head := []slog.Attr{slog.String("action", action), slog.String("by", From(ctx).String())}
	g.options.Logger.LogAttrs(ctx, slog.LevelInfo, "audit", append(head, attrs...)...)
}

// WriteProblem answers a request with an error.
func WriteProblem(w http.ResponseWriter, p *wire.Problem) {
	maps.Copy(w.Header(), p.Headers())
	w.Header().Set("Content-Type", wire.ProblemType)
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // it fails only when the caller has gone
}
