// Package outbox submits a task inside the application's own PostgreSQL
// transaction, so that the task exists exactly when that commits.
//
// [Outbox.Submit] inserts a row. A [Relay] locks rows, hands them to the
// dispatcher and deletes them. If it dies in between, the rows are handed over
// again, and the dispatcher knows them by their id and idempotency key. Any number
// of relays may share a table: each skips the rows that another has locked.
//
// Every call may be made concurrently.
package outbox
