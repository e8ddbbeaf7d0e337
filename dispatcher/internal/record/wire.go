package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/weir/weir/dispatcher/task"
)

const (
	version  = 1
	sumBytes = 4
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("the record is damaged")
)

func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, body)
}

// writer appends fields.
type writer struct{ buf []byte }

func (w *writer) byte(b uint8)  { w.buf = append(w.buf, b) }
func (w *writer) uint(n uint64) { w.buf = binary.AppendUvarint(w.buf, n) }
func (w *writer) int(n int64)   { w.buf = binary.AppendVarint(w.buf, n) }
func (w *writer) id(id task.ID) { w.buf = append(w.buf, id[:]...) }
func (w *writer) rest(b []byte) { w.buf = append(w.buf, b...) }
func (w *writer) count(n int)   { w.uint(uint64(n)) }
func (w *writer) texts(s ...string) {
	for _, text := range s {
		w.count(len(text))
		w.buf = append(w.buf, text...)
	}
}

// reader takes fields. After a fault it gives zeros, and err is set.
type reader struct {
	buf []byte
	err error
	// names shares the texts that many records repeat.
	names map[string]string
}

// open checks a value's version and sum, and starts on its fields.
func (r *reader) open(key, value []byte) {
	r.buf, r.err = nil, nil
	body := len(value) - sumBytes
	switch {
	case body < 1 || binary.LittleEndian.Uint32(value[body:]) != checksum(key, value[:body]):
		r.err = errDamaged
	case value[0] != version:
		r.err = fmt.Errorf("the record has format %d, and this build reads %d", value[0], version)
	default:
		r.buf = value[1:body]
	}
}

func (r *reader) fail() {
	if r.buf = nil; r.err == nil {
		r.err = errDamaged
	}
}

func (r *reader) take(n int) []byte {
	if n > len(r.buf) {
		r.fail()
		return nil
	}
	taken := r.buf[:n:n]
	r.buf = r.buf[n:]
	return taken
}

func (r *reader) byte() uint8 {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) uint() uint64 {
	n, size := binary.Uvarint(r.buf)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.buf = r.buf[size:]
	return n
}

func (r *reader) int() int64 {
	n := r.uint()
	return int64(n>>1) ^ -int64(n&1)
}

// count reads a length, which cannot pass the bytes that are left.
func (r *reader) count() int {
	n := r.uint()
	if n > uint64(len(r.buf)) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) id() (id task.ID) {
	copy(id[:], r.take(len(id)))
	return id
}

func (r *reader) text() string { return string(r.take(r.count())) }

// name is text for something that many records repeat.
func (r *reader) name() string {
	raw := r.take(r.count())
	name, known := r.names[string(raw)]
	if !known {
		if name = string(raw); r.names != nil {
			r.names[name] = name
		}
	}
	return name
}

func (r *reader) rest() []byte {
	if len(r.buf) == 0 {
		return nil
	}
	return r.take(len(r.buf))
}
