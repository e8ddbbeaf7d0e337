package core

import (
	"strconv"
	"testing"

	"github.com/weir/weir/dispatcher/task"
)

func TestTheIndexKeepsTheRestWhenACrowdedShardShrinks(t *testing.T) {
	var x index
	parent, children := task.NewID(), make([]*Task, 10_000)
	for i := range children {
		children[i] = newTask(&Spec{ID: parent.Derive(strconv.Itoa(i))}, nil)
		x.add(children[i])
	}
	const kept = 100
	for _, child := range children[kept:] {
		x.remove(child)
	}
	for i, child := range children {
		if found := x.get(child.ID) == child; found != (i < kept) {
			t.Fatalf("child %d: found is %v", i, found)
		}
	}
	if room := x.shard(&parent).peak; x.len != kept || room > 2048 {
		t.Errorf("%d tasks in room for %d", x.len, room)
	}
}
