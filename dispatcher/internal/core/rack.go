package core

import "iter"

// maxOpen is how many queues a flow may keep in their nodes when its usage changes or a limit lets them go.
// Past that they go on racks.
const maxOpen = 4

// rack holds a flow's queues at one level outside their nodes. They are keyed by age alone, so a
// change in the flow's usage moves the rack and none of them. A queue returns to its node when it might be next.
type rack struct {
	level  *level
	queues heap[queue]
	slot   slot
	parked bool
}

func (q *queue) rack() *rack {
	f := q.flow
	if f.racks == nil {
		f.racks = make([]rack, len(f.lane.levels))
	}
	s := &f.racks[q.node.priority]
	s.level = q.node.level
	return s
}

// putOnRack puts a queue on its rack, or moves it there.
func (q *queue) putOnRack() {
	s := q.rack()
	s.queues.set(q, &q.racked, *q.tasks.topKey())
	s.rank()
}

func (q *queue) takeOffRack() {
	s := q.rack()
	s.queues.remove(&q.racked)
	s.rank()
}

func (s *rack) rank() {
	if s.queues.len() > 0 && !s.parked {
		s.level.racks.set(s, &s.slot, s.queues.top().key())
	} else if s.slot != 0 {
		s.level.racks.remove(&s.slot)
	}
}

func (f *flow) parkRacks(parked bool) {
	for i := range f.racks {
		f.racks[i].parked = parked
		f.racks[i].rank()
	}
}

// queues yields, in any order, the level's queues that are not known to be held.
func (v *level) queues() iter.Seq[*queue] {
	return func(yield func(*queue) bool) {
		for _, n := range v.nodes.entries {
			for _, q := range n.item.queues.entries {
				if !yield(q.item) {
					return
				}
			}
		}
		for _, s := range v.racks.entries {
			for _, q := range s.item.queues.entries {
				if !q.item.node.parked && !yield(q.item) {
					return
				}
			}
		}
	}
}
