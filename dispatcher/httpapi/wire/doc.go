// Package wire is what the HTTP API and its client agree on, beyond the types of
// package task: the bodies, the query parameters, and the form of an error.
package wire
