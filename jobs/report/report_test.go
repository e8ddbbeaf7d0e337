package report

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/files"
	"github.com/weir/weir/jobs/source"
	"github.com/weir/weir/jobs/template"
)

var pg *testserver.Postgres

func TestMain(m *testing.M) {
	time.Local = time.FixedZone("host", 2*3600) // which must show in no report
	var err error
	if pg, err = testserver.StartPostgres(); err != nil {
		log.Fatal(err)
	}
	defer pg.Close()
	m.Run()
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// fixture is a job, and a task for its slot of Monday at 23:55 in New York.
type fixture struct {
	*Job
	tb  testing.TB
	dir string
	in  source.Input
}

func newFixture(tb testing.TB, o Options) *fixture {
	tb.Helper()
	sources := source.NewSet()
	tb.Cleanup(sources.Close)
	must(tb, sources.Configure(map[string]source.Options{"main": {URL: task.Secret(pg.URL())}}, nil, ""))
	dir := tb.TempDir()
	store, err := files.New(files.Options{Dir: dir})
	must(tb, err)
	tb.Cleanup(func() { store.Close() })
	o.Source, o.Shared = "main", true
	job, err := New(o, sources, store)
	must(tb, err)
	zone, err := time.LoadLocation("America/New_York")
	must(tb, err)
	slot := time.Date(2027, 1, 25, 23, 55, 0, 0, zone).UTC()
	return &fixture{Job: job, tb: tb, dir: dir, in: source.Input{Vars: template.Vars{
		Task: task.NewID(), Job: "orders", Tenant: "acme", Zone: zone, Slot: slot, Period: task.Period{Start: slot.AddDate(0, 0, -1), End: slot},
	}}}
}

func (f *fixture) read(result Result) string {
	f.tb.Helper()
	file, err := f.store.Open(f.tb.Context(), result.File)
	must(f.tb, err)
	defer file.Close()
	text, err := io.ReadAll(file)
	must(f.tb, err)
	if int64(len(text)) != result.Bytes {
		f.tb.Errorf("the file has %d bytes, and the result says %d", len(text), result.Bytes)
	}
	return string(text)
}

func (f *fixture) make() (Result, string) {
	f.tb.Helper()
	result, err := f.Make(f.tb.Context(), f.in, nil)
	must(f.tb, err)
	return result, f.read(result)
}

// files lists the drafts and the published files.
func (f *fixture) files() (names []string) {
	must(f.tb, fs.WalkDir(os.DirFS(f.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(name, ".lock") {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestRetryMakesOneFileNamedForItsSlot(t *testing.T) {
	f := newFixture(t, Options{Query: "select @period_end::date as day", Filename: "{tenant} {date} {time}.CSV"})
	f.make()
	result, text := f.make()
	if result.Name != "acme 2027-01-25 23-55.csv" || text != "\uFEFFday\r\n2027-01-25\r\n" || result.Rows != 1 || len(f.files()) != 1 {
		t.Errorf("got %+v with %q in %q", result, text, f.files())
	}
	f.in.Task = task.NewID()
	if f.make(); len(f.files()) != 2 {
		t.Errorf("a second task for the slot left %q", f.files())
	}
}

func TestFailedReportLeavesNoFile(t *testing.T) {
	const endless = "select generate_series(1, 1e12::bigint)"
	for want, o := range map[string]Options{
		"division by zero":      {Query: "select 1 / (n - 50000) from generate_series(1, 50000) n"},
		"more than 1,000 rows":  {Query: endless, MaxRows: 1000},
		"larger than 98 KiB":    {Query: endless, MaxBytes: 100_000, Format: "json"},
		"larger than 100 B":     {Query: "select 1", MaxBytes: 100, Format: "xlsx"},
		"gives no columns":      {Query: "select from pg_class", Format: "xlsx"},
		"gave no rows":          {Query: "select 1 where false", OnEmpty: "Fail"},
		"{plan} is neither":     {Query: "select 1", Filename: "{plan}"},
		`two columns are`:       {Query: "select 1, 2", Format: "json"},
		`column "doc" of row 1`: {Query: "select to_json(repeat('x', 40000)) as doc", Format: "xlsx"},
		"32,767 characters":     {Query: "select repeat('😀', 16384)", Format: "xlsx"},
		`no column "totl"`:      {Query: "select 'a', 1 as total", Format: "xlsx", Chart: &Chart{Y: []string{"totl"}}},
		"round them":            {Query: "select 'a', 1 / 3.0", Format: "xlsx", Chart: &Chart{}},
		`sheet "B": ERROR`:      {Sheets: []Sheet{{Name: "A", Query: "select 1"}, {Name: "B", Query: "select nope"}}, Format: "html"},
	} {
		f := newFixture(t, o)
		_, err := f.Make(t.Context(), f.in, nil)
		if task.ClassOf(err) != task.ClassPermanent || !strings.Contains(err.Error(), want) || len(f.files()) > 0 {
			t.Errorf("got %v and files %q; want a permanent %q and none", err, f.files(), want)
		}
	}
}

func TestReportStreamsAndIsUnpublishedUntilWhole(t *testing.T) {
	f := newFixture(t, Options{Query: "select generate_series(1, 1e12::bigint)"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := f.Make(ctx, f.in, func(_ string, rows int64) {
		if rows != 100_000 {
			return
		}
		defer cancel()
		names := f.files()
		info, err := fs.Stat(os.DirFS(f.dir), names[0])
		must(t, err)
		if len(names) != 1 || !strings.HasPrefix(names[0], ".drafts/") || info.Size() < 500_000 {
			t.Errorf("midway there is %q of %d bytes", names, info.Size())
		}
	})
	if !errors.Is(err, context.Canceled) || len(f.files()) > 0 {
		t.Errorf("got %v and files %q", err, f.files())
	}
}

func TestEmptyResult(t *testing.T) {
	const query = "select 1 as total where false"
	for format, want := range map[string]string{"csv": "total\r\n", "json": "[\n]\n", "html": "<th>total</th>", "xlsx": "PK"} {
		if result, text := newFixture(t, Options{Query: query, Format: format}).make(); !strings.Contains(text, want) || result.Rows != 0 {
			t.Errorf("%s: got %+v with %q", format, result, text)
		}
	}
	f := newFixture(t, Options{Query: query, OnEmpty: "skip"})
	if result, err := f.Make(t.Context(), f.in, nil); result != (Result{Skipped: true}) || err != nil || len(f.files()) > 0 {
		t.Errorf("skip: got %+v, %v and files %q", result, err, f.files())
	}
}

func TestValidateNamesTheKey(t *testing.T) {
	const q = "select 1"
	two := []Sheet{{Name: "A", Query: q}, {Name: "a", Query: q}}
	for want, o := range map[string]Options{
		"query: a statement":     {},
		"query: must be one":     {Query: q + ";" + q},
		"format: ":               {Query: q, Format: "pdf"},
		"filename: ends in":      {Query: q, Format: "csv", Filename: "a.xlsx"},
		"filename: is a name":    {Query: q, Filename: "../a"},
		"on_empty: ":             {Query: q, OnEmpty: "drop"},
		"max_rows: ":             {Query: q, MaxRows: -1},
		"bom: ":                  {Query: q, Format: "json", BOM: new(false)},
		"row_security: ":         {Query: q, Access: source.Access{RowSecurity: "role"}},
		"chart: needs":           {Query: q, Chart: &Chart{}},
		"chart.type: ":           {Query: q, Filename: "a.xlsx", Chart: &Chart{Type: "radar"}},
		"sheets: give":           {Query: q, Sheets: two},
		"sheets: a csv":          {Sheets: two},
		"sheets.1.name: another": {Sheets: two, Format: "json"},
		"sheets.0.name: Excel":   {Sheets: []Sheet{{Name: "Q1/Q2", Query: q}}, Format: "XLSX"},
	} {
		if err := o.Validate(); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}
