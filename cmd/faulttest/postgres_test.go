package faulttest

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
)

const (
	tenants = 400
	query   = "select 1 from pg_sleep(0.1)"
)

// flood starts a server at which every tenant's report is due in the same second, soon.
func flood(t *testing.T, db *testserver.Postgres, retry string) *server {
	names := make([]string, tenants)
	for i := range names {
		names[i] = fmt.Sprint("t", i)
	}
	s := newServer(t, "")
	// A new schedule starts from now, so the slot is chosen once the server is up.
	s.configure(`
sources: {main: {url: %q}}
jobs: {sales: {type: report, source: main, shared: true, query: %q, retry: %s}}
schedules: {evening: {job: sales, cron: "%s *", jitter: 0s, tenants: [%s]}}`,
		db.URL(), query, retry, time.Now().UTC().Add(5*time.Second).Format("5 4 15 2 1"), strings.Join(names, ", "))
	must(s.Reload(t.Context()))(t)
	return s
}

func (s *server) totals() task.Totals { return must(s.Stats(s.t.Context()))(s.t).Totals }

func (s *server) awaitEveryReport() {
	s.t.Helper()
	var totals task.Totals
	await(s.t, "the flood to end", func() bool {
		totals = s.totals()
		return totals.Succeeded+totals.Failed == tenants
	})
	if totals.Failed > 0 {
		s.t.Errorf("%d reports failed", totals.Failed)
	}
}

func TestAFloodThatOverwhelmsPostgresPassesThroughWeir(t *testing.T) {
	t.Parallel()
	db := testserver.NewPostgres(t, "max_connections=20")
	// Each keeps its connection until all have asked for one, as reports that outlast the rush do.
	var refused atomic.Int32
	var cron sync.WaitGroup
	admitted := make(chan *pgx.Conn, tenants)
	for range tenants {
		cron.Go(func() {
			if conn, err := pgx.Connect(t.Context(), db.URL()); err == nil {
				admitted <- conn
			} else if strings.Contains(err.Error(), "too many clients") {
				refused.Add(1)
			}
		})
	}
	cron.Wait()
	close(admitted)
	for conn := range admitted {
		check(t, conn.Close(t.Context()))
	}
	if refused.Load() < tenants/2 {
		t.Errorf("all at once, only %d of %d were refused, which is too few to show anything", refused.Load(), tenants)
	}
	await(t, "the connections to close", func() bool {
		conn, err := pgx.Connect(t.Context(), db.URL())
		if err != nil {
			return false
		}
		defer conn.Close(t.Context())
		var open int
		check(t, conn.QueryRow(t.Context(), "select count(*) from pg_stat_activity where backend_type = 'client backend'").Scan(&open))
		return open == 1
	})

	before := len(db.Output())
	flood(t, db, "{attempts: 1}").awaitEveryReport()
	if strings.Contains(db.Output()[before:], "too many clients") {
		t.Error("PostgreSQL refused one of weir's connections")
	}
}

func TestAFloodOutlastsHalfAMinuteWithoutPostgres(t *testing.T) {
	t.Parallel()
	db := testserver.NewPostgres(t)
	s := flood(t, db, "{attempts: 2, backoff: 1s}")
	await(t, "the flood to be under way", func() bool { return s.totals().Succeeded > 0 })
	db.Stop()

	// What takes the port counts the attempts, and hangs up.
	listener := must(net.Listen("tcp", db.Addr()))(t)
	time.AfterFunc(30*time.Second, func() { listener.Close() })
	attempts := 0
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		attempts++
		conn.Close()
	}
	waiting := s.totals().Waiting()
	check(t, db.Start())
	back := time.Now()
	s.awaitEveryReport()
	t.Logf("%d reports waited, with %d attempts to connect; the last ended %s after PostgreSQL was back", waiting, attempts, time.Since(back).Round(time.Second))
	if waiting == 0 || attempts > 60 {
		t.Error("want some reports to wait, and 60 attempts at most")
	}
}
