package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
)

// The limits on the size of a file.
const (
	maxYAML = 32 << 20
	maxCSV  = 64 << 20
)

// Inputs is the files that a load read, or tried to, by absolute path. Each has
// its state from just before, or nil if it was missing.
type Inputs map[string]fs.FileInfo

// Now returns the present state of the same files.
func (in Inputs) Now() Inputs {
	now := make(Inputs, len(in))
	for path := range in {
		now[path], _ = os.Stat(path) // a file that cannot be seen counts as missing
	}
	return now
}

// Equal reports whether no file was written or replaced between two states.
func (in Inputs) Equal(other Inputs) bool {
	return maps.EqualFunc(in, other, func(a, b fs.FileInfo) bool {
		if a == nil || b == nil {
			return a == nil && b == nil
		}
		return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
	})
}

// read notes a file and returns its contents. The error leaves out its name.
func (in Inputs) read(path string, limit int64) (data []byte, err error) {
	defer func() {
		if named, ok := errors.AsType[*fs.PathError](err); ok {
			err = named.Err
		}
	}()
	in[path], _ = os.Stat(path) // Open reports the fault
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err = io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("the file is larger than %d MiB", limit>>20)
	}
	return data, err
}
