package outbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/outbox"
)

var (
	postgres *testserver.Postgres
	tables   atomic.Int32
)

func TestMain(m *testing.M) {
	var err error
	if postgres, err = testserver.StartPostgres(); err != nil {
		log.Fatal(err)
	}
	defer postgres.Close()
	m.Run()
}

type rig struct {
	*testing.T
	db    *pgxpool.Pool
	box   *outbox.Outbox
	table string
	d     *dispatcher.Dispatcher
	ran   chan *dispatcher.Run[json.RawMessage]
}

func newRig(t *testing.T, settings dispatcher.Settings) *rig {
	t.Parallel()
	r := &rig{T: t, table: fmt.Sprint("public.outbox_", tables.Add(1)), ran: make(chan *dispatcher.Run[json.RawMessage], 5000)}
	var err error
	r.db, err = pgxpool.New(t.Context(), postgres.URL()+querySeparator()+"application_name="+r.table)
	r.must(err)
	t.Cleanup(r.db.Close)
	r.box, err = outbox.New(outbox.Options{Table: r.table})
	r.must(err)
	r.must(r.box.Create(t.Context(), r.db))
	r.d = dispatchertest.Start(t, dispatcher.Options{Settings: settings})
	r.register("work")
	return r
}

func querySeparator() string {
	if strings.Contains(postgres.URL(), "?") {
		return "&"
	}
	return "?"
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) register(job string) {
	dispatcher.Register(r.d, job, func(_ context.Context, run *dispatcher.Run[json.RawMessage]) error {
		r.ran <- run
		return nil
	}, dispatcher.JobOptions{})
}

func (r *rig) relay(to outbox.Dispatcher) {
	var running sync.WaitGroup
	running.Go(func() {
		outbox.Relay{Outbox: r.box, DB: r.db, Dispatcher: to, Logger: slog.New(slog.DiscardHandler)}.Run(r.Context())
	})
	r.Cleanup(running.Wait)
}

func (r *rig) commit(requests ...task.Request) (last task.ID) {
	r.Helper()
	r.must(pgx.BeginFunc(r.Context(), r.db, func(tx pgx.Tx) (err error) {
		for _, request := range requests {
			last, err = r.box.Submit(r.Context(), tx, request)
			r.must(err)
		}
		return nil
	}))
	return last
}

func (r *rig) next() *dispatcher.Run[json.RawMessage] {
	r.Helper()
	select {
	case run := <-r.ran:
		return run
	case <-time.After(30 * time.Second):
		r.Fatal("no task ran")
		return nil
	}
}

// awaitRows waits until so many rows meet a condition.
func (r *rig) awaitRows(want int, condition string) {
	r.Helper()
	got, deadline := -1, time.Now().Add(30*time.Second)
	for tick := time.Tick(5 * time.Millisecond); got != want; <-tick {
		r.must(r.db.QueryRow(r.Context(), "select count(*) from "+r.table+" where "+condition).Scan(&got))
		if time.Now().After(deadline) {
			r.Fatalf("%d rows have %s, want %d", got, condition, want)
		}
	}
}

func TestTaskExistsExactlyWhenItsTransactionCommits(t *testing.T) {
	r := newRig(t, dispatcher.Settings{})
	r.relay(r.d)
	begin := func(payload string) (pgx.Tx, task.ID) {
		tx, err := r.db.Begin(t.Context())
		r.must(err)
		id, err := r.box.Submit(t.Context(), tx, task.Request{Job: "work", Tenant: "acme", Payload: json.RawMessage(payload)})
		r.must(err)
		return tx, id
	}
	const payload = `{"z":1.10,"a":"<\u0000>"}`
	slow, slowID := begin(payload)
	undone, undoneID := begin(`1`)
	r.must(undone.Rollback(t.Context()))
	if id, run := r.commit(task.Request{Job: "work"}), r.next(); run.ID != id {
		t.Fatalf("%s ran, want the committed %s", run.ID, id)
	}
	r.awaitRows(0, "true")

	committed := time.Now()
	r.must(slow.Commit(t.Context()))
	if run := r.next(); run.ID != slowID || run.Tenant != "acme" || string(run.Payload) != payload {
		t.Errorf("ran %s for %s with %s", run.ID, run.Tenant, run.Payload)
	}
	if took := time.Since(committed); took > 3*time.Second {
		t.Errorf("it took %s, so a sweep found it and not a notification", took)
	}
	if _, err := r.d.Get(t.Context(), undoneID); !errors.Is(err, task.ErrNotFound) {
		t.Errorf("the rolled-back task gives %v", err)
	}
}

// forgetful loses its first replies, as a relay does that dies before it deletes its rows.
type forgetful struct {
	*dispatcher.Dispatcher
	calls atomic.Int32
}

func (f *forgetful) SubmitBatch(ctx context.Context, requests []task.Request) ([]task.Outcome, error) {
	outcomes, err := f.Dispatcher.SubmitBatch(ctx, requests)
	if f.calls.Add(1) > 4 {
		return outcomes, err
	}
	for _, outcome := range outcomes {
		_, _ = f.Wait(ctx, outcome.Task.ID) // so that it has left the short history when it is sent again
	}
	return nil, task.ErrUnavailable
}

