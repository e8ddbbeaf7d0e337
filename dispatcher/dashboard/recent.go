package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const (
	// maxRecent bounds the answers kept. Past it, the one asked for longest ago goes.
	maxRecent = 32
	// restFactor is how many times its own cost an answer stays fresh, so that
	// however many people watch, one question takes a twentieth of the time at most.
	restFactor = 20
	// shownFor is how long an answer may be shown while the next is worked out.
	shownFor = 30 * time.Second
	// quick is a wait that nobody notices.
	quick = 25 * time.Millisecond
	// workTimeout bounds the work on one answer.
	workTimeout = time.Minute
)

var errPending = task.Errorf(task.ErrUnavailable, "the dispatcher did not answer in time")

// recent shares costly answers between viewers. The zero value is ready for use.
type recent[T any] struct {
	mu        sync.Mutex
	questions map[string]*question[T]
}

type question[T any] struct {
	asked         time.Time
	last, pending *answer[T]
}

// answer is not read before done is closed, nor changed after.
type answer[T any] struct {
	done  chan struct{}
	value T
	err   error
	at    time.Time
	cost  time.Duration
}

// life is how long an answer is fresh. A slow failure is kept just long enough for those who gave up waiting to see it.
func (a *answer[T]) life() time.Duration {
	if a.err != nil {
		return min(restFactor*a.cost, 5*time.Second)
	}
	return restFactor * a.cost
}

// get returns a recent answer for key and its time, or else waits for work. The
// error is errPending if ctx ends first; the work goes on, so that the next
// viewer finds it done. The value is shared, and must not be changed.
func (r *recent[T]) get(ctx context.Context, key string, work func(context.Context) (T, error)) (T, time.Time, error) {
	a := r.ask(ctx, key, work)
	select {
	case <-a.done:
		return a.value, a.at, a.err
	case <-ctx.Done():
		var none T
		return none, time.Time{}, errPending
	}
}

func (r *recent[T]) ask(ctx context.Context, key string, work func(context.Context) (T, error)) *answer[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	q := r.questionLocked(key)
	if q.last != nil && time.Since(q.last.at) < q.last.life() {
		return q.last
	}
	if q.pending == nil {
		q.pending = &answer[T]{done: make(chan struct{})}
		go r.answer(context.WithoutCancel(ctx), q, q.pending, work)
	}
	// An answer that comes quickly is worth waiting for.
	if q.last != nil && q.last.err == nil && q.last.cost > quick && time.Since(q.last.at) < q.last.life()+shownFor {
		return q.last
	}
	return q.pending
}

func (r *recent[T]) questionLocked(key string) *question[T] {
	if r.questions == nil {
		r.questions = map[string]*question[T]{}
	}
	q := r.questions[key]
	if q == nil {
		q = new(question[T])
		r.questions[key] = q
	}
	q.asked = time.Now()
	if len(r.questions) > maxRecent {
		oldest := key
		for other, o := range r.questions {
			if other != key && !o.asked.After(r.questions[oldest].asked) {
				oldest = other
			}
		}
		delete(r.questions, oldest)
	}
	return q
}

func (r *recent[T]) answer(ctx context.Context, q *question[T], a *answer[T], work func(context.Context) (T, error)) {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	began := time.Now()
	a.value, a.err = work(ctx)
	a.at, a.cost = time.Now(), time.Since(began)
	r.mu.Lock()
	defer r.mu.Unlock()
	q.last, q.pending = a, nil
	close(a.done)
}

// forget drops every answer, so that whoever made a change sees its effect.
func (r *recent[T]) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.questions)
}
