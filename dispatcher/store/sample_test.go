package store_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/backup"
	"github.com/weir/weir/dispatcher/store/filestore"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/store/redisstore"
	"github.com/weir/weir/dispatcher/task"
)

// writeSamples saves one moment of a dispatcher's life as a backup and as each
// kind of store, beside what the dispatcher itself showed at that moment.
func writeSamples(t *testing.T) {
	dir := filepath.Join("testdata", fmt.Sprint("format", store.Format))
	check(t, os.MkdirAll(dir, 0o750))
	save := func(name string, data []byte) { check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600)) }

	d := populated(t)
	var exported bytes.Buffer
	check(t, d.Export(t.Context(), &exported))
	save("backup.gz", exported.Bytes())
	save("want.json", view(t, d))
	fill := func(s store.Store) {
		must(backup.Restore(t.Context(), s, bytes.NewReader(exported.Bytes())))(t)
		check(t, s.Close())
	}

	dataDir := t.TempDir()
	fill(must(filestore.Open(dataDir))(t))
	save("store.db", must(os.ReadFile(filepath.Join(dataDir, "store.db")))(t))

	server := testserver.NewRedis(t)
	fill(must(redisstore.Open(server.URL()))(t))
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer client.Close()
	dumps := map[string][]byte{}
	for _, key := range must(client.Keys(t.Context(), "*").Result())(t) {
		dumps[key] = []byte(must(client.Dump(t.Context(), key).Result())(t))
	}
	save("redis.json", must(json.MarshalIndent(dumps, "", "\t"))(t))
}

// populated returns a dispatcher that holds a task in every state, and every other kind of record.
func populated(t *testing.T) *dispatcher.Dispatcher {
	s := memstore.New()
	ctx := dispatcher.WithActor(t.Context(), "on-call")
	must(s.Acquire(ctx, store.Claim{Token: "earlier", TTL: time.Hour}))(t)
	must(s.Commit(ctx, store.Batch{Token: "earlier", Seq: 1, Ops: []store.Op{{Space: store.State, Key: []byte("?"), Value: []byte("damaged")}}}))(t)
	check(t, s.Release(ctx, "earlier"))

	began := time.Now()
	d := dispatchertest.Start(t, dispatcher.Options{
		Store: s, Settings: settings(),
		Now:   func() time.Time { return slot.Add(time.Since(began) - 2*time.Second) },
		Trace: func(context.Context) string { return "a-trace" },
	})
	running := make(chan struct{})
	handle := func(ctx context.Context, run *dispatcher.Run[string]) error {
		switch run.Payload {
		case "fail":
			return dispatcher.Permanent(errors.New("no such invoice"))
		case "retry":
			return errors.New("try later")
		case "spawn":
			_, err := run.Spawn("work", "child", dispatcher.Step("first"), dispatcher.Delay(time.Hour))
			return err
		case "hold":
			close(running)
			<-ctx.Done()
			return ctx.Err()
		}
		run.Log.Info("发票 sent", "tenant", run.Tenant)
		run.Progress("sending", 1, 2)
		return run.SetResult(map[string]int{"total": 42})
	}
	work := dispatcher.Register(d, "work", handle, dispatcher.JobOptions{})
	submit := func(payload string, options ...dispatcher.SubmitOption) task.ID {
		return must(work.Submit(ctx, payload, options...))(t).ID
	}
	await := func(filter task.Filter, state task.State) {
		filter.States = []task.State{state}
		for tick := time.Tick(10 * time.Millisecond); len(must(d.List(ctx, task.Query{Filter: filter}))(t).Tasks) == 0; {
			<-tick
		}
	}
	reach := func(state task.State, id task.ID) task.ID {
		await(task.Filter{IDs: []task.ID{id}}, state)
		return id
	}

	// History drops the first of these, and keeps its key.
	reach(task.Succeeded, submit("", dispatcher.IdempotencyKey(outlived)))
	for range settings().History.Max {
		reach(task.Succeeded, submit(""))
	}
	await(task.Filter{Schedule: "evening"}, task.Succeeded)
	reach(task.Succeeded, submit("", dispatcher.Tenant("acme"), dispatcher.IdempotencyKey("kept"), dispatcher.Weight(2)))
	delayed := submit("", dispatcher.Delay(time.Hour), dispatcher.UniqueKey("only"), dispatcher.ExpiresAfter(time.Hour), dispatcher.Priority(task.Low))
	submit("", dispatcher.After(delayed))
	doomed := submit("", dispatcher.Delay(time.Hour))
	follower := submit("", dispatcher.After(doomed))
	must(d.Cancel(ctx, doomed))(t)
	reach(task.Skipped, follower)
	reach(task.Failed, submit("fail"))
	reach(task.Retrying, submit("retry"))
	reach(task.Blocked, submit("spawn"))
	submit("hold")
	<-running

	check(t, d.Pause(ctx, task.ScopeLane, "narrow", task.Terms{Note: "maintenance", For: task.Duration(time.Hour)}))
	must(d.Submit(ctx, task.Request{Job: "queued"}))(t)
	if _, err := d.Submit(ctx, task.Request{Job: "queued"}); !errors.Is(err, task.ErrFull) {
		t.Fatalf("got %v, want a rejection", err)
	}
	check(t, d.Resize(ctx, "default", 7, task.Terms{}))
	check(t, d.Remember(ctx, memo, []byte("remembered")))
	return d
}
