package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
)

func TestErrorsAreClassedBySQLState(t *testing.T) {
	set := newSet(t, pg.URL(), 1)
	raise := func(state string) string {
		return "do $$ begin raise exception 'trouble' using errcode = '" + state + "'; end $$"
	}
	for sql, class := range map[string]task.Class{
		"selec 1": task.ClassPermanent,
		"select 1 / (n - 5000) from generate_series(1, 5000) n": task.ClassPermanent,
		"create table written(x int)":                           task.ClassPermanent,
		"set transaction read write":                            task.ClassPermanent,
		"select pg_terminate_backend(pg_backend_pid())":         task.ClassUnavailable,
		raise("53100"): task.ClassUnavailable,
		raise("08006"): task.ClassUnavailable,
		raise("40001"): task.ClassError,
		raise("55P03"): task.ClassError,
		raise("0A000"): task.ClassPermanent,
		raise("53400"): task.ClassPermanent,
		raise("40P01"): task.ClassError,
		raise("57014"): task.ClassError,
	} {
		wantError(t, script(t, set, sql), Input{}, class, "SQLSTATE")
	}
	wantError(t, script(t, newSet(t, pg.URLFor("nobody", "postgres"), 1), "select 1"), Input{}, task.ClassPermanent, "28000")
	wantError(t, script(t, newSet(t, pg.URLFor("app", "gone"), 1), "select 1"), Input{}, task.ClassPermanent, "3D000")
}

func TestOutageIsUnavailableAndLeavesNoTrace(t *testing.T) {
	proxy := testserver.NewProxy(t, pg.Addr())
	proxy.Cut()
	s := script(t, newSet(t, "postgres://app:sesame@"+proxy.Addr()+"/postgres?sslmode=disable&pool_max_conns=3", 1), "select 1")
	if _, err := run(t.Context(), s, Input{}); task.ClassOf(err) != task.ClassUnavailable || strings.Contains(err.Error(), "sesame") {
		t.Errorf("while it is down: %v", err)
	}
	proxy.Heal()
	wantRows(t, s, Input{}, "1")
	proxy.Cut() // breaks the idle connection
	proxy.Heal()
	wantRows(t, s, Input{}, "1")
}

func TestCommitWithUnknownOutcomeSpendsAnAttempt(t *testing.T) {
	proxy := testserver.NewProxy(t, pg.Addr())
	s := script(t, newSet(t, "postgres://app@"+proxy.Addr()+"/postgres?sslmode=disable", 1), "select 1")
	s.Write = true
	err := s.Run(t.Context(), Input{}, func(*Tx) error { proxy.Cut(); return nil })
	if task.ClassOf(err) != task.ClassError {
		t.Errorf("got %v (%v)", err, task.ClassOf(err))
	}
}

func TestCancelStopsTheQueryInTheDatabase(t *testing.T) {
	const sleeping = "wait_event = 'PgSleep'"
	for _, url := range []string{appURL(), startPgBouncer(t)("postgres")} {
		ctx, cancel := context.WithCancel(t.Context())
		s, done := script(t, newSet(t, url, 1), "select pg_sleep(60)"), make(chan error)
		go func() { _, err := run(ctx, s, Input{}); done <- err }()
		awaitBackends(t, sleeping, 1)
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		if backends(t, sleeping) != 0 {
			t.Error("the query outlived its task")
		}
	}
}

func TestServerEnforcesTheDeadline(t *testing.T) {
	set := newSet(t, appURL(), 1)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if got, err := run(ctx, script(t, set, "select current_setting('statement_timeout')::interval between '30s' and '59.5s' and current_setting('lock_timeout') = current_setting('statement_timeout')"), Input{}); got != "true" {
		t.Errorf("statement_timeout is just inside the deadline: %q, %v", got, err)
	}
	ctx, cancel = context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := run(ctx, script(t, set, "select pg_sleep(60)"), Input{}); task.ClassOf(err) != task.ClassTimeout {
		t.Errorf("got %v (%v)", err, task.ClassOf(err))
	}
}

func TestStatementsShareOneSnapshot(t *testing.T) {
	must(t, execute(pg.URL(), "create table growing as select 1"))
	defer func() { must(t, execute(pg.URL(), "drop table growing")) }()
	var result table
	must(t, script(t, newSet(t, pg.URL(), 1), "table growing").Run(t.Context(), Input{}, func(tx *Tx) error {
		must(t, execute(pg.URL(), "insert into growing values (2)"))
		_, err := tx.Query(t.Context(), 0, &result)
		return err
	}))
	if len(result.rows) != 1 {
		t.Errorf("got %q", result.rows)
	}
}

// holding calls body while n tasks are in their transactions.
func holding(t *testing.T, set *Set, n int, body func()) {
	t.Helper()
	if n == 0 {
		body()
		return
	}
	must(t, script(t, set, "select 1").Run(t.Context(), Input{}, func(tx *Tx) error {
		holding(t, set, n-1, body)
		_, err := tx.Query(t.Context(), 0, &table{})
		return err
	}))
}

