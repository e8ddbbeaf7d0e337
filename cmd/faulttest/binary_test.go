package faulttest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
)

var binDir string

var binary = sync.OnceValues(func() (path string, err error) {
	if binDir, err = os.MkdirTemp("", "weir-faulttest-"); err != nil {
		return "", err
	}
	path = filepath.Join(binDir, "weir")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "../weir").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, nil
})

// server is "weir serve", at the same address through restarts.
type server struct {
	*process
	*client.Client
	t               *testing.T
	address, config string
}

func newServer(t *testing.T, format string, args ...any) *server {
	must(binary())(t)
	s := &server{t: t, config: filepath.Join(t.TempDir(), "weir.yaml")}
	s.address = fmt.Sprint("127.0.0.1:", must(testserver.FreePort())(t))
	s.configure(format, args...)
	s.Client = must(client.New(s.address, client.Options{}))(t)
	s.restart()
	s.awaitReady()
	return s
}

func (s *server) configure(format string, args ...any) {
	check(s.t, os.WriteFile(s.config, fmt.Appendf(nil, "listen: "+s.address+"\ntimezone: UTC\n"+format, args...), 0o600))
}

func (s *server) restart() {
	s.process = start(s.t, exec.Command(must(binary())(s.t), "serve", "-c", s.config))
}

func (s *server) awaitReady() {
	s.t.Helper()
	await(s.t, "weir to be ready", func() bool {
		system, err := s.System(s.t.Context())
		return err == nil && system.Health.Ready
	})
}

func (s *server) submit(request task.Request) task.ID {
	s.t.Helper()
	return must(s.Submit(s.t.Context(), request))(s.t).ID
}

// calls is the record of an http job's receiver.
type calls struct {
	url string

	mu    sync.Mutex
	done  map[string]bool
	slots map[string]string
	twice []string
	// first is when the first call came since it was last cleared.
	first time.Time
}

func newCalls(t *testing.T) *calls {
	c := &calls{done: map[string]bool{}, slots: map[string]string{}}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		id, slot := r.Header.Get("Weir-Task-Id"), r.Header.Get("Weir-Tenant")+" "+r.Header.Get("Weir-Slot")
		c.with(func() {
			if c.first.IsZero() {
				c.first = time.Now()
			}
			if r.Header.Get("Weir-Slot") != "" {
				if earlier := c.slots[slot]; earlier != "" && earlier != id {
					c.twice = append(c.twice, slot)
				}
				c.slots[slot] = id
			}
		})
		// The body must be read before a caller that has died is noticed.
		if _, err := io.Copy(io.Discard, r.Body); err == nil && pause(r.Context(), 100*time.Millisecond) {
			c.with(func() { c.done[id] = true })
		}
	}))
	t.Cleanup(receiver.Close)
	c.url = receiver.URL
	return c
}

func (c *calls) with(use func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use()
}

func eachDurableStore(t *testing.T, test func(t *testing.T, store string)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		test(t, "")
	})
	t.Run("Redis", func(t *testing.T) {
		t.Parallel()
		test(t, "store: "+testserver.NewRedis(t).URL())
	})
}

func TestTheBinaryKilledAtRandomLosesNothingAndResumesAtOnce(t *testing.T) {
	eachDurableStore(t, func(t *testing.T, store string) {
		random, calls := dice(t), newCalls(t)
		// A restart that waited for orphan_after would outlast the test's patience.
		s := newServer(t, `%s
orphan_after: 1h
jobs: {call: {type: http, url: %q, retry: {attempts: 20, backoff: 10ms, max_backoff: 10ms}}}
schedules: {tick: {job: call, every: 1s, tenants: [a, b, c], catch_up: all, overlap: allow}}`, store, calls.url)

		var acknowledged []task.ID
		quiet, load := make(chan struct{}), sync.WaitGroup{}
		load.Go(func() {
			for tick := time.Tick(15 * time.Millisecond); ; {
				select {
				case <-quiet:
					return
				case <-t.Context().Done():
					return
				case <-tick:
				}
				if submitted, err := s.Submit(t.Context(), task.Request{Job: "call"}); err == nil {
					acknowledged = append(acknowledged, submitted.ID)
				}
			}
		})
		fastest := patience
		for range 8 {
			pause(t.Context(), time.Duration(random.IntN(1500))*time.Millisecond)
			s.kill()
			restarted := time.Now()
			s.restart()
			s.awaitReady()
			calls.with(func() { calls.first = time.Time{} })
			await(t, "work to resume", func() (resumed bool) {
				calls.with(func() {
					if resumed = !calls.first.IsZero(); resumed {
						fastest = min(fastest, calls.first.Sub(restarted))
					}
				})
				return resumed
			})
		}
		close(quiet)
		load.Wait()
		// The fastest, since a busy machine slows any start. Waiting for the old lease would take 4 s or more.
		if t.Logf("%d tasks; work resumed %s after a restart", len(acknowledged), fastest); fastest > 3*time.Second || len(acknowledged) == 0 {
			t.Error("that is too slow, or too few")
		}
		for _, id := range acknowledged {
			s.awaitState(id, task.Succeeded)
		}
		calls.with(func() {
			for _, id := range acknowledged {
				if !calls.done[id.String()] {
					t.Errorf("task %s was acknowledged and never done", id)
				}
			}
			if len(calls.twice) > 0 || len(calls.slots) == 0 {
				t.Errorf("of %d slots, these fired twice: %q", len(calls.slots), calls.twice)
			}
		})
	})
}

