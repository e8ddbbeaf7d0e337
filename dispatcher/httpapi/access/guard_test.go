package access_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
)

func newGuard(t *testing.T, o access.Options) *access.Guard {
	t.Helper()
	o.Logger = slog.New(slog.DiscardHandler)
	g, err := access.New(o)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// ask returns the status, the caller's role and the path that a handler behind the guard saw.
func ask(g *access.Guard, call string, headers ...string) string {
	method, target, _ := strings.Cut(call, " ")
	r, w, seen := httptest.NewRequest(method, target, nil), httptest.NewRecorder(), ""
	r.RemoteAddr = "127.0.0.1:50000"
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "From" {
			r.RemoteAddr = value
		} else {
			r.Header.Set(name, value)
		}
	}
	g.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		seen = fmt.Sprintf(" %s %s", access.From(r.Context()).Role, r.URL.Path)
	})).ServeHTTP(w, r)
	return fmt.Sprint(w.Code) + seen
}

func expect(t *testing.T, g *access.Guard, want, call string, headers ...string) {
	t.Helper()
	if got := ask(g, call, headers...); got != want {
		t.Errorf("%s %q: got %q, want %q", call, headers, got, want)
	}
}

func TestWithNoTokensOnlyThisMachineAndItsOwnPagesMayCall(t *testing.T) {
	g := newGuard(t, access.Options{PublicURL: "https://weir.example"})
	const in, local = "200 admin /x", "http://127.0.0.1:7700/x"
	for _, target := range []string{local, "http://localhost/x", "http://[::1]:7700/x"} {
		expect(t, g, in, "POST "+target)
	}
	for _, host := range []string{"other.example", "localhost.other.example", "127.0.0.1.other.example:7700", "weir.example"} {
		expect(t, g, "403", "GET http://"+host+"/x")
	}
	expect(t, g, "403", "GET "+local, "From: 192.0.2.1:50000")
	for _, header := range []string{"X-Forwarded-For: 192.0.2.1", "Forwarded: for=192.0.2.1", "X-Real-IP: 192.0.2.1"} {
		expect(t, g, "403", "GET "+local, header)
	}
	old := httptest.NewRequest(http.MethodGet, local, nil)
	old.RemoteAddr, old.ProtoMinor = "127.0.0.1:50000", 0
	if _, err := g.Identify(old); err == nil || !strings.Contains(err.Error(), "through a proxy") {
		t.Errorf("HTTP/1.0 got %v", err)
	}
	expect(t, g, in, "POST "+local, "Origin: http://127.0.0.1:7700")
	expect(t, g, in, "POST "+local, "Sec-Fetch-Site: same-origin")
	for _, header := range []string{"Origin: https://other.example", "Origin: null", "Origin: http://127.0.0.1:3000",
		"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site"} {
		expect(t, g, "403", "GET "+local, header)
		expect(t, g, "403", "POST "+local, header, "Sec-Fetch-Dest: document")
	}
	expect(t, g, in, "GET "+local, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document")
	expect(t, g, "403", "GET "+local, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: iframe")
}

func TestOnlyAWholeTokenWithASoundRoleLogsIn(t *testing.T) {
	tokens := []access.Token{
		{Secret: "secret", Role: access.Viewer},
		{Secret: "", Role: access.Admin},
		{Secret: "no-tenant", Role: access.Tenant},
		{Secret: "both", Role: access.Admin, Tenant: "acme"},
		{Secret: "root", Role: "root"},
	}
	g := newGuard(t, access.Options{Tokens: func() []access.Token { return tokens }})
	expect(t, g, "200 viewer /", "GET /", "Authorization: bearer secret")
	for _, value := range []string{"", "secret", "Bearer", "Bearer ", "Bearer secre", "Bearer secret2", "Basic secret", "Bearer no-tenant", "Bearer both", "Bearer root"} {
		expect(t, g, "200  /", "GET http://localhost/", "Authorization: "+value)
	}
}

func TestCookieStandsForATokenUntilEitherEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		original := []access.Token{{Secret: "secret", Role: access.Admin}}
		tokens := original
		o := access.Options{Tokens: func() []access.Token { return tokens }, Prefix: "/weir/", PublicURL: "https://app.example/weir"}
		g, w, r := newGuard(t, o), httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/weir/login", nil)
		if _, err := g.SignIn(w, r, "wrong"); !errors.Is(err, wire.ErrUnauthorized) {
			t.Errorf("a wrong token: %v", err)
		}
		if _, err := g.SignIn(w, r, " secret\n"); err != nil {
			t.Fatal(err)
		}
		c, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
		if err != nil || !c.HttpOnly || !c.Secure || c.SameSite != http.SameSiteLaxMode || c.Path != "/weir/" || strings.Contains(c.Value, "secret") {
			t.Fatalf("the cookie is %v: %v", c, err)
		}
		cookie := "Cookie: " + c.Name + "=" + c.Value
		expect(t, newGuard(t, o), "200 admin /x", "POST /weir/x", cookie, "Origin: https://app.example")
		expect(t, g, "403", "POST /weir/x", cookie, "Origin: https://other.example")
		expect(t, g, "200  /x", "GET /weir/x", strings.Replace(cookie, ".", ".9", 1))
		expect(t, g, "200  /x", "GET /weir/x", cookie, "Authorization: Bearer wrong")

		tokens = []access.Token{{Secret: "rotated", Role: access.Admin}}
		expect(t, g, "200  /x", "GET /weir/x", cookie)
		tokens = original
		expect(t, g, "200 admin /x", "GET /weir/x", cookie)
		time.Sleep(7 * 24 * time.Hour)
		expect(t, g, "200  /x", "GET /weir/x", cookie)
	})
}

func TestProgramMountsUnderAPrefixBehindItsOwnLogin(t *testing.T) {
	g := newGuard(t, access.Options{Prefix: "/ops/weir", Login: func(r *http.Request) access.Principal {
		return access.Principal{Role: access.Tenant, Tenant: r.Header.Get("Customer")}
	}})
	expect(t, g, "200 tenant /v1/tasks", "GET /ops/weir/v1/tasks", "Customer: acme")
	expect(t, g, "200  /v1/tasks", "GET http://localhost/ops/weir/v1/tasks")
	expect(t, g, "307", "GET /ops/weir")
	expect(t, g, "404", "GET /v1/tasks", "Customer: acme")
	for _, prefix := range []string{"weir", "//weir", "/a/../b", "/a b"} {
		if _, err := access.New(access.Options{Prefix: prefix}); err == nil {
			t.Errorf("prefix %q was taken", prefix)
		}
	}
}

// There is no dispatcher behind it, so a method that forgot its check would panic.
func TestEveryScopedCallRefusesAStranger(t *testing.T) {
	for method, call := range reflect.ValueOf(access.Scope(nil)).Methods() {
		args := []reflect.Value{reflect.ValueOf(t.Context())}
		for i := 1; i < call.Type().NumIn() && (!call.Type().IsVariadic() || i < call.Type().NumIn()-1); i++ {
			args = append(args, reflect.Zero(call.Type().In(i)))
		}
		results := call.Call(args)
		if err, _ := results[len(results)-1].Interface().(error); !errors.Is(err, wire.ErrUnauthorized) {
			t.Errorf("%s returned %v", method.Name, err)
		}
	}
}
