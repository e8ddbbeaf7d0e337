package main

import (
	"context"
	"slices"
)

// system is a program under test.
type system string

const (
	weir   system = "weir"
	asynq  system = "asynq"
	river  system = "river"
	gocron system = "gocron"
)

const jobName = "bench"

// contender is a system, set up in one way.
type contender struct {
	Name   string
	System system
	// Tuned is a peer at its best, rather than with its defaults.
	Tuned bool
	// Servers is how many of Asynq's a process runs, in place of 16.
	Servers int
	// Embedded is weir's file store, and Fsync a Redis that syncs before it answers.
	Embedded, Fsync bool
	// Via and Size are the way in and the size, in the breadth table.
	Via  string
	Size int
}

// scenario is one line of the table.
type scenario struct {
	name, unit, what string
	// target is the ratio to reach against the best peer. A scenario without
	// peers has a limit instead, which weir's own figure must not pass.
	target, limit float64
	contenders    []contender
	// peersIdle lets the peers run side by side, because they only wait.
	peersIdle bool
	// flat is as in feature.
	flat bool
	run  func(context.Context, trial) (result, error)
}

// perSecond is the one unit in which more is better.
const perSecond = "tasks/s"

func scenarios() []scenario {
	var (
		ours         = contender{Name: "weir", System: weir}
		asynqDefault = contender{Name: "asynq-default", System: asynq}
		asynqTuned   = contender{Name: "asynq-tuned", System: asynq, Tuned: true}
		riverDefault = contender{Name: "river-default", System: river}
		riverTuned   = contender{Name: "river-tuned", System: river, Tuned: true}

		peers = []contender{asynqDefault, asynqTuned, riverDefault, riverTuned}
		all   = slices.Concat([]contender{ours}, peers)
		// A few servers may do better than many on a small machine, above all when they poll hard.
		asynqFew = contender{Name: "asynq-tuned-few", System: asynq, Tuned: true, Servers: 6}
		working  = slices.Concat(all, []contender{asynqFew})
		embedded = slices.Concat([]contender{{Name: "weir", System: weir, Embedded: true}}, working[1:])
		timely   = slices.Concat(all, []contender{{Name: "asynq-tuned-few", System: asynq, Tuned: true, Servers: 1}})
		alone    = []contender{ours}
		synced   = []contender{{Name: "weir", System: weir, Fsync: true}, riverDefault}
	)
	return []scenario{
		{name: "submit-1", unit: perSecond, target: 1, contenders: all, run: submitting(1),
			what: "acknowledged, one caller"},
		{name: "submit-64", unit: perSecond, target: 3, contenders: all, run: submitting(callers),
			what: "acknowledged, 64 callers"},
		{name: "submit-batch", unit: perSecond, target: 3, contenders: []contender{ours, riverDefault, riverTuned}, run: submitBatches,
			what: "batches of 1,000; Asynq has no such call"},
		{name: "drain", unit: perSecond, target: 6, contenders: working, run: drain,
			what: "a backlog of 50,000; a tenth of that for a peer's defaults"},
		{name: "end-to-end", unit: perSecond, target: 6, contenders: working, run: endToEnd,
			what: "64 callers and the workers together; at most a twentieth of the tasks for a peer's defaults"},
		{name: "end-to-end-file", unit: perSecond, target: 2, contenders: embedded, run: endToEnd,
			what: "the same, with weir on its embedded store"},
		{name: "end-to-end-fsync", unit: perSecond, target: 1, contenders: synced, run: endToEnd,
			what: "the same, synced before each answer: `appendfsync always` against River's default"},
		{name: "replicas", unit: perSecond, target: 2, run: replicas,
			contenders: []contender{ours, asynqTuned, asynqFew},
			what:       "end to end in three processes, submitting through weir's two followers"},
		{name: "start-p99", unit: "ms", target: 2, contenders: timely, run: startLatency,
			what: "submit to start, at 90 a second"},
		{name: "lateness-p99", unit: "ms", target: 4, contenders: timely, run: lateness,
			what: "a delayed task's start against its due time, either way; weir may start none early"},
		{name: "bytes", unit: "B", target: 1.6, contenders: []contender{ours, asynqTuned, riverTuned}, run: bytesStored,
			what: "stored for each waiting task; tuning changes nothing"},
		{name: "quiet-tenant", unit: "ms", target: 50, contenders: all, peersIdle: true, run: quietTenant,
			what: "wait behind another tenant's 2,000 × 20 ms, with 10 workers"},
		{name: "restart", unit: "ms", target: 20, contenders: all, peersIdle: true, run: restart,
			what: "`kill -9` until the interrupted tasks run again; weir keeps its data folder; a peer is given up after 70 s, or 40 s in a quick run"},
		{name: "fire-100k", unit: "ms", target: 2, contenders: []contender{ours, {Name: "gocron", System: gocron}}, run: fire,
			what: "100,000 tenants due in one second, until all are committed; gocron stores nothing"},

		{name: "flood", unit: "%", limit: 5, contenders: alone, run: floodOverrun,
			what: "time beyond total work ÷ capacity, for 2,000 × 20 ms on 10 permits"},
		{name: "idle-cpu", unit: "%", limit: 1, contenders: alone, run: idleCPU,
			what: "of one core, with 100,000 tenants on a schedule"},
		{name: "heap", unit: "B", limit: 500, contenders: alone, run: heapPerTask,
			what: "Go heap for each of a million waiting tasks, beyond its payload"},
		{name: "load", unit: "s", limit: 5, contenders: alone, run: loadMillion,
			what: "starting on a million waiting tasks"},
		{name: "start-cost-backlog", unit: "×", limit: 1.5, contenders: alone, run: startCost(backlog{50_000, tenants}, backlog{500_000, tenants}),
			what: "CPU for a task out of 500,000, against one out of 50,000"},
		{name: "start-cost-tenants", unit: "×", limit: 1.5, contenders: alone, run: startCost(backlog{100_000, 1000}, backlog{100_000, 10_000}),
			what: "CPU for a task among 10,000 tenants, against 1,000"},
		{name: "busy-p99", unit: "ms", limit: 20, contenders: alone, run: busyLatency,
			what: "submit to start, while a million wait and are listed, searched and summed up"},
	}
}

func scenarioNames() (names []string) {
	for _, s := range scenarios() {
		names = append(names, s.name)
	}
	return names
}

func systemNames() (names []string) {
	for _, s := range scenarios() {
		for _, c := range s.contenders {
			if !slices.Contains(names, c.Name) {
				names = append(names, c.Name)
			}
		}
	}
	return names
}
