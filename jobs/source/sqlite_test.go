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

func TestSQLitePeriodSuitsTimesStoredAsNumbers(t *testing.T) {
	start := time.Date(2027, 1, 25, 0, 0, 0, 0, time.UTC)
	in := Input{
		Period: task.Period{Start: start, End: start.AddDate(0, 0, 1)}}
	for _, stored := range []string{
		"unixepoch(at)", "unixepoch(at) + 0.25", "unixepoch(at) * 1000", "unixepoch(at) * 1000000", "unixepoch(at) * 1000000000",
		"julianday(at)", "strftime('%Y%m%d', at)", "strftime('%Y%m%d%H%M%S', at)",
	} {
		set := newSet(t, newSQLite(t, `create table t(n, at numeric);
			insert into t values (0, '2027-01-24 23:59:59'), (1, '2027-01-25'), (2, '2027-01-25 23:59:59'), (3, '2027-01-26'), (4, null);
			update t set at = `+stored), 1)
		t.Run(stored, func(t *testing.T) {
			for _, where := range []string{
				"at >= @period_start and t.at<@period_end",
				"@period_start <= at and @period_end > coalesce(at, 0)",
				"(at + 0) BETWEEN @period_start and @period_end and n < 3",
				"not at not between @period_start and @period_end and n < 3",
			} {
				wantRows(t, script(t, set, "select n from t where "+where+" order by n"), in, "1 2")
			}
			wantRows(t, script(t, set, "select a.n, b.n from t a join t b on b.n = a.n + 2 where @period_start between a.at and b.at and a.n = 0"), in, "0,2")
		})
	}
	set := newSet(t, newSQLite(t, fmt.Sprintf("create table t(at integer, seen); insert into t values (%d, null)", start.Unix())), 1)
	wantRows(t, script(t, set, "select count(*) from t where at = @period_start and at >= unixepoch(@period_start)"), in, "1")
	wantError(t, script(t, set, "select 1 from t where at / 1000 >= @period_start"), in, task.ClassPermanent, "unixepoch(@period_start)")
	update := script(t, set, "update t set seen = @period_end where at >= @period_start returning date(seen)")
	update.Write = true
	wantRows(t, update, in, "2027-01-26")
}

func TestSQLiteReadsCannotWriteOrCreate(t *testing.T) {
	set := newSet(t, newSQLite(t, "create table t(x)"), 1)
	wantError(t, script(t, set, "insert into t values (1)"), Input{}, task.ClassPermanent, "readonly")
	missing := script(t, newSet(t, "sqlite:"+t.TempDir()+"/gone.db", 1), "select 1")
	missing.Write = true
	wantError(t, missing, Input{}, task.ClassPermanent, "gone.db: unable to open database file (14): no such file")
}

func TestSQLiteDateKeepsItsDay(t *testing.T) {
	set := newSet(t, newSQLite(t, `create table t(day date);
		insert into t values ('2027-01-25'), ('2027-01-25T00:00:00+02:00'), ('2027-01-25 00:00:00 -0800 PST')`), 1)
	wantRows(t, script(t, set, "select day from t"), Input{Zone: time.FixedZone("EST", -5*3600)}, "2027-01-25 2027-01-25 2027-01-25")
}

func TestSQLiteRefusesItsOwnPlaceholders(t *testing.T) {
	set := newSet(t, newSQLite(t, `create table t("paid?"); insert into t values (1)`), 1)
	for _, placeholder := range []string{"?", ":id", "$id"} {
		s := script(t, set, "select "+placeholder+", @task_id")
		wantError(t, s, Input{}, task.ClassPermanent, "go by name")
		if s.Check(t.Context(), "") == nil {
			t.Errorf("%s passes the check", placeholder)
		}
	}
	wantRows(t, script(t, set, "select [paid?], '?' from t -- :x"), Input{}, "1,?")
}

