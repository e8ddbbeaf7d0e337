package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/weir/weir/dispatcher/store"
)

// ErrLocked means that another process has the store open. It wraps [store.ErrUnusable].
var ErrLocked = fmt.Errorf("%w: another weir process has it open: stop that one, choose another data_dir, or use Redis to run several", store.ErrUnusable)

var errDamaged = fmt.Errorf("%w: the file is damaged: restore a backup, or move it away to start empty", store.ErrUnusable)

// fail names the action and the file in an error, and says what to do about it.
// It returns nil for nil.
func (s *Store) fail(action string, err error) error {
	if err == nil {
		return nil
	}
	detail := sqlite3.SQLITE_OK
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		detail = e.Code()
	}
	switch code := detail & 0xff; {
	// On opening, a full disk shows as a failure to make room for the log's index.
	case code == sqlite3.SQLITE_FULL, detail == sqlite3.SQLITE_IOERR_SHMSIZE, errors.Is(err, syscall.ENOSPC):
		err = fmt.Errorf("the disk is full: free some space; what was stored is safe (%w)", err)
	// SQLite does not tell a quota, or a disk that is found full only by a sync, from a broken disk.
	case detail == sqlite3.SQLITE_IOERR_WRITE, detail == sqlite3.SQLITE_IOERR_FSYNC, errors.Is(err, syscall.EDQUOT):
		err = fmt.Errorf("the disk refused a write: free some space or raise the quota, and else check the disk (%w)", err)
	case code == sqlite3.SQLITE_READONLY, errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		err = fmt.Errorf("%w: let this user write to the folder and its files, or choose another data_dir (%w)", store.ErrUnusable, err)
	case code == sqlite3.SQLITE_CORRUPT, code == sqlite3.SQLITE_NOTADB:
		err = fmt.Errorf("%w (%w)", errDamaged, err)
	case errors.Is(err, syscall.ENOTDIR):
		err = fmt.Errorf("%w: data_dir must be a folder (%w)", store.ErrUnusable, err)
	}
	return fmt.Errorf("%s %s: %w", action, s.path, err)
}
