package schedule

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	newYork  = "America/New_York"
	shanghai = "Asia/Shanghai"
	short    = "01-02 15:04"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// in2027 reads "10-01 09:00".
func in2027(text, zone string) time.Time {
	return must(time.ParseInLocation("2006-"+short, "2027-"+text, must(LoadZone(zone))))
}

func at(clock string, days ...string) When { return When{At: []string{clock}, Days: days} }

// goldenWeek has holidays from Friday 1 to Thursday 7 October 2027, made up on
// Sunday 26 September and Saturday 9 October.
func goldenWeek(days ...CalendarDay) map[string]*Calendar {
	days = append(days, CalendarDay{in2027("09-26 00:00", shanghai), true}, CalendarDay{in2027("10-09 00:00", shanghai), true})
	for d := range 7 {
		days = append(days, CalendarDay{Date: in2027("10-01 00:00", shanghai).AddDate(0, 0, d)})
	}
	return map[string]*Calendar{"cn": must(NewCalendar(days))}
}

func groupOf(s Schedule, zone string) *Group {
	s.Name, s.Job = "evening", "report"
	return must(Compile(Input{Schedules: []Schedule{s}, Timezone: zone, Calendars: goldenWeek()})).Groups[0]
}

func TestSlots(t *testing.T) {
	for _, c := range []struct {
		name        string
		s           Schedule
		zone, after string
		want        string
	}{
		{"at in a gap", Schedule{At: []string{"2:30", "2:45"}}, newYork, "03-13 02:40", "03-13 02:45, 03-14 03:00, 03-15 02:30"},
		{"at in a repeated hour", Schedule{When: at("1:30")}, newYork, "11-07 00:00", "11-07 01:30, 11-08 01:30"},
		{"times do not cross-multiply", Schedule{At: []string{"5:30 pm, 9:05"}}, "UTC", "01-04 00:00", "01-04 09:05, 01-04 17:30, 01-05 09:05"},
		{"weekdays", Schedule{When: at("9am", "Friday – Mon")}, "UTC", "01-04 00:00", "01-04 09:00, 01-08 09:00, 01-09 09:00, 01-10 09:00"},
		{"dates", Schedule{When: at("9am", "15", "LAST")}, "UTC", "02-01 00:00", "02-15 09:00, 02-28 09:00, 03-15 09:00"},
		{"every counts from the epoch", Schedule{Every: 15 * time.Minute}, "UTC", "01-04 10:07", "01-04 10:15, 01-04 10:30"},
		{"every on days", Schedule{Every: 12 * time.Hour, Days: []string{"tue"}}, "UTC", "01-04 00:00", "01-05 00:00, 01-05 12:00, 01-12 00:00"},
		{"overnight window", Schedule{Every: 2 * time.Hour, Window: "22:10-02:10", Days: []string{"fri"}}, shanghai, "01-04 00:00", "01-08 22:10, 01-09 00:10, 01-09 02:10, 01-15 22:10"},
		{"window to midnight", Schedule{Every: time.Hour, Window: "23:00-24:00"}, "UTC", "01-04 00:00", "01-04 23:00, 01-05 23:00"},
		{"bounds are inclusive", Schedule{When: at("9am"), StartAt: in2027("02-01 09:00", "UTC"), EndAt: in2027("02-02 09:00", "UTC")}, "UTC", "01-04 00:00", "02-01 09:00, 02-02 09:00, never"},
		{"make-up day is a weekday", Schedule{When: at("9am", "mon-fri"), Calendar: "cn"}, shanghai, "09-30 00:00", "09-30 09:00, 10-08 09:00, 10-09 09:00, 10-11 09:00"},
		{"so it is for cron", Schedule{Cron: "0 9 * * 1-5", Calendar: "cn"}, shanghai, "09-30 00:00", "09-30 09:00, 10-08 09:00, 10-09 09:00, 10-11 09:00"},
		{"make-up day is no Monday", Schedule{When: at("9am", "mon"), Calendar: "cn"}, shanghai, "09-21 00:00", "09-27 09:00, 10-11 09:00"},
		{"next working day", Schedule{When: at("9am", "1", "2"), Calendar: "cn", OnHoliday: "Next"}, shanghai, "09-21 00:00", "10-08 09:00, 11-01 09:00"},
		{"previous working day", Schedule{When: at("9am", "5"), Calendar: "cn", OnHoliday: HolidayPrevious}, shanghai, "09-21 00:00", "09-30 09:00, 11-05 09:00"},
		{"never before the period ends", Schedule{When: at("9am", "1"), Calendar: "cn", OnHoliday: HolidayPrevious, Period: PreviousMonth}, shanghai, "09-21 00:00", "10-08 09:00, 11-01 09:00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			table, slot := groupOf(c.s, c.zone).Timetable, in2027(c.after, c.zone)
			for want := range strings.SplitSeq(c.want, ", ") {
				got := "never"
				if slot = table.Next(slot); !slot.IsZero() {
					got = slot.Format(short)
				}
				if got != want {
					t.Fatalf("%s: got %s, want %s", table, got, want)
				}
			}
		})
	}
}

