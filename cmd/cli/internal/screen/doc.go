// Package screen writes for people: lines, tables, progress bars and views that
// redraw, plain when piped and in colour on a terminal.
//
// Names, payloads and errors come from users, so every value that is printed has
// its control characters spelled out. Only [Markup] is trusted.
//
// A Screen is for one goroutine at a time.
package screen
