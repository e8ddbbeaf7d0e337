// Package alert tells people when a dispatcher is in trouble, once for each
// cause, and again when the trouble is over.
//
// A Monitor runs beside the dispatcher and only reads from it. Each rule
// reports the conditions that hold now. The ledger compares them with what has
// been said already, and decides what fires, reminds and resolves; a rule that
// could not look reports nothing, so missing data never resolves an alert.
// Messages then wait in one bounded outbox for each channel.
//
// The leader evaluates the shared rules, and keeps the ledger and the messages
// that have yet to be delivered in the store, for its successor and for other
// replicas to read. Every process watches its own health, on a goroutine that
// never waits for the store.
//
// All methods of Monitor may be called concurrently.
package alert
