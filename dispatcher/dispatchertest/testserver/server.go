package testserver

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	host = "127.0.0.1"
	// patience bounds a start or a stop, generously, for a busy machine.
	patience = 90 * time.Second
)

// Spec describes a server that has no constructor of its own.
type Spec struct {
	// Program is the name to look up with [Program].
	Program string
	// Args prepares the server's folder, once, and returns its arguments.
	Args func(s *Server) ([]string, error)
	// Ready is the text that the server prints once it takes connections.
	Ready string
	// Unprivileged runs a server that refuses root as "nobody" when we are root.
	Unprivileged bool
	// StopSignal asks for a clean stop. The default is SIGTERM.
	StopSignal syscall.Signal
	// KillSignal ends the server as a crash would. The default is SIGKILL.
	KillSignal syscall.Signal
}

// Server is a program with a port and a folder, which it keeps across restarts.
type Server struct {
	spec   Spec
	args   []string
	dir    string
	port   int
	user   *syscall.Credential // nil for our own
	output *output
	cmd    *exec.Cmd
	exited chan struct{}
}

// New starts the server that spec describes, for the length of a test.
func New(tb testing.TB, spec Spec) *Server {
	tb.Helper()
	s, err := Start(spec)
	return during(tb, s, err)
}

// Start starts the server that spec describes and waits until it is ready.
func Start(spec Spec) (*Server, error) {
	spec.StopSignal = cmp.Or(spec.StopSignal, syscall.SIGTERM)
	spec.KillSignal = cmp.Or(spec.KillSignal, syscall.SIGKILL)
	s := &Server{spec: spec}
	err := s.prepare()
	if err == nil {
		err = s.Start()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// during ties a server's life to a test.
func during[S interface{ Close() }](tb testing.TB, s S, err error) S {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

func (s *Server) prepare() (err error) {
	if s.port, err = FreePort(); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "weir-"+s.spec.Program+"-"); err != nil {
		return err
	}
	if s.spec.Unprivileged && os.Geteuid() == 0 {
		if s.user, err = nobody(); err != nil {
			return err
		}
		if err := os.Chown(s.dir, int(s.user.Uid), int(s.user.Gid)); err != nil {
			return err
		}
	}
	s.args, err = s.spec.Args(s)
	return err
}

func nobody() (*syscall.Credential, error) {
	u, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.ParseInt(u.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(u.Gid, 10, 64)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

// FreePort returns a loopback port on which nothing listens. It lies below the
// range of outgoing connections, so none takes it while a server is stopped.
func FreePort() (port int, err error) {
	for range 100 {
		port = 10000 + rand.IntN(22000)
		var l net.Listener
		if l, err = net.Listen("tcp", address(port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

func address(port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// Addr returns the server's host and port.
func (s *Server) Addr() string { return address(s.port) }

// Port returns the server's port.
func (s *Server) Port() int { return s.port }

// Dir returns the server's folder, which is also its working directory.
func (s *Server) Dir() string { return s.dir }

// Pid returns the process id of the latest start.
func (s *Server) Pid() int { return s.cmd.Process.Pid }

// Output returns what the server has printed since its latest start.
func (s *Server) Output() string { return s.output.String() }

func (s *Server) command(program string, args ...string) (*exec.Cmd, error) {
	path, err := Program(program)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "LC_ALL=C") // Spec.Ready is in English
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user}
	cmd.WaitDelay = time.Second
	return cmd, nil
}

// Start starts a stopped server again and waits until it is ready.
func (s *Server) Start() error {
	if s.running() {
		return fmt.Errorf("start %s: it is already running", s.spec.Program)
	}
	cmd, err := s.command(s.spec.Program, s.args...)
	if err != nil {
		return err
	}
	s.output = &output{want: []byte(s.spec.Ready), seen: make(chan struct{})}
	ready := s.output.seen
	cmd.Stdout, cmd.Stderr = s.output, s.output
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", s.spec.Program, err)
	}
	dismiss, err := s.watch(cmd.Process.Pid)
	exited := make(chan struct{})
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // being killed is routine
		dismiss()
		close(exited)
	}()
	if err == nil {
		select {
		case <-ready:
			return nil
		case <-exited:
			err = errors.New(cmd.ProcessState.String())
		case <-time.After(patience):
			err = fmt.Errorf("not ready after %v", patience)
		}
	}
	s.Kill()
	return fmt.Errorf("start %s: %w\n%s", s.spec.Program, err, s.output)
}

// watch starts a shell that ends the server and removes its folder when this
// process dies, which the shell sees as the end of its input.
func (s *Server) watch(pid int) (dismiss func(), err error) {
	shell := exec.Command("sh", "-c", `read _; kill -"$1" "$2"; sleep 2; rm -rf "$3"`,
		"watchdog", strconv.Itoa(int(s.spec.KillSignal)), strconv.Itoa(pid), s.dir)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	if _, err = shell.StdinPipe(); err == nil {
		err = shell.Start()
	}
	if err != nil {
		return func() {}, err
	}
	return func() {
		_ = shell.Process.Kill()
		_ = shell.Wait()
	}, nil
}

func (s *Server) running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.cmd != nil
	}
}

// Stop shuts the server down cleanly and waits for it.
func (s *Server) Stop() { s.end(s.spec.StopSignal) }

// Kill ends the server as a crash would and waits for it.
func (s *Server) Kill() { s.end(s.spec.KillSignal) }

func (s *Server) end(signal syscall.Signal) {
	if !s.running() {
		return
	}
	_ = s.cmd.Process.Signal(signal) // fails only if it has just exited
	select {
	case <-s.exited:
	case <-time.After(patience):
		_ = s.cmd.Process.Kill()
		<-s.exited
	}
}

// Close kills the server and removes its folder. Closing twice is harmless.
func (s *Server) Close() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
}

// output collects what a server prints, and signals when the wanted text is there.
type output struct {
	want []byte

	mu   sync.Mutex
	text bytes.Buffer
	seen chan struct{} // nil once closed
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text.Write(p)
	if o.seen != nil && bytes.Contains(o.text.Bytes(), o.want) {
		close(o.seen)
		o.seen = nil
	}
	return len(p), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
