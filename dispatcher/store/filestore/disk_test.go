//go:build unix

package filestore

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
)

// serve runs a dispatcher on s, and closes s when it is stopped.
func serve(t *testing.T, s *Store) (d *dispatcher.Dispatcher, stop func()) {
	t.Helper()
	d, err := dispatcher.New(dispatcher.Options{Store: s, Logger: slog.New(slog.DiscardHandler),
		Handlers: map[string]dispatcher.Handler{"keep": func(context.Context, *dispatcher.Run[json.RawMessage]) error { return nil }}})
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- d.Run(ctx) }()
	return d, func() {
		cancel()
		must(t, errors.Join(<-done, s.Close()))
	}
}

var bulky = task.Request{Job: "keep", Delay: task.Duration(time.Minute), Payload: []byte(`"` + strings.Repeat("x", 50_000) + `"`)}

// limitFiles has the system refuse writes past a file's first MiB, as it does past a quota.
func limitFiles(t *testing.T, _ *Store) (lift func()) {
	var before syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: before.Max}))
	lift = func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }
	t.Cleanup(lift)
	return lift
}

// limitPages has SQLite give the error that it gives for a full disk.
func limitPages(t *testing.T, s *Store) (lift func()) {
	set := func(pages string) {
		must(t, s.write(t.Context(), "limit", func() error { return s.writer.script("PRAGMA max_page_count = " + pages) }))
	}
	set("256")
	return func() { set("100000") }
}

// fill submits until one is refused, checks what that says, and returns those that were acknowledged.
func fill(t *testing.T, d *dispatcher.Dispatcher) (acknowledged []task.ID) {
	t.Helper()
	for range 100 {
		accepted, err := d.Submit(t.Context(), bulky)
		if err == nil {
			acknowledged = append(acknowledged, accepted.ID)
			continue
		}
		t.Log(err)
		if !errors.Is(err, dispatcher.ErrUnavailable) || !strings.Contains(err.Error(), "free some space") || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %q, want one line that says to free some space", err)
		}
		if h := d.Health(); h.Ready || !strings.Contains(h.Store.Error, "free some space") || len(acknowledged) < 5 {
			t.Errorf("after %d tasks the health is %+v", len(acknowledged), h)
		}
		return acknowledged
	}
	t.Fatal("the disk never filled")
	return nil
}

func TestAFullDiskSaysWhatToDoLosesNothingAndRecovers(t *testing.T) {
	for name, c := range map[string]struct {
		limit   func(*testing.T, *Store) func()
		restart bool
	}{
		"no space":                   {limitPages, false},
		"no space, and a restart":    {limitPages, true},
		"over a quota":               {limitFiles, false},
		"over a quota and a restart": {limitFiles, true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			synctest.Test(t, func(t *testing.T) {
				s := open(t, dir)
				lift := c.limit(t, s)
				d, stop := serve(t, s)
				acknowledged := fill(t, d)
				if c.restart {
					stop()
					s = open(t, dir)
					if name == "no space, and a restart" {
						lift = c.limit(t, s) // that limit belongs to a connection
					}
					d, stop = serve(t, s)
				}
				defer stop()
				time.Sleep(2 * time.Minute)
				lift()
				later, err := d.Submit(t.Context(), bulky)
				must(t, err)
				for _, id := range append(acknowledged, later.ID) {
					if ended, err := d.Wait(t.Context(), id); err != nil || ended.State != task.Succeeded || !bytes.Equal(ended.Payload, bulky.Payload) {
						t.Errorf("task %s is %s, with %d bytes of payload: %v", id, ended.State, len(ended.Payload), err)
					}
				}
			})
		})
	}
}

func TestADamagedFileIsRefusedUntouched(t *testing.T) {
	s := open(t, t.TempDir())
	lead(t, s)
	must(t, errors.Join(churn(t, s, 1), s.Close()))
	good, err := os.ReadFile(s.path)
	must(t, err)
	const page = 4096
	damaged := [][]byte{nil, good[:1], good[:50], good[:page], good[:len(good)/2], good[:len(good)-page], good[:len(good)-100], []byte(strings.Repeat("text\n", 1000))}
	for at := 0; at < len(good); at += page {
		for _, filler := range []byte{0, 0xff} {
			file := bytes.Clone(good)
			copy(file[at:], bytes.Repeat([]byte{filler}, page))
			damaged = append(damaged, file)
		}
	}
	for i, file := range damaged {
		path := filepath.Join(t.TempDir(), "store.db")
		must(t, os.WriteFile(path, file, 0o600))
		s, err := Open(filepath.Dir(path))
		if err == nil {
			must(t, s.Close())
		}
		if !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), "damaged: restore a backup") {
			t.Errorf("damage %d, of %d bytes: got %v", i, len(file), err)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(after, file) {
			t.Errorf("damage %d: the file changed", i)
		}
	}
}

func TestAFirstStartThatWasCutShortIsNoDamage(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"store.db", "store.db.new"} {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	must(t, open(t, dir).Close())
	must(t, os.Truncate(filepath.Join(dir, "store.db"), 0))
	wantRefusal(t, dir, "damaged")
}
