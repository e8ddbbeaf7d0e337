package schedule

import (
	"go/build"
	"slices"
	"testing"
	"time"
)

func TestEveryShapeOfIANANameLoads(t *testing.T) {
	for _, name := range []string{"UTC", "EST5EDT", "Etc/GMT+5", "Etc/GMT-14", "America/Port-au-Prince", "America/Argentina/Buenos_Aires"} {
		if _, err := LoadZone(name); err != nil {
			t.Error(err)
		}
	}
}

func TestADayWithNoMidnightStartsAtTheEndOfItsGap(t *testing.T) {
	got := Clock(0).On(time.Date(2027, 9, 5, 0, 0, 0, 0, time.UTC), must(LoadZone("America/Santiago")))
	if want := "2027-09-05T01:00:00-03:00"; got.Format(time.RFC3339) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// The time package falls back on the system's files and then on GOROOT, which a test cannot hide.
func TestZoneDataIsLinkedIn(t *testing.T) {
	if imports := must(build.ImportDir(".", 0)).Imports; !slices.Contains(imports, "time/tzdata") {
		t.Errorf("time/tzdata is not among %q, so zones would not load on a machine without zone files", imports)
	}
}
