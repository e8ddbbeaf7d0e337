package core

// key orders a heap: by major, then minor, then seq, which makes the order total.
type key struct {
	major, minor int64
	seq          uint64
}

func (k *key) less(other *key) bool {
	if k.major != other.major {
		return k.major < other.major
	}
	if k.minor != other.minor {
		return k.minor < other.minor
	}
	return k.seq < other.seq
}

// slot is an item's place in a heap, counted from one. Zero is outside.
type slot int32

// entry keeps the key beside the item, so that a comparison follows no pointer.
type entry[T any] struct {
	key  key
	item *T
	slot *slot
}

// heap is an indexed min-heap. Four children to a node halve its height, and
// with that the cache misses of a deep one.
type heap[T any] struct{ entries []entry[T] }

const arity = 4

func (h *heap[T]) len() int     { return len(h.entries) }
func (h *heap[T]) top() *T      { return h.entries[0].item }
func (h *heap[T]) topKey() *key { return &h.entries[0].key }

// due reports whether the top's major key, read as a time, has come.
func (h *heap[T]) due(now int64) bool { return h.next() <= now }

// next returns the top's major key, or Never.
func (h *heap[T]) next() int64 {
	if len(h.entries) == 0 {
		return Never
	}
	return h.entries[0].key.major
}

// second returns the item that would be on top without the top one.
func (h *heap[T]) second() *T { return h.entries[h.leastChild(0)].item }

// set adds an item, or moves it to its new key.
func (h *heap[T]) set(item *T, at *slot, k key) {
	i := int(*at) - 1
	if i < 0 {
		i = len(h.entries)
		h.entries = append(h.entries, entry[T]{})
	} else if h.entries[i].key == k {
		return
	}
	h.settle(i, entry[T]{k, item, at})
}

// remove takes an item out, if it is in.
func (h *heap[T]) remove(at *slot) {
	i, last := int(*at)-1, len(h.entries)-1
	if i < 0 {
		return
	}
	*at = 0
	moved := h.entries[last]
	h.entries[last] = entry[T]{}
	h.entries = h.entries[:last]
	if i < last {
		h.settle(i, moved)
	}
	// A burst must not pin its memory for good.
	if cap(h.entries) > 256 && last < cap(h.entries)/4 {
		h.entries = append(make([]entry[T], 0, 2*last), h.entries...)
	}
}

// settle puts e into the hole at i, moving the hole up or down as far as it must.
func (h *heap[T]) settle(i int, e entry[T]) {
	start := i
	for i > 0 {
		parent := (i - 1) / arity
		if !e.key.less(&h.entries[parent].key) {
			break
		}
		h.put(i, &h.entries[parent])
		i = parent
	}
	for i >= start && i*arity+1 < len(h.entries) {
		child := h.leastChild(i)
		if !h.entries[child].key.less(&e.key) {
			break
		}
		h.put(i, &h.entries[child])
		i = child
	}
	h.put(i, &e)
}

func (h *heap[T]) put(i int, e *entry[T]) {
	h.entries[i] = *e
	*e.slot = slot(i + 1)
}

func (h *heap[T]) leastChild(i int) int {
	first := i*arity + 1
	least := first
	for child := first + 1; child < min(first+arity, len(h.entries)); child++ {
		if h.entries[child].key.less(&h.entries[least].key) {
			least = child
		}
	}
	return least
}

// timer calls fire once its time has come.
type timer struct {
	slot slot
	fire func()
}

// arm aims a timer at a time.
func (c *Core) arm(t *timer, at int64) {
	c.timerSeq++
	c.timers.set(t, &t.slot, key{major: at, seq: c.timerSeq})
}

// armBy aims a timer at a time, unless it is already aimed earlier.
func (c *Core) armBy(t *timer, at int64) {
	if t.slot == 0 || at < c.timers.entries[t.slot-1].key.major {
		c.arm(t, at)
	}
}

func (c *Core) disarm(t *timer) { c.timers.remove(&t.slot) }
