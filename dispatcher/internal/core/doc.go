// Package core is the dispatcher's state machine. A Command and the time go in;
// Changes to store, tasks to start and the next wake-up come out. It does no I/O,
// starts no goroutine and reads no clock, and one goroutine at a time may use it.
// Times are nanoseconds since the Unix epoch.
//
// # Order
//
// Ready tasks nest in indexed heaps: lane, priority (a level), job (a node),
// tenant (a queue). A queue is keyed by its tenant's use of the lane and then by
// its oldest task, and a node by its best queue, so a start costs a few heap
// fixes however many tasks wait. A tenant with ready tasks in many jobs has its
// queues on racks, so that charging it does not move each of them.
//
// # Limits
//
// Limits are checked when a node or a queue comes to the top. One that is held
// is parked, out of its heap, until an attempt ends, a timer fires or a setting
// changes. So held tasks cost nothing, and Why can ask the same two functions
// that dispatch does: jobHold and tenantHold.
//
// # Fairness
//
// A tenant's usage is weight × time ÷ share. A start charges an estimate, which
// is topped up while the task runs and corrected when it ends. Each level has a
// clock, the highest usage at which it has started a task. A tenant is lifted to
// that clock when it arrives and when it starts a task, so time spent idle,
// paused or limited earns at most one early start.
//
// # Downstreams
//
// A complaint halves its tenant's throttle. If another tenant complains with no
// success between, the lane's throttle is halved instead, unless that tenant has
// kept failing while others succeeded. A refusal costs its tenant a whole
// estimate, so that probes go round the tenants.
//
// # Tests
//
// The model test gives random commands to the core and to a naive copy of the
// rules. For a long run, pass -model.seeds and -model.steps to go test.
//
// # Big work
//
// Cascades, schedules and scans go a slice at a time. Whatever a crash can cut
// short is derived again from the stored tasks by Restorer.
package core
