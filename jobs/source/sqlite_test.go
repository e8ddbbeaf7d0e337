package source

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

func TestSQLitePeriodSuitsEverySpellingOfTime(t *testing.T) {
	newYork, tokyo := time.FixedZone("EST", -5*3600), time.FixedZone("JST", 9*3600)
	start := time.Date(2027, 1, 25, 0, 0, 0, 0, newYork)
	in := Input{}
	in.Zone, in.Period = newYork, task.Period{Start: start, End: start.AddDate(0, 0, 1)}
	for layout, zone := range map[string]*time.Location{
		time.DateTime: time.UTC, time.DateTime + ".000": time.UTC, "2006-01-02T15:04:05": time.UTC, "2006-01-02 15:04": time.UTC,
		"2006-01-02T15:04:05.000Z07:00": time.UTC, time.DateTime + " MST": time.UTC,
		time.RFC3339: tokyo, time.DateTime + "-07": tokyo, time.DateTime + " -0700 MST": tokyo, time.DateTime + " -0700 MST m=+9.9": time.UTC,
		time.DateOnly: newYork,
	} {
		setup := "create table t(n, at timestamp); create index by_time on t(at);"
		for n, at := range []time.Time{start.Add(-time.Minute), start, in.Period.End.Add(-time.Minute), in.Period.End} {
			setup += fmt.Sprintf("insert into t values (%d, '%s');", n, at.In(zone).Format(layout))
		}
		set := newSet(t, newSQLite(t, setup), 1)
		t.Run(layout, func(t *testing.T) {
			wantRows(t, script(t, set, "select n from t where at >= @period_start and @period_end > at order by n"), in, "1 2")
			wantRows(t, script(t, set, "select n from t where at between @period_start and @period_end and n < 3 order by n"), in, "1 2")
		})
	}
	set := newSet(t, newSQLite(t, "create table t(at datetime, day date); insert into t values ('2027-01-25 05:00:00', '2027-01-25')"), 1)
	wantRows(t, script(t, set, "select *, unixepoch(@period_start) from t where datetime(at) = datetime(@period_start)"), in,
		fmt.Sprint("2027-01-25 00:00:00-05:00,2027-01-25,", start.Unix()))
}

func TestSQLiteReadsCannotWriteOrCreate(t *testing.T) {
	set := newSet(t, newSQLite(t, "create table t(x)"), 1)
	wantError(t, script(t, set, "insert into t values (1)"), Input{}, task.ClassPermanent, "readonly")
	missing := script(t, newSet(t, "sqlite:"+t.TempDir()+"/gone.db", 1), "select 1")
	missing.Write = true
	wantError(t, missing, Input{}, task.ClassPermanent, "gone.db")
}

func TestSQLiteQueryEndsWithItsContext(t *testing.T) {
	set := newSet(t, newSQLite(t, "create table t(x)"), 1)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := run(ctx, script(t, set, "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n"), Input{})
	if task.ClassOf(err) != task.ClassTimeout {
		t.Errorf("got %v", err)
	}
}
