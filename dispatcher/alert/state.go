package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const (
	stateKey = "alerts"
	// keepEvery is how stale another replica's view of alerts and silences can be.
	keepEvery = 2 * time.Second
)

// cursors is how far the leader has got with events, which unlike conditions cannot be looked at again.
type cursors struct {
	// Notices is the time of the last one announced.
	Notices time.Time `json:"notices,omitzero"`
	failureCursor
}

// state is what a leader keeps in the store. A letter is in it from being posted
// until it is delivered, so that none depends on a last save, which the dispatcher may not outlast.
type state struct {
	cursors
	Entries     []entry             `json:"entries,omitempty"`
	Undelivered map[string][]letter `json:"undelivered,omitempty"`
}

// lead is one spell as leader.
type lead struct {
	// The Monitor's mutex guards cursors and saved.
	cursors
	saved snapshot
	// stats is the latest, or nil before the first.
	stats atomic.Pointer[task.Stats]
}

// snapshot is a state as it is stored, and each channel's letters that went into it.
type snapshot struct {
	data    []byte
	letters map[string][]letter
}

// recall reads a stored value, and its bytes. One that is missing or damaged reads as zero,
// since to stop alerting over it would be worse than to repeat an alert.
func recall[T state | silences](ctx context.Context, m *Monitor, key string) (T, []byte, error) {
	var value, zero T
	data, err := m.source.Recall(ctx, key)
	if err != nil {
		return zero, nil, fmt.Errorf("read the stored %s: %w", key, err)
	}
	if len(data) == 0 {
		return zero, nil, nil
	}
	if err := json.Unmarshal(data, &value); err != nil {
		m.log.Error("stored alert state is unreadable", "key", key, "error", err)
		return zero, data, nil
	}
	return value, data, nil
}

// follow takes up or gives up the lead as the dispatcher does, and returns it.
func (m *Monitor) follow(ctx context.Context, started time.Time) *lead {
	m.resignIfReplaced()
	l, _ := m.leading()
	if l == nil && m.leadsStore() {
		return m.takeLead(ctx, started)
	}
	return l
}

func (m *Monitor) leadsStore() bool {
	h := m.source.Health()
	return h.Role == task.Leader && h.Store.Reachable
}

// resignIfReplaced leaves the shared alerts and the saved letters to the next leader, once the
// dispatcher has stopped or follows. While the store is unreachable nobody is known to lead.
func (m *Monitor) resignIfReplaced() {
	l, _ := m.leading()
	h := m.source.Health()
	replaced := h.Role == task.Stopped || h.Store.Reachable && (h.Role == task.Follower || h.Role == task.Standby)
	m.mu.Lock()
	defer m.mu.Unlock()
	if l == nil || l != m.lead || !replaced {
		return
	}
	m.lead = nil
	m.ledger.forgetShared()
	for name, box := range m.outboxes {
		box.leave(l.saved.letters[name])
	}
}

func (m *Monitor) takeLead(ctx context.Context, started time.Time) *lead {
	stored, _, err := recall[state](ctx, m, stateKey)
	if err == nil {
		_, err = m.Silences(ctx)
	}
	if err != nil {
		m.skipped(ctx, err)
		return nil
	}
	if stored.Failures.IsZero() {
		stored.Failures = started
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lead = &lead{cursors: stored.cursors}
	m.ledger.inherit(stored.Entries)
	for name, letters := range stored.Undelivered {
		if box := m.outboxes[name]; box != nil {
			box.post(letters...)
		}
	}
	signal(m.changed)
	return m.lead
}

// skipped logs a call that failed and will be made again, unless the reason is one that is already known.
func (m *Monitor) skipped(ctx context.Context, err error) {
	if h := m.source.Health(); err != nil && h.Ready && ctx.Err() != context.Canceled {
		m.log.Warn("alert check failed", "error", err)
	}
}

// keepState saves the leader's state, and picks up silences that other replicas set.
func (m *Monitor) keepState(ctx context.Context) {
	repeat(ctx, m.changed, func() time.Duration {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		m.save(ctx)
		if h := m.source.Health(); h.Store.Reachable && (h.Role == task.Follower || m.hasFollowers()) {
			_, err := m.Silences(ctx)
			m.skipped(ctx, err)
		}
		return keepEvery
	})
}

func (m *Monitor) hasFollowers() bool {
	l, _ := m.leading()
	return l != nil && l.stats.Load() != nil && len(l.stats.Load().Replicas) > 1
}

// save writes the state if it has changed.
func (m *Monitor) save(ctx context.Context) {
	if !m.leadsStore() {
		return
	}
	l, next := m.unsaved()
	if l == nil {
		return
	}
	err := m.source.Remember(ctx, stateKey, next.data)
	m.skipped(ctx, err)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		l.saved = next
	} else {
		l.saved.data = nil // the store may hold either
	}
}

// unsaved returns no lead if there is nothing to save.
func (m *Monitor) unsaved() (*lead, snapshot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	next := snapshot{letters: map[string][]letter{}}
	if m.lead == nil {
		return nil, next
	}
	s := state{cursors: m.lead.cursors, Undelivered: map[string][]letter{}}
	s.Entries = m.ledger.pick(func(e *entry) bool { return e.Logged != "" })
	for name, box := range m.outboxes {
		if held := box.held(); len(held) > 0 {
			next.letters[name], s.Undelivered[name] = held, condense(held)
		}
	}
	next.data, _ = json.Marshal(s) // plain data always encodes
	if bytes.Equal(next.data, m.lead.saved.data) {
		return nil, next
	}
	return m.lead, next
}
