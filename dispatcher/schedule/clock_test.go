package schedule

import (
	"testing"
	"time"
)

func TestTimesReadAsPeopleTypeThem(t *testing.T) {
	for want, texts := range map[string][]string{
		"17:00":    {"17:00", " 17:00:00 ", "5:00 PM", "5pm", "5 p.m.", "１７：００", "17：00", "5:00\u202fPM", "17:00:00.000000"},
		"09:05":    {"9:05", "09:05 am"},
		"00:00":    {"12am", "0:00"},
		"12:00:30": {"12:00:30 PM"},
	} {
		for _, text := range texts {
			if got, err := ParseClock(text); err != nil || got.String() != want {
				t.Errorf("ParseClock(%q) = %s, %v; want %s", text, got, err, want)
			}
		}
	}
	for _, text := range []string{"", "5", "1700", "9:5", "24:00", "17:60", "13pm", "0am", "17:00+08"} {
		if got, err := ParseClock(text); err == nil {
			t.Errorf("ParseClock(%q) = %s, want an error", text, got)
		}
	}
}

func TestWindowOpens(t *testing.T) {
	for _, c := range []struct{ window, at, want string }{
		{"22:00-06:00", "01-04 12:00", "01-04 22:00"},
		{"22:00-06:00", "01-04 22:00", "01-04 22:00"},
		{"10 PM to 6 AM", "01-05 05:59", "01-05 05:59"},
		{"22:00～06:00", "01-05 06:00", "01-05 22:00"},
		{"09:00 – 24:00", "01-05 00:00", "01-05 09:00"},
		{"02:30-04:00", "03-14 01:00", "03-14 03:00"},
		{"02:10-02:50", "03-14 01:00", "03-15 02:10"},
		{"", "01-04 12:00", "01-04 12:00"},
	} {
		w := must(ParseWindow(c.window))
		if got := w.Opens(in2027(c.at, newYork), must(LoadZone(newYork))).Format(short); got != c.want {
			t.Errorf("%q at %s opens %s, want %s", c.window, c.at, got, c.want)
		}
		if again := must(ParseWindow(w.String())); again != w {
			t.Errorf("%q prints as %q, which reads as %q", c.window, w, again)
		}
	}
	for _, text := range []string{"22:00", "9-5", "09:00-09:00", "09:00-25:00"} {
		if _, err := ParseWindow(text); err == nil {
			t.Errorf("ParseWindow(%q) succeeded", text)
		}
	}
}

func TestCalendarWarnsAMonthBeforeItRunsOut(t *testing.T) {
	c := goldenWeek()["cn"]
	if c.RunsOut(in2027("11-29 00:00", "UTC")) || !c.RunsOut(in2027("12-01 00:00", "UTC")) {
		t.Errorf("the warning for %s does not start a month before", c.LastDay())
	}
	newYear := time.Date(2028, 1, 1, 0, 0, 0, 0, time.UTC)
	if got := goldenWeek(CalendarDay{Date: newYear})["cn"].LastDay(); !got.Equal(newYear) {
		t.Errorf("New Year's Day alone covers up to %s", got)
	}
	if _, err := NewCalendar([]CalendarDay{{newYear, true}, {newYear, false}}); err == nil {
		t.Error("one date was taken as both a holiday and a workday")
	}
}
