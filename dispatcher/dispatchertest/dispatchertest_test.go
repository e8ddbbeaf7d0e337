package dispatchertest_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/task"
)

func TestHighGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := dispatchertest.Start(t, dispatcher.Options{})
		var order []string
		job := dispatcher.Register(d, "greet", func(_ context.Context, run *dispatcher.Run[string]) error {
			order = append(order, run.Payload)
			return nil
		}, dispatcher.JobOptions{MaxRunning: 1})

		for name, priority := range map[string]task.Priority{"low": task.Low, "high": task.High} {
			if _, err := job.Submit(t.Context(), name, dispatcher.Priority(priority), dispatcher.Delay(time.Hour)); err != nil {
				t.Fatal(err)
			}
		}
		synctest.Sleep(time.Hour)
		if !slices.Equal(order, []string{"high", "low"}) {
			t.Errorf("ran %v", order)
		}
	})
}

func TestCallReturnsAllThatAHandlerDid(t *testing.T) {
	busy := errors.New("busy")
	got := dispatchertest.Call(t, func(_ context.Context, run *dispatcher.Run[int]) error {
		run.Log.Info("working", "for", run.Tenant)
		run.Progress("count", 1, 2)
		_, err := run.Spawn("child", run.Payload+1)
		return errors.Join(err, run.SetResult(run.Payload), dispatcher.Unavailable(busy))
	}, 7, func(e *dispatcher.Execution) { e.Tenant = "acme" })

	if !errors.Is(got.Err, busy) || task.ClassOf(got.Err) != task.ClassUnavailable || string(got.Result) != "7" || got.Progress.Step != "count" ||
		got.Logs[0].Message != "working for=acme" || string(got.Spawned[0].Payload) != "8" {
		t.Errorf("got %+v", got)
	}
}

func TestCallReportsAPanic(t *testing.T) {
	got := dispatchertest.Call(t, func(context.Context, *dispatcher.Run[int]) error { panic("boom") }, 0)
	if task.ClassOf(got.Err) != task.ClassPanic {
		t.Errorf("got %v", got.Err)
	}
}
