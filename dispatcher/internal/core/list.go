package core

import "iter"

// list chains tasks through their own prev and next, so a task is in one at most:
// its lane's running or too-heavy tasks, those that await a worker, or a part of history.
type list struct {
	head, tail *Task
	len        int
}

func (l *list) push(t *Task)      { l.insert(l.tail, t, nil) }
func (l *list) pushFront(t *Task) { l.insert(nil, t, l.head) }

func (l *list) insert(prev, t, next *Task) {
	t.prev, t.next = prev, next
	if prev == nil {
		l.head = t
	} else {
		prev.next = t
	}
	if next == nil {
		l.tail = t
	} else {
		next.prev = t
	}
	l.len++
}

func (l *list) remove(t *Task) {
	if t.prev == nil {
		l.head = t.next
	} else {
		t.prev.next = t.next
	}
	if t.next == nil {
		l.tail = t.prev
	} else {
		t.next.prev = t.prev
	}
	t.prev, t.next = nil, nil
	l.len--
}

// all yields each task. The one yielded may be removed.
func (l *list) all() iter.Seq[*Task] {
	return func(yield func(*Task) bool) {
		for t := l.head; t != nil; {
			next := t.next
			if !yield(t) {
				return
			}
			t = next
		}
	}
}

// remember makes t, which is in the index, the newest in order of submission.
func (c *Core) remember(t *Task) {
	t.older = c.newest
	if c.newest != nil {
		c.newest.newer = t
	}
	c.newest = t
}

// forget takes t out of the index and that order. t keeps its link to older tasks, so that a scan that
// paused on it can go on.
func (c *Core) forget(t *Task) {
	c.tasks.remove(t)
	if t.newer == nil {
		c.newest = t.older
	} else {
		t.newer.older = t.older
	}
	if t.older != nil {
		t.older.newer = t.newer
	}
	t.newer = nil
	t.marks |= gone
}

// fifo is a queue that gives its memory back when it empties.
type fifo[T any] struct{ items []T }

func (f *fifo[T]) len() int    { return len(f.items) }
func (f *fifo[T]) push(item T) { f.items = append(f.items, item) }
func (f *fifo[T]) front() T    { return f.items[0] }

func (f *fifo[T]) pop() T {
	var zero T
	item := f.items[0]
	f.items[0] = zero
	if f.items = f.items[1:]; len(f.items) == 0 {
		f.items = nil
	}
	return item
}
