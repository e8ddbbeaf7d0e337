package core

import "github.com/weir/weir/dispatcher/task"

// Ledger is a lane's accounts, which the model takes as given: tests with numbers check the sums in them.
type Ledger struct {
	Usage     map[string]int64
	Estimates map[task.ID]int64
	Levels    [task.Low + 1]LevelLedger
}

// LevelLedger is one priority's clock and its state of starvation.
type LevelLedger struct {
	Clock, Since int64
	Passed       int
	Starving     bool
}

// Ledger brings a lane's accounts up to date, and returns them.
func (c *Core) Ledger(lane string) *Ledger {
	l := c.lane(lane)
	c.topUp(l)
	ledger := &Ledger{Usage: map[string]int64{}, Estimates: map[task.ID]int64{}}
	for t := c.newest; t != nil; t = t.older {
		if t.lane == l && t.State == task.Ready {
			ledger.Usage[t.Tenant], ledger.Estimates[t.ID] = t.flow.usage, max(t.estimate(), minCost)
		}
	}
	for p := range l.levels {
		v := &l.levels[p]
		ledger.Levels[p] = LevelLedger{v.clock, v.since, v.passed, v.starving}
	}
	return ledger
}

// Tenants is how many tenants have state in memory.
func (c *Core) Tenants() int { return len(c.tenants) }

// SpentSheets counts the stored sheets that no task needs.
func (c *Core) SpentSheets() int { return len(c.pending.spent) }
