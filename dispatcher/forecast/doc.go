// Package forecast says what the schedules will do to the lanes, by running the
// dispatcher's own state machine on a simulated clock. Slots, jitter, priorities,
// fairness and every limit are therefore the real ones. Only the handlers are
// pretended: each succeeds after the time that its job took before.
//
// A [Forecaster] looks ahead from a running dispatcher. [Run] needs none to be running.
// Neither changes anything, and both may be called concurrently.
package forecast
