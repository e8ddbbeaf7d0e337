// Package testserver starts real servers on loopback for tests and benchmarks,
// and a proxy that puts network faults between them and their clients.
//
// Each kind has two constructors. NewX takes a testing.TB, fails the test on an
// error and cleans up after it. StartX returns an error, for a TestMain or a
// program, and its caller calls Close. No server outlives the process that
// started it, even if that is killed.
//
// A server's methods are for one goroutine at a time; a Proxy's may be called
// concurrently. The package runs on Linux and macOS.
package testserver
