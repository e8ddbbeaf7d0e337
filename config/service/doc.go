// Package service runs what a [config.Config] describes: the store, the
// dispatcher with its built-in jobs, delivery, alerts, the outbox relay, the
// refresh of tenants, and reloads.
//
// A program with jobs of its own registers them through [Options]. [RunJob],
// [CheckSQL], [QueryTenants] and [TestChannels] try parts of a Config with no server.
//
// Once Run has been called, every method of a Service but Go and Listen may be called concurrently.
package service
