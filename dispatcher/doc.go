// Package dispatcher runs tasks inside your process: by priority, fairly among
// tenants, never past a lane's capacity, and without losing one to a restart.
//
// Make a Dispatcher with [New], give it jobs with [Register], start it with
// [Dispatcher.Run], and submit tasks through the [Job] that Register returned or
// through a schedule in its [Settings].
//
// # Promises
//
//  1. Submit returns success only after the task is committed. A start is
//     committed before the handler runs. Nothing is shown as ended before that is committed.
//  2. An accepted task runs at least once, or ends in a visible state with a
//     reason. It runs again only after a failure or an interruption, and never
//     beside its own earlier attempt.
//  3. No start takes a lane's running weight past its capacity. A handler that
//     outlives its timeout keeps its permit until it returns.
//  4. No task starts before its time. A slot of a schedule fires at most once for a tenant.
//  5. Everything that grows has a bound, in bytes as well as items.
//
// Every method may be called concurrently, also from a handler. A call made
// before Run, or while the store is unreachable, waits until its context ends, or
// for five seconds if that has no deadline. Refusals are a [*task.Error].
package dispatcher
