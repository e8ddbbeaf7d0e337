package channel

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir/dispatcher/notify"
)

const maxQueueing = 30 * time.Second

// pacer spaces the messages to one destination.
type pacer struct {
	limiter *rate.Limiter

	mu sync.Mutex
	// heldUntil is when the service said that we may come back.
	heldUntil time.Time
}

func newPacer(burst int, interval time.Duration) *pacer {
	return &pacer{limiter: rate.NewLimiter(rate.Every(interval), burst)}
}

func (p *pacer) hold(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(d); until.After(p.heldUntil) {
		p.heldUntil = until
	}
}

func (p *pacer) held() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if left := time.Until(p.heldUntil); left > 0 {
		return &notify.Error{Reason: "the service asked for a pause", Retry: true, After: left}
	}
	return nil
}

func (p *pacer) wait(ctx context.Context) error {
	if err := p.held(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, maxQueueing)
	defer cancel()
	if p.limiter.Wait(ctx) != nil {
		return &notify.Error{Reason: "no turn came within the service's rate limit", Retry: true, After: maxQueueing}
	}
	return p.held()
}
