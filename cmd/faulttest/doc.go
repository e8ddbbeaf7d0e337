// Package faulttest holds only tests: those that run weir as real processes on
// real Redis and PostgreSQL, break something, and judge by what the handlers
// themselves recorded.
//
// "go test" inflicts each fault once. "make soak" draws them at random, and
// -seed repeats a draw.
package faulttest
