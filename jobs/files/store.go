package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"
)

// ErrNotFound says that no file has a key: there never was one, or it is past its retention.
var ErrNotFound = errors.New("no such file; it may be older than files.keep")

// sweepEvery is the longest that a file outstays its retention.
const sweepEvery = time.Hour

// backend is where published files are.
type backend interface {
	put(ctx context.Context, ref Ref, draft *os.File, size int64) error
	open(ctx context.Context, key string) (*File, error)
	link(ctx context.Context, key string, valid time.Duration) (Link, error)
	removeBefore(ctx context.Context, cutoff time.Time) (int, error)
}

// Store keeps files.
type Store struct {
	backend backend
	scratch *scratch
	keep    time.Duration
	replica string
}

// New returns the Store that o describes. It touches neither disk nor network.
func New(o Options) (*Store, error) {
	err := o.Validate()
	if err != nil {
		return nil, err
	}
	s := &Store{
		backend: localFolder(o.Dir),
		scratch: &scratch{root: filepath.Join(o.Dir, ".drafts")},
		keep:    cmp.Or(o.Keep, defaultKeep),
		replica: o.Replica,
	}
	if o.URL != "" {
		s.replica = ""
		if s.backend, err = newBucket(o); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// File is a published file, open for reading. It suits http.ServeContent.
type File struct {
	io.ReadSeekCloser
	Size     int64
	Modified time.Time
}

// Open opens a published file, or returns ErrNotFound. Reading it needs ctx to last.
func (s *Store) Open(ctx context.Context, key string) (*File, error) {
	if !isKey(key) {
		return nil, fmt.Errorf("open file %q: %w", key, ErrNotFound)
	}
	f, err := s.backend.open(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("open file %q: %w", key, err)
	}
	return f, nil
}

// KeptUntil returns when f's retention ends.
func (s *Store) KeptUntil(f *File) time.Time { return f.Modified.Add(s.keep) }

// Replica names the replica whose folder holds what this Store publishes. It is
// empty if every replica can read that, or there can be no other.
func (s *Store) Replica() string { return s.replica }

// ElsewhereError says that a file is on another replica's disk.
type ElsewhereError struct{ Replica string }

func (e *ElsewhereError) Error() string {
	return fmt.Sprintf("the file was written to the disk of replica %s, which this replica cannot read; "+
		"set files.url to S3-compatible storage, so that every replica has every file", e.Replica)
}

// Elsewhere returns an *ElsewhereError if replica, as [Store.Replica] gave it, is not this one.
func (s *Store) Elsewhere(replica string) error {
	if replica == "" || replica == s.replica || s.replica == "" {
		return nil
	}
	return &ElsewhereError{replica}
}

// OpenFrom is Open for a file that a replica published. One that is missing here may be [Store.Elsewhere].
func (s *Store) OpenFrom(ctx context.Context, replica, key string) (*File, error) {
	f, err := s.Open(ctx, key)
	if errors.Is(err, ErrNotFound) {
		err = cmp.Or(s.Elsewhere(replica), err)
	}
	return f, err
}

// Link is an address from which anyone can download a file.
type Link struct {
	URL     string
	Expires time.Time
}

// Link returns a link that lasts for valid, or as long as S3 allows if that is less.
// A local folder has no links, and gives the zero Link.
func (s *Store) Link(ctx context.Context, key string, valid time.Duration) (Link, error) {
	if !isKey(key) {
		return Link{}, fmt.Errorf("link to file %q: %w", key, ErrNotFound)
	}
	return s.backend.link(ctx, key, valid)
}

// Sweep removes the drafts of processes that died, and the files that are past
// their retention at now. It returns how many of the latter there were.
func (s *Store) Sweep(ctx context.Context, now time.Time) (int, error) {
	scratchErr := s.scratch.removeAbandoned()
	removed, err := s.backend.removeBefore(ctx, now.Add(-s.keep))
	return removed, errors.Join(scratchErr, err)
}

// Run sweeps at once and then regularly, until ctx ends.
func (s *Store) Run(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(min(max(s.keep, time.Second), sweepEvery))
	defer ticker.Stop()
	for {
		// A reply from S3 that stalls must not put an end to sweeping.
		bounded, cancel := context.WithTimeout(ctx, sweepEvery)
		removed, err := s.Sweep(bounded, time.Now())
		cancel()
		if err != nil && ctx.Err() == nil {
			log.Warn("old files could not be removed", "error", err)
		}
		if removed > 0 {
			log.Info("old files removed", "files", removed)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Close removes the scratch folder, with any draft that is still open.
func (s *Store) Close() error { return s.scratch.close() }
