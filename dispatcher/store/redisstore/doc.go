// Package redisstore keeps the dispatcher's records in Redis 7.0 or later, or in
// Valkey: a single server, Sentinel or Cluster.
//
// A namespace is a handful of hashes under one hash tag, none with a TTL:
//
//	{weir}:head          the format, the lease and the position
//	{weir}:tasks, ...    one for each space
//	{weir}:tasks:next    the same, for a rewrite that has not finished
//
// Every write is one Lua script. A transaction would cost the server less, but a
// full Redis refuses it, and a full Redis must still record finished tasks in
// order to drain.
//
// Importing the package sends go-redis's own log lines to log/slog at the debug
// level, since the faults that they describe also come back as errors. A
// program's own call of redis.SetLogger overrides that.
//
// Every method may be called concurrently.
package redisstore
