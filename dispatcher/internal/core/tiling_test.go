package core_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

func TestPeriodsTileWhateverHappens(t *testing.T) {
	for _, catchUp := range []schedule.CatchUp{schedule.CatchUpOnce, schedule.CatchUpAll, schedule.CatchUpSkip} {
		for _, overlap := range []schedule.Overlap{schedule.OverlapQueue, schedule.OverlapSkip, schedule.OverlapReplace, schedule.OverlapAllow} {
			t.Run(fmt.Sprint(catchUp, "-", overlap), func(t *testing.T) {
				for seed := range uint64(20) {
					tile(t, seed, schedule.Schedule{When: hourly, CatchUp: catchUp, Overlap: overlap, Tenants: []string{"a"}, RejectWhenFull: seed%4 == 1})
				}
			})
		}
	}
}

func tile(t *testing.T, seed uint64, s schedule.Schedule) {
	random := rand.New(rand.NewPCG(seed, 1))
	upTo := func(d time.Duration) time.Duration { return time.Duration(1 + random.Int64N(int64(d))) }
	input := oneLane(2, task.JobOptions{ExpiresAfter: time.Duration(seed%2) * 90 * time.Minute})
	input.Lanes = lanes{"default": {Capacity: 2, MaxDepth: 2}}
	r := newRig(t, input)
	r.handler = func(core.Assignment) core.Finish {
		return core.Finish{Elapsed: upTo(80 * time.Minute), Class: []task.Class{0, 0, 0, task.ClassPermanent}[random.IntN(4)]}
	}
	r.schedule(s)
	for range 40 {
		switch r.advance(upTo(2 * time.Hour)); random.IntN(8) {
		case 0:
			r.down(upTo(4 * time.Hour))
		case 1:
			r.pause(task.ScopeSchedule, "s", random.IntN(2) == 0)
		case 2:
			r.pause(task.ScopeJob, "job", random.IntN(2) == 0)
		case 3:
			s.When = []schedule.When{hourly, {Every: 40 * time.Minute}, {Cron: "5 */2 * * *"}, {FixedDelay: 20 * time.Minute}}[random.IntN(4)]
			s.Timezone = []string{"UTC", "Asia/Kathmandu"}[random.IntN(2)]
			r.schedule(s)
		case 4:
			r.schedule()
			r.advance(upTo(3 * time.Hour))
			r.schedule(s)
		default:
			if all := r.list(task.Filter{}); len(all) > 0 {
				if pick := all[max(0, len(all)-1-random.IntN(4))]; pick.State.Live() {
					if pick.Stop == 0 {
						equal(t, "the action's error", r.act(task.Cancel, pick.ID), nil)
					}
				} else if pick.State != task.Skipped && pick.State != task.Succeeded {
					equal(t, "the action's error", r.act(task.Retry, pick.ID), nil)
				}
			}
		}
	}
	r.advance(3 * time.Hour)
	// A skipped task has passed its period on.
	all := slices.DeleteFunc(r.list(task.Filter{}), func(s core.Snapshot) bool {
		return s.State == task.Skipped || s.Stop == core.StopReplace
	})
	slices.SortStableFunc(all, func(a, b core.Snapshot) int { return cmp.Compare(a.PeriodStart, b.PeriodStart) })
	for i := 1; i < len(all); i++ {
		if all[i].PeriodStart != all[i-1].PeriodEnd {
			t.Fatalf("seed %d: a period ends at %s, and the next starts at %s", seed, core.Time(all[i-1].PeriodEnd), core.Time(all[i].PeriodStart))
		}
	}
}
