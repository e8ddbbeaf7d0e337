// Package client calls a weir server. Its methods have the names and types of
// the Dispatcher's, and its refusals are the same *task.Error, so errors.Is and
// errors.As work as they do in the server's own process.
//
// A Client may be used concurrently. It sends nothing twice by itself.
package client
