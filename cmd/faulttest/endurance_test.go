package faulttest

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/dispatcher/task"
)

var (
	endure = flag.Duration("endure", 0, "keep up mixed load for this long, and require that nothing grows")
	round  = flag.Duration("round", 500*time.Millisecond, "the time from one round of mixed load to the next")
)

// uncompressed keeps the measuring out of the measurement. For a gzipped scrape the
// server pools a compressor of 800 KiB for each core, and the collector drops them at odd moments.
var uncompressed = &http.Client{Transport: &http.Transport{DisableCompression: true}}

const mixedConfig = `%s
history: {max: %d}
sources:
  main: {url: "sqlite:shop.db"}
channels:
  oncall: {type: webhook, url: "%[3]s/ok"}
  tenants: {type: webhook, url: "%[3]s/ok"}
jobs:
  call: {type: http, url: "%[3]s/ok"}
  flaky: {type: http, url: "%[3]s/flaky", retry: {attempts: 3, backoff: 100ms}}
  refused: {type: http, url: "%[3]s/refused"}
  talk: {type: command, shell: "echo one; echo two >&2"}
  report:
    type: report
    source: main
    query: select @tenant as tenant, 1 as total
    notify: {channel: tenants}
  flow:
    type: workflow
    steps: [{job: call}, {job: flaky, after: call}]
tenants: {acme: {}, globex: {}}
schedules:
  pulse: {job: call, tenants: all, every: 1s}
  reports: {job: report, tenants: all, every: 10s}
`

// TestMixedLoadLevelsOff takes seconds by default, which shows that the load
// runs and history is trimmed. Growth is judged only under -endure.
func TestMixedLoadLevelsOff(t *testing.T) {
	eachDurableStore(t, func(t *testing.T, store string) {
		length, kept := 3*time.Second, 20
		if *endure > 0 {
			length, kept = *endure, 1000
		}
		s := newServer(t, mixedConfig, store, kept, mixedDownstream(t))
		check(t, os.WriteFile(filepath.Join(filepath.Dir(s.config), "shop.db"), nil, 0o600))
		gauges := append(processGauges(s), storeGauge(s, store))

		var rounds int
		for began, tick := time.Now(), time.Tick(*round); time.Since(began) < length || rounds < windows; <-tick {
			s.mixedRound(rounds)
			for _, g := range gauges {
				g.samples = append(g.samples, g.read())
			}
			if rounds++; rounds%240 == 0 {
				for _, g := range gauges {
					t.Logf("%s so far: %.0f", g.name, g.floors())
				}
			}
		}
		made, held := s.metric("weir_tasks_received_total"), 0
		for _, group := range must(s.Summarize(t.Context(), task.Filter{}, task.ByState))(t) {
			held += group.Count
		}
		if float64(held) >= made {
			t.Errorf("%d of %.0f tasks are still held; want history trimmed", held, made)
		}
		t.Logf("%.0f tasks, %d tenants, %d held at the end", made, rounds, held)
		for _, g := range gauges {
			g.judge(t)
		}
	})
}

func mixedDownstream(t *testing.T) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/refused":
			w.WriteHeader(http.StatusBadRequest)
		case r.URL.Path == "/flaky" && r.Header.Get("Weir-Attempt") == "1":
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// mixedRound does a little of everything, for a tenant that is never seen again.
func (s *server) mixedRound(n int) {
	t, tenant := s.t, fmt.Sprint("tenant-", n)
	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	events := must(s.Watch(ctx, task.Filter{Tenants: []string{tenant}}))(t)
	payload := json.RawMessage(strconv.Quote(strings.Repeat("x", 500)))
	requests := []task.Request{
		// An idempotency key is held for a day whatever becomes of its task, so these come round again.
		{Job: "call", Tenant: "acme", IdempotencyKey: fmt.Sprint(n % 200)},
		{Job: "call", Tenant: tenant, Delay: task.Duration(time.Hour)},
		{Job: "talk", Tenant: tenant},
		{Job: "call", Tenant: tenant, UniqueKey: tenant, Payload: payload},
		{Job: "call", Tenant: tenant, Delay: task.Duration(time.Second), Payload: payload},
		{Job: "flow", Tenant: tenant},
		{Job: "refused", Tenant: tenant},
	}
	if n%10 == 0 {
		requests = append(requests, task.Request{Job: "report", Tenant: tenant})
	}
	outcomes := must(s.SubmitBatch(ctx, requests))(t)
	for _, outcome := range outcomes {
		check(t, outcome.Err)
	}
	must(s.Cancel(ctx, outcomes[1].Task.ID))(t)
	for event, err := range events {
		check(t, err)
		if event.Job == "talk" && event.State == task.Succeeded {
			break
		}
	}
	if n%10 == 0 {
		must(s.List(ctx, task.Query{Bodies: true}))(t)
		s.fetch("/")
	}
}

func (s *server) fetch(path string) string {
	response, err := uncompressed.Get("http://" + s.address + path)
	check(s.t, err)
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body))(s.t))
}

func (s *server) metric(name string) float64 {
	return figure(s.t, s.fetch("/metrics"), "\n"+name+" ")
}

// figure returns the number that follows a label.
func figure(t *testing.T, text, label string) float64 {
	found := regexp.MustCompile(regexp.QuoteMeta(label) + `(\S+)`).FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("no %q in %s", label, text)
	}
	return must(strconv.ParseFloat(found[1], 64))(t)
}

// gauge is something that must not keep growing.
type gauge struct {
	name string
	read func() float64
	// noise is the rise that means nothing.
	noise   float64
	samples []float64
}

func processGauges(s *server) []*gauge {
	var scrape string
	return []*gauge{
		{name: "heap, KiB", noise: 512, read: func() float64 {
			scrape = s.fetch("/metrics")
			return figure(s.t, scrape, "\ngo_memstats_heap_alloc_bytes ") / 1024
		}},
		{name: "goroutines", noise: 5, read: func() float64 { return figure(s.t, scrape, "\ngo_goroutines ") }},
		{name: "open files", noise: 5, read: func() float64 { return figure(s.t, scrape, "\nprocess_open_fds ") }},
	}
}

func storeGauge(s *server, store string) *gauge {
	if store == "" {
		return &gauge{name: "store.db and its log, KiB", noise: 256, read: func() (size float64) {
			for _, name := range must(filepath.Glob(filepath.Join(filepath.Dir(s.config), "weir-data", "store.db*")))(s.t) {
				size += float64(must(os.Stat(name))(s.t).Size())
			}
			return size / 1024
		}}
	}
	client := redis.NewClient(must(redis.ParseURL(strings.TrimPrefix(store, "store: ")))(s.t))
	s.t.Cleanup(func() { client.Close() })
	return &gauge{name: "Redis memory, KiB", noise: 256, read: func() float64 {
		return figure(s.t, must(client.Info(s.t.Context(), "memory").Result())(s.t), "used_memory:") / 1024
	}}
}

const windows = 6

// floors returns the lowest sample in each part of the run. A leak lifts the
// floor, which garbage and work in progress do not.
func (g *gauge) floors() (floors [windows]float64) {
	for i := range floors {
		floors[i] = slices.Min(g.samples[i*len(g.samples)/windows : (i+1)*len(g.samples)/windows])
	}
	return floors
}

func (g *gauge) judge(t *testing.T) {
	floors := g.floors()
	t.Logf("%s: %.0f", g.name, floors)
	if early, late := floors[2], floors[windows-1]; *endure > 0 && late > early+g.noise {
		t.Errorf("%s rose from %.0f to %.0f in the second half of the run", g.name, early, late)
	}
}
