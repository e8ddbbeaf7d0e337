// Package cron parses cron expressions and finds the times that they name.
//
// Every dialect takes lists, ranges, steps, three-letter names in any case,
// L, L-n, nW, LW and L-nW for the day of the month, dL and d#n for the
// weekday, and descriptors such as @daily. A reversed range wraps around.
//
// Times that a change of the clocks skips fire once, at the end of the gap.
// In an hour that repeats, an expression whose hour field starts with * fires
// in both passes, and any other only in the first.
//
// An Expr is immutable and safe for concurrent use. Nothing here reads a clock.
package cron
