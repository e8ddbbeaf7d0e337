package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// api is what the dispatcher and its HTTP client have in common.
type api interface {
	SubmitBatch(context.Context, []task.Request) ([]task.Outcome, error)
	All(context.Context, task.Query) iter.Seq2[task.Task, error]
	List(context.Context, task.Query) (task.Page, error)
	Summarize(context.Context, task.Filter, ...task.Dimension) ([]task.Group, error)
	Apply(context.Context, task.Bulk) (task.BulkResult, error)
	Watch(context.Context, task.Filter) (iter.Seq2[task.Task, error], error)
	Export(context.Context, io.Writer) error
	Stats(context.Context) (task.Stats, error)
	RunSchedule(context.Context, string, task.Trigger) (task.Triggered, error)
}

// feature is something to time at a usual size, and at ten times that.
type feature struct {
	name string
	// size is the usual one, and of says what it counts.
	size int
	of   string
	// flat says that the work does not grow with the size, and reading that it changes nothing.
	flat, reading bool

	// How the site differs from the usual one.
	listsTenants, fsync bool
	roundTrip           time.Duration
	jobs                func(size int) string

	// prepare is not timed.
	prepare action
	// The ways to do it. call serves Go, a follower and HTTP; native, the first two; local, the first.
	call, native, local, http, cli, page action
}

// action is a step on a site, whose Size says how much to do.
type action func(*site) error

func features() []feature {
	key := func(r *task.Request, n int) {
		r.UniqueKey, r.IdempotencyKey = strconv.Itoa(n/2), strconv.Itoa(n/2)
		r.Tenant = tenantName(n / 2 % tenants)
	}
	large := encode(payload{Text: strings.Repeat("x", 64<<10)})
	manyJobs := func(n int) (yaml string) {
		for i := range n {
			yaml += fmt.Sprintf("  job-%d: {}\n", i)
		}
		return yaml
	}
	all := []feature{
		running(feature{name: "plain", size: 2000, of: "tasks"}, each("plain", nil), 1),
		running(feature{name: "keys", size: 2000, of: "tasks, each sent twice"}, scaled(2, each("plain", key)), 1),
		running(feature{name: "dependencies", size: 2000, of: "tasks after one"}, dependents, 1),
		running(feature{name: "fan-out", size: 2000, of: "children"}, one("parent"), 1),
		running(feature{name: "limits", size: 1000, of: "tasks"}, each("limited", nil), 1),
		running(feature{name: "rates", size: 2000, of: "tasks"}, each("paced", nil), 1),
		running(feature{name: "retries", size: 1000, of: "tasks of 3 attempts"}, each("flaky", nil), 1),
		running(feature{name: "progress-logs", size: 1000, of: "tasks of 10 lines"}, each("chatty", nil), 1),
		running(feature{name: "payload-64k", size: 100, of: "tasks"}, each("plain", func(r *task.Request, _ int) { r.Payload = large }), 1),
		running(feature{name: "round-trip-1ms", size: 2000, of: "tasks", roundTrip: time.Millisecond}, each("plain", nil), 1),
		running(feature{name: "fsync-always", size: 2000, of: "tasks", fsync: true}, each("plain", nil), 1),
		running(feature{name: "many-jobs", size: 50, of: "jobs of 40 tasks", jobs: manyJobs},
			scaled(40, each("", func(r *task.Request, n int) { r.Job = fmt.Sprint("job-", n/40) })), 40),
		{name: "many-tenants", size: 10_000, of: "tenants, a task each", listsTenants: true,
			call: then(runSchedule, succeeded), cli: then(runs("schedules", "run", "daily", "--all"), succeeded)},
		{name: "events", size: 1000, of: "tasks", call: watch},

		reading(feature{name: "status", flat: true, call: stats, cli: prints("default", "status"), page: shows("/", "default")}),
		reading(feature{name: "list-page", flat: true, call: lists(task.Filter{}, 100), cli: prints("held", "tasks", "list"), page: shows("/tasks", "held")}),
		reading(feature{name: "list-all", call: listAll, cli: prints("held", "tasks", "list", "-o", "json")}),
		reading(feature{name: "search", call: lists(task.Filter{Text: "needle"}, 1),
			cli: prints("held", "tasks", "list", "-q", "needle"), page: shows("/tasks?q=needle", "held")}),
		reading(feature{name: "summary", call: summarize, cli: prints("tenant-", "tasks", "list", "--group-by", "tenant"), page: shows("/tenants", "tenant-")}),
		reading(feature{name: "metrics", flat: true, http: shows("/metrics", "weir_")}),
		reading(feature{name: "system", flat: true, page: shows("/system", "leader")}),
		reading(feature{name: "export", call: export, cli: runs("export", "backup")}),
		{name: "restore", size: 5000, of: "waiting tasks", prepare: then(backlogged, export), local: restore, cli: restoreByCommand},
		{name: "bulk-cancel", size: 5000, of: "waiting tasks", prepare: backlogged,
			call: then(cancelAll, cancelled), cli: then(runs("tasks", "cancel", "--job", "held", "--yes"), cancelled)},

		{name: "reload", size: 10_000, of: "tenants", listsTenants: true,
			local: reloading(func(s *site) error { return s.leader.Reload(s.ctx) }), http: reloading(reloadRemotely), cli: reloading(runs("reload"))},
		{name: "schedules", size: 10_000, of: "tenants", listsTenants: true, reading: true, flat: true,
			http: shows("/v1/schedules", "daily"), cli: prints("daily", "schedules", "list"), page: shows("/schedules", "daily")},
		{name: "forecast", size: 2000, of: "tenants", listsTenants: true, native: foresee,
			http: shows("/v1/forecast?duration=30s", "default"), cli: prints("default", "forecast", "-c", "leader.yaml", "--duration", "30s"), page: upcoming},
	}
	for _, format := range []string{"csv", "xlsx", "html", "json"} {
		all = append(all, running(feature{name: "report-" + format, size: 5000, of: "rows", jobs: reportJob(format)}, one("report"), 0))
	}
	return all
}

