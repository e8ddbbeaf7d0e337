package alert_test

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/channel"
	"github.com/weir/weir/dispatcher/notify/notifytest"
	"github.com/weir/weir/dispatcher/task"
)

// world is a Source whose figures a test sets, for states that a real dispatcher is hard to hold in.
type world struct {
	mu        sync.Mutex
	health    task.Health
	stats     task.Stats
	tasks     []task.Task
	schedules []task.ScheduleStats
	memory    map[string][]byte
	// blind fails every call for figures.
	blind         bool
	scans, writes int
}

func newWorld() *world {
	return &world{
		health: task.Health{ID: "one", Role: task.Leader, Ready: true, Store: task.StoreStats{Reachable: true}},
		stats: task.Stats{Store: task.StoreStats{Reachable: true}, Lanes: []task.LaneStats{
			{Name: "default", Capacity: 4, MaxDepth: 100}, {Name: "core", Capacity: 4, MaxDepth: 100}}},
		memory: map[string][]byte{},
	}
}

func (w *world) set(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) press(lane int, p task.Pressure) {
	w.set(func() {
		l := &w.stats.Lanes[lane]
		l.Pressure, l.Depth = p, map[task.Pressure]int{task.PressureHigh: l.MaxDepth * 4 / 5, task.PressureFull: l.MaxDepth}[p]
	})
}

func (w *world) storeUp(up bool) {
	w.set(func() {
		w.health.Ready, w.health.Store = up, task.StoreStats{Reachable: up}
		if !up {
			w.health.Store.Error = "connection refused"
		}
	})
}

func (w *world) fail(job, tenant, text string) {
	w.set(func() {
		w.stats.Totals.Failed++
		w.tasks = append(w.tasks, task.Task{Job: job, Tenant: tenant, Lane: "default", State: task.Failed, Error: text, FinishedAt: time.Now()})
	})
}

func (w *world) Health() task.Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.health
}

func (w *world) Stats(context.Context) (stats task.Stats, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.blind {
		return stats, task.ErrUnavailable
	}
	stats = w.stats
	stats.Time = time.Now()
	stats.Lanes = slices.Clone(stats.Lanes) // tests change lanes in place, and replace the other lists
	return stats, nil
}

func (w *world) Summarize(context.Context, task.Filter, ...task.Dimension) ([]task.Group, error) {
	w.set(func() { w.scans++ })
	return nil, nil
}

func (w *world) List(_ context.Context, q task.Query) (page task.Page, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.scans++
	from, _ := strconv.Atoi(q.Cursor)
	for i, t := range w.tasks[from:] {
		if len(page.Tasks) == q.Limit {
			page.NextCursor = strconv.Itoa(from + i)
			break
		}
		if slices.Contains(q.States, t.State) && !t.FinishedAt.Before(q.EndedSince) {
			page.Tasks = append(page.Tasks, t)
		}
	}
	return page, nil
}

func (w *world) Schedules(context.Context) ([]task.ScheduleStats, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.schedules), nil
}

func (w *world) Remember(_ context.Context, key string, value []byte) error {
	w.set(func() { w.memory[key], w.writes = value, w.writes+1 })
	return nil
}

func (w *world) RememberIf(ctx context.Context, key string, _, value []byte) error {
	return w.Remember(ctx, key, value)
}

func (w *world) Recall(_ context.Context, key string) (value []byte, _ error) {
	w.set(func() { value = w.memory[key] })
	return value, nil
}

// follower is another replica of the same world.
type follower struct{ *world }

func (f follower) Health() task.Health {
	h := f.world.Health()
	h.ID, h.Role = "two", task.Follower
	return h
}

// room is a Slack channel, and the options that send every alert there.
type room struct {
	*notifytest.Chat
	options alert.Options
	// grace is the ShutdownGrace of the dispatchers that serve starts.
	grace time.Duration
	read  int
}

func newRoom(t *testing.T) *room {
	chat := notifytest.NewChat(notify.Slack)
	return &room{Chat: chat, grace: second, options: alert.Options{
		Channels: map[string]notify.Sender{"oncall": open(t, chat)}, To: []string{"oncall"},
		Name: "prod", PublicURL: "https://weir.example/", Logger: slog.New(slog.DiscardHandler),
	}}
}

func open(t *testing.T, chat *notifytest.Chat) notify.Sender {
	t.Helper()
	c, err := channel.New(chat.Options())
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// hears lets d pass, and checks that exactly one new message came for each
// of want, holding each of its parts. Parts are separated by " … ".
func (r *room) hears(t *testing.T, d time.Duration, want ...string) {
	t.Helper()
	time.Sleep(d)
	var got []string
	for _, m := range r.Received()[r.read:] {
		got = append(got, m.Text)
	}
	r.read += len(got)
	if !slices.EqualFunc(got, want, func(text, parts string) bool {
		return !slices.ContainsFunc(strings.Split(parts, " … "), func(part string) bool { return !strings.Contains(text, part) })
	}) {
		t.Fatalf("after %v, got %d messages:\n%s\nwant %q", d, len(got), strings.Join(got, "\n--\n"), want)
	}
}

// watch runs a monitor until stop is called or the test ends.
func watch(t *testing.T, source alert.Source, o alert.Options) (m *alert.Monitor, stop func()) {
	t.Helper()
	m, err := alert.New(source, o)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- m.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		must(t, <-done)
	})
	t.Cleanup(stop)
	time.Sleep(time.Millisecond) // so that a test's steps never tie with the monitor's
	return m, stop
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func active(t *testing.T, m *alert.Monitor) string {
	t.Helper()
	alerts, err := m.Active(t.Context())
	must(t, err)
	var keys []string
	for _, a := range alerts {
		if a.Silenced {
			a.Key += "(silenced)"
		}
		keys = append(keys, a.Key)
	}
	return strings.Join(keys, " ")
}

func logTo(b *bytes.Buffer) *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }
