package filestore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/internal/head"
)

const (
	// unfinished ends the name of an empty file that exists while the store is being created.
	unfinished = ".new"
	// sector divides the size of every SQLite page.
	sector = 512
)

// Store is an open folder.
type Store struct {
	path  string
	lock  *flock.Flock
	db    *sql.DB
	close func() error

	// turn guards the fields below. Unlike a mutex, it can be given up on.
	turn   *semaphore.Weighted
	writer *writer
	head   head.Head // as in the file, but for Expires: no lease outlives the process
	room   room
}

var _ store.Store = (*Store)(nil)

// Open opens the store in dir, and creates both if need be. It returns an error
// that wraps [ErrLocked] if another process has it open.
func Open(dir string) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(dir, "store.db"))
	if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	s := &Store{path: path, lock: flock.New(path + ".lock"), turn: semaphore.NewWeighted(1), room: room{disk: diskSpace}}
	s.close = sync.OnceValue(s.shut)
	if err := s.open(); err != nil {
		_ = s.Close()
		return nil, s.fail("open", err)
	}
	return s, nil
}

func (s *Store) open() error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	locked, err := s.lock.TryLock()
	if err != nil {
		return err
	}
	if !locked {
		return ErrLocked
	}
	if err := s.claimFile(); err != nil {
		return err
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(s.path), "/"), RawQuery: "_pragma=busy_timeout(5000)"}
	if s.db, err = sql.Open("sqlite", uri.String()); err != nil {
		return err
	}
	s.db.SetMaxOpenConns(8)
	conn, err := s.db.Conn(context.Background())
	if err != nil {
		return err
	}
	s.writer = &writer{conn: conn, statements: map[statement]*sql.Stmt{}}
	if s.head, err = s.writer.prepareFile(); err != nil {
		return err
	}
	return os.RemoveAll(s.path + unfinished)
}

// claimFile creates the file if there is none. SQLite would let every user read the payloads, would
// open a file that it cannot write without saying so, and would take a file cut to nothing for a new one.
func (s *Store) claimFile() error {
	info, err := os.Stat(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.WriteFile(s.path+unfinished, nil, 0o600)
	} else if err == nil && s.isCutOff(info.Size()) {
		err = fmt.Errorf("%w (it is cut off after %d bytes)", errDamaged, info.Size())
	}
	if err != nil {
		return err
	}
	file, err := os.OpenFile(s.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// isCutOff allows for a file that is being created, and for one that ends within
// a page because the disk filled, while the log still has that page.
func (s *Store) isCutOff(size int64) bool {
	has := func(suffix string) bool {
		_, err := os.Stat(s.path + suffix)
		return err == nil
	}
	return !has(unfinished) && (size < sector || size%sector != 0 && !has("-wal"))
}

// Close waits for a commit in progress, and unlocks the folder.
func (s *Store) Close() error { return s.close() }

func (s *Store) shut() error {
	return s.withTurn(context.Background(), "close", func() (err error) {
		if s.writer != nil {
			err = s.writer.close()
			s.writer = nil
		}
		if s.db != nil {
			err = errors.Join(err, s.db.Close())
		}
		return errors.Join(err, s.lock.Close())
	})
}

func (s *Store) withTurn(ctx context.Context, action string, f func() error) error {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return s.fail(action, err)
	}
	defer s.turn.Release(1)
	return s.fail(action, f())
}

// write is withTurn for a store that must be open.
func (s *Store) write(ctx context.Context, action string, f func() error) error {
	return s.withTurn(ctx, action, func() error {
		if s.writer == nil {
			return os.ErrClosed
		}
		return f()
	})
}

// Commit implements [store.Store]. Once it has begun to write, it finishes
// whatever becomes of ctx: a sync cannot be interrupted.
func (s *Store) Commit(ctx context.Context, batch store.Batch) (receipt store.Receipt, err error) {
	err = s.write(ctx, "commit to", func() error {
		next := s.head
		apply, err := next.Commit(batch)
		if err != nil {
			return err
		}
		if apply {
			if err := s.writer.commit(next, batch); err != nil {
				return err
			}
			s.head = next
			s.noteWritten(batch.Ops)
		}
		receipt.Full = s.room.full
		return nil
	})
	return receipt, err
}
