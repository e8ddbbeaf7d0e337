package forecast

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

// ledger books what happens in one lane.
type ledger struct {
	scenario *scenario
	from     int64
	lane     Lane
	minutes  map[int64]*Minute // by minutes since the epoch
	// steps is how the weight that runs through the whole of a minute differs from the minute before.
	steps map[int64]int
	waves map[waveKey]*wave
	// late says that some run has missed its deadline.
	late bool
}

// waveKey names the tasks that were made together.
type waveKey struct {
	at int64
	// schedule is set for runs with a deadline.
	schedule string
}

type wave struct {
	runs, ran, onTime  int
	lastStart, lastEnd int64
}

func newLedger(s *scenario, l task.LaneStats) *ledger {
	lane := Lane{Name: l.Name, Capacity: l.Capacity, MaxDepth: l.MaxDepth, Pressure: task.PressureNormal}
	if capacityOf(&s.Options, l.Name) == 0 && l.Capacity == l.ConfiguredCapacity {
		lane.MaxCapacity = l.MaxCapacity
	}
	return &ledger{scenario: s, from: s.From.UnixNano(), lane: lane, minutes: map[int64]*Minute{}, steps: map[int64]int{}, waves: map[waveKey]*wave{}}
}

func (l *ledger) minute(at int64) *Minute {
	m := l.minutes[at/minute]
	if m == nil {
		m = &Minute{Time: l.scenario.time(at / minute * minute)}
		l.minutes[at/minute] = m
	}
	return m
}

// wave finds a task's. A task that later slots were merged into stays with its first.
func (l *ledger) wave(r *core.Record) (waveKey, *wave) {
	key := waveKey{at: max(r.CreatedAt, l.from)}
	switch r.Origin {
	case core.Serial, core.Concurrent:
		key.at = min(r.Slot, r.CreatedAt)
		// A deadline that has already passed is no matter for a forecast.
		if deadline := int64(l.scenario.deadlines[r.Schedule]); deadline != 0 && key.at+deadline > l.from {
			key.schedule = r.Schedule
		}
	case core.Inherited:
		key.at = r.Slot
	case core.Manual, core.Backfilled:
	default:
		if len(r.After) == 0 && r.Reported == 0 { // else its time moves when it is unblocked
			key.at = max(r.RunAt, l.from)
		}
	}
	w := l.waves[key]
	if w == nil {
		w = new(wave)
		l.waves[key] = w
	}
	return key, w
}

func (l *ledger) arrive(r *core.Record, duration int64) {
	l.lane.Tasks++
	l.lane.Unfinished++
	_, w := l.wave(r)
	w.runs++
	m := l.minute(max(r.RunAt, l.from))
	m.Due++
	m.Demand += load(r, duration)
}

// load is the capacity that a task takes up in a minute by running for so long.
func load(r *core.Record, nanos int64) float64 {
	return float64(r.Weight) * float64(nanos) / float64(minute)
}

// use books the time that a task ran. The whole minutes between its first and last are
// left to close, so that a task of a week costs no more than one of a second.
func (l *ledger) use(r *core.Record) {
	from, to := max(r.StartedAt, l.from), r.FinishedAt
	if from >= to {
		return
	}
	first, last := from/minute, (to-1)/minute
	l.minute(from).InUse += load(r, min(to, (first+1)*minute)-from)
	if last > first {
		l.minute(to - 1).InUse += load(r, to-last*minute)
		l.steps[first+1] += int(r.Weight)
		l.steps[last] -= int(r.Weight)
	}
}

// spread books the whole minutes that use left out.
func (l *ledger) spread() {
	weight, at := 0, int64(0)
	for _, next := range slices.Sorted(maps.Keys(l.steps)) {
		for ; weight > 0 && at < next; at++ {
			l.minute(at * minute).InUse += float64(weight)
		}
		weight, at = weight+l.steps[next], next
	}
	clear(l.steps)
}

