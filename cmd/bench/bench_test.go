package main

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
)

// TestMain lets the test binary stand in for the program in a trial's process.
func TestMain(m *testing.M) {
	if os.Getenv(trialVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestEverySystemRunsAndStoresItsTasks(t *testing.T) {
	for _, name := range []system{weir, asynq, river} {
		t.Run(string(name), func(t *testing.T) {
			t.Parallel()
			tr := trial{System: name, Tuned: true, Servers: 1, Dir: t.TempDir()}
			if name == river {
				tr.URL = testserver.NewPostgres(t).URL()
			} else {
				tr.URL = testserver.NewRedis(t).URL()
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			r, err := tr.open(ctx, setup{tasks: 20})
			if err != nil {
				t.Fatal(err)
			}
			defer r.close()
			if err := r.fill(ctx, 20, numbered); err != nil {
				t.Fatal(err)
			}
			if n, err := r.ended(ctx); n != 0 || err != nil {
				t.Fatalf("before the workers start, ended = %d, %v", n, err)
			}
			if err := r.finish(ctx, 20); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestTrialsRunInTheirOwnProcesses(t *testing.T) {
	for args, want := range map[string]string{
		"-quick -only restart -systems weir":   "20×",
		"-breadth -only list-page -systems go": "5,000 waiting tasks",
	} {
		var out bytes.Buffer
		if err := run(t.Context(), strings.Fields(args), &out, io.Discard); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("bench %s: %v, and printed\n%s\nwant %q in it", args, err, &out, want)
		}
	}
}

func TestWrongArgumentsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"-only darin":                `no scenario "darin"`,
		"-systems celery":            `no system "celery"`,
		"-only heap -systems gocron": "takes part",
		"drain":                      "-only",
		"-breadth -json out.json":    "takes none",
	} {
		if err := run(t.Context(), strings.Fields(args), io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("bench %s: got %v, want %q in it", args, err, want)
		}
	}
}

// storing is a queue that claims to have stored so many ends.
type storing struct {
	queue
	ends int
}

func (s storing) ended(context.Context) (int, error) { return s.ends, nil }

func TestLostOrRepeatedWorkFailsARun(t *testing.T) {
	for _, c := range []struct {
		ran  []int
		ends int
		want string
	}{
		{[]int{0}, 2, "1 of 2 tasks ran"},
		{[]int{0, 0}, 2, "task 0 ran 2 times"},
		{[]int{0, 1}, 1, "1 ends were stored for 2 tasks"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{queue: storing{ends: c.ends}, runs: make([]atomic.Int32, 2)}
			for _, n := range c.ran {
				r.record(n)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if err := r.settle(ctx, 2); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestRatiosCompareMediansWithTheBestPeer(t *testing.T) {
	of := func(s system, values ...float64) *entry {
		e := &entry{System: s}
		for _, v := range values {
			e.results = append(e.results, result{Value: v})
		}
		return e
	}
	rows := []*row{
		{scenario{name: "rate", unit: perSecond, target: 3}, []*entry{of(weir, 900, 100, 80), of(asynq, 10), of(river, 20, 30)}},
		{scenario{name: "time", unit: "ms", target: 3}, []*entry{of(weir, 5), of(asynq, 10), of(river, 20)}},
		{scenario{name: "spoilt", unit: "ms", target: 3}, []*entry{of(weir, 5), of(asynq, 10), {failed: true}}},
	}
	var text, markdown, svg bytes.Buffer
	if err := writeJSON(&text, rows); err != nil {
		t.Fatal(err)
	}
	var got []comparison
	if err := json.Unmarshal(text.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	if len(got) != 2 || got[0] != (comparison{"rate", perSecond, 100, 25, 4}) || got[1] != (comparison{"time", "ms", 5, 10, 2}) {
		t.Errorf("got %v, want ratios of 4 and 2, and none where a peer failed", got)
	}
	if err := writeMarkdown(&markdown, rows); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"**100** (80–900)", "| 4× | 3× | met |", "| 2× | 3× | short |"} {
		if !strings.Contains(markdown.String(), want) {
			t.Errorf("the table lacks %q:\n%s", want, &markdown)
		}
	}
	if err := writeChart(&svg, rows); err != nil {
		t.Fatal(err)
	}
	var drawn struct {
		Bars []struct{} `xml:"g"`
	}
	if err := xml.Unmarshal(svg.Bytes(), &drawn); err != nil || len(drawn.Bars) != 2 {
		t.Errorf("the chart has %d bars, want 2: %v", len(drawn.Bars), err)
	}
}

func TestGrowthIsJudgedAgainstTheWork(t *testing.T) {
	for _, c := range []struct {
		usual, tenfold float64
		flat, want     bool
	}{{10, 110, false, false}, {10, 1000, false, true}, {10, 100, true, true}, {0.1, 1, true, false}} {
		if got := outgrows(c.usual, c.tenfold, c.flat); got != c.want {
			t.Errorf("outgrows(%v, %v, flat %v) = %v", c.usual, c.tenfold, c.flat, got)
		}
	}
}
