package httpapi_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/httpapi"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/task"
)

// BenchmarkSubmit shows what HTTP adds to a submission. The store is in memory, and the tasks do not start.
func BenchmarkSubmit(b *testing.B) {
	log := slog.New(slog.NewTextHandler(io.Discard, nil))
	s := settings()
	s.Lanes["wide"] = dispatcher.LaneOptions{MaxTasks: 1e7, MaxBytes: 1e10}
	d := dispatchertest.Start(b, dispatcher.Options{Logger: log, Settings: s})
	tokens := []access.Token{{Secret: admin, Role: access.Admin}}
	guard, _ := access.New(access.Options{Tokens: func() []access.Token { return tokens }, Logger: log})
	handler, err := httpapi.New(d, httpapi.Options{Guard: guard})
	if err != nil {
		b.Fatal(err)
	}
	request := task.Request{Job: "bulk", Tenant: "acme", Delay: task.Duration(2 * time.Hour), Payload: json.RawMessage(`"` + strings.Repeat("x", 98) + `"`)}
	from64 := func(submit func(context.Context, task.Request) (task.Task, error)) func(*testing.B) {
		return func(b *testing.B) {
			b.SetParallelism(max(1, 64/runtime.GOMAXPROCS(0)))
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if _, err := submit(b.Context(), request); err != nil {
						b.Error(err)
						return
					}
				}
			})
		}
	}
	over := func(handler http.Handler) func(*testing.B) {
		server := httptest.NewServer(handler)
		b.Cleanup(server.Close)
		c, _ := client.New(server.URL, client.Options{Token: admin})
		return from64(c.Submit)
	}
	b.Run("empty-handler", over(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "{}")
	})))
	b.Run("http", over(handler))
	b.Run("go", from64(d.Submit))
}
