package calendar_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/config/internal/calendar"
	"github.com/weir/weir/dispatcher/schedule"
)

func TestCalendarReadsTheSameHoweverItWasSaved(t *testing.T) {
	want, err := schedule.NewCalendar([]schedule.CalendarDay{
		{Date: time.Date(2027, 2, 5, 0, 0, 0, 0, time.UTC)},
		{Date: time.Date(2027, 2, 20, 0, 0, 0, 0, time.UTC), Workday: true},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		"2027-02-05,holiday\n2027-02-20,workday",
		"\uFEFFDate;Kind\r\n2027/2/5;Holiday\r\n;\r\n2027/2/20;WORKDAY\r\n",
		"2027 holidays, China\n\nName\tType\t DATE \nSpring\tholiday\t2027年2月5日\n\twork day\t20270220\n",
		"date,kind\n05.02.2027,holiday\n20.02.2027,workday\n",
		"date,kind\n2/5/2027 0:00,holiday\n2/20/2027 0:00,workday\n",
		"\"Feb 5, 2027\",holiday\n20-Feb-2027,workday\n",
	} {
		if got, err := calendar.Read("cn.csv", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestBadCalendarIsRefusedWithRowAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "lists no dates",
		"date,kind\n01/02/2027,holiday":       `cn.csv:2: the date "01/02/2027" is ambiguous: it could be 2027-02-01 or 2027-01-02`,
		"2027-02-30,holiday":                  `cn.csv:1: "2027-02-30" is not a date`,
		"Jan 1st,holiday\n20270501,holiday":   `cn.csv:1: "Jan 1st" is not a date`,
		"46388,holiday\n20270501,holiday":     `cn.csv:1: "46388" is not a date`,
		"25/12/27,holiday":                    "year in full",
		"2027-01-01,hol\n2027-05-01,holiday":  "cn.csv:1: the row says neither",
		"20270101,holiday\n2027-1-1,workday":  "cn.csv:2: 2027-01-01 is both",
		"2027-01-01,holiday,\xd4\xaa\xb5\xa9": "not UTF-8",
		"25/12/2027,holiday\n12/26/2027,holiday\n01/02/2027,holiday": "cn.csv:3: the date",
	} {
		if _, err := calendar.Read("cn.csv", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("Title\ndate;kind\n01/02/2027;holiday\n2027年2月5日;workday\n")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := calendar.Read("f", []byte(text)); (got == nil) == (err == nil) {
			t.Fatalf("got %v and %v", got, err)
		}
	})
}
