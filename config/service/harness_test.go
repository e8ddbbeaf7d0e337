package service_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/config"
	"github.com/weir/weir/config/service"
	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/report"
)

var postgres *testserver.Postgres

func TestMain(m *testing.M) {
	var err error
	if postgres, err = testserver.StartPostgres(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer postgres.Close()
	// These tests mostly wait, so more of them can run at once than there are cores. A flag still overrides this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// database is a test's own, in the shared server.
type database struct {
	*pgx.Conn
	t   *testing.T
	url string
}

func newDatabase(t *testing.T, setup string) database {
	name := strings.ToLower(t.Name())
	name = name[:min(len(name), 40)] + fmt.Sprint(time.Now().UnixNano())
	connect := func(url string) database {
		conn, err := pgx.Connect(t.Context(), url)
		must(t, err)
		t.Cleanup(func() { conn.Close(context.Background()) })
		return database{conn, t, url}
	}
	connect(postgres.URL()).exec("create database " + name)
	db := connect(strings.Replace(postgres.URL(), "/postgres?", "/"+name+"?", 1))
	db.exec(setup)
	return db
}

func (db database) exec(sql string) {
	db.t.Helper()
	_, err := db.Exec(db.t.Context(), sql)
	must(db.t, err)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

// newFile writes a weir.yaml in a new folder, and returns its path.
func newFile(t *testing.T, format string, args ...any) string {
	path := filepath.Join(t.TempDir(), "weir.yaml")
	write(t, path, fmt.Sprintf(format, args...))
	return path
}

func load(t *testing.T, path string) *config.Config {
	t.Helper()
	c, err := config.Load(path)
	must(t, err)
	return c
}

func quiet(t *testing.T) service.Options {
	return service.Options{Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))}
}

// running is a service that stops with the test, or earlier.
type running struct {
	*service.Service
	t    *testing.T
	stop func()
}

func build(t *testing.T, path string, o service.Options) *service.Service {
	t.Helper()
	s, err := service.New(load(t, path), o)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func launch(t *testing.T, s *service.Service) running {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- s.Run(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Run: %v", err)
		}
	})
	t.Cleanup(stop)
	return running{s, t, stop}
}

func start(t *testing.T, path string, o service.Options) running {
	t.Helper()
	return launch(t, build(t, path, o)).ready()
}

func (s running) ready() running {
	s.t.Helper()
	s.await("the service is ready", func() bool { return s.Dispatcher().Health().Ready })
	return s
}

func (s running) await(what string, done func() bool) {
	s.t.Helper()
	timeout := time.After(30 * time.Second)
	for tick := time.Tick(10 * time.Millisecond); !done(); {
		select {
		case <-tick:
		case <-timeout:
			s.t.Fatalf("timed out waiting until %s; status %+v", what, s.ConfigStatus())
		}
	}
}

func (s running) tasks(f task.Filter) []task.Task {
	s.t.Helper()
	page, err := s.Dispatcher().List(s.t.Context(), task.Query{Filter: f, Bodies: true})
	must(s.t, err)
	return page.Tasks
}

func (s running) capacity() int {
	s.t.Helper()
	stats, err := s.Dispatcher().Stats(s.t.Context())
	must(s.t, err)
	for _, lane := range stats.Lanes {
		if lane.Name == task.DefaultLane {
			return lane.Capacity
		}
	}
	return 0
}

func (s running) zones() string {
	var zones []string
	for _, tenant := range s.Dispatcher().Settings().Tenants {
		zones = append(zones, tenant.Name+"="+tenant.Timezone)
	}
	return strings.Join(zones, " ")
}

func (s running) awaitZones(want string) {
	s.t.Helper()
	s.await("the tenants are "+want, func() bool { return s.zones() == want })
}

func (s running) firing(key string) bool {
	s.t.Helper()
	alerts, err := s.Monitor().Active(s.t.Context())
	must(s.t, err)
	for _, a := range alerts {
		if a.Key == key {
			return true
		}
	}
	return false
}

func (s running) output(id task.ID) string {
	s.t.Helper()
	ended, err := s.Dispatcher().Wait(s.t.Context(), id)
	must(s.t, err)
	var result report.Result
	if json.Unmarshal(ended.Result, &result) != nil {
		s.t.Fatalf("the task is %s: %s", ended.State, ended.Error)
	}
	file, err := s.Files().Open(s.t.Context(), result.File)
	must(s.t, err)
	defer file.Close()
	data, err := io.ReadAll(file)
	must(s.t, err)
	return plain(data)
}

// plain returns a CSV file on one line.
func plain(csv []byte) string {
	return strings.Join(strings.Fields(strings.TrimPrefix(string(csv), "\uFEFF")), " ")
}
