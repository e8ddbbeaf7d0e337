package config_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/config"
)

func TestFilesPastALimitAreRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	chain := "a0: &a0 x\n"
	for i := 1; i < 100; i++ {
		chain += fmt.Sprintf("a%d: &a%d [*a%d]\n", i, i, i-1)
	}
	for name, test := range map[string]struct{ text, want string }{
		"aliases":       {bomb, "with its aliases written out"},
		"aliased text":  {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 100) + "]", "with its aliases written out"},
		"aliased depth": {chain, "nested more than 64 deep"},
		"cycle":         {"tenants: &a {x: *a}", "inside its own anchor"},
		"nesting":       {strings.Repeat("[", 100_000), "depth"},
		"values":        {"[" + strings.Repeat("a,", 5_000_000) + "]", "more than 4000000 values"},
		"size":          {strings.Repeat("#", 33<<20), "larger than 32 MiB"},
		"faults":        {"tokens: [" + strings.Repeat("{x: 1}, ", 1000) + "]", "stopped after 100 problems"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := load(t, test.text)
			wantError(t, err, test.want)
		})
	}
}

// manyTenants returns a weir.yaml and a tenants.csv, one of which holds n tenants.
func manyTenants(n int, inCSV bool) (yaml, csv string) {
	var rows strings.Builder
	format := "  t%d: {timezone: Europe/Berlin, params: {plan: gold}, schedules: {evening: {at: '17:%02d'}}}\n"
	if inCSV {
		format = "t%d,Europe/Berlin,gold,17:%02d\n"
	}
	for i := range n {
		fmt.Fprintf(&rows, format, i, i%60)
	}
	yaml = `
sources: {main: {url: "sqlite:shop.db"}}
jobs: {orders: {type: report, source: main, query: select @tenant}}
schedules: {evening: {job: orders, tenants: all, at: "17:00"}}
`
	if inCSV {
		return yaml + "tenants_from: {csv: tenants.csv}", "tenant,timezone,plan,evening.at\n" + rows.String()
	}
	return yaml + "tenants:\n" + rows.String(), ""
}

func TestMemoryGrowsInStepWithTheTenants(t *testing.T) {
	for _, inCSV := range []bool{false, true} {
		allocated := func(n int) uint64 {
			yaml, csv := manyTenants(n, inCSV)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			equal(t, n, len(mustLoad(t, yaml, "tenants.csv", csv).AllTenants()))
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if few, many := allocated(500), allocated(5000); many > 15*few {
			t.Errorf("CSV %v: ten times the tenants took %d bytes against %d", inCSV, many, few)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, from := range []string{"yaml", "csv"} {
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(from, "/", n), func(b *testing.B) {
				yaml, csv := manyTenants(n, from == "csv")
				mustLoad(b, yaml, "tenants.csv", csv)
				for b.Loop() {
					if _, err := config.Load("weir.yaml"); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, sample := range docSamples(f) {
		f.Add(sample)
	}
	f.Add("a: &a {b: [1, *a]}\njobs: {<<: [*a], x: {type: workflow, steps: {job: x, payload: {? [a] : b}}}}")
	path := filepath.Join(f.TempDir(), "weir.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		write(t, path, text)
		c, err := config.Load(path)
		if err != nil {
			return
		}
		if err := c.Settings().Validate(); err != nil {
			t.Fatalf("loaded settings that the dispatcher refuses: %v", err)
		}
	})
}

func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"2027-03-14", "2027/3/14 2:30", "2027-11-07T01:30:00-05:00", "01/02/2027"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, last, err := config.ParseTime(text, "America/New_York")
		if span := last.Sub(first); err == nil && (span < 0 || span > 25*time.Hour) {
			t.Fatalf("%q lasts from %s to %s", text, first, last)
		}
	})
}

func TestADateLastsFromMidnightToMidnightWhenClocksChangeThen(t *testing.T) {
	// Santiago's clocks go from 00:00 to 01:00 on 5 September 2027.
	for date, want := range map[string][2]string{
		"2027-09-04":       {"2027-09-04T00:00:00-04:00", "2027-09-04T23:59:59-04:00"},
		"2027-09-05 00:30": {"2027-09-05T01:00:00-03:00", "2027-09-05T01:00:00-03:00"},
		"2027-09-05":       {"2027-09-05T01:00:00-03:00", "2027-09-05T23:59:59-03:00"},
	} {
		first, last, err := config.ParseTime(date, "America/Santiago")
		if err != nil {
			t.Fatal(err)
		}
		equal(t, want, [2]string{first.Format(time.RFC3339), last.Format(time.RFC3339)})
	}
}
