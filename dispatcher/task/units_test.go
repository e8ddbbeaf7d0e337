package task_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

var durations = map[string]time.Duration{
	"0": 0, "500ms": 500 * time.Millisecond, "30s": 30 * time.Second, "1.5h": 90 * time.Minute,
	"1h 30m": 90 * time.Minute, "7d": 7 * 24 * time.Hour, " 2 H ": 2 * time.Hour,
}

var rates = map[string]task.Rate{
	"1/3s": {Count: 1, Per: 3 * time.Second}, "60/m": {Count: 60, Per: time.Minute},
	"2 / 1d": {Count: 2, Per: 24 * time.Hour}, "1/.5s": {Count: 1, Per: time.Second / 2},
}

func TestDurationsReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range durations {
		if got, err := task.ParseDuration(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "30", "-1s", "soon", "1y", "1,5h", "1 5m", "999999999d", "106751d106751d106751d"} {
		if got, err := task.ParseDuration(text); err == nil || !strings.Contains(err.Error(), "like 500ms") {
			t.Errorf("%q: got %v, %v; want advice", text, got, err)
		}
	}
}

func TestRatesReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range rates {
		if got, err := task.ParseRate(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "5", "5/", "/s", "0/s", "-1/s", "1.5/s", "1/0s", "1/s/s", "1/1 5m"} {
		if got, err := task.ParseRate(text); err == nil || !strings.Contains(err.Error(), "like 1/3s") {
			t.Errorf("%q: got %v, %v; want advice", text, got, err)
		}
	}
}

func TestRoughDurationsSuitASentence(t *testing.T) {
	for d, want := range map[time.Duration]string{
		1234567: "1ms", 90*time.Second + 4e8: "1m30s", 61*time.Minute + 10*time.Second: "1h1m", 49*time.Hour + time.Minute: "2d1h",
	} {
		if got := task.Duration(d).Rough(); got != want {
			t.Errorf("%v: got %s, want %s", d, got, want)
		}
	}
}

func TestASecretIsMaskedHoweverItIsPrinted(t *testing.T) {
	var out strings.Builder
	holder := struct{ Token task.Secret }{"hunter2"}
	fmt.Fprintf(&out, "%v %+[1]v %#[1]v %[1]s %[1]q", holder)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "holder", holder, "token", holder.Token)
	if strings.Contains(out.String(), holder.Token.Reveal()) {
		t.Error(out.String())
	}
}

func FuzzDurationReadsBackAsItPrints(f *testing.F) {
	for text := range durations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, second task.Duration
		if first.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := second.UnmarshalText([]byte(first.String())); err != nil || first != second || first < 0 {
			t.Errorf("%q is %d, prints as %s, and reads back as %d, %v", text, first, first, second, err)
		}
	})
}

func FuzzRateReadsBackAsItPrints(f *testing.F) {
	for text := range rates {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := task.ParseRate(text)
		if err != nil {
			return
		}
		if second, err := task.ParseRate(first.String()); err != nil || first != second || first.Count < 1 || first.Per <= 0 {
			t.Errorf("%q is %#v, prints as %s, and reads back as %#v, %v", text, first, first, second, err)
		}
	})
}
