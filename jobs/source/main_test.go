package source

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
)

// pg allows 20 connections to roles that are no superusers. Its tests do not run in parallel.
var pg *testserver.Postgres

func TestMain(m *testing.M) {
	var err error
	if pg, err = testserver.StartPostgres("max_connections=23"); err != nil {
		log.Fatal(err)
	}
	defer pg.Close()
	for _, sql := range []string{"create role app login", "create database one", "create database two"} {
		if err := execute(pg.URL(), sql); err != nil {
			log.Panic(err)
		}
	}
	m.Run()
}

func execute(url, sql string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func appURL() string { return pg.URLFor("app", "postgres") }

func newSet(t *testing.T, url string, poolSize int, tenants ...Tenant) *Set {
	t.Helper()
	s := NewSet()
	t.Cleanup(s.Close)
	must(t, s.Configure(map[string]Options{"main": {URL: task.Secret(url), PoolSize: poolSize}}, tenants, ""))
	return s
}

func newSQLite(t *testing.T, setup string) (url string) {
	t.Helper()
	path := t.TempDir() + "/my shop.db"
	db, err := sql.Open("sqlite", path)
	must(t, err)
	defer db.Close()
	_, err = db.Exec(setup)
	must(t, err)
	return "sqlite:" + path
}

func script(t *testing.T, s *Set, sql string) Script {
	t.Helper()
	statements, err := Parse(sql)
	must(t, err)
	return Script{Set: s, Source: "main", Statements: statements}
}

func inputFor(t Tenant) Input {
	return Input{Task: task.NewID(), Tenant: t.Name, Params: t.Params, Schema: t.Schema, Source: t.Source}
}

// run returns the rows of all statements, like "a,1 b,2".
func run(ctx context.Context, s Script, in Input) (string, error) {
	var result table
	err := s.Run(ctx, in, func(tx *Tx) error {
		for i := range s.Statements {
			if _, err := tx.Query(ctx, i, &result); err != nil {
				return err
			}
		}
		return nil
	})
	var rows []string
	for _, row := range result.rows {
		rows = append(rows, strings.Join(row, ","))
	}
	return strings.Join(rows, " "), err
}

func wantRows(t *testing.T, s Script, in Input, want string) {
	t.Helper()
	if got, err := run(t.Context(), s, in); got != want || err != nil {
		t.Errorf("tenant %q gets %q, %v; want %q", in.Tenant, got, err, want)
	}
}

func wantError(t *testing.T, s Script, in Input, class task.Class, text string) {
	t.Helper()
	got, err := run(t.Context(), s, in)
	if task.ClassOf(err) != class || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("tenant %q gets %q, %v (%v); want %v with %q", in.Tenant, got, err, task.ClassOf(err), class, text)
	}
}

// backends counts the server's other connections that meet a condition.
func backends(t *testing.T, condition string) (n int) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), pg.URL())
	must(t, err)
	defer conn.Close(t.Context())
	must(t, conn.QueryRow(t.Context(), "select count(*) from pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid() and "+cmp.Or(condition, "true")).Scan(&n))
	return n
}

func awaitBackends(t *testing.T, condition string, want int) {
	t.Helper()
	timeout, tick := time.After(30*time.Second), time.Tick(20*time.Millisecond)
	for got := backends(t, condition); got != want; got = backends(t, condition) {
		select {
		case <-tick:
		case <-timeout:
			t.Fatalf("%d connections with %q, want %d", got, condition, want)
		}
	}
}
