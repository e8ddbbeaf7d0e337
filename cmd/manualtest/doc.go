// Package manualtest holds only tests: that the manual's configs pass "weir check",
// that its Go samples compile, and that its links lead somewhere.
package manualtest
