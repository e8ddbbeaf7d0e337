package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/natefinch/atomic"

	"github.com/weir/weir/dispatcher/task"
)

const (
	outageHold = 2 * time.Second
	// When the store goes, every replica sees it and none can ask the others.
	// The leader speaks for them; they speak up later in case it went too.
	followerOutageHold = 2 * time.Minute
	heartbeatEvery     = time.Minute
	localFile          = "alerts.json"
)

// watchHealth evaluates what needs no store, and sends reminders.
func (m *Monitor) watchHealth(ctx context.Context) {
	file := localState{dir: m.dataDir}
	inherited, err := file.read()
	if err != nil {
		m.log.Error("stored alert state is unreadable", "error", err)
	}
	m.mu.Lock()
	m.ledger.inherit(inherited)
	m.mu.Unlock()

	hold := outageHold
	look := func() time.Duration {
		m.resignIfReplaced()
		h := m.source.Health()
		if h.Store.Reachable {
			hold = outageHold
			if h.Role == task.Follower || h.Role == task.Standby {
				hold = followerOutageHold
			}
		}
		if err := file.write(m.observeHealth(h, hold)); err != nil {
			m.log.Warn("alert state not saved", "error", err)
		}
		return pulse
	}
	repeat(ctx, m.polled, look)
	look() // for what was raised just before the shutdown
}

// observeHealth returns the local alerts that have been announced.
func (m *Monitor) observeHealth(h task.Health, hold time.Duration) []entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case h.Role == task.Stopped:
	case h.Role == task.Starting && h.Store.Reachable: // the store has not been heard from yet
	case h.Store.Reachable:
		m.observeLocked(RuleStore, nil)
	default:
		m.observeLocked(RuleStore, []Condition{{
			Key: RuleStore.Key(), Severity: Critical, Local: true, hold: hold, Page: "/system",
			Summary:  "the store is unreachable, so no task is accepted or started",
			Details:  []string{"Why: " + h.Store.Error, "Seen from " + h.ID + ". Results wait in its memory."},
			Next:     "bring the store back; do not restart weir.",
			Resolved: "the store is reachable again",
		}})
	}
	var stalled []Condition
	if h.Stalled {
		stalled = []Condition{{
			Key: RuleStalled.Key(), Severity: Critical, Local: true, Page: "/system",
			Summary:  "dispatch has stalled in " + h.ID,
			Next:     "check its CPU and memory; restart it if this goes on.",
			Resolved: "dispatch is moving again in " + h.ID,
		}}
	}
	if h.Role != task.Stopped { // stopping is no recovery
		m.observeLocked(RuleStalled, stalled)
	}
	var raised []Condition
	for _, c := range m.raised {
		if c.Local || m.lead != nil {
			raised = append(raised, c)
		}
	}
	m.observeLocked(raisedGroup, raised)
	m.announceDueLocked()
	return m.ledger.pick(func(e *entry) bool { return e.Local && e.Logged != "" })
}

// localState is the file of a process's own alerts. It exists only while there are some.
type localState struct {
	dir  string
	last []byte
}

func (f *localState) read() (entries []entry, err error) {
	if f.dir == "" {
		return nil, nil
	}
	if f.last, err = os.ReadFile(filepath.Join(f.dir, localFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil {
		err = json.Unmarshal(f.last, &entries)
	}
	return entries, err
}

func (f *localState) write(entries []entry) error {
	var data []byte
	if len(entries) > 0 {
		data, _ = json.Marshal(entries) // plain data always encodes
	}
	if f.dir == "" || bytes.Equal(data, f.last) {
		return nil
	}
	f.last = data
	if data == nil {
		return os.Remove(filepath.Join(f.dir, localFile))
	}
	return errors.Join(os.MkdirAll(f.dir, 0o700), atomic.WriteFile(filepath.Join(f.dir, localFile), bytes.NewReader(data)))
}

// beat fetches the heartbeat address while this process is well.
func (m *Monitor) beat(ctx context.Context) {
	repeat(ctx, nil, func() time.Duration {
		_, s := m.leading()
		if h := m.source.Health(); s.pinger == nil || !h.Ready || h.Stalled {
			return 2 * pulse
		}
		if err := s.pinger.Ping(ctx); err != nil && ctx.Err() == nil {
			m.log.Warn("heartbeat not delivered", "error", err)
		}
		return heartbeatEvery
	})
}
