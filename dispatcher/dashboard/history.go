package dashboard

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const (
	sampleEvery = 2 * time.Second
	// maxSamples is an hour of them.
	maxSamples = int(time.Hour / sampleEvery)
	// maxPoints is how many a line has. Past it, a point stands for several samples.
	maxPoints = 120
)

// history is a ring of the latest samples of the lanes, for the charts.
type history struct {
	mu    sync.Mutex
	ring  [maxSamples]sample
	taken int
	// latest is the last Stats that could be read.
	latest task.Stats
}

// sample has no lanes if the dispatcher did not answer.
type sample struct {
	at    time.Time
	lanes map[string]laneSample
}

type laneSample struct {
	depth, inUse, capacity int
	// starts, and the seconds that they were late in all, are since the sample before.
	starts int
	late   float64
}

func (h *history) record(at time.Time, stats *task.Stats) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := sample{at: at}
	if stats != nil {
		before := map[string]task.Histogram{}
		for _, lane := range h.latest.Lanes {
			before[lane.Name] = lane.Lateness
		}
		s.lanes = make(map[string]laneSample, len(stats.Lanes))
		for _, lane := range stats.Lanes {
			l := laneSample{depth: lane.Depth, inUse: lane.InUse, capacity: lane.Capacity}
			// The counters begin again under a new leader.
			if was, ok := before[lane.Name]; ok && observations(lane.Lateness) > observations(was) && lane.Lateness.Sum >= was.Sum {
				l.starts, l.late = observations(lane.Lateness)-observations(was), lane.Lateness.Sum-was.Sum
			}
			s.lanes[lane.Name] = l
		}
		h.latest = *stats
	}
	h.ring[h.taken%maxSamples] = s
	h.taken++
}

func observations(h task.Histogram) (n int) {
	for _, count := range h.Counts {
		n += count
	}
	return n
}

// lastStats has a zero Time if there has been none.
func (h *history) lastStats() task.Stats {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.latest
}

// samples are oldest first.
func (h *history) samples() []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.taken < maxSamples {
		return slices.Clone(h.ring[:h.taken])
	}
	return slices.Concat(h.ring[h.taken%maxSamples:], h.ring[:h.taken%maxSamples])
}

// laneCharts draws depth, use and lateness, or nothing before there are two samples.
func laneCharts(samples []sample, lanes []task.LaneStats, zone *time.Location) []chart {
	if len(samples) < 2 {
		return nil
	}
	points := slices.Collect(slices.Chunk(samples, (len(samples)+maxPoints-1)/maxPoints))
	var depths, uses, latenesses []series
	for i, lane := range busiest(lanes) {
		depth, use, lateness := lanePoints(points, lane.Name)
		named := func(values []float64, note string) series {
			return series{name: lane.Name, tone: seriesTone(i), values: values, note: note}
		}
		latest := "no starts"
		for _, late := range lateness {
			if !math.IsNaN(late) {
				latest = seconds(late)
			}
		}
		depths = append(depths, named(depth, number(lane.Depth)))
		uses = append(uses, named(use, fmt.Sprintf("%s/%s", number(lane.InUse), number(lane.Capacity))))
		latenesses = append(latenesses, named(lateness, latest))
	}
	x := []string{samples[0].at.In(zone).Format(time.TimeOnly), samples[len(samples)-1].at.In(zone).Format("15:04:05 MST")}
	return []chart{
		drawChart("Tasks waiting", countAxis(), x, depths...),
		drawChart("Capacity in use", percentAxis(), x, uses...),
		drawChart("Mean lateness at start", secondsAxis(), x, latenesses...),
	}
}

// lanePoints gives each point the peak of its samples' depth and use, and the mean of their lateness.
func lanePoints(points [][]sample, name string) (depth, use, lateness []float64) {
	for _, point := range points {
		d, u, late, starts := math.NaN(), math.NaN(), 0.0, 0.0
		for _, s := range point {
			if l, known := s.lanes[name]; known {
				d, u = peak(d, float64(l.depth)), peak(u, 100*float64(l.inUse)/float64(max(l.capacity, 1)))
				late, starts = late+l.late, starts+float64(l.starts)
			}
		}
		depth, use, lateness = append(depth, d), append(use, u), append(lateness, late/starts) // 0/0 is NaN
	}
	return depth, use, lateness
}

func peak(sofar, value float64) float64 {
	if math.IsNaN(sofar) {
		return value
	}
	return max(sofar, value)
}

// busiest picks as many lanes as there are colours, in order of name so that each keeps its colour.
func busiest(lanes []task.LaneStats) []task.LaneStats {
	lanes = slices.Clone(lanes)
	slices.SortStableFunc(lanes, func(a, b task.LaneStats) int { return b.Depth + b.InUse - a.Depth - a.InUse })
	lanes = first(lanes, colours)
	slices.SortFunc(lanes, func(a, b task.LaneStats) int { return cmp.Compare(a.Name, b.Name) })
	return lanes
}
