package service_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/notifytest"
	"github.com/weir/weir/dispatcher/task"
)

func TestATenantsDeadEndpointIsLeftAloneAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	var refused atomic.Int32
	dead := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		refused.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(dead.Close)
	alive := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(alive.Close)
	s := start(t, newFile(t, `
lanes: {default: {capacity: 4}}
jobs: {hook: {type: http, url: "{hook}", public_only: false}}
tenants: {dead: {params: {hook: "%s"}}, a: {params: {hook: "%s"}}, b: {params: {hook: "%[2]s"}}}
`, dead.URL, alive.URL), quiet(t))

	const each = 100
	var requests []task.Request
	for range each {
		requests = append(requests, task.Request{Job: "hook", Tenant: "dead"}, task.Request{Job: "hook", Tenant: "a"}, task.Request{Job: "hook", Tenant: "b"})
	}
	_, err := s.Dispatcher().SubmitBatch(t.Context(), requests)
	must(t, err)
	s.await("the others are done", func() bool {
		stats, err := s.Dispatcher().Stats(t.Context())
		return err == nil && stats.Totals.Succeeded == 2*each
	})
	if n := refused.Load(); n == 0 || n > each/4 {
		t.Errorf("the dead endpoint got %d requests for %d tasks; want a few probes", n, each)
	}
	if failed := s.tasks(task.Filter{States: []task.State{task.Failed}}); len(failed) > 0 {
		t.Errorf("a task failed: %s", failed[0].Error)
	}
}

func TestSeveralDeadEndpointsOpenNoBreakerOnTheRest(t *testing.T) {
	t.Parallel()
	dead := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(dead.Close)
	alive := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(alive.Close)
	s := start(t, newFile(t, `
jobs: {hook: {type: http, url: "{hook}", public_only: false}}
tenants: {x: {params: {hook: "%s"}}, y: {params: {hook: "%[1]s"}}, a: {params: {hook: "%s"}}}
`, dead.URL, alive.URL), quiet(t))
	for i, tenant := range []string{"x", "y", "a"} {
		_, err := s.Dispatcher().Submit(t.Context(), task.Request{Job: "hook", Tenant: tenant})
		must(t, err)
		s.await(tenant+" has been tried", func() bool { return len(s.tasks(task.Filter{States: []task.State{task.Retrying, task.Succeeded}})) > i })
	}
}

func TestReportInS3IsAttachedOrLinked(t *testing.T) {
	t.Parallel()
	db, s3, mail, chat := newDatabase(t, orders), testserver.NewS3(t), notifytest.NewMail(t), notifytest.NewChat(notify.Webhook)
	client, err := minio.New(s3.Addr(), &minio.Options{Creds: credentials.NewStaticV4(testserver.S3AccessKey, testserver.S3SecretKey, "")})
	must(t, err)
	must(t, client.MakeBucket(t.Context(), "reports", minio.MakeBucketOptions{}))
	smtp, hook := mail.Options(), chat.Serve(t)
	s := start(t, newFile(t, `
files: {url: "s3://reports/weir", endpoint: "http://%s", access_key: %s, secret_key: %s}
sources: {main: {url: "%s"}}
channels:
  mail: {type: mail, host: 127.0.0.1, port: %d, tls: none, from: weir@example.com, username: "%s", password: "%s"}
  hook: {type: webhook, url: "%s", secret: "%s", max_file: 1B}
jobs:
  orders:
    type: report
    source: main
    query: select sum(total) as total from orders where tenant = @tenant
    deliver: [{channel: mail, to: a@acme.example}, {channel: hook}]
`, s3.Addr(), testserver.S3AccessKey, testserver.S3SecretKey, db.url,
		smtp.Port, smtp.Username, smtp.Password.Reveal(), hook.URL.Reveal(), hook.Secret.Reveal()), quiet(t))

	submitted, err := s.Dispatcher().Submit(t.Context(), task.Request{Job: "orders", Tenant: "acme"})
	must(t, err)
	kept := s.output(submitted.ID)
	links := chat.Await(t, 1)[0].Links
	if len(links) != 1 || !strings.Contains(links[0].URL, s3.Addr()) {
		t.Fatalf("the webhook got the links %v", links)
	}
	reply, err := http.Get(links[0].URL)
	must(t, err)
	defer reply.Body.Close()
	linked, err := io.ReadAll(reply.Body)
	must(t, err)
	if got := fmt.Sprint(kept, ", ", plain(mail.Await(t, 1)[0].File), ", ", plain(linked)); got != "total 12.50, total 12.50, total 12.50" {
		t.Errorf("kept, attached and linked: %s", got)
	}
}

func TestDeadDatabasesOfTenantsOpenNoBreakerOnTheRest(t *testing.T) {
	t.Parallel()
	db, stopped := newDatabase(t, orders), testserver.NewPostgres(t)
	stopped.Stop()
	for _, source := range []string{"main", ""} {
		s := start(t, newFile(t, `
sources: {main: {url: "%s"}, east: {url: "%s"}}
jobs: {orders: {type: report, source: "%s", query: select @tenant::text, retry: {backoff: 1h, max_backoff: 1h}}}
tenants: {x: {source: east}, y: {source: "%[2]s"}, z: {source: east}, a: {source: main}}
`, db.url, stopped.URL(), source), quiet(t))
		for i, tenant := range []string{"x", "y", "z", "a"} {
			submitted, err := s.Dispatcher().Submit(t.Context(), task.Request{Job: "orders", Tenant: tenant})
			must(t, err)
			if why, err := s.Dispatcher().Why(t.Context(), submitted.ID); err != nil || why.Reason == task.ReasonBreakerOpen {
				t.Fatalf("with source %q, the first task of %s waits: %s, %v", source, tenant, why.Message, err)
			}
			s.await(tenant+" has been tried", func() bool { return len(s.tasks(task.Filter{States: []task.State{task.Retrying, task.Succeeded}})) > i })
		}
	}
}

func TestTenantsOnOneServerShareItsBreaker(t *testing.T) {
	t.Parallel()
	c := load(t, newFile(t, `
sources: {main: {url: "postgres://db.example/shop"}}
jobs: {orders: {type: report, source: main, query: select @tenant::text}}
tenants: {a: {source: "postgres://a@db.example/a"}, b: {source: "postgres://b@DB.example:5432/b"}, apart: {source: "sqlite:c.db"}}
`))
	if main := c.Settings().Downstreams["main"]; main.PerTenant || len(main.Apart) != 1 || !main.Apart["apart"] {
		t.Errorf("the tenants with a breaker of their own: %+v", main)
	}
}
