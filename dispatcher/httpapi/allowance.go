package httpapi

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// allowance bounds how much of something each caller holds at once. It keeps
// nothing for a caller who holds none.
type allowance[Caller comparable] struct {
	each int64
	// patience is how long take waits for room.
	patience time.Duration

	mu       sync.Mutex
	accounts map[Caller]*account
}

type account struct {
	room *semaphore.Weighted
	// takers counts those who hold room or wait for it.
	takers int
}

// take returns a function that gives n back and may be called twice, or nil if there was no room in time.
func (a *allowance[Caller]) take(ctx context.Context, who Caller, n int64) (release func()) {
	room := a.enter(who)
	ctx, cancel := context.WithTimeout(ctx, a.patience)
	defer cancel()
	if !room.TryAcquire(n) && room.Acquire(ctx, n) != nil {
		a.leave(who)
		return nil
	}
	return sync.OnceFunc(func() {
		room.Release(n)
		a.leave(who)
	})
}

func (a *allowance[Caller]) enter(who Caller) *semaphore.Weighted {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.accounts == nil {
		a.accounts = map[Caller]*account{}
	}
	if a.accounts[who] == nil {
		a.accounts[who] = &account{room: semaphore.NewWeighted(a.each)}
	}
	a.accounts[who].takers++
	return a.accounts[who].room
}

func (a *allowance[Caller]) leave(who Caller) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.accounts[who].takers--; a.accounts[who].takers == 0 {
		delete(a.accounts, who)
	}
}