func TestLoadCountsWorkAndNotIdleConnections(t *testing.T) {
	awaitBackends(t, "", 0)
	set := newSet(t, appURL(), 20)
	wantLoad := func(want float64) {
		t.Helper()
		if got, err := set.Load("main")(t.Context()); got != want || err != nil {
			t.Errorf("load is %v, %v; want %v", got, err, want)
		}
	}
	other, err := pgx.Connect(t.Context(), pg.URL()) // of another role
	must(t, err)
	defer other.Close(t.Context())
	holding(t, set, 19, func() {
		wantLoad(1)
		wantError(t, script(t, set, "select 1"), Input{}, task.ClassUnavailable, "53300")
	})
	wantLoad(0.05)
	holding(t, set, 9, func() { wantLoad(0.5) })
}

func TestPoolFollowsReloadWithoutDisturbingTasks(t *testing.T) {
	awaitBackends(t, "", 0)
	set := newSet(t, appURL(), 4)
	holding(t, set, 6, func() {})
	awaitBackends(t, "", 4)
	holding(t, set, 3, func() {
		must(t, set.Configure(map[string]Options{"main": {URL: task.Secret(appURL()), PoolSize: 1}}, nil, ""))
	})
	holding(t, set, 1, func() {})
	awaitBackends(t, "", 1)
	holding(t, set, 1, set.Close)
	awaitBackends(t, "", 0)
}

func TestManySourcesOnOneServerHoldFewConnectionsAndThenNone(t *testing.T) {
	awaitBackends(t, "", 0)
	s := script(t, newSet(t, appURL(), 40), "select current_setting('app.shard')")
	for i := range 40 {
		wantRows(t, s, inputFor(Tenant{Name: "a", Source: fmt.Sprint(appURL(), "&app.shard=", i)}), fmt.Sprint(i))
	}
	awaitBackends(t, "", 1)
	awaitBackends(t, "", 0)
}

func TestCheckPreparesAndRunsNothing(t *testing.T) {
	for _, url := range []string{pg.URL(), newSQLite(t, "create table t(x)")} {
		set := newSet(t, url, 1)
		err := script(t, set, `select @period_start; select "nope"`).Check(t.Context(), "")
		if !strings.Contains(fmt.Sprint(err), "statement 2") || !strings.Contains(err.Error(), "nope") {
			t.Errorf("got %v", err)
		}
		s := script(t, set, "create table checked(x int); insert into checked values (@x)")
		s.Write = true
		must(t, s.Check(t.Context(), ""))
		wantError(t, script(t, set, "select * from checked"), Input{}, task.ClassPermanent, "checked")
	}
}

func TestTableGivesText(t *testing.T) {
	columns, rows, err := newSet(t, appURL(), 1).Table(t.Context(), "main", "select 7 as id, null as zone, array['a', 'b c'] as at;")
	if got, want := fmt.Sprintf("%q %q", columns, rows), `["id" "zone" "at"] [["7" "" "{a,\"b c\"}"]]`; got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestTableIsBoundedInBytes(t *testing.T) {
	nearlyFull := table{bytes: maxTableBytes - 2*cellOverhead - 5}
	must(t, nearlyFull.Row([]Cell{{Text, []byte("fits")}}))
	if err := nearlyFull.Row([]Cell{{Text, []byte("no")}}); !strings.Contains(fmt.Sprint(err), "more than 512 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestWrongPasswordSaysWhatToDo(t *testing.T) {
	rules := filepath.Join(pg.Dir(), "data", "pg_hba.conf")
	before, err := os.ReadFile(rules)
	must(t, err)
	must(t, os.WriteFile(rules, append([]byte("host all locked all scram-sha-256\n"), before...), 0o600))
	pg.Stop()
	must(t, pg.Start())
	url := strings.Replace(pg.URLFor("locked", "postgres"), "@", ":sesame@", 1)
	wantError(t, script(t, newSet(t, url, 1), "select 1"), Input{}, task.ClassPermanent, "is wrong: correct it in the source's url")
}

func TestAServerThatIsDownIsNamedInOneLine(t *testing.T) {
	pg.Stop()
	defer func() { must(t, pg.Start()) }()
	wantError(t, script(t, newSet(t, pg.URL(), 1), "select 1"), Input{}, task.ClassUnavailable, "cannot reach PostgreSQL at")
}

func TestBadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []task.Secret{"", "mysql://u:sesame@db/x", "postgres://u:sesame@db:port/x", "postgres://u:ses%ame@db/x", "sqlite:", "sqlite:a.db?mode=rw"} {
		if err := (Options{URL: url}).Validate(); !strings.HasPrefix(fmt.Sprint(err), "url: ") || strings.Contains(err.Error(), "u:ses") {
			t.Errorf("%s gives %v", url.Reveal(), err)
		}
	}
}
