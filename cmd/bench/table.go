package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// row is a scenario's results.
type row struct {
	scenario
	entries []*entry
}

// entry is one contender's results, one for each round.
type entry struct {
	contender
	results []result
	failed  bool
}

// measured reports whether there is a figure to show. One failed round spoils it.
func (e *entry) measured() bool { return e != nil && !e.failed && len(e.results) > 0 }

func (e *entry) values() []float64 {
	var values []float64
	for _, r := range e.results {
		values = append(values, r.Value)
	}
	slices.Sort(values)
	return values
}

func (e *entry) median() float64 {
	v := e.values()
	return (v[(len(v)-1)/2] + v[len(v)/2]) / 2
}

func (e *entry) bounded() bool {
	return slices.ContainsFunc(e.results, func(r result) bool { return r.Bounded })
}

// text is the median, as the tables show it.
func (e *entry) text() string {
	switch {
	case !e.measured():
		return "failed"
	case e.bounded():
		return "over " + figure(e.median())
	}
	return figure(e.median())
}

// spread is the lowest and the highest round.
func (e *entry) spread() string {
	if !e.measured() || len(e.results) < 2 {
		return ""
	}
	v := e.values()
	return figure(v[0]) + "–" + figure(v[len(v)-1])
}

// ours returns weir's entry, or nil.
func (r *row) ours() *entry {
	for _, e := range r.entries {
		if e.System == weir {
			return e
		}
	}
	return nil
}

// bestPeer returns the peer with the best median. It returns nil if any peer
// failed, since that one might have been the best.
func (r *row) bestPeer() (best *entry) {
	for _, e := range r.entries {
		switch {
		case e.System == weir:
		case !e.measured():
			return nil
		case best == nil || r.advantage(e, best) > 1:
			best = e
		}
	}
	return best
}

// advantage is how many times better a is than b.
func (r *row) advantage(a, b *entry) float64 {
	if r.unit == perSecond {
		return a.median() / b.median()
	}
	return b.median() / a.median()
}

// ratio is weir's advantage over the best peer, if both were measured.
func (r *row) ratio() (ratio float64, ok bool) {
	ours, peer := r.ours(), r.bestPeer()
	if !ours.measured() || peer == nil {
		return 0, false
	}
	return r.advantage(ours, peer), true
}

// verdict returns the ratio, the target and whether it was met, as text.
func (r *row) verdict() (ratio, target, outcome string) {
	words := map[bool]string{true: "met", false: "short"}
	if r.limit > 0 {
		if ours := r.ours(); ours.measured() {
			outcome = words[ours.median() <= r.limit]
		}
		return "", "at most " + figure(r.limit), outcome
	}
	if value, ok := r.ratio(); ok {
		ratio, outcome = figure(value)+"×", words[value >= r.target]
		if r.bestPeer().bounded() {
			ratio = "over " + ratio
		}
	}
	return ratio, figure(r.target) + "×", outcome
}

// figure writes a number to three significant digits, or whole if it is larger.
func figure(v float64) string {
	if math.Abs(v) >= 100 {
		return humanize.Comma(int64(math.Round(v)))
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

func printRows(out io.Writer, rows []*row) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nscenario\tsystem\tmedian\tunit\tspread\tratio\ttarget\t")
	for _, r := range rows {
		for _, e := range r.entries {
			var ratio, target, outcome string
			if e.System == weir {
				ratio, target, outcome = r.verdict()
			} else if e == r.bestPeer() {
				ratio = "best peer"
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", r.name, e.Name, e.text(), r.unit, e.spread(), ratio, target, outcome)
		}
	}
	w.Flush()
}

// comparison is a line of the JSON file, which has the scenarios that have a ratio.
type comparison struct {
	Scenario string  `json:"scenario"`
	Unit     string  `json:"unit"`
	Weir     float64 `json:"weir"`
	BestPeer float64 `json:"best_peer"`
	Ratio    float64 `json:"ratio"`
}

func writeJSON(w io.Writer, rows []*row) error {
	comparisons := []comparison{}
	for _, r := range rows {
		if ratio, ok := r.ratio(); ok {
			comparisons = append(comparisons, comparison{r.name, r.unit, r.ours().median(), r.bestPeer().median(), ratio})
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(comparisons)
}

// writeFile does nothing without a path.
func writeFile(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o644)
}

func writeFiles(o options, rows []*row) error {
	return errors.Join(
		writeFile(o.json, func(w io.Writer) error { return writeJSON(w, rows) }),
		writeFile(o.markdown, func(w io.Writer) error { return writeMarkdown(w, rows) }),
		writeFile(o.chart, func(w io.Writer) error { return writeChart(w, rows) }),
	)
}
