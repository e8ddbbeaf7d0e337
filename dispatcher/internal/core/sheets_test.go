package core_test

import (
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
)

func TestStatusesOfOneCommitShareRecords(t *testing.T) {
	r := newRig(t, oneLane(100, task.JobOptions{}))
	r.pause(task.ScopeLane, "default", true)
	r.flood(100, task.Request{})
	r.pause(task.ScopeLane, "default", false)
	equal(t, "records of 100 starts", r.store.Len(store.Statuses), 4)
	for _, a := range r.running {
		r.apply(&core.Finish{Ref: core.Ref{ID: a.ID, Start: a.Starts}})
	}
	r.settle()
	equal(t, "records once they have ended", r.store.Len(store.Statuses), 4)
	r.restart()
	equal(t, "what a restart finds", r.lane().States, task.Counts{Succeeded: 100})
}

func TestNewTaskDoesNotTakeTheStatusOfOneThatLeftHistory(t *testing.T) {
	r := newRig(t, oneLane(2, task.JobOptions{}))
	r.pause(task.ScopeLane, "default", true)
	slow, quick := r.submit(task.Request{}), r.submit(task.Request{})
	r.pause(task.ScopeLane, "default", false)
	r.finish(quick, 0)
	r.advance(8 * 24 * time.Hour)
	equal(t, "tasks stored", r.store.Len(store.Tasks), 1)

	// The slow task's sheet still lists the quick one, which was the newest.
	r.load()
	r.pause(task.ScopeLane, "default", true)
	fresh := r.submit(task.Request{})
	r.load()
	r.is(task.Running, slow)
	r.is(task.Ready, fresh)
}
