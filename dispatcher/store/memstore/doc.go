// Package memstore is a store that lives in memory, for tests. It can be made
// to fail in the ways that a real store does.
//
// Several dispatchers may share one Store, as processes share one Redis; give
// each its own handle from [Store.Connect]. It starts no goroutine and blocks
// only on channels, so it works inside a testing/synctest bubble. Every method
// may be called concurrently.
package memstore
