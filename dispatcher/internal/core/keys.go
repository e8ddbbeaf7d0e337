package core

import (
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// keyLife is how long an idempotency key names its task.
const keyLife = int64(24 * time.Hour)

// KeyName is a unique or idempotency key in its scope.
type KeyName struct{ Job, Tenant, Key string }

// Key is a claimed idempotency key. While its task is in history the task's own
// record implies it, so it is stored apart only when that task is dropped.
type Key struct {
	KeyName
	ID        task.ID
	CreatedAt int64
	// State is how the task ended; zero until it is dropped.
	State task.State
}

type keys struct {
	byName map[KeyName]*Key
	byAge  fifo[*Key]
}

func (k *keys) find(name KeyName, now int64) *Key {
	if held := k.byName[name]; held != nil && now-held.CreatedAt < keyLife {
		return held
	}
	return nil
}

func (k *keys) claim(c *Core, t *Task) {
	if t.IdempotencyKey == "" || c.now-t.CreatedAt >= keyLife {
		return
	}
	name := KeyName{t.Job, t.Tenant, t.IdempotencyKey}
	if old := k.byName[name]; old != nil && old.ID == t.ID {
		return
	} else if old != nil {
		k.drop(c, old)
	}
	k.add(&Key{KeyName: name, ID: t.ID, CreatedAt: t.CreatedAt})
}

func (k *keys) add(held *Key) {
	k.byName[held.KeyName] = held
	k.byAge.push(held)
}

func (k *keys) drop(c *Core, held *Key) {
	delete(k.byName, held.KeyName)
	if held.State != 0 {
		c.pending.key(held.KeyName, nil)
	}
}

// outlive stores the key of a task that is leaving history.
func (k *keys) outlive(c *Core, t *Task) {
	if t.IdempotencyKey == "" {
		return
	}
	if held := k.byName[KeyName{t.Job, t.Tenant, t.IdempotencyKey}]; held != nil && held.ID == t.ID {
		held.State = t.State
		c.pending.key(held.KeyName, held)
	}
}

func (k *keys) expire(c *Core) {
	for n := 0; n < slice && k.byAge.len() > 0 && c.now-k.byAge.front().CreatedAt >= keyLife; n++ {
		if held := k.byAge.pop(); k.byName[held.KeyName] == held {
			k.drop(c, held)
		}
	}
}

// snapshot is all that is left to say of a dropped task.
func (k *Key) snapshot() Snapshot {
	return Snapshot{Duplicate: true,
		Spec: &Spec{ID: k.ID, Job: k.Job, Tenant: k.Tenant, CreatedAt: k.CreatedAt,
			Occasion: NoOccasion, Extra: &Extra{IdempotencyKey: k.Key}},
		State: k.State, Trail: NoTrail}
}
