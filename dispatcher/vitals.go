package dispatcher

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/dispatcher/task"
)

// vitals is what a process knows of itself without asking the loop or the store.
type vitals struct {
	d *Dispatcher
	// current is replaced, never changed, so the loop notices a change by comparing pointers.
	current atomic.Pointer[task.Health]

	mu sync.Mutex
	// commitErr and leaseErr are the last failures of each kind of call, until it works again.
	commitErr, leaseErr error
}

func (v *vitals) init(d *Dispatcher) {
	v.d = d
	v.current.Store(&task.Health{ID: d.id, Role: task.Starting, Store: task.StoreStats{Reachable: true}})
}

// Health returns the state of this process. It waits for nothing.
func (d *Dispatcher) Health() task.Health {
	h := *d.vitals.current.Load()
	h.Ready = h.Serving() && h.Store.Reachable && !h.Store.Full && !h.Stalled && !d.stopping.Load()
	return h
}

func (v *vitals) update(change func(*task.Health)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	before := v.current.Load()
	h := *before
	change(&h)
	s := &h.Store
	switch err := cmp.Or(v.commitErr, v.leaseErr); {
	case err != nil && s.Reachable:
		s.Reachable, s.DownSince, s.Error = false, v.d.options.Now(), err.Error()
		v.d.log.Error("the store is unreachable; nothing starts until it answers", "error", err)
	case err == nil && !s.Reachable:
		v.d.log.Info("the store answers again", "down_for", task.Duration(v.d.options.Now().Sub(s.DownSince)).Rough())
		*s = task.StoreStats{Reachable: true, Full: s.Full, Warnings: s.Warnings}
	}
	v.current.Store(&h)
	v.d.inbox.poke()
}

func (v *vitals) setRole(role task.Role) {
	v.update(func(h *task.Health) {
		// No commit will follow to clear its error, so it stands until the next call about the lease works.
		h.Role, h.Stalled, v.leaseErr, v.commitErr = role, false, cmp.Or(v.leaseErr, v.commitErr), nil
	})
}

func (v *vitals) setStalled() {
	v.update(func(h *task.Health) { h.Stalled = true })
}

// committed records how a commit went. One that worked shows the store to be reachable.
func (v *vitals) committed(full bool, err error) {
	if s := &v.current.Load().Store; err == nil && s.Reachable && s.Full == full {
		return
	}
	v.update(func(h *task.Health) {
		if v.commitErr = err; err == nil {
			v.leaseErr, h.Store.Full = nil, full
		}
	})
}

// leased records how a call about the lease went.
func (v *vitals) leased(full bool, warnings []string, err error) {
	if s := &v.current.Load().Store; err == nil && s.Reachable && s.Full == full && slices.Equal(s.Warnings, warnings) {
		return
	}
	v.update(func(h *task.Health) {
		if v.leaseErr = err; err != nil {
			return
		}
		for _, warning := range warnings {
			if !slices.Contains(h.Store.Warnings, warning) {
				v.d.log.Warn("the store may lose data", "why", warning)
			}
		}
		h.Store.Full, h.Store.Warnings = full, warnings
	})
}
