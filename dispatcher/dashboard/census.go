package dashboard

import (
	"cmp"
	"net/url"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/task"
)

// The places in the Keys of a census.
const (
	reasonKey = iota
	laneKey
	detailKey
)

// maxFailures is how many kinds of failure a page names.
const maxFailures = 5

// census counts tasks by reason, by lane, and by one more thing if it is given.
func (v *visit) census(filter url.Values, detail ...task.Dimension) ([]task.Group, error) {
	return v.summarize(filter, append([]task.Dimension{task.ByReason, task.ByLane}, detail...)...)
}

// censusOf is a census by error of tasks that are in hand, with a group for each.
func censusOf(tasks []task.Task) []task.Group {
	groups := make([]task.Group, len(tasks))
	for i := range tasks {
		t := &tasks[i]
		var tally task.Tally
		tally[t.State]++
		groups[i] = task.Group{Keys: []string{string(t.Reason), t.Lane, t.Error}, Count: 1, States: tally.Counts(), Newest: t.ID}
		if t.State == task.Ready {
			groups[i].OldestDue = t.RunAt
		}
	}
	return groups
}

// total counts the tasks in some states.
func total(groups []task.Group, states ...task.State) (n int) {
	for i := range groups {
		for _, state := range states {
			n += groups[i].States.Of(state)
		}
	}
	return n
}

// earlier takes the zero time for none.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// wait is the tasks that share a reason.
type wait struct {
	Reason    task.Reason
	URL       string
	Count     int
	OldestDue time.Time
	// Example is one of them, and Message the scheduler's own sentence about it.
	Example task.ID
	Message string
}

// waits sums up a census of the tasks that match filter by reason, in order of precedence.
func (v *visit) waits(filter url.Values, groups []task.Group) []wait {
	byReason := map[task.Reason]*wait{}
	for i := range groups {
		g := &groups[i]
		reason := task.Reason(g.Keys[reasonKey])
		if byReason[reason] == nil {
			byReason[reason] = &wait{Reason: reason, Example: g.Newest, URL: addressOf("tasks", with(filter, "reason", string(reason)))}
		}
		w := byReason[reason]
		w.Count, w.OldestDue = w.Count+g.Count, earlier(w.OldestDue, g.OldestDue)
	}
	var waits []wait
	for _, reason := range task.Reasons() {
		if w := byReason[reason]; w != nil {
			// The example may have moved on since it was counted.
			if why, err := v.scoped.Why(v.ctx, w.Example); err == nil && why.Reason == reason {
				w.Message = why.Message
			}
			waits = append(waits, *w)
		}
	}
	return waits
}

// failure is the failed tasks that share an error.
type failure struct {
	Error, URL string
	Count      int
}

// failures picks the commonest errors from a census by error.
func failures(filter url.Values, groups []task.Group) []failure {
	counts := map[string]int{}
	for i := range groups {
		if g := &groups[i]; g.States.Failed > 0 {
			counts[g.Keys[detailKey]] += g.States.Failed
		}
	}
	found := make([]failure, 0, len(counts))
	for text, n := range counts {
		found = append(found, failure{Error: text, Count: n})
	}
	slices.SortFunc(found, func(a, b failure) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Error, b.Error)) })
	found = first(found, maxFailures)
	for i := range found {
		found[i].URL = addressOf("tasks", with(filter, "state", "failed", "q", string(first([]rune(found[i].Error), 200))))
	}
	return found
}

// laneCard is a lane, and who holds it.
type laneCard struct {
	task.LaneStats
	Status, Tone string
	Bar          []segment
	Holders      []holder
	Buttons      []*button
}

// holder is a tenant's part of a lane, or that of Others together.
type holder struct {
	Tenant, Tone string
	Others       int
	InUse        int
	Paused       bool
	Button       *button
}

// maxHolders is how many tenants a lane's card names.
const maxHolders = 3

// laneCard takes the holders from a census by tenant that covers the running tasks.
func (v *visit) laneCard(stats *task.Stats, lane *task.LaneStats, groups []task.Group) laneCard {
	card := laneCard{LaneStats: *lane, Buttons: []*button{
		v.button(access.Operate, "Resize", "controls/resize", with(nil, "lane", lane.Name)).asking(),
		v.pauseButton(task.ScopeLane, lane.Name, lane.Paused),
	}}
	card.Status, card.Tone = laneStatus(lane)
	var holders []holder
	for i := range groups {
		if g := &groups[i]; g.InUse > 0 && g.Keys[laneKey] == lane.Name {
			holders = append(holders, holder{Tenant: g.Keys[detailKey], InUse: g.InUse})
		}
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Or(b.InUse-a.InUse, cmp.Compare(a.Tenant, b.Tenant)) })
	others := holder{Tone: seriesTone(colours - 1)}
	for i, h := range holders {
		if i >= maxHolders {
			others.Others, others.InUse = others.Others+1, others.InUse+h.InUse
			continue
		}
		if h.Tone = seriesTone(i); h.Tenant != "" {
			h.Paused = findPause(stats, task.ScopeTenant, h.Tenant) != nil
			h.Button = v.holdButton(h.Tenant, h.Paused)
		}
		card.Holders = append(card.Holders, h)
	}
	if others.Others > 0 {
		card.Holders = append(card.Holders, others)
	}
	var shares []share
	for _, h := range card.Holders {
		shares = append(shares, share{int64(h.InUse), h.Tone})
	}
	if len(shares) == 0 {
		shares = []share{{int64(lane.InUse), others.Tone}}
	}
	card.Bar = drawBar(int64(lane.Capacity), shares...)
	return card
}

func laneStatus(lane *task.LaneStats) (status, tone string) {
	switch {
	case lane.Paused:
		return "paused", "warning"
	case lane.Pressure == task.PressureFull:
		return "at its depth limit", "critical"
	case lane.Pressure == task.PressureHigh:
		return "near its depth limit", "warning"
	case lane.InUse >= lane.Capacity:
		return "all slots busy", "running"
	case lane.InUse == 0:
		return "idle", "quiet"
	}
	return "has room", "good"
}