func reportJob(format string) func(int) string {
	const query = "with recursive r(i) as (select 1 union all select i + 1 from r where i < @n) select i, 'row ' || i as name, i * 1.5 as total from r"
	return func(int) string {
		return fmt.Sprintf("  report: {type: report, source: main, shared: true, format: %s, query: %q}\n", format, query)
	}
}

// load makes the requests of a feature.
type load func(s *site, size int) ([]task.Request, error)

func encode[T payload | task.Request](v T) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err) // both types always encode
	}
	return text
}

// each is a task of a job for each unit of size, changed by amend.
func each(job string, amend func(r *task.Request, n int)) load {
	return func(_ *site, size int) ([]task.Request, error) {
		requests := make([]task.Request, size)
		for n := range requests {
			requests[n] = task.Request{Job: job, Tenant: tenantName(n % tenants), Payload: encode(numbered(n))}
			if amend != nil {
				amend(&requests[n], n)
			}
		}
		return requests, nil
	}
}

func scaled(times int, l load) load {
	return func(s *site, size int) ([]task.Request, error) { return l(s, times*size) }
}

// one is a single task, whose payload holds the size.
func one(job string) load {
	return func(_ *site, size int) ([]task.Request, error) {
		return []task.Request{{Job: job, Payload: encode(payload{N: size})}}, nil
	}
}

func dependents(s *site, size int) ([]task.Request, error) {
	gate, err := s.near.Submit(s.ctx, task.Request{Job: "held"})
	if err != nil {
		return nil, err
	}
	return each("plain", func(r *task.Request, _ int) { r.After = []task.ID{gate.ID} })(s, size)
}

// running makes a feature of submitting a load and running it. At least perUnit
// tasks must succeed for each unit of size.
func running(f feature, l load, perUnit int) feature {
	f.prepare = func(s *site) (err error) {
		if s.requests, err = l(s, s.Size); err != nil || s.Via != viaCLI {
			return err
		}
		var lines []byte
		for _, r := range s.requests {
			lines = append(append(lines, encode(r)...), '\n')
		}
		return s.write("tasks.jsonl", lines)
	}
	finish := func(s *site) error {
		if err := s.near.Resume(s.ctx, task.ScopeJob, "held"); err != nil {
			return err
		}
		return s.drained(max(1, perUnit*s.Size))
	}
	f.call = then(func(s *site) error { return s.submit(s.requests) }, finish)
	f.cli = then(runs("submit", "--file", "tasks.jsonl"), finish)
	return f
}

// reading makes a feature of a question about a backlog.
func reading(f feature) feature {
	f.size, f.of, f.prepare, f.reading = 5000, "waiting tasks", backlogged, true
	return f
}

func then(first, second action) action {
	return func(s *site) error {
		if err := first(s); err != nil {
			return err
		}
		return second(s)
	}
}

func runs(args ...string) action { return prints("", args...) }

func prints(text string, args ...string) action {
	return expecting(text, func(s *site) ([]byte, error) { return s.command(args...) })
}

func shows(path, text string) action {
	return expecting(text, func(s *site) ([]byte, error) { return s.get(path) })
}

func expecting(text string, fetch func(*site) ([]byte, error)) action {
	return func(s *site) error {
		out, err := fetch(s)
		if err == nil && !bytes.Contains(bytes.ToLower(out), []byte(text)) {
			return fmt.Errorf("the answer lacks %q: %.300s", text, out)
		}
		return err
	}
}
