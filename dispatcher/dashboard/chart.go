package dashboard

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// colours is how many series or shares the style sheet can tell apart.
const colours = 6

// chart is a line chart in a square of 100 units, which the page stretches. Its
// labels are HTML, so that they keep their size on any screen.
type chart struct {
	Title string
	// Y runs from the top down, and X from the left.
	Y, X  []string
	Lines []line
}

type line struct {
	Name, Note, Tone string
	// Stroke and Area are SVG paths. A Limit is dashed and has no area.
	Stroke, Area string
	Limit        bool
}

// series is evenly spaced values. NaN is one that is not known, and leaves a gap.
type series struct {
	name, note, tone string
	values           []float64
	limit            bool
}

// axis chooses the top of a scale that holds a value, and words the values on it.
type axis struct {
	top   func(most float64) float64
	label func(float64) string
}

func drawChart(title string, y axis, x []string, all ...series) chart {
	most := 0.0
	for _, s := range all {
		for _, v := range s.values {
			if v > most {
				most = v
			}
		}
	}
	top := y.top(most)
	c := chart{Title: title, X: x, Y: []string{y.label(top), y.label(top / 2), "0"}}
	for _, s := range all {
		c.Lines = append(c.Lines, s.draw(top))
	}
	return c
}

func (s series) draw(top float64) line {
	var stroke, area strings.Builder
	x := func(i int) float64 { return 100 * float64(i) / float64(max(len(s.values)-1, 1)) }
	for from := 0; from < len(s.values); from++ {
		to := from
		var points strings.Builder
		for ; to < len(s.values) && !math.IsNaN(s.values[to]); to++ {
			fmt.Fprintf(&points, " %.1f,%.1f", x(to), 100-100*s.values[to]/top)
		}
		if to > from {
			fmt.Fprintf(&stroke, "M%sh0", &points) // h0 makes a lone point a dot
			fmt.Fprintf(&area, "M%.1f,100%sV100z", x(from), &points)
		}
		from = to
	}
	return line{Name: s.name, Note: s.note, Tone: s.tone, Stroke: stroke.String(), Area: area.String(), Limit: s.limit}
}

func countAxis() axis {
	return axis{top: roundTop, label: func(v float64) string { return number(int(v)) }}
}

func percentAxis() axis {
	return axis{
		top:   func(most float64) float64 { return max(100, 50*math.Ceil(most/50)) },
		label: func(v float64) string { return fmt.Sprintf("%.0f%%", v) },
	}
}

func secondsAxis() axis {
	return axis{label: seconds, top: func(most float64) float64 {
		tops := []float64{1, 2, 10, 20, 60, 120, 240, 600, 1200, 3600}
		if i, _ := slices.BinarySearch(tops, most); i < len(tops) {
			return tops[i]
		}
		return 3600 * roundTop(most/3600)
	}}
}

// roundTop returns a round number of at least most, whose half is whole.
func roundTop(most float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(max(most/2, 1))))
	return 2 * unit * max(1, math.Ceil(most/2/unit))
}

// segment is a stretch of a bar, in percent.
type segment struct {
	X, Width, Tone string
}

type share struct {
	amount int64
	tone   string
}

// drawBar lays shares end to end in a bar that stands for whole, or for their sum if that is more.
func drawBar(whole int64, shares ...share) []segment {
	var sum, at float64
	for _, s := range shares {
		sum += float64(max(s.amount, 0))
	}
	var bar []segment
	for _, s := range shares {
		if s.amount > 0 {
			width := 100 * float64(s.amount) / max(float64(whole), sum)
			bar = append(bar, segment{X: fmt.Sprintf("%.2f%%", at), Width: fmt.Sprintf("%.2f%%", width), Tone: s.tone})
			at += width
		}
	}
	return bar
}

func seriesTone(i int) string { return fmt.Sprint("s", i%colours) }
