// Package access decides who is calling, and what they may see and do. The HTTP
// API and the dashboard share it, so that neither has rules of its own.
//
// A [Guard] turns a request into a [Principal], and puts that in the request's
// context. [Scoped] is a dispatcher that reads the Principal from each call's
// context and holds the call to it; with none it refuses. [Program] does the same
// for alerts and the config. Everything here may be called concurrently.
package access