func (l *ledger) end(r *core.Record) {
	l.lane.Unfinished--
	if r.Starts > 0 {
		l.use(r)
	}
	key, w := l.wave(r)
	switch r.State {
	case task.Succeeded:
		w.ran++
		w.lastStart, w.lastEnd = max(w.lastStart, r.StartedAt), max(w.lastEnd, r.FinishedAt)
		if r.FinishedAt <= l.dueBy(key) {
			w.onTime++
			return
		}
	case task.Rejected:
		l.lane.Rejected++
	default:
		l.lane.Skipped++
	}
	l.late = l.late || key.schedule != ""
}

func (l *ledger) dueBy(key waveKey) int64 { return key.at + int64(l.scenario.deadlines[key.schedule]) }

func (l *ledger) gauge(now int64, stats *task.LaneStats) {
	if stats.Depth > 0 {
		m := l.minute(now)
		m.Depth = max(m.Depth, stats.Depth)
	}
	if stats.PeakDepth > l.lane.PeakDepth {
		l.lane.PeakDepth, l.lane.PeakAt = stats.PeakDepth, l.scenario.time(now)
	}
	if stats.TimesFull > 0 {
		l.lane.Pressure = task.PressureFull
	} else if stats.TimesHigh > 0 {
		l.lane.Pressure = task.PressureHigh
	}
}

// close sums up. If the simulation was cut short, deadlines after now are undecided and left out.
func (l *ledger) close(now int64, cutShort bool) Lane {
	keys := slices.SortedFunc(maps.Keys(l.waves), func(a, b waveKey) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.schedule, b.schedule))
	})
	lane := l.lane
	lane.Flood = l.flood(keys)
	lane.Deadlines = l.deadlines(slices.DeleteFunc(keys, func(key waveKey) bool {
		return key.schedule == "" || cutShort && l.dueBy(key) >= now
	}))
	l.spread()
	lane.Minutes = make([]Minute, 0, len(l.minutes))
	for _, at := range slices.Sorted(maps.Keys(l.minutes)) {
		m := *l.minutes[at]
		m.Demand, m.InUse = math.Round(m.Demand*1000)/1000, math.Round(m.InUse*1000)/1000
		lane.Minutes = append(lane.Minutes, m)
	}
	return lane
}

// flood joins each wave to those that were still waiting when it came, and returns the largest result.
func (l *ledger) flood(keys []waveKey) Flood {
	var largest Flood
	var start int64
	var joined wave
	for _, key := range keys {
		w := l.waves[key]
		if w.ran == 0 {
			continue
		}
		if key.at > joined.lastStart {
			start, joined = key.at, wave{}
		}
		joined = wave{ran: joined.ran + w.ran, lastStart: max(joined.lastStart, w.lastStart), lastEnd: max(joined.lastEnd, w.lastEnd)}
		if joined.ran > largest.Tasks {
			largest = Flood{Start: l.scenario.time(start), End: l.scenario.time(joined.lastEnd), Tasks: joined.ran}
		}
	}
	return largest
}

func (l *ledger) deadlines(keys []waveKey) []Deadline {
	bySchedule := map[string]Deadline{}
	for _, key := range keys {
		w, d := l.waves[key], bySchedule[key.schedule]
		d.Schedule, d.Deadline = key.schedule, task.Duration(l.scenario.deadlines[key.schedule])
		d.Runs += w.runs
		d.Missed += w.runs - w.onTime
		d.Longest = max(d.Longest, task.Duration(w.lastEnd-key.at))
		if d.Missed > 0 && d.FirstMiss.IsZero() {
			d.FirstMiss = l.scenario.time(key.at)
		}
		bySchedule[key.schedule] = d
	}
	deadlines := slices.AppendSeq([]Deadline{}, maps.Values(bySchedule))
	slices.SortFunc(deadlines, func(a, b Deadline) int { return cmp.Compare(a.Schedule, b.Schedule) })
	return deadlines
}
