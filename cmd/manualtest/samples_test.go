package manualtest

import (
	"context"
	"errors"
	"log"
	"net/http"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"

	"github.com/weir/weir/config"
	"github.com/weir/weir/config/service"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/dashboard"
	"github.com/weir/weir/dispatcher/forecast"
	"github.com/weir/weir/dispatcher/httpapi"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/metrics"
	"github.com/weir/weir/dispatcher/metrics/tracing"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/channel"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/outbox"
)

// The samples that are fragments, each with what its page takes for granted. They are compiled and not run.

// docs/alerts.md
//
//nolint:errcheck // Run ends only with its context
var _ = func(ctx context.Context, d *dispatcher.Dispatcher, url string) error {
	slack, err := channel.New(notify.Options{Type: notify.Slack, URL: task.Secret(url)})
	if err != nil {
		return err
	}
	monitor, err := alert.New(d, alert.Options{Channels: map[string]notify.Sender{"oncall": slack}, To: []string{"oncall"}})
	if err != nil {
		return err
	}
	go monitor.Run(ctx)

	monitor.Raise(alert.Condition{Key: "licence", Summary: "the licence ends in 7 days"})
	monitor.Clear("licence")
	return nil
}

// docs/configuration.md
var _ = func(ctx context.Context, sendInvoice func(context.Context, *dispatcher.Run[string]) error) error {
	cfg, err := config.Load("weir.yaml")
	if err != nil {
		return err
	}
	svc, err := service.New(cfg, service.Options{
		Register: func(d *dispatcher.Dispatcher) error {
			dispatcher.Register(d, "invoice", sendInvoice, dispatcher.JobOptions{})
			return nil
		},
	})
	if err != nil {
		return err
	}
	return svc.Run(ctx)
}

// docs/dashboard.md
//
//nolint:errcheck // Run ends only with its context
var _ = func(ctx context.Context, d *dispatcher.Dispatcher, mux *http.ServeMux, whoIsThis func(*http.Request) access.Principal) error {
	guard, err := access.New(access.Options{Prefix: "/weir", Login: whoIsThis}) // your own login
	if err != nil {
		return err
	}
	pages := dashboard.New(d, dashboard.Options{Guard: guard})
	go pages.Run(ctx) // samples the charts
	handler, err := httpapi.New(d, httpapi.Options{Guard: guard, Pages: pages})
	if err != nil {
		return err
	}
	mux.Handle("/weir/", handler)
	return nil
}

// docs/http.md
var _ = func(ctx context.Context) error {
	c, err := client.New("https://weir.example", client.Options{Token: task.Secret(os.Getenv("WEIR_TOKEN"))})
	if err != nil {
		return err
	}
	t, err := c.Submit(ctx, task.Request{Job: "invoice", Tenant: "acme"})
	if errors.Is(err, task.ErrFull) {
		log.Printf("task %s was rejected, and can be retried", t.ID)
	}
	return err
}

// docs/http.md
var _ = func(d *dispatcher.Dispatcher, mux *http.ServeMux, currentUser func(*http.Request) (struct{ Email, Company string }, bool)) error {
	guard, err := access.New(access.Options{Prefix: "/weir", Login: func(r *http.Request) access.Principal {
		user, ok := currentUser(r)
		if !ok {
			return access.Principal{}
		}
		return access.Principal{Name: user.Email, Role: access.Tenant, Tenant: user.Company}
	}})
	if err != nil {
		return err
	}
	api, err := httpapi.New(d, httpapi.Options{Guard: guard})
	if err != nil {
		return err
	}
	mux.Handle("/weir/", api)
	return nil
}

// docs/jobs.md
var _ = func(ctx context.Context, pool *pgxpool.Pool) error {
	box, err := outbox.New(outbox.Options{})
	if err != nil {
		return err
	}
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		// ... your own writes ...
		_, err := box.Submit(ctx, tx, task.Request{Job: "invoice", Tenant: "acme"})
		return err
	})
	return err
}

// docs/metrics.md
var _ = func(d *dispatcher.Dispatcher) error {
	collector, err := metrics.New(d, metrics.Options{})
	if err != nil {
		return err
	}
	prometheus.MustRegister(collector) // or serve collector.Handler()
	return nil
}

// docs/metrics.md
var _ = func(ctx context.Context, store store.Store) error {
	spans := tracing.New(otel.GetTracerProvider())
	d, err := dispatcher.New(dispatcher.Options{Store: store, Trace: spans.Trace, Middleware: []dispatcher.Middleware{spans.Middleware}})
	if err != nil {
		return err
	}
	return d.Run(ctx)
}

// docs/forecast.md
var _ = func(ctx context.Context, d *dispatcher.Dispatcher) (*forecast.Forecast, error) {
	f, err := forecast.New(d).Forecast(ctx, forecast.Options{Capacity: map[string]int{"core": 8}})
	return f, err
}
