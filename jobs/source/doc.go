// Package source runs a job's SQL on PostgreSQL or SQLite, for one tenant.
//
// A [Set] holds the databases of weir.yaml. [Script.Run] finds the tenant's
// database and schema, refuses SQL that nothing would confine to that tenant,
// binds its @names, and runs it in one transaction that ends with the context.
// Its errors carry the class that tells the dispatcher what to do next.
//
// The lanes decide how much runs at once, so the pool never makes a task wait.
// It bounds only the connections that are kept, for each server and not for
// each database: a flood over hundreds of databases holds no more of them than
// a flood over one. Every setting lasts one transaction and no statement is
// cached, which is what PgBouncer needs.
//
// A Set may be used concurrently.
package source
