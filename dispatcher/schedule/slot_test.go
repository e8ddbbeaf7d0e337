package schedule

import (
	"strconv"
	"testing"
	"time"
)

func TestJitterIsUniformAndDiffersByDay(t *testing.T) {
	g := groupOf(Schedule{When: at("17:59")}, "UTC")
	today, tomorrow := g.Slot(in2027("01-04 17:59", "UTC")), g.Slot(in2027("01-05 17:59", "UTC"))
	var perMinute [5]int
	same := 0
	for i := range 10_000 {
		tenant := strconv.Itoa(i)
		delay := today.Delay(tenant)
		if delay < 0 || delay >= 5*time.Minute {
			t.Fatalf("tenant %s waits %s", tenant, delay)
		}
		perMinute[delay/time.Minute]++
		if delay == tomorrow.Delay(tenant) {
			same++
		}
	}
	for minute, n := range perMinute {
		if n < 1850 || n > 2150 {
			t.Errorf("minute %d has %d tenants, want about 2000", minute, n)
		}
	}
	if same > 2 {
		t.Errorf("%d tenants wait as long on both days", same)
	}
	if n := testing.AllocsPerRun(10, func() { today.Delay("acme") }); n != 0 {
		t.Errorf("Delay allocates %v times", n)
	}
}

func TestJitterBound(t *testing.T) {
	slot := in2027("01-04 17:00", "UTC")
	for want, s := range map[time.Duration]Schedule{
		6 * time.Second:  {When: When{Every: time.Minute}, EndAt: slot},
		time.Second:      {When: When{FixedDelay: 10 * time.Second}},
		90 * time.Second: {When: When{Every: time.Minute}, Jitter: new(90 * time.Second)},
		0:                {When: at("17:00"), Jitter: new(time.Duration(0))},
	} {
		if got := groupOf(s, "UTC").Slot(slot).Jitter; got != want {
			t.Errorf("%+v: got %s, want %s", s.When, got, want)
		}
	}
}

// Stored cursors and other replicas rely on these values.
func TestHashesDoNotChangeBetweenVersions(t *testing.T) {
	g := groupOf(Schedule{When: at("17:00", "mon-fri")}, shanghai)
	if got := g.Slot(in2027("01-04 17:00", shanghai)).Delay("acme").Milliseconds(); got != 283719 {
		t.Errorf("delay is %d ms", got)
	}
	if got := g.Timetable.Fingerprint(); got != 0x551777678380a7ae {
		t.Errorf("fingerprint is %#x", got)
	}
}
