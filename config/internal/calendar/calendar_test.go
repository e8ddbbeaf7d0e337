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
		"Exported,2027-01-08\nday,date,kind,updated\nFri,2027-02-05,holiday,2027-02-08\nSat,2027-02-20,workday,2027-02-08\n",
		"2027 holidays, China\n2027-02-05,holiday,2026-11-03 10:22:01\n2027-02-20,workday\n",
	} {
		if got, err := calendar.Read("cn.csv", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestRangeCountsEachOfItsDays(t *testing.T) {
	want, err := calendar.Read("cn.csv", []byte("2027-02-11,holiday\n2027-02-12,holiday\n2027-02-13,holiday\n2027-02-20,workday"))
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		"2027-02-11,2027-02-13,holiday\n2027-02-20,workday",
		"start,end,kind,name\n2027-02-11,2027-02-13,holiday,Spring\n2027-02-20,,workday,\n",
		"End Date,Kind,Start Date\n2027-02-13,holiday,2027-02-11\n2027-02-20,workday,2027-02-20\n",
		"date,kind,until\n2027-02-11,holiday,2027-02-13\n2027-02-20,workday\n",
		"Name;Von;Bis;Art\nSpring;11.02.2027;13.02.2027;holiday\n;2027-02-20;;workday\n",
	} {
		if got, err := calendar.Read("cn.csv", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestNoDayIsLostInSilence(t *testing.T) {
	for rows, want := range map[string]string{
		"New Year,2027-01-01,Public holiday":                "cn.csv:1: the row says neither",
		"2027-01-01 holiday":                                "cn.csv:1: ",
		"Jan 1st 2027,Public holiday":                       `cn.csv:1: "Jan 1st 2027" is not a date`,
		"2027-02-12,2027-02-05,holiday":                     "cn.csv:1: the range ends on 2027-02-05, before it starts",
		"2027-02-05,2028-02-12,holiday":                     "cn.csv:1: the range has more than 100 days",
		"2027-02-05,02-12,holiday":                          `cn.csv:1: "02-12" is not a date`,
		"2027-02-05,03/04/2027,holiday":                     `cn.csv:1: the date "03/04/2027" is ambiguous`,
		"2027-02-05,holiday,2027-02-12":                     `cn.csv:1: "2027-02-12" is a second date`,
		"date,observed,kind\n2027-02-05,2027-02-12,holiday": `cn.csv:2: "2027-02-12" is a second date`,
		"start,end,kind\n2027-02-05,soon,holiday":           `cn.csv:2: "soon" is not a date`,
		"2027-02-05,2027-02-21,holiday":                     "cn.csv:2: 2027-02-20 is both",
	} {
		if _, err := calendar.Read("cn.csv", []byte(rows+"\n2027-02-20,workday\n")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", rows, err, want)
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
