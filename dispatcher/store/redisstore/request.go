package redisstore

import (
	"slices"
	"sync"

	"github.com/weir/weir/dispatcher/store"
)

// request is a batch as the arguments of commit.lua. It holds a copy of the
// batch's bytes, because a call that was given up may still be sending them.
// Requests are reused, so that an op costs no allocation.
type request struct {
	args   []any
	fields []field
	data   []byte
	token  string
	seq    uint64
}

// field is an argument. A pointer to it fits an interface without allocating.
type field []byte

func (f *field) MarshalBinary() ([]byte, error) { return *f, nil }

var requests = sync.Pool{New: func() any { return new(request) }}

func (s *Store) encode(batch store.Batch) *request {
	var sets, deletes [store.Spaces]int
	size := 0
	for _, op := range batch.Ops {
		if op.Value == nil {
			deletes[op.Space]++
		} else {
			sets[op.Space]++
		}
		size += len(op.Key) + len(op.Value)
	}
	// An ordinary commit names only the spaces that it writes to.
	named := func(space store.Space) bool { return batch.Kind != store.Live || sets[space]+deletes[space] > 0 }

	r := requests.Get().(*request)
	r.data = slices.Grow(r.data[:0], size)
	r.fields = slices.Grow(r.fields[:0], 2*len(batch.Ops))
	r.token, r.seq = batch.Token, batch.Seq
	r.args = append(r.args[:0], "evalsha", &commitHash, 0)
	for i := range s.keys {
		if space := i - 1 - store.Spaces; i == 0 || batch.Kind != store.Live || space >= 0 && named(store.Space(space)) {
			r.args = append(r.args, &s.keys[i])
		}
	}
	r.args[2] = len(r.args) - 3
	r.args = append(r.args, &r.token, &r.seq, uint8(batch.Kind))
	for space := range store.Space(store.Spaces) {
		if named(space) {
			r.args = append(r.args, sets[space], deletes[space])
			r.addSpace(batch.Ops, space)
		}
	}
	return r
}

func (r *request) addSpace(ops []store.Op, space store.Space) {
	for i := range ops {
		if op := &ops[i]; op.Space == space && op.Value != nil {
			r.add(op.Key)
			r.add(op.Value)
		}
	}
	for i := range ops {
		if op := &ops[i]; op.Space == space && op.Value == nil {
			r.add(op.Key)
		}
	}
}

func (r *request) add(b []byte) {
	r.data = append(r.data, b...)
	r.fields = append(r.fields, r.data[len(r.data)-len(b):])
	r.args = append(r.args, &r.fields[len(r.fields)-1])
}

// footprint estimates by how many bytes the request changes Redis's memory.
func (r *request) footprint() int64 { return int64(len(r.data) + 48*len(r.fields)) }

func (r *request) recycle() {
	if cap(r.data) <= 4<<20 { // a rare large batch should not stay in memory
		requests.Put(r)
	}
}
