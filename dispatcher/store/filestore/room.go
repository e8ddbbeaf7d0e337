package filestore

import (
	"context"
	"path/filepath"

	"github.com/weir/weir/dispatcher/store"
)

// maxReserve is the room kept for admitted tasks to finish in. A small disk
// keeps a tenth of its size.
const maxReserve = 256 << 20

// room is what is known of the space left.
type room struct {
	disk func(dir string) (free, total uint64, err error)
	full bool
	// credit is how many more bytes may be written before the next look.
	credit int
}

func (s *Store) noteWritten(ops []store.Op) {
	for _, op := range ops {
		s.room.credit -= len(op.Key) + len(op.Value)
	}
	if s.room.credit < 0 {
		s.measureRoom()
	}
}

// measureRoom keeps the last verdict if it cannot look: a disk that is really
// full still fails the commit.
func (s *Store) measureRoom() {
	free, total, err := s.room.disk(filepath.Dir(s.path))
	if err != nil {
		return
	}
	reserve := min(maxReserve, total/10)
	// The file never shrinks, so its unused pages must count as room, or a store
	// that once filled the disk would stay closed. The log cannot use them, though.
	var unused uint64
	if free < reserve {
		err := s.writer.conn.QueryRowContext(context.Background(),
			`SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size`).Scan(&unused)
		if err != nil {
			return
		}
	}
	s.room.full = free+unused < reserve || free < reserve/4
	s.room.credit = int(reserve / 32)
}
