//go:build unix

package filestore

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lead(t *testing.T, s *Store) store.Lease {
	t.Helper()
	lease, err := s.Acquire(t.Context(), store.Claim{Token: "a", TTL: time.Hour})
	must(t, err)
	return lease
}

// churn adds a hundred entries of 500 bytes, and deletes those of ten commits ago.
func churn(t *testing.T, s *Store, seq uint64) error {
	batch := store.Batch{Token: "a", Seq: seq}
	for i := range 100 {
		batch.Ops = append(batch.Ops,
			store.Op{Key: fmt.Appendf(nil, "%08d%03d", seq+10, i), Value: make([]byte, 500)},
			store.Op{Key: fmt.Appendf(nil, "%08d%03d", seq, i)})
	}
	_, err := s.Commit(t.Context(), batch)
	return err
}

func pragma(t *testing.T, s *Store, name string) (value int) {
	t.Helper()
	must(t, s.writer.conn.QueryRowContext(t.Context(), "PRAGMA "+name).Scan(&value))
	return value
}

func wantRefusal(t *testing.T, dir, want string) {
	t.Helper()
	if _, err := Open(dir); !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want a refusal with %q", err, want)
	}
}

func TestSecondOpenIsRefusedUntilTheFirstCloses(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	wantRefusal(t, dir, "another weir process")
	must(t, s.Close())
	if !lead(t, open(t, dir)).Exclusive {
		t.Error("the lease is not exclusive")
	}
}

func TestFilesThatAreNotOursAreRefusedUntouched(t *testing.T) {
	for want, spoil := range map[string]string{
		"newer weir":      fmt.Sprint("PRAGMA user_version = ", store.Format+1),
		"another program": "PRAGMA application_id = 0",
		"damaged":         "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = 'CREATE nonsense'",
	} {
		dir := t.TempDir()
		s := open(t, dir)
		must(t, errors.Join(s.writer.script(spoil), s.Close()))
		before, err := os.ReadFile(s.path)
		must(t, err)
		wantRefusal(t, dir, want)
		if after, _ := os.ReadFile(s.path); !bytes.Equal(before, after) {
			t.Errorf("%s: the file changed", want)
		}
	}
}

func TestReadOnlyFolderSaysWhatToDo(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	must(t, os.Mkdir(dir, 0o500))
	if os.Geteuid() == 0 { // root may write anywhere
		must(t, syscall.Seteuid(65534))
		defer func() { must(t, syscall.Seteuid(0)) }()
	}
	wantRefusal(t, dir, "let this user write")
}

func TestFullDiskFailsAWholeCommitAndRecovers(t *testing.T) {
	s := open(t, t.TempDir())
	lead(t, s)
	pragma(t, s, "max_page_count = 12")
	if err := churn(t, s, 1); err == nil || errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), "disk is full") {
		t.Fatalf("got %v, want a full disk, which a retry may mend", err)
	}
	must(t, s.Load(t.Context(), store.Tasks, func(key, _ []byte) error { return fmt.Errorf("%s was stored", key) }))
	pragma(t, s, "max_page_count = 100000")
	must(t, churn(t, s, 1))
}

func TestNearlyFullDiskClosesAdmissionUntilTheStoreDrains(t *testing.T) {
	s := open(t, t.TempDir())
	s.room.disk = func(string) (free, total uint64, err error) {
		return uint64(11-pragma(t, s, "page_count")/256) << 20, 40 << 20, nil
	}
	if lead(t, s).Full {
		t.Fatal("Full with 11 of 40 MiB free")
	}
	receipt, err := s.Commit(t.Context(), store.Batch{Token: "a", Seq: 1, Ops: []store.Op{{Key: []byte("k"), Value: make([]byte, 8<<20)}}})
	if err != nil || !receipt.Full {
		t.Fatalf("got %+v, %v; want Full with 3 MiB free", receipt, err)
	}
	_, err = s.Commit(t.Context(), store.Batch{Token: "a", Seq: 2, Ops: []store.Op{{Key: []byte("k")}}})
	must(t, err)
	if lead(t, s).Full {
		t.Error("still Full, though the file is empty")
	}
}

func TestFileIsSyncedAndLevelsOff(t *testing.T) {
	s := open(t, t.TempDir())
	lead(t, s)
	for seq := range uint64(100) {
		must(t, churn(t, s, seq+1))
	}
	if size := pragma(t, s, "page_count") * pragma(t, s, "page_size"); size > 1<<20 {
		t.Errorf("500 kB of entries take %d bytes after 5 MB of churn", size)
	}
	if got := pragma(t, s, "synchronous"); got != 2 {
		t.Errorf("synchronous = %d, want 2 (FULL)", got)
	}
}
