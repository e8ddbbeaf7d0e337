package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/pglogin"
)

const (
	// idleName is the application_name of a connection that runs no task.
	idleName       = "weir"
	connectTimeout = 10 * time.Second
	// cancelPatience is how long the server gets to confirm that a query has stopped.
	cancelPatience = 2 * time.Second
)

// postgres is one PostgreSQL database.
type postgres struct {
	pool     *pool
	poolSize int
	url      string
	server   string
	config   *pgconn.Config
	at       place
}

func newPostgres(url string, poolSize int, p *pool) (*postgres, error) {
	// pgxpool knows the options of pgx's own that an application's URL may carry,
	// and that the server would refuse.
	parsed, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's message may quote the password.
		return nil, errors.New("is not a usable PostgreSQL URL; write it like postgres://user:password@host:5432/database?sslmode=require, " +
			"with signs such as @ / # % in the password percent-encoded, and check that any certificate it names exists")
	}
	config := &parsed.ConnConfig.Config
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	maps.Copy(config.RuntimeParams, map[string]string{"application_name": idleName, "client_encoding": "UTF8"})
	// Waiting for the server's answer keeps the task's permit held until the query has really stopped.
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: cancelPatience}
	}
	config.MaxProtocolMessageBodyLen = maxRowBytes
	return &postgres{pool: p, poolSize: poolSize, url: url, server: pglogin.Server(config), config: config, at: placeOf(config)}, nil
}

func (db *postgres) home() place { return db.at }

// connect returns a connection on which first has succeeded. The caller passes it to done.
func (db *postgres) connect(ctx context.Context, first func(*pgconn.PgConn) error) (*pgconn.PgConn, error) {
	for {
		conn, reused, err := db.pool.acquire(ctx, db)
		if err != nil {
			return nil, err
		}
		if err = first(conn); err == nil {
			return conn, nil
		}
		// The server may have closed it while it was idle, which says nothing of the server now.
		stale := reused && conn.IsClosed() && ctx.Err() == nil
		if db.done(conn, false); !stale {
			return nil, err
		}
	}
}

func (db *postgres) done(conn *pgconn.PgConn, clean bool) {
	if !clean {
		hangUp(conn)
		conn = nil
	}
	db.pool.release(db, conn)
}

// What a session can keep past its transaction must not meet the next tenant.
// Deferred triggers run first, while they still have the tenant's settings.
const (
	endRead  = `rollback; select pg_advisory_unlock_all()`
	endWrite = `set constraints all immediate; close all; discard temp; discard sequences; reset role; reset all; select pg_advisory_unlock_all(); commit`
)

func (db *postgres) transact(ctx context.Context, s session, body func(transaction) error) error {
	tx := &pgTx{}
	if deadline, ok := ctx.Deadline(); ok {
		// The server gives up first, so the query ends even if this process has died.
		tx.timeoutAt = deadline.Add(-min(time.Until(deadline)/20, time.Second))
	}
	var err error
	if tx.conn, err = db.connect(ctx, func(conn *pgconn.PgConn) error { return begin(ctx, conn, s, tx.timeoutAt) }); err != nil {
		return tx.classify(ctx, err)
	}
	clean := false
	defer func() { db.done(tx.conn, clean && ctx.Err() == nil) }()

	if err = body(tx); err != nil || !s.write {
		clean = !tx.cancelled && tx.conn.Exec(ctx, endRead).Close() == nil
		return err
	}
	if err = tx.conn.Exec(ctx, endWrite).Close(); err != nil && tx.conn.IsClosed() {
		// Not Unavailable, which would promise that nothing was done.
		return fmt.Errorf("the connection was lost during the commit, which may or may not have happened: %w", err)
	}
	clean = err == nil
	return tx.classify(ctx, err)
}

// begin starts and sets up a transaction, in one round trip. Once a query has
// run in it, as these settings do, it cannot be made writable.
func begin(ctx context.Context, conn *pgconn.PgConn, s session, timeoutAt time.Time) error {
	var calls []string
	var args [][]byte
	set := func(name, value string) {
		args = append(args, []byte(name), []byte(value))
		calls = append(calls, fmt.Sprintf("pg_catalog.set_config($%d, $%d, true)", len(args)-1, len(args)))
	}
	set("application_name", idleName+" "+s.task.String())
	set("TimeZone", s.zone.String())
	set("DateStyle", "ISO")
	set("extra_float_digits", "3")
	if !timeoutAt.IsZero() {
		ms := strconv.FormatInt(min(max(time.Until(timeoutAt).Milliseconds()+1, 1), 1<<31-1), 10)
		set("statement_timeout", ms)
		set("lock_timeout", ms)
	}
	if s.schema != "" {
		set("search_path", pgx.Identifier{s.schema}.Sanitize())
	}
	if s.rowSecurity != "" {
		set(s.rowSecurity, s.tenant)
	}
	start := "begin isolation level repeatable read read only"
	if s.write {
		start = "begin"
	}

	var batch pgconn.Batch
	batch.ExecParams(start, nil, nil, nil, nil)
	batch.ExecParams("select "+strings.Join(calls, ", "), args, nil, nil, nil)
	batch.ExecParams("select pg_catalog.current_schema()", nil, nil, nil, nil)
	if s.mustHavePolicies {
		batch.ExecParams(savepoint, nil, nil, nil, nil)
	}
	results, err := conn.ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		return err
	}
	if s.schema != "" && string(results[2].Rows[0][0]) != s.schema {
		return task.Permanent(fmt.Errorf("schema %q does not exist, or the role may not use it", s.schema))
	}
	return nil
}

// loadQuery gives the fuller of the server's and the role's allowance. It leaves
// out weir's idle connections, this one among them: they give way to any task,
// so counting them would hold back the very work that could use them. Of another
// role's backend, only the database, role and application_name may be visible.
const loadQuery = `
select greatest(
	count(*)::float8 / greatest(1, current_setting('max_connections')::int
		- current_setting('superuser_reserved_connections')::int
		- coalesce(current_setting('reserved_connections', true)::int, 0)),
	(count(*) filter (where usename = session_user))::float8
		/ (select rolconnlimit from pg_catalog.pg_roles where rolname = session_user and rolconnlimit > 0 and not rolsuper))
from pg_catalog.pg_stat_activity
where datid is not null and usesysid is not null and coalesce(backend_type, 'client backend') = 'client backend'
	and application_name is distinct from '` + idleName + `'`

func (db *postgres) load(ctx context.Context) (float64, error) {
	var result *pgconn.Result
	conn, err := db.connect(ctx, func(conn *pgconn.PgConn) error {
		result = conn.ExecParams(ctx, loadQuery, nil, nil, nil, nil).Read()
		return result.Err
	})
	if sqlState(err) == tooManyConnections {
		return 1, nil
	} else if err != nil {
		return 0, err
	}
	db.done(conn, ctx.Err() == nil)
	load, err := strconv.ParseFloat(string(result.Rows[0][0]), 64)
	return min(load, 1), err
}
