package faulttest

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/store/redisstore"
	"github.com/weir/weir/dispatcher/task"
)

// fleet is three replicas under load, and the Redis that they share.
type fleet struct {
	*record
	t      *testing.T
	random *rand.Rand
	timing timing
	shared string

	url string
	// primary and standby swap at each failover. A single server has no standby.
	primary, standby *testserver.Redis
	members          [3]*member

	rollouts []span
	// stale is the runs that were given up while their process was frozen.
	stale []*run
	// resumed is how long dispatch took to resume, by cause.
	resumed map[string][]time.Duration
}

// member is a place in the fleet, held by one process after another.
type member struct {
	*process
	dataDir string
	// link is its own way to a single server.
	link *testserver.Proxy
}

func (f *fleet) launch() {
	t := f.t
	f.shared, f.random, f.resumed = t.TempDir(), dice(t), map[string][]time.Duration{}
	file := must(os.Create(filepath.Join(f.shared, recordFile)))(t)
	t.Cleanup(func() { file.Close() })
	f.record = newRecord(file)
	for i := range f.members {
		m := &member{dataDir: t.TempDir()}
		if f.members[i] = m; f.standby == nil {
			m.link = testserver.NewProxy(t, f.primary.Addr())
		}
		f.start(m)
	}
	f.awaitCalm()
}

func (f *fleet) start(m *member) {
	spec := replicaSpec{URL: f.url, DataDir: m.dataDir, Shared: f.shared, Seed: f.random.Uint64(), timing: f.timing}
	if m.link != nil {
		spec.URL = replaceHost(f.t, f.url, m.link.Addr())
	}
	cmd := exec.Command(must(os.Executable())(f.t))
	cmd.Env = append(os.Environ(), replicaEnv+"="+string(must(json.Marshal(spec))(f.t)))
	must(cmd.StdinPipe())(f.t)
	m.process = start(f.t, cmd)
}

// replace starts a member again: in its old folder, as on a server, or in a new one, as a pod.
func (f *fleet) replace(m *member) {
	// At the default orphan_after, the dead one's tasks would hold the test up.
	if f.random.IntN(2) == 0 && f.timing != (timing{}) {
		m.dataDir = f.t.TempDir()
	}
	f.start(m)
}

func (f *fleet) kill(m *member) {
	at := time.Now()
	m.kill()
	f.catchUp(f.t)
	f.bury(m.pid(), at)
}

func (f *fleet) awaitExit(m *member) {
	f.await("a stopped replica to exit", m.hasExited)
	if !m.cmd.ProcessState.Success() {
		f.t.Fatalf("a stopped replica ended with %s", m.cmd.ProcessState)
	}
	f.kill(m)
}

func (f *fleet) await(what string, done func() bool) {
	f.t.Helper()
	await(f.t, what, func() bool {
		f.catchUp(f.t)
		return done()
	})
}

func (f *fleet) of(m *member) history { return f.processes[m.pid()] }

func (f *fleet) inRole(role task.Role) []*member {
	return slices.DeleteFunc(slices.Clone(f.members[:]), func(m *member) bool { return f.of(m).Role != role })
}

func (f *fleet) all(are func(history) bool) bool {
	return !slices.ContainsFunc(f.members[:], func(m *member) bool { return !are(f.of(m)) })
}

// awaitCalm waits until one replica leads and all three take submissions and run tasks.
func (f *fleet) awaitCalm() {
	f.t.Helper()
	// Twice, so that what is seen was not under way before.
	for range 2 {
		since := time.Now()
		f.await("every replica to accept and run tasks", func() bool {
			return len(f.inRole(task.Leader)) == 1 &&
				f.all(func(h history) bool { return h.Well && h.acknowledged.After(since) && h.began.After(since) })
		})
	}
}

// pick returns a member in a role: if it can, one that is running an endless task.
func (f *fleet) pick(role task.Role) *member {
	var members []*member
	f.await("a "+string(role), func() bool {
		members = f.inRole(role)
		return len(members) > 0
	})
	f.random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members[max(0, slices.IndexFunc(members, func(m *member) bool { return len(f.endlessOn(m)) > 0 }))]
}

func (f *fleet) endlessOn(m *member) (runs []*run) {
	for _, r := range f.open {
		if r.Pid == m.pid() && r.Job == endless {
			runs = append(runs, r)
		}
	}
	return runs
}

