// Package filestore keeps the dispatcher's records in an SQLite file, store.db,
// in a folder on a local disk. It needs no server and no cgo.
//
// Each commit is one transaction, synced to disk before it returns. The pages of
// deleted records are reused, so the file levels off at the size of its peak.
// One process at a time may have the folder open.
//
// Every method may be called concurrently. Reads do not wait for commits.
package filestore
