package service_test

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/config/service"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
)

// listening is a running service with its server.
type listening struct {
	running
	url string
	web *http.Client
}

func listen(t *testing.T, path string, o service.Options) listening {
	t.Helper()
	s := build(t, path, o)
	url, err := s.Listen(service.HTTPOptions{Version: "1.2.3"})
	must(t, err)
	return listening{launch(t, s).ready(), url, &http.Client{Transport: &http.Transport{}}}
}

func (l listening) as(token task.Secret) *client.Client {
	c, err := client.New(l.url, client.Options{Token: token, HTTP: l.web})
	must(l.t, err)
	return c
}

// fetch returns the status and the body, with a space between.
func (l listening) fetch(path string) string {
	l.t.Helper()
	response, err := l.web.Get(l.url + path)
	must(l.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(l.t, err)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func (l listening) expect(path, status, part string) {
	l.t.Helper()
	if got := l.fetch(path); !strings.HasPrefix(got, status) || !strings.Contains(got, part) {
		l.t.Errorf("%s: want %s and %s, got %.500s", path, status, part, got)
	}
}

func runToEnd(t *testing.T, c *client.Client, request task.Request) task.Task {
	t.Helper()
	submitted, err := c.Submit(t.Context(), request)
	must(t, err)
	ended, err := c.Wait(t.Context(), submitted.ID)
	must(t, err)
	return ended
}

func TestReportIsDownloadedOnlyThroughItsOwnTask(t *testing.T) {
	t.Parallel()
	o := quiet(t)
	o.Register = func(d *dispatcher.Dispatcher) error {
		dispatcher.Register(d, "echo", func(_ context.Context, run *dispatcher.Run[json.RawMessage]) error {
			return run.SetResult(run.Payload)
		}, dispatcher.JobOptions{TenantSubmit: true})
		return nil
	}
	s := listen(t, newFile(t, `
listen: 127.0.0.1:0
sources: {main: {url: "%s"}}
jobs: {total: {type: report, source: main, tenant_submit: true, query: select sum(total) as total from orders where tenant = @tenant}}
tokens: [{token: a, role: tenant, tenant: acme}, {token: b, role: tenant, tenant: "007"}]
`, newDatabase(t, orders).url), o)

	report := runToEnd(t, s.as("a"), task.Request{Job: "total"})
	file, err := s.as("a").Output(t.Context(), report.ID)
	must(t, err)
	defer file.Close()
	data, err := io.ReadAll(file)
	must(t, err)
	if plain(data) != "total 12.50" || filepath.Ext(file.Name) != ".csv" || !strings.HasPrefix(file.ContentType, "text/csv") || file.Size != int64(len(data)) {
		t.Errorf("got %+v with %q", file, data)
	}
	copied := runToEnd(t, s.as("b"), task.Request{Job: "echo", Payload: report.Result})
	for _, id := range []task.ID{report.ID, copied.ID} {
		if _, err := s.as("b").Output(t.Context(), id); !errors.Is(err, task.ErrNotFound) {
			t.Errorf("another tenant's download: %v", err)
		}
	}
}

func TestTokensFollowAReload(t *testing.T) {
	t.Parallel()
	const file = "listen: 127.0.0.1:0\ntokens: [{token: %s, role: admin}]\n"
	path := newFile(t, "listen: 127.0.0.1:0")
	s := listen(t, path, quiet(t))
	s.expect("/metrics", "200", "weir_config_last_reload_successful 1")
	write(t, path, "lanes: 7")
	if _, err := s.as("").Reload(t.Context()); !errors.Is(err, task.ErrInvalid) || !strings.Contains(err.Error(), "weir.yaml:1:") {
		t.Errorf("a bad reload: %v", err)
	}
	s.expect("/metrics", "200", "weir_config_last_reload_successful 0")

	var old task.Secret
	for _, token := range []task.Secret{"first", "second"} {
		write(t, path, fmt.Sprintf(file, token.Reveal()))
		must(t, s.Reload(t.Context()))
		if _, err := s.as(old).Stats(t.Context()); !errors.Is(err, client.ErrUnauthorized) {
			t.Errorf("the token before %s: %v", token.Reveal(), err)
		}
		if system, err := s.as(token).System(t.Context()); err != nil || system.Version != "1.2.3" || !system.Config.OK {
			t.Errorf("got %+v, %v", system, err)
		}
		old = token
	}
	s.expect("/metrics", "401", "token")
	s.expect("/readyz", "200", "leader")
	s.expect("/download/a/b/c/d.csv", "403", "This link is not valid")
}

func TestListedTenantsGetSeries(t *testing.T) {
	t.Parallel()
	s := listen(t, newFile(t, "listen: 127.0.0.1:0\nmetrics: {tenants: [007]}"), quiet(t))
	s.expect("/metrics", "200", `weir_tenant_tasks_waiting{tenant="007"} 0`)
}

func TestPathOfThePublicURLMayBeKeptOrStripped(t *testing.T) {
	t.Parallel()
	s := listen(t, newFile(t, "listen: 127.0.0.1:0\npublic_url: https://app.example/ops/weir/"), quiet(t))
	for _, prefix := range []string{"", "/ops/weir"} {
		s.expect(prefix+"/openapi.json", "200", `"servers":[{"url":"/ops/weir"}]`)
		s.expect(prefix+"/v1/tenants/a%2Fb", "404", `a/b\" is not listed`)
		s.expect(prefix+"/download/a/b/c/d.csv", "403", "This link is not valid")
	}
}

func TestPortInUseIsOneSentence(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	path := newFile(t, "listen: %s", other.Listener.Addr())
	_, err := build(t, path, quiet(t)).Listen(service.HTTPOptions{})
	want := fmt.Sprintf("%s is already in use; stop the program that has it, or set another address with listen in %s", other.Listener.Addr(), path)
	if fmt.Sprint(err) != want {
		t.Errorf("got %v", err)
	}
}

func TestCloseWithoutRunFreesThePort(t *testing.T) {
	t.Parallel()
	port, err := testserver.FreePort()
	must(t, err)
	path := newFile(t, "listen: 127.0.0.1:%d", port)
	first := build(t, path, quiet(t))
	_, err = first.Listen(service.HTTPOptions{})
	must(t, err)
	must(t, first.Close())
	listen(t, path, quiet(t)).expect("/readyz", "200", "leader")
}

func TestTheServerHasTheDashboard(t *testing.T) {
	t.Parallel()
	l := listen(t, newFile(t, "listen: 127.0.0.1:0\n"), quiet(t))
	l.expect("/", "200", "Nothing is late")
	l.expect("/system", "200", "1.2.3")
	l.expect("/system", "200", "system/reload")
}

func TestServesTLS(t *testing.T) {
	t.Parallel()
	// This server only lends its certificate, and a client that trusts it.
	lender := httptest.NewTLSServer(http.NotFoundHandler())
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	path := newFile(t, "listen: 127.0.0.1:0\ntls: {cert: cert.pem, key: key.pem}")
	write(t, filepath.Join(filepath.Dir(path), "cert.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	write(t, filepath.Join(filepath.Dir(path), "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	s := listen(t, path, quiet(t))
	if s.web = lender.Client(); !strings.HasPrefix(s.url, "https://") {
		t.Errorf("it serves %s", s.url)
	}
	s.expect("/v1/stats", "200", "lanes")
}

func TestServerAnswersWhileTheDispatcherDrains(t *testing.T) {
	t.Parallel()
	o, began, release := quiet(t), make(chan struct{}), make(chan struct{})
	o.Register = func(d *dispatcher.Dispatcher) error {
		dispatcher.Register(d, "hold", func(context.Context, *dispatcher.Run[struct{}]) error {
			close(began)
			<-release
			return nil
		}, dispatcher.JobOptions{})
		return nil
	}
	s := listen(t, newFile(t, "listen: 127.0.0.1:0"), o)
	held, err := s.as("").Submit(t.Context(), task.Request{Job: "hold"})
	must(t, err)
	events, err := s.as("").Watch(t.Context(), task.Filter{})
	must(t, err)
	<-began
	go s.stop()
	s.await("it is no longer ready", func() bool { return strings.HasPrefix(s.fetch("/readyz"), "503") })
	s.expect("/healthz", "200", "ok")
	s.expect("/v1/tasks/"+held.ID.String(), "200", `"state":"running"`)

	close(release)
	for _, err = range events {
		continue
	}
	if !errors.Is(err, task.ErrStopped) && !errors.Is(err, task.ErrCutOff) {
		t.Errorf("the stream ended with %v", err)
	}
	s.stop()
	if _, err := s.as("").Stats(t.Context()); !errors.Is(err, task.ErrUnavailable) {
		t.Errorf("after the stop: %v", err)
	}
}
