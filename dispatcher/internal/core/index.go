package core

import (
	"encoding/binary"
	"maps"

	"github.com/weir/weir/dispatcher/task"
)

// index finds tasks by id. Tasks that were made together mostly run and leave
// history together, so ids of the same moment share a small map, which stays in
// the processor's cache where one map of a million would not.
type index struct {
	shards [256]shard
	len    int
}

type shard struct {
	tasks map[task.ID]*Task
	// peak is the most that the map has held, and so has room for.
	peak int
}

// shard goes by the id's time, which is its first six bytes in milliseconds, and moves on every four.
func (x *index) shard(id *task.ID) *shard { return &x.shards[uint8(binary.BigEndian.Uint16(id[4:])/4)] }

func (x *index) get(id task.ID) *Task { return x.shard(&id).tasks[id] }

// add takes a task that is not in the index.
func (x *index) add(t *Task) {
	s := x.shard(&t.ID)
	put(&s.tasks, t.ID, t)
	s.peak = max(s.peak, len(s.tasks))
	x.len++
}

func (x *index) remove(t *Task) {
	s := x.shard(&t.ID)
	delete(s.tasks, t.ID)
	x.len--
	// A map never shrinks, and the children of one parent all fall in one shard.
	if s.peak > 2048 && len(s.tasks) < s.peak/8 {
		s.tasks, s.peak = maps.Collect(maps.All(s.tasks)), len(s.tasks)
	}
}
