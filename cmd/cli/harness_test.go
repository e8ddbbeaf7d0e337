package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/cmd/cli"
	"github.com/weir/weir/config/service"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
)

// binary builds cmd/weir, once.
var binary func() (string, error)

func TestMain(m *testing.M) {
	for _, name := range []string{"WEIR_SERVER", "WEIR_TOKEN", "NO_COLOR", "DATABASE_URL"} {
		os.Unsetenv(name)
	}
	dir, err := os.MkdirTemp("", "weir-cli-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if err := os.Chmod(dir, 0o755); err != nil { // another user runs the binary too
		panic(err)
	}
	source, _ := filepath.Abs("../weir")
	binary = sync.OnceValues(func() (string, error) {
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(dir, "weir"), ".")
		build.Dir = source
		if out, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w: %s", err, out)
		}
		return filepath.Join(dir, "weir"), nil
	})
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// file writes text in a new folder, and returns its path.
func file(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// buffer can be read while a command writes to it.
type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// await returns the last group of the first match of a pattern, once there is one.
func (b *buffer) await(t *testing.T, pattern string) string {
	t.Helper()
	var match []string
	defer func() {
		if match == nil {
			t.Logf("so far:\n%s", b)
		}
	}()
	eventually(t, pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(b.String())
		return match != nil
	})
	return match[len(match)-1]
}

// result is what came of a command line.
type result struct {
	t        *testing.T
	args     []string
	out, err string
	status   int
}

// want checks the status, and that the two streams together match each pattern.
func (r result) want(status int, patterns ...string) result {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("weir %q: status %d, want %d\n%s%s", r.args, r.status, status, r.out, r.err)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(r.out + r.err) {
			r.t.Errorf("weir %q does not print %s:\n%s%s", r.args, pattern, r.out, r.err)
		}
	}
	return r
}

func (r result) id() string {
	r.t.Helper()
	first, _, _ := strings.Cut(r.out, "\n")
	if _, err := task.ParseID(first); err != nil {
		r.t.Fatalf("weir %q prints no id:\n%s%s", r.args, r.out, r.err)
	}
	return first
}

func decode[T any](r result) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.out), &value); err != nil {
		r.t.Fatalf("weir %q: %v\n%s%s", r.args, err, r.out, r.err)
	}
	return value
}

// echo is the payload of the Go job of that name.
type echo struct{ Log, Fail string }

// program is weir with two Go jobs: echo, and hold, which runs until it is stopped.
var program = cli.Options{Version: "v1.2.3", Service: service.Options{Register: func(d *dispatcher.Dispatcher) error {
	dispatcher.Register(d, "echo", func(_ context.Context, run *dispatcher.Run[echo]) error {
		run.Log.Info(run.Payload.Log)
		if run.Payload.Fail != "" {
			return dispatcher.Permanent(errors.New(run.Payload.Fail))
		}
		return run.SetResult(run.Payload.Log)
	}, dispatcher.JobOptions{})
	dispatcher.Register(d, "hold", func(ctx context.Context, run *dispatcher.Run[struct{}]) error {
		run.Log.Info("holding")
		<-ctx.Done()
		run.Log.Info("let go")
		return ctx.Err()
	}, dispatcher.JobOptions{})
	return nil
}}}

// background is a command that runs in this process until stop.
type background struct {
	out, err *buffer
	// wait returns once the command has ended by itself, and stop ends it first.
	wait, stop func() result
}

func start(t *testing.T, stdin string, args ...string) background {
	b := background{out: &buffer{}, err: &buffer{}}
	o := program
	o.Stdin, o.Stdout, o.Stderr = strings.NewReader(stdin), b.out, b.err
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	ended := make(chan int, 1)
	go func() { ended <- cli.Run(ctx, args, o) }()
	b.wait = sync.OnceValue(func() result {
		status := <-ended
		return result{t, args, b.out.String(), b.err.String(), status}
	})
	b.stop = func() result {
		cancel()
		return b.wait()
	}
	t.Cleanup(func() { b.stop() })
	return b
}

func weir(t *testing.T, args ...string) result { return start(t, "", args...).wait() }

const (
	baseConfig = "listen: 127.0.0.1:0\ntimezone: UTC\nshutdown_grace: 10ms\n"
	serving    = `msg=serving url=(\S+)`
)

// server is a weir serve in this process.
type server struct {
	background
	t           *testing.T
	url, config string
}

func serve(t *testing.T, config string) server {
	s := server{t: t, config: file(t, "weir.yaml", baseConfig+config)}
	s.background = start(t, "", "serve", "-c", s.config)
	s.url = s.err.await(t, serving)
	return s
}

func (s server) weir(args ...string) result { return weir(s.t, append(args, "--server", s.url)...) }

func (s server) awaitState(id string, state task.State) {
	s.t.Helper()
	eventually(s.t, id+" to be "+state.String(), func() bool {
		return decode[task.Task](s.weir("tasks", "show", id, "-o", "json")).State == state
	})
}

// process is a weir serve of the built binary.
type process struct {
	*exec.Cmd
	t   *testing.T
	log *buffer
	url string
}

func command(t *testing.T, args ...string) *exec.Cmd {
	path, err := binary()
	must(t, err)
	return exec.Command(path, args...)
}

func serveBinary(t *testing.T, config string) process {
	p := process{Cmd: command(t, "serve", "-c", config), t: t, log: &buffer{}}
	p.Stderr = p.log
	must(t, p.Start())
	t.Cleanup(func() { _ = p.stop() })
	p.url = p.log.await(t, serving)
	return p
}

func (p process) stop() error { return errors.Join(p.Process.Signal(syscall.SIGTERM), p.Wait()) }

func (p process) weir(args ...string) result {
	cmd := command(p.t, args...)
	cmd.Env = append(os.Environ(), "WEIR_SERVER="+p.url)
	return runToEnd(p.t, cmd)
}

func runToEnd(t *testing.T, cmd *exec.Cmd) result {
	var out, errs strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errs
	must(t, cmd.Start())
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // the status says how it went
	return result{t, cmd.Args[1:], out.String(), errs.String(), cmd.ProcessState.ExitCode()}
}
