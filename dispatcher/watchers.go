package dispatcher

import (
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/task"
)

const (
	maxWatchers = 1000
	// maxBehind bounds one watcher's unread events, and maxUnread those of all together.
	maxBehind = 20_000
	maxUnread = 500_000
	// maxSilence is how long a watcher may go without asking.
	maxSilence = int64(time.Minute)
)

// watchers is the loop's record of who waits for what.
type watchers struct {
	waiting       map[ID][]waiter
	subscriptions map[ID]*subscription
	unread        int
}

type waiter struct {
	call    *call
	command *await
	// after is the last batch taken when it began. That one and earlier ones are old news.
	after uint64
}

type subscription struct {
	matcher    *core.Matcher
	wantsReady bool
	events     []*core.Snapshot
	// asker is the poll that waits for events, if any.
	asker   *call
	command *poll
	askedAt int64
}

// park keeps a call until its event comes, and reports whether it did.
func (l *loop) park(c *call) bool {
	w := &l.watchers
	switch m := c.command.(type) {
	case *await:
		if answer := &m.Answers[0]; answer.Err != nil || answer.State.Ended() {
			return false
		}
		if w.waiting == nil {
			w.waiting = map[ID][]waiter{}
		}
		w.waiting[m.IDs[0]] = append(w.waiting[m.IDs[0]], waiter{c, m, l.batches})
		return true
	case *poll:
		if m.Open != nil {
			m.Err = w.subscribe(m, l.now)
			l.core.SetWatched(w.wantReady())
			return false
		}
		return w.ask(c, m, l.now)
	}
	return false
}

func (w *watchers) subscribe(m *poll, now int64) *task.Error {
	matcher, err := core.NewMatcher(*m.Open)
	switch {
	case err != nil:
		return err
	case m.Open.Reason != "":
		return task.Errorf(ErrInvalid, "a watch cannot filter by reason")
	case len(w.subscriptions) >= maxWatchers:
		return task.Errorf(ErrFull, "there are %d watchers already, which is the limit", maxWatchers)
	case w.subscriptions == nil:
		w.subscriptions = map[ID]*subscription{}
	}
	states := m.Open.States
	w.subscriptions[m.Watcher] = &subscription{matcher: matcher, askedAt: now, wantsReady: len(states) == 0 || slices.Contains(states, task.Ready)}
	return nil
}

func (w *watchers) ask(c *call, m *poll, now int64) bool {
	s := w.subscriptions[m.Watcher]
	switch {
	case m.Close:
		w.cutOff(m.Watcher, "it was closed")
		return false
	case s == nil:
		m.Err = cutOffError("its reader fell behind, or the leader changed")
		return false
	}
	s.asker, s.command, s.askedAt = c, m, now
	w.deliver(s)
	return true
}

func cutOffError(why string) *task.Error {
	return task.Errorf(ErrCutOff, "the watch was cut off: %s", why)
}

func (w *watchers) deliver(s *subscription) {
	if s.asker != nil && len(s.events) > 0 {
		w.unread -= len(s.events)
		s.command.Events, s.events = s.events, nil
		s.asker.answer(nil)
		s.asker, s.command = nil, nil
	}
}

func (w *watchers) cutOff(id ID, why string) {
	s := w.subscriptions[id]
	if s == nil {
		return
	}
	delete(w.subscriptions, id)
	w.unread -= len(s.events)
	if s.asker != nil {
		s.command.Err = cutOffError(why)
		s.asker.answer(nil)
	}
}

func (w *watchers) cutOffAll(why string) {
	for id := range w.subscriptions {
		w.cutOff(id, why)
	}
}

// publish tells of a batch that has been committed.
func (w *watchers) publish(b *batch) {
	changes := b.changes.Tasks
	for i := 0; i < len(changes) && len(w.waiting) > 0; i++ {
		if change := &changes[i]; change.State.Ended() {
			w.keepWaiters(change.ID, func(one waiter) bool {
				if one.after >= b.number {
					return true
				}
				one.command.Answers[0].Snapshot = change.Snapshot
				one.command.Result = b.changes.Details[core.ResultKey(change.ID)]
				one.call.answer(nil)
				return false
			})
		}
	}
	if len(w.subscriptions) == 0 {
		return
	}
	// The watchers of a change share one copy of it.
	events := make([]*core.Snapshot, len(changes))
	for id, s := range w.subscriptions {
		before := len(s.events)
		for i := range changes {
			if !s.matcher.Match(&changes[i].Record) {
				continue
			}
			if events[i] == nil {
				events[i] = new(changes[i].Snapshot)
				events[i].Payload = nil
			}
			s.events = append(s.events, events[i])
		}
		w.unread += len(s.events) - before
		if w.deliver(s); len(s.events) > maxBehind || before > 0 && w.unread > maxUnread {
			w.cutOff(id, "its reader fell behind")
		}
	}
}

func (w *watchers) keepWaiters(id ID, keep func(waiter) bool) {
	if all := w.waiting[id]; all != nil {
		if w.waiting[id] = slices.DeleteFunc(all, func(one waiter) bool { return !keep(one) }); len(w.waiting[id]) == 0 {
			delete(w.waiting, id)
		}
	}
}

// sweep forgets those who have stopped listening.
func (w *watchers) sweep(now int64) {
	for id := range w.waiting {
		w.keepWaiters(id, func(one waiter) bool { return !one.call.givenUp() })
	}
	for id, s := range w.subscriptions {
		if s.asker != nil && !s.asker.givenUp() {
			s.askedAt = now
		} else if now-s.askedAt > maxSilence {
			w.cutOff(id, "its reader went silent")
		}
	}
}

func (w *watchers) wantReady() bool {
	for _, s := range w.subscriptions {
		if s.wantsReady {
			return true
		}
	}
	return false
}

// handBack cuts off the subscriptions, and returns the waits for the next term.
func (w *watchers) handBack() []*call {
	w.cutOffAll("the leader changed or stopped")
	var calls []*call
	for _, all := range w.waiting {
		for _, one := range all {
			calls = append(calls, one.call)
		}
	}
	return calls
}