func TestRepeatedHourFiresOnceTwiceAndEightTimes(t *testing.T) {
	from := in2027("11-07 00:59", newYork)
	for expr, want := range map[string]int{"30 1 * * *": 1, "0 * * * *": 2, "*/15 * * * *": 8} {
		if _, _, got := groupOf(Schedule{Cron: expr}, newYork).Timetable.Between(from, from.Add(2*time.Hour), 0); got != want {
			t.Errorf("%q fired %d times, want %d", expr, got, want)
		}
	}
}

func TestPeriodsTileAYearInEveryZone(t *testing.T) {
	schedules := []Schedule{
		{At: []string{"00:00", "01:30", "02:15", "23:30"}},
		{Cron: "30 */2 * * 1-5", Calendar: "cn", OnHoliday: HolidayNext},
		{Every: 100 * time.Minute, Window: "22:00-02:30", Calendar: "cn"},
		{When: at("02:30"), Period: PreviousDay, Calendar: "cn", OnHoliday: HolidayNext},
		{When: at("00:00"), Period: PreviousDay, Calendar: "cn", OnHoliday: HolidayPrevious},
		{When: at("9am", "tue"), Period: PreviousWeek, Calendar: "cn", OnHoliday: HolidayPrevious},
		{When: at("9am", "1"), Period: PreviousMonth, Calendar: "cn", OnHoliday: HolidayNext},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, zone := range []string{newYork, shanghai, "Europe/Berlin", "America/Santiago", "America/Havana", "Australia/Lord_Howe"} {
		for _, s := range schedules {
			g := groupOf(s, zone)
			table := g.Timetable
			for last := g.Slot(table.Next(in2027("01-01 00:00", zone))); last.At.Year() == 2027; {
				slot := g.Slot(table.Next(last.At))
				if !slot.Period.Start.Equal(last.Period.End) || !slot.Period.End.After(slot.Period.Start) || slot.Period.End.After(slot.At) {
					t.Fatalf("%s: %s covers %v after %v", table, slot.At, slot.Period, last.Period)
				}
				between := last.At.Add(time.Duration(1 + random.Int64N(int64(slot.At.Sub(last.At)-1))))
				if !table.Next(between).Equal(slot.At) || !table.Prev(between).Equal(last.At) {
					t.Fatalf("%s: %s lies between %s and %s, want %s and %s", table, between, table.Prev(between), table.Next(between), last.At, slot.At)
				}
				last = slot
			}
		}
	}
}

func TestPeriods(t *testing.T) {
	for _, c := range []struct {
		s                Schedule
		slot, start, end string
		moved            int
	}{
		{Schedule{When: at("9am", "mon-fri"), StartAt: in2027("03-15 00:00", newYork)}, "03-15 09:00", "03-12 09:00", "03-15 09:00", 0},
		{Schedule{FixedDelay: time.Hour}, "03-15 09:07", "03-15 08:07", "03-15 09:07", 0},
		{Schedule{When: at("9am"), Period: PreviousDay}, "03-15 09:00", "03-14 00:00", "03-15 00:00", 0},
		{Schedule{When: at("9am"), Period: PreviousWeek}, "03-21 09:00", "03-08 00:00", "03-15 00:00", 0},
		{Schedule{When: at("9am"), Period: PreviousMonth}, "03-31 09:00", "02-01 00:00", "03-01 00:00", 0},
		{Schedule{When: at("9am"), Period: DayToDate}, "03-14 09:00", "03-14 00:00", "03-14 09:00", 0},
		{Schedule{When: at("9am"), Period: MonthToDate}, "03-15 09:00", "03-01 00:00", "03-15 09:00", 0},
		{Schedule{When: at("9am"), Period: PreviousDay, Calendar: "cn", OnHoliday: HolidayNext}, "10-08 09:00", "09-30 00:00", "10-08 00:00", 7},
		{Schedule{When: at("9am", "1"), Period: PreviousMonth, Calendar: "cn"}, "10-08 09:00", "09-01 00:00", "10-01 00:00", 1},
		{Schedule{When: at("9am"), Period: DayToDate, Calendar: "cn"}, "10-08 09:00", "10-08 00:00", "10-08 09:00", 0},
		{Schedule{When: at("9am", "5"), Period: MonthToDate, Calendar: "cn", OnHoliday: HolidayNext}, "10-08 09:00", "10-01 00:00", "10-05 09:00", 1},
	} {
		got := groupOf(c.s, newYork).Slot(in2027(c.slot, newYork))
		if !got.Period.Start.Equal(in2027(c.start, newYork)) || !got.Period.End.Equal(in2027(c.end, newYork)) || len(got.MovedFrom) != c.moved {
			t.Errorf("%s at %s: got %v for %d moved, want %s to %s for %d", c.s.Period, c.slot, got.Period, len(got.MovedFrom), c.start, c.end, c.moved)
		}
	}
}

func TestASlotMovesBackOnlyIfItsPeriodHasEndedForTheTenant(t *testing.T) {
	calendars := map[string]*Calendar{"cn": must(NewCalendar([]CalendarDay{{Date: in2027("06-02 00:00", shanghai)}}))}
	// At 09:00 on 1 June in Shanghai, it is still May in New York.
	for zone, want := range map[string]string{shanghai: "06-01 09:00", newYork: "06-03 09:00"} {
		g := must(Compile(Input{Calendars: calendars, Tenants: []Tenant{{Name: "acme", Timezone: zone}}, Schedules: []Schedule{{
			Name: "monthly", Job: "report", AllTenants: true, When: at("9am", "2"), Timezone: shanghai,
			Period: PreviousMonth, Calendar: "cn", OnHoliday: HolidayPrevious,
		}}})).Groups[0]
		got := g.Slot(g.Timetable.Next(in2027("05-15 00:00", shanghai)))
		if got.At.Format(short) != want || !got.Period.Start.Equal(in2027("05-01 00:00", zone)) || !got.Period.End.Equal(in2027("06-01 00:00", zone)) {
			t.Errorf("%s: got %v at %s, want all of May at %s", zone, got.Period, got.At, want)
		}
	}
}

func TestBetweenAfterDowntime(t *testing.T) {
	from := in2027("01-01 00:00", "UTC")
	for _, c := range []struct {
		when       When
		step, down time.Duration
		total      int
	}{
		{When{Cron: "* * * * *"}, time.Minute, 500 * time.Minute, 500},
		{When{Every: time.Second}, time.Second, 365 * wholeDay, 365 * 86400},
		{When{Cron: "* * * * * *"}, time.Second, 365 * wholeDay, MaxCounted},
	} {
		table, now := groupOf(Schedule{When: c.when}, newYork).Timetable, from.Add(c.down)
		first, last, total := table.Between(from, now, 2)
		if !first.Equal(from.Add(c.step)) || !slices.EqualFunc(last, []time.Time{now.Add(-c.step), now}, time.Time.Equal) || total != c.total {
			t.Errorf("%s: got %s, %s and %d slots, want %d", table, first, last, total, c.total)
		}
		if first, _, total := table.Between(now, now.Add(c.step-1), 2); !first.IsZero() || total != 0 {
			t.Errorf("%s: found %d slots inside one gap", table, total)
		}
	}
}

func TestFixedDelayKeepsToItsBounds(t *testing.T) {
	start := in2027("02-01 00:00", "UTC")
	end := start.Add(time.Hour)
	table := groupOf(Schedule{FixedDelay: time.Minute, StartAt: start, EndAt: end}, "").Timetable
	for ask, want := range map[time.Time]time.Time{start.Add(-time.Hour): start, end: end, end.Add(1): {}} {
		if got := table.Allows(ask); !got.Equal(want) {
			t.Errorf("Allows(%s) = %s, want %s", ask, got, want)
		}
	}
}
