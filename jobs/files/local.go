package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"time"
)

// localFolder keeps files under a folder's path.
type localFolder string

func (l localFolder) path(key string) string {
	return filepath.Join(string(l), filepath.FromSlash(key))
}

func (l localFolder) put(_ context.Context, ref Ref, draft *os.File, _ int64) error {
	key := ref.Key()
	// Windows cannot rename a file that is open.
	if err := errors.Join(draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.MkdirAll(l.path(path.Dir(key)), folderMode); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), l.path(key)); err != nil {
		return err
	}
	// The task is about to be stored as done, so the name must outlast a power
	// cut, and so must the folders that lead to it.
	for key != "." {
		key = path.Dir(key)
		if err := syncFolder(l.path(key)); err != nil {
			return err
		}
	}
	return nil
}

func syncFolder(name string) error {
	if runtime.GOOS == "windows" {
		return nil // it refuses to sync a folder
	}
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func (l localFolder) open(_ context.Context, key string) (*File, error) {
	f, err := os.Open(l.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		f.Close()
		return nil, err
	}
	return &File{ReadSeekCloser: f, Size: info.Size(), Modified: info.ModTime()}, nil
}

func (localFolder) link(context.Context, string, time.Duration) (Link, error) { return Link{}, nil }

func (l localFolder) removeBefore(ctx context.Context, cutoff time.Time) (removed int, err error) {
	var first error // one file that cannot be removed does not keep the rest
	err = fs.WalkDir(os.DirFS(string(l)), ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && isKey(key) {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil && info.ModTime().Before(cutoff) {
				if err = os.Remove(l.path(key)); err == nil {
					removed++
					os.Remove(l.path(path.Dir(key))) // the task's folder, if that left it empty
				}
			}
		}
		if first == nil && !errors.Is(err, fs.ErrNotExist) {
			first = err
		}
		return ctx.Err()
	})
	return removed, errors.Join(first, err)
}
