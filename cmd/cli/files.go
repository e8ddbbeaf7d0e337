package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// open returns a file, or standard input for "-".
func (a *app) open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(a.Stdin), nil
	}
	return os.Open(path)
}

// readText follows a byte-order mark, if there is one, and otherwise takes only UTF-8.
func (a *app) readText(path string, limit int64) ([]byte, error) {
	f, err := a.open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), limit+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(data)) > limit:
		return nil, fmt.Errorf("%s is larger than %d MiB", path, limit>>20)
	case !utf8.Valid(data):
		return nil, fmt.Errorf("%s is not UTF-8; save it in that encoding", path)
	}
	return data, nil
}

// saveWhole replaces a file only once all of it is on disk. It holds tenants' data, so only its owner may read it.
func saveWhole(path string, write func(io.Writer) error) (size int64, _ error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return 0, usagef("%s is not a plain file; name one, or leave it out to write to standard output", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.partial")
	if err != nil {
		return 0, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := write(draft); err != nil {
		return 0, err
	}
	info, err := draft.Stat()
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return 0, err
	}
	return info.Size(), os.Rename(draft.Name(), path)
}
