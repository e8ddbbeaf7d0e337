package task

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/oklog/ulid/v2"
)

// ID names a task for its whole life, through retries and restarts. IDs ascend
// with time and print as 26 letters and digits.
type ID [16]byte

// NewID mints an ID: a ULID, with 16 of its 80 free bits given to the fraction of
// the millisecond. So IDs ascend with no lock, and one cannot be guessed from another.
func NewID() (id ID) {
	const perMilli = uint64(time.Millisecond)
	now := uint64(time.Now().UnixNano())
	binary.BigEndian.PutUint64(id[:], now/perMilli<<16|now%perMilli<<16/perMilli)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	return id
}

// ParseID reads an ID in either letter case.
func ParseID(text string) (ID, error) {
	id, err := ulid.ParseStrict(text)
	if err != nil {
		return ID{}, fmt.Errorf("%.40q is not a task id: an id has 26 letters and digits", text)
	}
	return ID(id), nil
}

// Derive returns the same new ID whenever it is given the same key. The result
// keeps id's time, so that related tasks are stored near each other.
func (id ID) Derive(key string) ID {
	const timeBytes = 6
	sum := sha256.Sum256(append(id[:len(id):len(id)], key...))
	copy(id[timeBytes:], sum[:])
	return id
}

// IsZero reports whether id names no task.
func (id ID) IsZero() bool { return id == ID{} }

func (id ID) String() string { return ulid.ULID(id).String() }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return ulid.ULID(id).MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}

// GobEncode implements gob.GobEncoder. Without it, replicas would exchange an id byte by byte.
func (id ID) GobEncode() ([]byte, error) { return id[:], nil }

// GobDecode implements gob.GobDecoder.
func (id *ID) GobDecode(data []byte) error { return (*ulid.ULID)(id).UnmarshalBinary(data) }