func (s *server) awaitState(id task.ID, want task.State) (got task.Task) {
	s.t.Helper()
	await(s.t, fmt.Sprintf("task %s to end", id), func() bool {
		got = must(s.Get(s.t.Context(), id))(s.t)
		return got.State.Ended()
	})
	if got.State != want {
		s.t.Fatalf("task %s is %s (%s), want %s", id, got.State, got.Error, want)
	}
	return got
}

func TestATaskThatKillsItsProcessFailsWhileOthersGoOn(t *testing.T) {
	eachDurableStore(t, func(t *testing.T, store string) {
		s := newServer(t, `%s
jobs:
  poison: {type: command, shell: "echo >> kills; kill -9 $PPID", retry: {attempts: 3, backoff: 10ms}}
  call: {type: http, url: %q, retry: {backoff: 10ms}}`, store, newCalls(t).url)
		check(t, s.Pause(t.Context(), task.ScopeLane, task.DefaultLane, task.Terms{}))
		poison := s.submit(task.Request{Job: "poison"})
		var others []task.ID
		for range 30 {
			others = append(others, s.submit(task.Request{Job: "call"}))
		}
		_ = s.Resume(t.Context(), task.ScopeLane, task.DefaultLane) // it may die before it answers
		for range 3 {
			await(t, "the process to be killed", s.hasExited)
			s.restart()
		}
		s.awaitReady()
		s.awaitState(poison, task.Failed)
		for _, id := range others {
			s.awaitState(id, task.Succeeded)
		}
		if kills := must(os.ReadFile(filepath.Join(filepath.Dir(s.config), "kills")))(t); len(kills) != 3 {
			t.Errorf("it ran %d times, want 3", len(kills))
		}
	})
}

func TestAReportOnAnotherReplicasDiskIsNamedNotMissing(t *testing.T) {
	t.Parallel()
	links := make(chan string, 1)
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		links <- strings.ReplaceAll(regexp.MustCompile(`/download/[^"|>\s]+`).FindString(string(body)), `\u0026amp;`, "&")
		fmt.Fprint(w, "ok")
	}))
	defer chat.Close()
	config := fmt.Sprintf(`store: %s
public_url: https://weir.example
sources: {main: {url: %q}}
channels: {chat: {type: slack, url: %q}}
jobs: {one: {type: report, source: main, shared: true, query: select 1, deliver: [{channel: chat}]}}`,
		testserver.NewRedis(t).URL(), testserver.NewPostgres(t).URL(), chat.URL)
	maker := newServer(t, "%s", config)
	id := maker.submit(task.Request{Job: "one"})
	maker.awaitState(id, task.Succeeded)
	await(t, "the delivery", func() bool { return len(links) > 0 })
	link, other := <-links, newServer(t, "%s", config)

	sentence := regexp.MustCompile(`disk of replica ` + regexp.QuoteMeta(must(os.Hostname())(t)) + `#.*set files.url`)
	check(t, must(maker.Output(t.Context(), id))(t).Close())
	if _, err := other.Output(t.Context(), id); !errors.Is(err, task.ErrConflict) || !sentence.MatchString(err.Error()) {
		t.Errorf("download from the other replica: %v", err)
	}
	for s, want := range map[*server]int{maker: http.StatusOK, other: http.StatusConflict} {
		response, err := http.Get(s.Server() + link)
		check(t, err)
		body := must(io.ReadAll(response.Body))(t)
		if response.Body.Close(); response.StatusCode != want || sentence.Match(body) != (s == other) {
			t.Errorf("%s gave %d, want %d: %s", link, response.StatusCode, want, body)
		}
	}
	await(t, "the warning", func() bool { return strings.Contains(other.output(), "report files are not shared") })
}
