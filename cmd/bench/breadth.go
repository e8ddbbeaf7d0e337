package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// The ways in to the service.
const (
	viaGo        = "go"
	viaHTTP      = "http"
	viaCLI       = "cli"
	viaDashboard = "dashboard"
	viaFollower  = "follower"
)

var vias = []string{viaGo, viaHTTP, viaCLI, viaDashboard, viaFollower}

// way returns the action for a way in, or nil if the feature is not offered there.
func (f feature) way(via string) action {
	choices := map[string][]action{
		viaGo:        {f.local, f.native, f.call},
		viaFollower:  {f.native, f.call},
		viaHTTP:      {f.http, f.call},
		viaCLI:       {f.cli},
		viaDashboard: {f.page},
	}
	for _, do := range choices[via] {
		if do != nil {
			return do
		}
	}
	return nil
}

// scenario has two contenders: the usual size, and ten times that.
func (f feature) scenario(via string) scenario {
	s := scenario{name: f.name + "." + via, unit: "ms", what: figure(float64(f.size)) + " " + f.of, flat: f.flat, run: f.run}
	for _, size := range []int{f.size, 10 * f.size} {
		s.contenders = append(s.contenders, contender{Name: figure(float64(size)), System: weir, Fsync: f.fsync, Via: via, Size: size})
	}
	return s
}

// run takes the fastest of three tries at what only reads, since that may be brief.
func (f feature) run(ctx context.Context, t trial) (result, error) {
	s, err := openSite(ctx, t, f)
	if err != nil {
		return result{}, err
	}
	defer s.close()
	if f.prepare != nil {
		if err := f.prepare(s); err != nil {
			return result{}, err
		}
	}
	if err := rest(ctx); err != nil {
		return result{}, err
	}
	var times []time.Duration
	for len(times) == 0 || f.reading && len(times) < 3 {
		spent, err := t.timed(func() error { return f.way(t.Via)(s) })
		if err != nil {
			return result{}, err
		}
		times = append(times, spent.Wall)
	}
	return result{Value: milliseconds(slices.Min(times))}, nil
}

// rest waits until the process is nearly idle, so that the tail of its start-up is not timed.
func rest(ctx context.Context) error {
	const window = 50 * time.Millisecond
	return until(ctx, func() (bool, error) {
		before := cpuTime()
		err := sleep(ctx, window)
		return cpuTime()-before < window/20, err
	})
}

// breadthScenarios crosses the features that are picked with the ways in that are.
func breadthScenarios(names, ways []string) (all []scenario) {
	for _, f := range features() {
		for _, via := range vias {
			if picked(names, f.name) && picked(ways, via) && f.way(via) != nil {
				all = append(all, f.scenario(via))
			}
		}
	}
	return all
}

func featureNames() (names []string) {
	for _, f := range features() {
		names = append(names, f.name)
	}
	return names
}

func runBreadth(ctx context.Context, o options, out, progress io.Writer) error {
	if err := errors.Join(known("feature", o.only, featureNames()), known("interface", o.systems, vias)); err != nil {
		return err
	}
	if picked(o.systems, viaCLI) {
		dir, err := os.MkdirTemp("", "weir-bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if o.binary, err = buildBinary(ctx, dir); err != nil {
			return err
		}
	}
	var rows []*row
	for _, s := range breadthScenarios(o.only, o.systems) {
		rows = append(rows, &row{scenario: s, entries: []*entry{{contender: s.contenders[0]}, {contender: s.contenders[1]}}})
	}
	if len(rows) == 0 {
		return errors.New("none of these interfaces offers these features")
	}
	failures := measure(ctx, o, rows, progress)
	table := breadthTable(rows)
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, cells := range table {
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	fmt.Fprintln(w, "\n"+breadthKey)
	return errors.Join(failures, w.Flush(), writeFile(o.markdown, func(w io.Writer) error {
		var text strings.Builder
		text.WriteString(markdownHead(table[0]...))
		for _, cells := range table[1:] {
			text.WriteString(markdownLine(cells...))
		}
		_, err := io.WriteString(w, text.String()+"\n"+breadthKey+"\n")
		return err
	}))
}

const breadthKey = "Milliseconds at the usual size → at ten times that. (!) marks growth of over 1.5 times the work's, by more than 5 ms."

// outgrows reports whether ten times the size costs more than its work explains.
// The margin and the floor keep noise from being flagged.
func outgrows(usual, tenfold float64, flat bool) bool {
	const margin, floor = 1.5, 5
	if !flat {
		usual *= 10
	}
	return tenfold > margin*usual+floor
}

// breadthTable has a heading, then a line for each feature with a cell for each way in.
func breadthTable(rows []*row) [][]string {
	table := [][]string{slices.Concat([]string{"feature", "usual size", "work grows"}, vias)}
	for _, r := range rows {
		name, via, _ := strings.Cut(r.name, ".")
		if table[len(table)-1][0] != name {
			work := "10×"
			if r.flat {
				work = "no"
			}
			table = append(table, slices.Concat([]string{name, r.what, work}, make([]string, len(vias))))
		}
		usual, tenfold := r.entries[0], r.entries[1]
		cell := usual.text() + " → " + tenfold.text()
		if usual.measured() && tenfold.measured() && outgrows(usual.median(), tenfold.median(), r.flat) {
			cell += " (!)"
		}
		table[len(table)-1][slices.Index(table[0], via)] = cell
	}
	return table
}
