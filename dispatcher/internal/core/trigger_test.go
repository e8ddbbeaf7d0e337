package core_test

import (
	"testing"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/schedule"
)

func TestBackfillKeepsToItsDaysWhereTheClocksSkipMidnight(t *testing.T) {
	for day, want := range map[string]string{"2027-09-04": "04 23:30", "2027-09-05": "05 23:30"} {
		r := scheduled(t, noon.AddDate(1, 0, 0), schedule.Schedule{When: at("23:30"), Timezone: "America/Santiago"})
		r.do(&core.Trigger{Schedule: "s", From: day, To: day})
		r.shows(slotOf, want)
	}
}
