package schedule

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func overriding(name string, o Override) Tenant {
	return Tenant{Name: name, Overrides: map[string]Override{"evening": o}}
}

func TestTenantsAreGroupedByTimetable(t *testing.T) {
	plan := must(Compile(Input{
		Timezone: "UTC", Calendars: goldenWeek(),
		Schedules: []Schedule{
			{Name: "evening", Job: "j", AllTenants: true, When: at("17:00", "mon-fri")},
			{Name: "sync", Job: "j", Tenants: []string{"cn", "unlisted"}, Every: time.Hour},
			{Name: "sweep", Job: "j", FixedDelay: 30 * time.Second},
		},
		Tenants: []Tenant{
			{Name: "plain"},
			{Name: "cn", Timezone: shanghai, Calendar: "cn"},
			overriding("respelled", Override{When: at("5 PM")}),
			overriding("late", Override{When: at("18:30")}),
			overriding("monthly", Override{Days: []string{"last"}}),
			overriding("cron", Override{Cron: "0 6 * * *"}),
			overriding("off", Override{Disabled: true}),
		},
	}))
	var got []string
	for _, g := range plan.Groups {
		got = append(got, fmt.Sprintf("%q %s", g.Tenants, g.Timetable))
	}
	want := []string{
		`["plain" "respelled"] at 17:00 on Monday to Friday (UTC)`,
		`["cn"] at 17:00 on Monday to Friday (Asia/Shanghai), except on holidays in cn`,
		`["late"] at 18:30 on Monday to Friday (UTC)`,
		`["monthly"] at 17:00 on the last day of the month (UTC)`,
		`["cron"] at 06:00 (UTC)`,
		`["cn"] every 1h`,
		`["unlisted"] every 1h`,
		`[""] 30s after each run ends`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestTenantTimeKeepsTheDaysOfACron(t *testing.T) {
	plan := must(Compile(Input{
		Timezone:  "UTC",
		Schedules: []Schedule{{Name: "evening", Job: "j", AllTenants: true, Cron: "0 17 * * 5"}},
		Tenants:   []Tenant{overriding("late", Override{When: at("18:30")}), overriding("sunday", Override{Days: []string{"sun"}})},
	}))
	for i, want := range []string{"01-08 18:30", "01-10 17:00"} {
		if got := plan.Groups[i].Timetable.Next(in2027("01-04 00:00", "UTC")).Format(short); got != want {
			t.Errorf("%s: got %s, want %s", plan.Groups[i].Tenants, got, want)
		}
	}
}

func TestSlotsFollowTheScheduleAndPeriodsTheTenant(t *testing.T) {
	g := must(Compile(Input{
		Schedules: []Schedule{{Name: "s", Job: "j", AllTenants: true, When: at("9:00"), Timezone: shanghai, Period: "Previous_Day"}},
		Tenants:   []Tenant{{Name: "acme", Timezone: newYork}},
	})).Groups[0]
	slot := g.Slot(g.Timetable.Next(in2027("01-10 00:00", shanghai)))
	if !slot.At.Equal(in2027("01-10 09:00", shanghai)) || !slot.Period.Start.Equal(in2027("01-08 00:00", newYork)) {
		t.Errorf("slot %s covers %v", slot.At, slot.Period)
	}
	if g.Schedule.CatchUp != CatchUpAll || g.Schedule.Overlap != OverlapQueue {
		t.Errorf("defaults are %q and %q", g.Schedule.CatchUp, g.Schedule.Overlap)
	}
}

func TestFingerprintChangesOnlyWithTheSlots(t *testing.T) {
	fingerprint := func(edit func(*Input, *Schedule)) uint64 {
		in := Input{Timezone: shanghai, Calendars: goldenWeek(), Schedules: []Schedule{{Name: "s", Job: "j", When: at("17:00"), Calendar: "cn"}}}
		edit(&in, &in.Schedules[0])
		return must(Compile(in)).Groups[0].Timetable.Fingerprint()
	}
	base := fingerprint(func(*Input, *Schedule) {})
	for name, c := range map[string]struct {
		edit    func(*Input, *Schedule)
		changes bool
	}{
		"jitter":   {func(_ *Input, s *Schedule) { s.Jitter, s.Payload = new(time.Hour), []byte("{}") }, false},
		"spelling": {func(_ *Input, s *Schedule) { s.At = []string{"5pm"} }, false},
		"added row": {func(in *Input, _ *Schedule) {
			in.Calendars = goldenWeek(CalendarDay{Date: in2027("12-25 00:00", "UTC")})
		}, false},
		"time":       {func(_ *Input, s *Schedule) { s.At = []string{"11:00"} }, true},
		"days":       {func(_ *Input, s *Schedule) { s.Days = []string{"mon"} }, true},
		"zone":       {func(in *Input, _ *Schedule) { in.Timezone = newYork }, true},
		"on_holiday": {func(_ *Input, s *Schedule) { s.OnHoliday = HolidayNext }, true},
	} {
		if got := fingerprint(c.edit) != base; got != c.changes {
			t.Errorf("%s: changed = %t, want %t", name, got, c.changes)
		}
	}
}

func TestBadSchedulesAreRefusedWithAReason(t *testing.T) {
	hourly := When{Every: time.Hour}
	for want, s := range map[string]Schedule{
		`cron: "0 0 30 2 *" never fires`:         {When: When{Cron: "0 0 30 2 *"}},
		`the step "0"`:                           {When: When{Cron: "*/0 * * * *"}},
		"not a prefix":                           {When: When{Cron: "TZ=UTC"}},
		`timezone: "Mars/Base" is not`:           {When: hourly, Timezone: "Mars/Base"},
		`timezone: "Local" is not`:               {When: hourly, Timezone: "Local"},
		`timezone: "./localtime" is not`:         {When: hourly, Timezone: "./localtime"},
		`timezone: "Europe//Berlin" is not`:      {When: hourly, Timezone: "Europe//Berlin"},
		`timezone: "posixrules" is not`:          {When: hourly, Timezone: "posixrules"},
		`timezone: "right/UTC" is not`:           {When: hourly, Timezone: "right/UTC"},
		"timezone: a time zone is needed":        {When: at("17:00")},
		"a time zone is needed":                  {When: hourly, Period: PreviousDay},
		"at: say when":                           {},
		"every: cannot be used with cron":        {When: When{Cron: "@hourly", Every: time.Hour}},
		"days: cannot be used with cron":         {When: When{Cron: "@hourly", Days: []string{"mon"}}},
		`days: "32" is not a day`:                {When: at("9am", "32")},
		"window: applies only":                   {When: When{Cron: "@hourly", Window: "9am-5pm"}},
		"dialect: applies only":                  {When: When{Every: time.Hour, Dialect: "unix"}},
		"every: must be 1s":                      {When: When{Every: -time.Hour}},
		"jitter: must be ten years or less":      {When: hourly, Jitter: new(time.Duration(math.MaxInt64))},
		"deadline: must be ten years":            {When: hourly, Deadline: math.MaxInt64},
		"fixed_delay: must be ten years":         {When: When{FixedDelay: math.MaxInt64}},
		"every: must be ten years":               {When: When{Every: 100_000 * wholeDay}},
		"start_at: must be before the year 2200": {When: hourly, StartAt: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)},
		"jitter: must not":                       {When: hourly, Jitter: new(-time.Second)},
		`overlap: "never" is not one of`:         {When: hourly, Overlap: "never"},
		`there is no calendar "us"`:              {When: hourly, Calendar: "us"},
		"on_holiday: only the slots":             {When: hourly, Calendar: "cn", OnHoliday: HolidayNext},
		"calendar: cannot be used with fixe":     {When: When{FixedDelay: time.Hour}, Calendar: "cn"},
		`tenants: "a" is listed twice`:           {When: hourly, Tenants: []string{"a", "a"}},
	} {
		s.Name, s.Job = "s", "j"
		if _, err := Compile(Input{Schedules: []Schedule{s}, Calendars: goldenWeek()}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestErrorsComeTogetherAndAreCapped(t *testing.T) {
	in := Input{Timezone: "UTC", Schedules: []Schedule{{Name: "evening", Job: "j", AllTenants: true, When: at("17:00")}}}
	for i := range 1000 {
		in.Tenants = append(in.Tenants, overriding(fmt.Sprint("t", i), Override{When: at("25:00")}))
	}
	_, err := Compile(in)
	if first, ok := errors.AsType[*Error](err); !ok || first.Schedule != "evening" || first.Tenant != "t0" || first.Field != "at" {
		t.Fatalf("got %v, want the at of tenant t0 first", err)
	}
	if lines := strings.Count(err.Error(), "\n") + 1; lines != maxErrors+1 || !errors.Is(err, errTooMany) {
		t.Errorf("got %d errors, want %d and a note", lines, maxErrors)
	}
}

// manyTenants has every tenth tenant choose one of 1,440 times, in three zones.
func manyTenants(n int) Input {
	in := Input{Schedules: []Schedule{{Name: "evening", Job: "j", AllTenants: true, When: at("17:00", "mon-fri")}}}
	for i := range n {
		tenant := Tenant{Name: fmt.Sprint("t", i)}
		if i%10 == 0 {
			tenant = overriding(tenant.Name, Override{When: at(Clock(time.Duration(i/30%1440) * time.Minute).String())})
		}
		tenant.Timezone = []string{newYork, shanghai, "UTC"}[i%3]
		in.Tenants = append(in.Tenants, tenant)
	}
	return in
}

func BenchmarkCompile(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			in := manyTenants(n)
			for b.Loop() {
				must(Compile(in))
			}
		})
	}
}

// FuzzWhen reads times, days and windows. What is accepted must have slots that ascend.
func FuzzWhen(f *testing.F) {
	f.Add("5:30 pm, 9:05", "mon-fri, last", "", int64(0))
	f.Add("", "1-15", "10 PM to 6 AM", int64(90))
	f.Fuzz(func(t *testing.T, at, days, window string, seconds int64) {
		when := When{At: strings.FieldsFunc(at, isLineEnd), Days: strings.FieldsFunc(days, isLineEnd), Window: window, Every: time.Duration(seconds) * time.Second}
		plan, err := Compile(Input{Timezone: newYork, Schedules: []Schedule{{Name: "s", Job: "j", When: when}}})
		if err != nil {
			return
		}
		table, from := plan.Groups[0].Timetable, in2027("03-14 01:00", newYork)
		first := table.Next(from)
		if second := table.Next(first); !first.After(from) || !second.After(first) || !table.Prev(second).Equal(first) {
			t.Errorf("%s: %s is followed by %s, whose slot before is %s", table, first, second, table.Prev(second))
		}
	})
}

func isLineEnd(r rune) bool { return r == '\n' }
