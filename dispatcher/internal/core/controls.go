package core

import (
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// ControlKind is what a Control does.
type ControlKind string

// The kinds. They are stored.
const (
	KindPause    ControlKind = "pause"
	KindResize   ControlKind = "resize"
	KindThrottle ControlKind = "throttle"
)

// ControlKey names a Control.
type ControlKey struct {
	Kind  ControlKind
	Scope task.Scope
	Name  string
	// Lane and Tenant narrow a throttle.
	Lane   string
	Tenant string
}

// Control is a stored departure from the settings: an operator's pause or resize, or a throttle.
type Control struct {
	ControlKey
	Note  string
	By    string
	Since int64
	Until int64
	Limit int
}

type control struct {
	Control
	expiry timer
}

// maxControls bounds the pauses, since a tenant of any name can be paused.
const maxControls = 100_000

func (c *Core) pauseOf(scope task.Scope, name string) *control {
	if len(c.controls) == 0 {
		return nil
	}
	return c.controls[ControlKey{Kind: KindPause, Scope: scope, Name: name}]
}

func (c *Core) resizeOf(l *lane) *control {
	if len(c.controls) == 0 {
		return nil
	}
	return c.controls[ControlKey{Kind: KindResize, Scope: task.ScopeLane, Name: l.name}]
}

// Steer sets or undoes a pause or a resize.
type Steer struct {
	Kind  ControlKind
	Scope task.Scope
	Name  string
	Undo  bool
	// Capacity goes with a resize.
	Capacity int
	task.Terms
	By string

	Err *task.Error
}

func (m *Steer) apply(c *Core) bool {
	name := ControlKey{Kind: m.Kind, Scope: m.Scope, Name: m.Name}
	if m.Err = m.check(c, name); m.Err != nil {
		return true
	}
	var record *Control
	if !m.Undo {
		record = &Control{ControlKey: name, Note: m.Note, By: m.By, Since: c.now, Limit: m.Capacity}
		if m.For > 0 {
			record.Until = c.now + int64(m.For)
		}
	}
	c.setControl(name, record)
	c.pending.control(name, record)
	return true
}

func (m *Steer) check(c *Core, name ControlKey) *task.Error {
	if m.Undo && c.controls[name] != nil {
		return nil
	}
	var known bool
	switch m.Scope {
	case task.ScopeLane:
		known = c.lane(m.Name) != nil
	case task.ScopeJob:
		known = c.jobs[m.Name] != nil
	case task.ScopeDownstream:
		known = c.downstreams[m.Name] != nil
	case task.ScopeSchedule:
		known = len(c.schedules.named(m.Name)) > 0
	case task.ScopeTenant:
		if err := checkName("the tenant", m.Name); err != nil {
			return err
		}
		known = m.Name != ""
	default:
		return task.Errorf(task.ErrInvalid, "%.40q cannot be paused; use lane, job, tenant, downstream or schedule", m.Scope)
	}
	switch {
	case !known:
		return task.Errorf(task.ErrNotFound, "there is no %s %.300q", m.Scope, m.Name)
	case m.Undo:
	case m.Kind == KindResize && (m.Capacity < 1 || m.Capacity > task.MaxCapacity):
		return task.Errorf(task.ErrInvalid, "capacity %d is not between 1 and %d; to stop a lane, pause it", m.Capacity, task.MaxCapacity)
	case len(m.Note) > task.MaxNote:
		return task.Errorf(task.ErrTooLarge, "the note has %d bytes; the limit is %d", len(m.Note), task.MaxNote)
	case m.For < 0 || time.Duration(m.For) > task.MaxDelay:
		return task.Errorf(task.ErrInvalid, "for must be between 0 and ten years")
	case m.Scope == task.ScopeTenant && c.controls[name] == nil && len(c.controls) >= maxControls:
		return task.Errorf(task.ErrTooLarge, "%d things are paused already, which is the limit", maxControls)
	}
	return nil
}

// setControl puts a pause or a resize in force, or for nil takes it away.
func (c *Core) setControl(name ControlKey, record *Control) {
	if old := c.controls[name]; old != nil {
		c.disarm(&old.expiry)
		delete(c.controls, name)
	}
	var held *control
	if record != nil {
		held = &control{Control: *record}
		c.controls[name] = held
		if held.Until != 0 {
			held.expiry.fire = func() {
				c.setControl(name, nil)
				c.pending.control(name, nil)
			}
			c.arm(&held.expiry, held.Until)
		}
	}
	switch name.Scope {
	case task.ScopeLane:
		if l := c.lane(name.Name); l != nil {
			l.pause = c.pauseOf(task.ScopeLane, l.name)
			c.resizeLane(l)
		}
	case task.ScopeJob:
		if j := c.jobs[name.Name]; j != nil {
			j.pause = held
			c.wakeJob(j)
		}
	case task.ScopeDownstream:
		if d := c.downstreams[name.Name]; d != nil {
			d.pause = held
			c.wakeDownstream(d)
		}
	case task.ScopeTenant:
		if t := c.tenants[name.Name]; t != nil {
			t.pause = held
			c.wakeTenant(t)
		}
	case task.ScopeSchedule:
		for _, g := range c.schedules.named(name.Name) {
			c.schedules.aim(g, c.now)
		}
	}
}