// awaitSuccessor returns when the first task began under a leader other than old.
func (f *fleet) awaitSuccessor(old *member) (at time.Time) {
	f.t.Helper()
	f.await("another replica to lead and dispatch", func() bool {
		for _, m := range f.inRole(task.Leader) {
			if i := slices.IndexFunc(f.runs, func(r *run) bool { return r.At.After(f.of(m).since) }); m != old && i >= 0 {
				at = f.runs[i].At
			}
		}
		return !at.IsZero()
	})
	return at
}

func (f *fleet) redis(server *testserver.Redis, command ...any) string {
	f.t.Helper()
	client := redis.NewClient(&redis.Options{Addr: server.Addr(), Protocol: 2})
	defer client.Close()
	reply, err := client.Do(f.t.Context(), command...).Result()
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(reply)
}

func (f *fleet) order(server *testserver.Redis, command ...any) {
	f.t.Helper()
	if reply := f.redis(server, command...); reply != "OK" {
		f.t.Fatalf("%v: %s", command, reply)
	}
}

// judge ends the load, lets the work drain, and checks the record and what Redis holds.
func (f *fleet) judge() {
	t := f.t
	check(t, os.WriteFile(filepath.Join(f.shared, quietFile), nil, 0o600))
	f.await("the load to end", func() bool { return f.all(func(h history) bool { return h.silent }) })
	f.observe(task.Follower, f.drain)
	for _, m := range f.members {
		m.signal(syscall.SIGTERM)
	}
	for _, m := range f.members {
		f.awaitExit(m)
	}
	breaches := f.breaches(f.rollouts)
	for _, breach := range breaches[:min(len(breaches), 10)] {
		t.Error(breach)
	}
	if !slices.ContainsFunc(f.runs, func(r *run) bool { return r.Slot != "" }) {
		t.Error("no schedule fired")
	}
	f.observe(task.Leader, f.judgeStore)
	t.Logf("%d tasks acknowledged, %d runs, %d breaches", len(f.accepted), len(f.runs), len(breaches))
}

// observe joins as a replica that runs nothing.
func (f *fleet) observe(as task.Role, look func(context.Context, *dispatcher.Dispatcher)) {
	t := f.t
	s := must(redisstore.Open(f.url))(t)
	defer s.Close()
	d := must(dispatcher.New(dispatcher.Options{Store: s, Logger: slog.New(slog.DiscardHandler),
		Lease: f.timing.Lease, OrphanAfter: f.timing.OrphanAfter, NeverLead: as == task.Follower}))(t)
	ctx, stop := context.WithTimeout(t.Context(), patience)
	stopped := make(chan error)
	go func() { stopped <- d.Run(ctx) }()
	defer func() { stop(); check(t, <-stopped) }()
	look(ctx, d)
}

// drain waits for the tasks that have not ended. The schedule goes on making more.
func (f *fleet) drain(ctx context.Context, d *dispatcher.Dispatcher) {
	for id, stored := range f.everyTask(ctx, d) {
		if stored.State.Ended() {
			continue
		}
		if _, err := d.Wait(ctx, id); err != nil {
			f.t.Fatalf("this task did not end (%v): %+v", err, stored)
		}
	}
}

func (f *fleet) everyTask(ctx context.Context, d *dispatcher.Dispatcher) map[task.ID]task.Task {
	tasks := map[task.ID]task.Task{}
	for stored, err := range d.All(ctx, task.Query{Limit: 1000}) {
		tasks[stored.ID] = must(stored, err)(f.t)
	}
	return tasks
}

// judgeStore checks what the replicas left in Redis.
func (f *fleet) judgeStore(ctx context.Context, d *dispatcher.Dispatcher) {
	t, tasks := f.t, f.everyTask(ctx, d)
	for id := range f.accepted {
		if tasks[id].State != task.Succeeded {
			t.Fatalf("task %s was acknowledged, and Redis has it as %+v", id, tasks[id])
		}
	}
	for _, r := range f.stale {
		if string(must(d.Get(ctx, r.Task))(t).Result) == fmt.Sprint(r.Run) {
			t.Errorf("the result of a frozen process was taken: %s", r)
		}
	}
}
