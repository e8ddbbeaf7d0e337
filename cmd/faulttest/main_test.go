package faulttest

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	seed = flag.Uint64("seed", rand.Uint64(), "decides the faults, their victims and their moments")
	soak = flag.Int("soak", 0, "inflict at least this many faults, in place of each once")
)

// patience bounds every wait, generously, for a busy machine.
const patience = 90 * time.Second

func TestMain(m *testing.M) {
	if spec := os.Getenv(replicaEnv); spec != "" {
		if err := runReplica(spec); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	// These tests mostly wait, so all of them run at once however few cores there are.
	if err := flag.Set("test.parallel", "32"); err != nil {
		panic(err)
	}
	m.Run()
	_ = os.RemoveAll(binDir)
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

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for began, tick := time.Now(), time.Tick(50*time.Millisecond); !done(); <-tick {
		if time.Since(began) > patience {
			t.Fatalf("waited %s for %s", patience, what)
		}
	}
}

func dice(t *testing.T) *rand.Rand {
	t.Logf("-seed %d", *seed)
	var stream uint64
	for _, c := range t.Name() {
		stream = stream*31 + uint64(c)
	}
	return rand.New(rand.NewPCG(*seed, stream))
}

// process is a program that ends with its test at the latest.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}

	mu  sync.Mutex
	log bytes.Buffer
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stderr, cmd.WaitDelay = p, time.Second
	check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // being killed is routine
		close(p.exited)
	}()
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			lines := strings.SplitAfter(p.output(), "\n")
			t.Logf("process %d said:\n%s", p.pid(), strings.Join(lines[max(0, len(lines)-25):], ""))
		}
	})
	return p
}

func (p *process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(text)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) signal(s syscall.Signal) {
	_ = p.cmd.Process.Signal(s) // fails only if it has exited
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}
