package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
)

// measure fills the rows. A failed trial is reported, and the others go on.
func measure(ctx context.Context, o options, rows []*row, progress io.Writer) error {
	var (
		stores   stores
		mu       sync.Mutex // guards failures and progress
		failures []error
	)
	defer stores.close()
	one := func(round int, r *row, e *entry) {
		began := time.Now()
		t := trial{Scenario: r.name, contender: e.contender, Quick: o.quick, Binary: o.binary}
		if e.System == weir {
			t.Profile = o.profile
		}
		got, err := stores.try(ctx, t)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			e.failed = true
			failures = append(failures, fmt.Errorf("%s, %s: %w", r.name, e.Name, err))
			return
		}
		e.results = append(e.results, got)
		fmt.Fprintf(progress, "round %d  %-22s %-15s %10s %-7s %3.0fs  %s\n",
			round+1, r.name, e.Name, figure(got.Value), r.unit, time.Since(began).Seconds(), got.Note)
	}
	for round := range o.rounds {
		for _, r := range rows {
			var peers []*entry
			for i := range r.entries {
				e := r.entries[(i+round)%len(r.entries)]
				switch {
				case ctx.Err() != nil:
					return ctx.Err()
				case r.peersIdle && e.System != weir:
					peers = append(peers, e)
				default:
					one(round, r, e)
				}
			}
			var together sync.WaitGroup
			for _, e := range peers {
				together.Go(func() { one(round, r, e) })
			}
			together.Wait()
		}
	}
	return errors.Join(failures...)
}

// stores gives each trial an empty store: a Redis of its own, or a database of
// its own on one PostgreSQL.
type stores struct {
	mu        sync.Mutex
	postgres  *testserver.Postgres
	databases int
}

// try runs a trial in a new process.
func (s *stores) try(ctx context.Context, t trial) (got result, err error) {
	if t.Dir, err = os.MkdirTemp("", "weir-bench-"); err != nil {
		return got, err
	}
	defer os.RemoveAll(t.Dir)
	switch {
	case t.System == river:
		name, createErr := s.createDatabase(ctx)
		if createErr != nil {
			return got, createErr
		}
		// The checkpoint keeps this trial's writes out of the next one's time.
		defer func() { err = errors.Join(err, s.execute(ctx, "drop database "+name+" with (force)", "checkpoint")) }()
		t.URL = s.postgres.URLFor("postgres", name)
	case t.System != gocron && !t.Embedded:
		fsync := "everysec"
		if t.Fsync {
			fsync = "always"
		}
		server, err := testserver.StartRedis("--appendfsync", fsync)
		if err != nil {
			return got, err
		}
		defer server.Close()
		t.URL = server.URL()
	}
	cmd, err := t.command(ctx)
	if err != nil {
		return got, err
	}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return got, fmt.Errorf("%w\n%s", err, exit.Stderr)
	} else if err != nil {
		return got, err
	}
	err = json.Unmarshal(out, &got)
	return got, err
}

func (s *stores) createDatabase(ctx context.Context) (name string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.postgres == nil {
		s.postgres, err = testserver.StartPostgres("fsync=on", "max_connections=300", "shared_buffers=512MB", "max_wal_size=4GB")
		if err != nil {
			return "", err
		}
	}
	s.databases++
	name = fmt.Sprint("trial_", s.databases)
	return name, s.execute(ctx, "create database "+name)
}

func (s *stores) execute(ctx context.Context, statements ...string) error {
	conn, err := pgx.Connect(ctx, s.postgres.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

func (s *stores) close() {
	if s.postgres != nil {
		s.postgres.Close()
	}
}