func TestSQLiteRefusesAHugeValue(t *testing.T) {
	set := newSet(t, newSQLite(t, "create table t(x)"), 1)
	wantError(t, script(t, set, "select zeroblob(129 * 1024 * 1024)"), Input{}, task.ClassPermanent, "larger than 128 MiB")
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

func TestSQLiteParamSuitsNumbersAndText(t *testing.T) {
	acme := Tenant{Name: "acme", Params: map[string]string{"min": "100", "price": "99.90", "year": "2027", "code": "7", "padded": "007", "on": "true"}}
	set := newSet(t, newSQLite(t, `create table t(n, total real, at, code text, loose, flag);
		insert into t values (1, 20, '2026-05-01', '7', 7, 1), (2, 150, '2027-05-01', '007', '7', 'true'), (3, 1000, '2028-05-01', '7.0', '007', 0)`), 1, acme)
	for where, want := range map[string]string{
		"abs(total) < @min":                  "1",
		"@min < total + 0":                   "2 3",
		"abs(total) > @price":                "2 3",
		"abs(total) between 0 and @price":    "1",
		"max(total, @min) = 100":             "1",
		"total + 0 = @min + 50":              "2",
		"strftime('%Y', at) = @year":         "2",
		"strftime('%Y', at) >= @year":        "2 3",
		"@year = strftime('%Y', at)":         "2",
		"code = @code":                       "1",
		"code is @code":                      "1",
		"@code = lower(code)":                "1",
		"code = @padded":                     "2",
		"loose = /* either */ @code":         "1 2",
		"@code = t.loose":                    "1 2",
		"loose <> @code":                     "3",
		"loose in (@min, @code)":             "1 2",
		"loose in (select @padded)":          "3",
		"loose = @padded":                    "3",
		"flag = @on":                         "1 2",
		"flag = lower(@on)":                  "2",
		"@code = case when n = 1 then 7 end": "1",
		"@on and n = 3":                      "3",
		"case code when @code then 1 end":    "1",
	} {
		t.Run(where, func(t *testing.T) {
			s := script(t, set, "select n from t where "+where+" order by n")
			s.Shared = true
			wantRows(t, s, inputFor(acme), want)
		})
	}
	write := script(t, set, "update t set code = @code, -- why\n flag = @tenant where loose = @code returning code, flag")
	write.Write = true
	wantRows(t, write, inputFor(acme), "7,acme 7,acme")
}

func TestSQLiteTenantMatchesOnlyItsOwnSpelling(t *testing.T) {
	set := newSet(t, newSQLite(t, `create table t(n, loose, strict text);
		insert into t values (1, 7, '7'), (2, '7', '7'), (3, '007', '007'), (4, '7.0', '7.0'), (5, 1, '1')`), 1)
	for _, where := range []string{"loose = @tenant", "strict = @tenant", "@tenant = loose", "@tenant = strict", "loose in (@tenant)", "coalesce(loose, 0) = @tenant"} {
		t.Run(where, func(t *testing.T) {
			for tenant, want := range map[string]string{"7": "1 2", "007": "3", "7.0": "4", "true": ""} {
				wantRows(t, script(t, set, "select n from t where "+where+" order by n"), Input{Tenant: tenant}, want)
			}
		})
	}
}

func TestSQLiteDaysSuitEverySpellingOfADate(t *testing.T) {
	berlin := time.FixedZone("CET", 3600)
	start := time.Date(2027, 1, 7, 0, 0, 0, 0, berlin)
	in := Input{Zone: berlin, Period: task.Period{Start: start, End: start.AddDate(0, 0, 1)}}
	for _, layout := range []string{time.DateOnly, time.DateTime, time.DateTime + "+00:00", time.DateOnly + "T00:00:00Z", time.RFC3339, "20060102"} {
		setup := "create table t(n, day date);"
		for n := range 3 {
			setup += fmt.Sprintf("insert into t values (%d, '%s');", n, start.AddDate(0, 0, n-1).Format(layout))
		}
		set := newSet(t, newSQLite(t, setup), 1)
		t.Run(layout, func(t *testing.T) {
			for _, where := range []string{
				"day between @first_day and @last_day", "day = @first_day", "@last_day = day", "day in (@first_day, @last_day)",
				"day > date(@first_day, '-1 day') and day <= @last_day", "day = date(@period_start)",
			} {
				wantRows(t, script(t, set, "select n from t where "+where), in, "1")
			}
			write := script(t, set, "update t set n = @first_day, day = @last_day where day = @first_day returning n")
			write.Write = true
			wantRows(t, write, in, "2027-01-07")
		})
	}
}

func TestSQLiteTakesTheDateOfATimeInTheTasksZone(t *testing.T) {
	berlin := time.FixedZone("CET", 3600)
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, berlin)
	in := Input{Zone: berlin, Period: task.Period{Start: start, End: start.AddDate(0, 1, 0)}}
	set := newSet(t, newSQLite(t, "create table t(x)"), 1)
	for expression, want := range map[string]string{
		"date(@period_start)":                 "2027-01-01",
		"DATE( @period_end, '-1 day')":        "2027-01-31",
		"strftime('%Y-%m', @period_start)":    "2027-01",
		"date(@period_start, '+24 hours')":    "2027-01-01",
		"datetime(@period_start)":             "2026-12-31 23:00:00",
		"strftime('%F %H:%M', @period_start)": "2026-12-31 23:00",
	} {
		wantRows(t, script(t, set, "select "+expression), in, want)
	}
}