func TestEachRowRunsOnceWithSeveralFailingRelays(t *testing.T) {
	r := newRig(t, dispatcher.Settings{History: task.HistoryOptions{Max: 10}})
	requests := make([]task.Request, 1200)
	for i := range requests {
		requests[i].Job = "work"
	}
	r.commit(requests...)
	flaky := &forgetful{Dispatcher: r.d}
	for range 3 {
		r.relay(flaky)
	}
	r.awaitRows(0, "true")
	// The last task has the lowest priority, so any repeat runs before it.
	r.commit(task.Request{Job: "work", Priority: task.Low})
	seen := map[task.ID]bool{}
	for range len(requests) + 1 {
		id := r.next().ID
		if seen[id] {
			t.Fatalf("%s ran twice", id)
		}
		seen[id] = true
	}
}

func TestRefusedRowsWaitAndBlockNothing(t *testing.T) {
	r := newRig(t, dispatcher.Settings{})
	early := r.commit(task.Request{Job: "later"})
	_, err := r.db.Exec(t.Context(), `insert into `+r.table+` (request) values ('{"jbo":"work"}'), ('[]'),
		(json_build_object('job', 'work', 'payload', repeat('x', 6000000))), ('{"job":"work","tenant":"plain-sql"}')`)
	r.must(err)
	r.relay(r.d)
	if run := r.next(); run.Tenant != "plain-sql" {
		t.Fatalf("the task of %q ran", run.Tenant)
	}
	r.awaitRows(4, "error is not null")
	r.register("later")
	if run := r.next(); run.ID != early {
		t.Errorf("%s ran, want %s", run.ID, early)
	}
	r.awaitRows(3, "true")
}

func TestRowOutlastsAFullLane(t *testing.T) {
	r := newRig(t, dispatcher.Settings{Lanes: map[string]task.LaneOptions{"default": {MaxDepth: 1, MaxTasks: 1}}})
	blocker, err := r.d.Submit(t.Context(), task.Request{Job: "work", Delay: task.Duration(time.Minute)})
	r.must(err)
	id := r.commit(task.Request{Job: "work"})
	r.relay(r.d)
	r.awaitRows(1, "refusals = 1")
	_, err = r.d.Cancel(t.Context(), blocker.ID)
	r.must(err)
	if run := r.next(); run.ID != id {
		t.Errorf("%s ran, want %s", run.ID, id)
	}
}

func TestRelayReconnects(t *testing.T) {
	r := newRig(t, dispatcher.Settings{})
	r.relay(r.d)
	r.commit(task.Request{Job: "work"})
	r.next()
	_, err := r.db.Exec(t.Context(), `select pg_terminate_backend(pid, 5000) from pg_stat_activity where application_name = $1 and pid <> pg_backend_pid()`, r.table)
	r.must(err)
	r.db.Reset()
	if id, run := r.commit(task.Request{Job: "work"}), r.next(); run.ID != id {
		t.Errorf("%s ran, want %s", run.ID, id)
	}
}

func TestBadRequestLeavesTheTransactionUsable(t *testing.T) {
	r := newRig(t, dispatcher.Settings{})
	r.must(pgx.BeginFunc(t.Context(), r.db, func(tx pgx.Tx) error {
		for _, bad := range []task.Request{{}, {Job: "work", Payload: json.RawMessage("{")}, {Job: "work", Delay: 1, RunAt: time.Now()},
			{Job: "work", Payload: json.RawMessage("\"\xff\"")}} {
			if _, err := r.box.Submit(t.Context(), tx, bad); !errors.Is(err, task.ErrInvalid) {
				t.Errorf("%+v gives %v", bad, err)
			}
		}
		return nil
	}))
	if _, err := outbox.New(outbox.Options{Table: "a; drop table b"}); err == nil {
		t.Error("a statement was taken for a table's name")
	}
}

// lineWriter hands over each line of a log.
type lineWriter chan string

func (w lineWriter) Write(p []byte) (int, error) {
	select {
	case w <- string(p):
	default:
	}
	return len(p), nil
}

func TestWrongPasswordSaysWhatToDo(t *testing.T) {
	r, server := newRig(t, dispatcher.Settings{}), testserver.NewPostgres(t)
	r.must(os.WriteFile(filepath.Join(server.Dir(), "data", "pg_hba.conf"), []byte("host all all all scram-sha-256\n"), 0o600))
	server.Stop()
	r.must(server.Start())
	db, err := pgxpool.New(t.Context(), strings.Replace(server.URL(), "@", ":sesame@", 1))
	r.must(err)
	defer db.Close()
	ctx, cancel := context.WithCancel(t.Context())
	var relay sync.WaitGroup
	defer relay.Wait()
	defer cancel()
	lines := make(lineWriter, 1)
	relay.Go(func() {
		outbox.Relay{Outbox: r.box, DB: db, Dispatcher: r.d, Logger: slog.New(slog.NewTextHandler(lines, nil))}.Run(ctx)
	})
	if line := <-lines; !strings.Contains(line, `error="the user name or password for PostgreSQL`) || strings.Contains(line, "sesame") {
		t.Errorf("it logged %s", line)
	}
}
