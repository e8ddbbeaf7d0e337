package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

// options is the command line.
type options struct {
	only, systems                  []string
	rounds                         int
	quick, breadth                 bool
	json, markdown, chart, profile string
	binary                         string // the weir command, once it is built
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out, progress io.Writer) error {
	if text := os.Getenv(trialVariable); text != "" {
		return serveTrial(ctx, text)
	}
	o, err := parse(args, progress)
	if err != nil {
		return err
	}
	if o.breadth {
		return runBreadth(ctx, o, out, progress)
	}
	rows, err := plan(o)
	if err != nil {
		return err
	}
	failures := measure(ctx, o, rows, progress)
	printRows(out, rows)
	return errors.Join(failures, writeFiles(o, rows))
}

func parse(args []string, usage io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	list := func(to *[]string) func(string) error {
		return func(text string) error { *to = strings.Split(text, ","); return nil }
	}
	flags.Func("only", "run these `scenarios`: "+strings.Join(scenarioNames(), ","), list(&o.only))
	flags.Func("systems", "run these `systems`: "+strings.Join(systemNames(), ","), list(&o.systems))
	flags.IntVar(&o.rounds, "rounds", 0, "how many rounds (3, or 1 with -quick or -breadth)")
	flags.BoolVar(&o.quick, "quick", false, "make smaller runs")
	flags.BoolVar(&o.breadth, "breadth", false, "time each feature at two sizes instead; -only then takes "+
		strings.Join(featureNames(), ",")+", and -systems "+strings.Join(vias, ","))
	flags.StringVar(&o.json, "json", "", "write the ratios to this `file`")
	flags.StringVar(&o.markdown, "markdown", "", "write the tables to this `file`")
	flags.StringVar(&o.chart, "chart", "", "draw the ratios against their targets in this SVG `file`")
	flags.StringVar(&o.profile, "profile", "", "write CPU and allocation profiles of weir's timed part to this `folder`")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; name scenarios with -only", flags.Arg(0))
	case o.rounds < 0:
		return o, errors.New("-rounds cannot be negative")
	case o.breadth && (o.quick || o.json != "" || o.chart != ""):
		return o, errors.New("-breadth takes none of -quick, -json and -chart")
	case o.rounds == 0 && (o.quick || o.breadth):
		o.rounds = 1
	case o.rounds == 0:
		o.rounds = 3
	}
	return o, nil
}

// plan returns an empty row for each scenario that was asked for.
func plan(o options) ([]*row, error) {
	if err := errors.Join(known("scenario", o.only, scenarioNames()), known("system", o.systems, systemNames())); err != nil {
		return nil, err
	}
	var rows []*row
	for _, s := range scenarios() {
		r := &row{scenario: s}
		for _, c := range s.contenders {
			if picked(o.systems, c.Name) {
				r.entries = append(r.entries, &entry{contender: c})
			}
		}
		if picked(o.only, s.name) && len(r.entries) > 0 {
			rows = append(rows, r)
		}
	}
	if len(rows) == 0 {
		return nil, errors.New("none of these systems takes part in these scenarios")
	}
	return rows, nil
}

func picked(choice []string, name string) bool {
	return len(choice) == 0 || slices.Contains(choice, name)
}

func known(kind string, choice, names []string) error {
	for _, name := range choice {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no %s %q; choose from %s", kind, name, strings.Join(names, ", "))
		}
	}
	return nil
}
