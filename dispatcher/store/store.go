// Package store is the contract between the dispatcher and the place where its
// queues survive a restart: a fenced, atomic key-value journal and no more.
// Ordering, filtering, uniqueness and retention belong to the dispatcher.
//
// Every method of a Store may be called concurrently, and returns when its
// context ends, or within two seconds of that. An error that is none of this package's means that the outcome
// is unknown, so every call is safe to repeat. No error holds a password.
package store

import (
	"context"
	"errors"
	"time"
)

// Format is the version of the stored layout that this build writes. A store
// that holds a later one is refused untouched.
const Format = 1

var (
	// ErrFenced means that the caller's token does not hold the store.
	ErrFenced = errors.New("another process holds the store")
	// ErrGap means that the store lacks commits that it once acknowledged.
	ErrGap = errors.New("the store has lost commits")
	// ErrUnusable marks a fault that no retry mends, such as a wrong password,
	// a later Format, or a Redis that may evict keys.
	ErrUnusable = errors.New("the store cannot be used")
)

// Store keeps the dispatcher's records.
type Store interface {
	// Acquire asks for the lease. It is granted when it is free, expired, or held
	// by claim.Token or claim.Dead, unless the store is behind claim.Seen. Being
	// turned down is no error: the Lease names the holder. A change of holder sets
	// Term to one more than both the store's and claim.Seen's, keeps Seq, and
	// discards an unfinished rewrite.
	Acquire(ctx context.Context, claim Claim) (Lease, error)
	// Renew extends the lease of token, even an expired one that nobody took. If
	// token is not the holder and the store is before at, the store was emptied or
	// rewound: token becomes the holder again, with at's Term and a Seq of zero.
	// Otherwise it returns ErrFenced.
	Renew(ctx context.Context, token string, at Position, ttl time.Duration) (Lease, error)
	// Release frees the lease and keeps the Position. It does nothing unless
	// token is the holder.
	Release(ctx context.Context, token string) error
	// Commit applies a whole batch or none of it, even when the store is Full.
	// A token other than the holder's gets ErrFenced; expiry alone fences nobody.
	// A Seq at or below the store's is a resend: it succeeds and changes nothing.
	// A Seq more than one above gets ErrGap, unless the batch is a Begin.
	// Commit keeps no reference to the batch.
	Commit(ctx context.Context, batch Batch) (Receipt, error)
	// Load calls visit for each entry of a space, in any order, and possibly more
	// than once for a key. visit may keep both slices; its error ends the load.
	Load(ctx context.Context, space Space, visit func(key, value []byte) error) error
	// Get returns the value of each key, or nil for one that is absent. Like
	// Load, it needs no lease and reads the generation in force.
	Get(ctx context.Context, space Space, keys ...[]byte) ([][]byte, error)
	// Close frees connections and locks. Closing twice is harmless.
	Close() error
}

// Space is a set of keys. Keys are arbitrary bytes.
type Space uint8

// The spaces. New keys in Tasks, Statuses and Details mostly ascend.
const (
	Tasks    Space = iota // what was submitted, with its payload
	Statuses              // how far tasks have come, several to a record
	Details               // results and logs, read on demand
	State                 // cursors, pauses, keys and totals
	Damaged               // unreadable records, set aside
	// Spaces is the number of spaces.
	Spaces = 5
)

// Op sets a key, or deletes it when Value is nil. No value is empty.
type Op struct {
	Space Space
	Key   []byte
	Value []byte
}

// Kind says which generation of the store a batch writes to. A rewrite is a
// Begin, any number of Stages, and a Switch; readers see none of it until then.
type Kind uint8

// The kinds of batch.
const (
	Live   Kind = iota // writes to the generation in force
	Begin              // starts an empty generation, dropping any unfinished one, and writes to it
	Stage              // writes to that generation
	Switch             // writes to it, puts it in force and drops the old one
)

// Batch is one commit. It names a key at most once, and may be empty.
type Batch struct {
	Token string
	Seq   uint64
	Kind  Kind
	Ops   []Op
}

// Receipt reports on the store after a commit.
type Receipt struct {
	// Full asks the dispatcher to admit nothing new: the store is close to the
	// end of its room.
	Full bool
}

// Position is how far a store has come. An empty store is at zero.
type Position struct {
	Term uint64 // counts changes of holder
	Seq  uint64 // the last commit
}

// Before reports whether p is earlier than q.
func (p Position) Before(q Position) bool {
	return p.Term < q.Term || p.Term == q.Term && p.Seq < q.Seq
}

// Claim is a request for the lease.
type Claim struct {
	Token string
	TTL   time.Duration
	// Dead is the token of a process known to have ended, or empty.
	Dead string
	// Seen is the furthest Position that the claimant has observed.
	Seen Position
	// AcceptLoss asks for the lease even if the store is behind Seen.
	AcceptLoss bool
	// Peek only looks: the lease is not taken, and nothing is written.
	Peek bool
}

// Lease is the state of the store after Acquire or Renew.
type Lease struct {
	Position
	Receipt
	// Holder is the token that holds the lease, or empty if it is free or expired.
	Holder string
	// Exclusive says that no other process can have this store open, so every
	// earlier holder is dead. Acquire does not wait for their leases.
	Exclusive bool
	// Warnings are sentences about settings that may lose data.
	Warnings []string
}
