package store_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/backup"
	"github.com/weir/weir/dispatcher/store/filestore"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/store/redisstore"
	"github.com/weir/weir/dispatcher/task"
)

// The samples of a released format stand for users' stores, and are never written
// again. Write them with Redis 7.0: it cannot read the DUMP of a later one.
var write = flag.Bool("write", false, "write the samples of the current format to testdata")

const outlived, memo = "outlived", "note"

var slot = time.Date(2027, time.January, 25, 17, 0, 0, 0, time.UTC)

func settings() dispatcher.Settings {
	return dispatcher.Settings{
		Timezone: "UTC",
		History:  dispatcher.HistoryOptions{Max: 6},
		Lanes:    map[string]dispatcher.LaneOptions{"narrow": {Capacity: 1, MaxDepth: 1}},
		Jobs: map[string]dispatcher.JobOptions{
			"work":   {Retry: dispatcher.RetryPolicy{Backoff: time.Hour, MaxBackoff: time.Hour}},
			"queued": {Lane: "narrow"},
		},
		Schedules: []schedule.Schedule{{Name: "evening", Job: "work", At: []string{"17:00"}, Jitter: new(time.Duration)}},
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// samples opens a copy of each sample, by the name of its file.
var samples = map[string]func(t *testing.T, data []byte) store.Store{
	"backup.gz": func(t *testing.T, data []byte) store.Store {
		s := memstore.New()
		must(backup.Restore(t.Context(), s, bytes.NewReader(data)))(t)
		return s
	},
	"store.db": func(t *testing.T, data []byte) store.Store {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, "store.db"), data, 0o600))
		return must(filestore.Open(dir))(t)
	},
	"redis.json": func(t *testing.T, data []byte) store.Store {
		server := testserver.NewRedis(t)
		client := redis.NewClient(&redis.Options{Addr: server.Addr()})
		defer client.Close()
		var dumps map[string][]byte
		check(t, json.Unmarshal(data, &dumps))
		for key, dump := range dumps {
			check(t, client.Restore(t.Context(), key, 0, string(dump)).Err())
		}
		return must(redisstore.Open(server.URL()))(t)
	},
}

func TestAStoreOfEachFormatOpensWhole(t *testing.T) {
	if *write {
		writeSamples(t)
	}
	for format := 1; format <= store.Format; format++ {
		dir := filepath.Join("testdata", fmt.Sprint("format", format))
		for name, open := range samples {
			t.Run(fmt.Sprint(format, "/", name), func(t *testing.T) {
				s := open(t, must(os.ReadFile(filepath.Join(dir, name)))(t))
				t.Cleanup(func() { check(t, s.Close()) })
				// With no handlers, nothing runs.
				d := dispatchertest.Start(t, dispatcher.Options{
					Store: s, Settings: settings(), Logger: slog.New(slog.DiscardHandler),
					Now: func() time.Time { return slot.Add(time.Minute) },
				})
				if got, want := view(t, d), must(os.ReadFile(filepath.Join(dir, "want.json")))(t); !bytes.Equal(got, want) {
					t.Errorf("it differs from %s/want.json:\n%s", dir, got)
				}
				var damaged []string
				check(t, s.Load(t.Context(), store.Damaged, func(_, value []byte) error {
					damaged = append(damaged, string(value))
					return nil
				}))
				if !slices.Equal(damaged, []string{"damaged"}) {
					t.Errorf("set aside %q, want only the record that was so already", damaged)
				}
			})
		}
	}
}

// view is all that a dispatcher shows of its store.
func view(t *testing.T, d *dispatcher.Dispatcher) []byte {
	ctx := t.Context()
	stats := must(d.Stats(ctx))(t)
	seen := struct {
		Tasks      []task.Task
		Logs       map[task.ID][]task.LogLine
		Pauses     []task.Pause
		Capacities map[string]int
		Received   int
		LastSlot   time.Time
		Memo       string
		Outlived   task.ID
	}{
		Logs: map[task.ID][]task.LogLine{}, Pauses: stats.Pauses, Capacities: map[string]int{}, Received: stats.Totals.Received,
		LastSlot: must(d.Schedules(ctx))(t)[0].LastSlot,
		Memo:     string(must(d.Recall(ctx, memo))(t)),
		Outlived: must(d.Submit(ctx, task.Request{Job: "work", IdempotencyKey: outlived}))(t).ID,
	}
	for _, lane := range stats.Lanes {
		seen.Capacities[lane.Name] = lane.Capacity
	}
	for one, err := range d.All(ctx, task.Query{Bodies: true}) {
		check(t, err)
		// A reason is worked out, not stored; and how soon a running task is given up depends on the store.
		if one.Reason = ""; string(one.Payload) == `"hold"` {
			one = task.Task{ID: one.ID, Payload: one.Payload, Attempt: one.Attempt}
		}
		seen.Tasks = append(seen.Tasks, one)
		if lines := must(d.Logs(ctx, one.ID, 0))(t).Lines; len(lines) > 0 {
			seen.Logs[one.ID] = lines
		}
	}
	return must(json.MarshalIndent(seen, "", "\t"))(t)
}
