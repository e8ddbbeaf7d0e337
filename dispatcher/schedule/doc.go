// Package schedule turns schedules and tenants into timetables, and says when
// each slot is, which period it covers and how long each tenant waits.
//
// Compile checks everything at once and returns a Plan. Tenants that share a
// schedule, a timetable and a zone form one Group, so that a slot is worked
// out once however many tenants it has.
//
// Only the Waker reads a clock, and its wake-ups are hints. The caller keeps
// the cursors that decide what has fired. A Plan and all that it points to
// are immutable and safe for concurrent use.
package schedule
