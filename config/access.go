package config

import (
	"crypto/tls"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/weir/weir/config/internal/strict"
	"github.com/weir/weir/dispatcher/metrics"
	"github.com/weir/weir/dispatcher/task"
)

// shortToken is the length below which a token could be guessed over a network.
const shortToken = 16

// loopback reports whether only this machine can reach Listen.
func (f *File) loopback() bool {
	host, _, _ := net.SplitHostPort(f.Listen)
	return isLoopback(host)
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || address.IsLoopback()
}

func (l *loader) checkServer() {
	_, port, err := net.SplitHostPort(l.Listen)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		l.doc.Report(strict.Path{"listen"}, "%.80q is not an address; write it like 127.0.0.1:7700", l.Listen)
	} else if !l.loopback() && len(l.Tokens) == 0 {
		l.doc.Report(strict.Path{"listen"}, "%q is beyond loopback, where anyone could run and cancel tasks; add tokens, or listen on 127.0.0.1", l.Listen)
	}
	if u, err := url.Parse(l.PublicURL); l.PublicURL != "" &&
		(err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "") {
		l.doc.Report(strict.Path{"public_url"}, "write it like https://weir.example, with no login or query")
	} else if l.PublicURL != "" && !isLoopback(u.Hostname()) && len(l.Tokens) == 0 {
		l.warn(strict.Path{"public_url"}, "needs tokens: without them weir refuses a proxy's callers, or takes them for admins if the proxy hides itself")
	}
	l.report(strict.Path{"metrics", "tenants"}, metrics.Options{Tenants: l.Metrics.Tenants}.Validate())
	if (l.TLS.Cert == "") != (l.TLS.Key == "") {
		l.doc.Report(strict.Path{"tls"}, "give both cert and key")
	} else if l.TLS.Cert != "" {
		_, err := tls.LoadX509KeyPair(l.TLS.Cert, l.TLS.Key)
		l.report(strict.Path{"tls"}, err)
	}
}

func (l *loader) checkTokens() {
	seen := map[task.Secret]bool{}
	for i, t := range l.Tokens {
		at := strict.Path{"tokens", strconv.Itoa(i)}
		switch secret := t.Token.Reveal(); {
		case secret == "":
			l.doc.Report(at.With("token"), "is empty")
		case strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }):
			l.doc.Report(at.With("token"), "may hold only visible ASCII characters, with no space or line break")
		case seen[t.Token]:
			l.doc.Report(at.With("token"), "is the same as an earlier one")
		case len(secret) < shortToken && !l.loopback():
			l.warn(at.With("token"), "is short enough to be guessed; make one with `openssl rand -hex 32`")
		}
		seen[t.Token] = true
		switch {
		case t.Role == "":
			l.doc.Report(at.With("role"), "is missing; use admin, viewer or tenant")
		case t.Role == RoleTenant && t.Tenant == "":
			l.doc.Report(at.With("tenant"), "is needed with role: tenant")
		case t.Role != RoleTenant && t.Tenant != "":
			l.doc.Report(at.With("tenant"), "applies only with role: tenant; this token would see every tenant")
		}
	}
}
