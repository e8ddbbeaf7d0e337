package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/weir/weir/dispatcher/task"
)

// Reports hold tenants' data: other users of the machine get no access.
const (
	folderMode = 0o750
	fileMode   = 0o640
)

// Draft is a file that is being written. It is for one goroutine.
type Draft struct {
	store *Store
	file  *os.File
	size  int64
}

// Create starts a file. The caller must call Discard, also after Publish.
func (s *Store) Create() (*Draft, error) {
	dir, err := s.scratch.folder()
	if err != nil {
		return nil, fmt.Errorf("make a folder for drafts: %w", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return nil, fmt.Errorf("start a file: %w", err)
	}
	return &Draft{store: s, file: file}, nil
}

// Write adds to the file, unbuffered.
func (d *Draft) Write(p []byte) (int, error) {
	n, err := d.file.Write(p)
	d.size += int64(n)
	return n, err
}

// TempDir returns a folder for other temporary files, which is emptied after a crash.
func (d *Draft) TempDir() string { return filepath.Dir(d.file.Name()) }

// Publish makes the whole file appear under ref's key, durably and at once. It may be called once.
func (d *Draft) Publish(ctx context.Context, ref Ref) error {
	if err := d.store.backend.put(ctx, ref, d.file, d.size); err != nil {
		return fmt.Errorf("publish file %q: %w", ref.Key(), err)
	}
	return nil
}

// Explain makes the error of a full disk say what to do, and makes the task wait for
// room without spending an attempt. It returns any other error as it is.
func (s *Store) Explain(err error) error {
	for _, full := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if errors.Is(err, full) {
			return task.Unavailable(fmt.Errorf("there is no room for the file in %s (%w): free some space there, or shorten files.keep",
				filepath.Dir(s.scratch.root), full))
		}
	}
	return err
}

// Discard removes the draft. A published file stays.
func (d *Draft) Discard() {
	d.file.Close()
	os.Remove(d.file.Name())
}

// scratch is one Store's folder of drafts. A lock beside it, which dies with
// the process, tells a folder in use from an abandoned one.
type scratch struct {
	root string

	mu   sync.Mutex
	dir  string
	lock *flock.Flock // nil until the folder is first needed
}

func (s *scratch) folder() (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock == nil {
		if err := os.MkdirAll(s.root, folderMode); err != nil {
			return "", err
		}
		// The lock comes first, so that nobody finds the folder unlocked.
		dir := filepath.Join(s.root, rand.Text())
		lock := lockOf(dir)
		if err := lock.Lock(); err != nil {
			return "", err
		}
		s.dir, s.lock = dir, lock
	}
	return s.dir, os.MkdirAll(s.dir, folderMode)
}

func lockOf(dir string) *flock.Flock { return flock.New(dir + ".lock") }

func (s *scratch) removeAbandoned() error {
	entries, err := os.ReadDir(s.root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		dir := filepath.Join(s.root, entry.Name())
		lock := lockOf(dir)
		abandoned, lockErr := lock.TryLock()
		if abandoned {
			lockErr = removeScratch(dir, lock)
		}
		err = errors.Join(err, lockErr)
	}
	return err
}

func (s *scratch) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	lock := s.lock
	if lock == nil {
		return nil
	}
	s.lock = nil
	defer os.Remove(s.root) // succeeds only for its last user
	return removeScratch(s.dir, lock)
}

func removeScratch(dir string, lock *flock.Flock) error {
	return errors.Join(os.RemoveAll(dir), os.RemoveAll(lock.Path()), lock.Close())
}
