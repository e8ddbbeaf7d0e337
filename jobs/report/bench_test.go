package report

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
)

// BenchmarkMillionRowsToCSV sets a report beside psql's \copy of the same query.
// Run it alone, with -run '^$', so that the peak memory is its own.
func BenchmarkMillionRowsToCSV(b *testing.B) {
	program, err := testserver.Program("psql")
	must(b, err)
	psql := func(command string) {
		cmd := exec.Command(program, "-X", pg.URL(), "-c", "set timezone = 'America/New_York'", "-c", command)
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
	}
	psql(`create table if not exists million as
		select n as id, 'customer ' || n % 5000 as customer, (n % 100000 / 100.0)::numeric(9, 2) as total,
			timestamptz '2027-01-01' + n * interval '1s' as placed_at, n % 2 = 0 as paid, md5(n::text) as reference
		from generate_series(1, 1000000) n`)
	psql("vacuum million")
	const query = "select * from million"
	f := newFixture(b, Options{Query: query})
	copyTo := `\copy (` + query + `) to '` + filepath.Join(b.TempDir(), "psql.csv") + `' csv header`

	var ours, theirs time.Duration
	for b.Loop() {
		start := time.Now()
		result, err := f.Make(b.Context(), f.in, nil)
		ours += time.Since(start)
		if result.Rows != 1_000_000 {
			b.Fatalf("%d rows, %v", result.Rows, err)
		}
		start = time.Now()
		psql(copyTo)
		theirs += time.Since(start)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.Seconds()/float64(b.N), "weir-s")
	b.ReportMetric(theirs.Seconds()/float64(b.N), "psql-s")
	b.ReportMetric(ours.Seconds()/theirs.Seconds(), "x-psql")

	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	peak := float64(usage.Maxrss) / 1024
	if runtime.GOOS == "darwin" { // which counts bytes
		peak /= 1024
	}
	b.ReportMetric(peak, "peak-MiB")
}
