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
	run       func(context.Context, trial) (result, error)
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

		peers    = []contender{asynqDefault, asynqTuned, riverDefault, riverTuned}
		all      = slices.Concat([]contender{ours}, peers)
		embedded = slices.Concat([]contender{{Name: "weir", System: weir, Embedded: true}}, peers)
		synced   = []contender{{Name: "weir", System: weir, Fsync: true}, riverDefault}
	)
	return []scenario{
		{name: "submit-1", unit: perSecond, target: 1, contenders: all, run: submitting(1),
			what: "acknowledged, one caller"},
		{name: "submit-64", unit: perSecond, target: 3, contenders: all, run: submitting(callers),
			what: "acknowledged, 64 callers"},
		{name: "submit-batch", unit: perSecond, target: 3, contenders: []contender{ours, riverDefault, riverTuned}, run: submitBatches,
			what: "batches of 1,000; Asynq has no such call"},
		{name: "drain", unit: perSecond, target: 6, contenders: all, run: drain,
			what: "a backlog of 50,000; a tenth of that for a peer's defaults"},
		{name: "end-to-end", unit: perSecond, target: 6, contenders: all, run: endToEnd,
			what: "64 callers and the workers together"},
		{name: "end-to-end-file", unit: perSecond, target: 2, contenders: embedded, run: endToEnd,
			what: "the same, with weir on its embedded store"},
		{name: "end-to-end-fsync", unit: perSecond, target: 1, contenders: synced, run: endToEnd,
			what: "the same, synced before each answer: `appendfsync always` against River's default"},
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
