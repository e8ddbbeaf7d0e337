// Package deliver sends a finished report to its recipients, and tells a tenant
// that a task succeeded or failed.
//
// It works through follow-up tasks, which the dispatcher makes in the commit that
// ends the original. They run in a lane of their own, so they hold no database
// permit. The follow-up spawns one child for each channel and recipient: a child
// is retried alone, and never runs the query again.
package deliver
