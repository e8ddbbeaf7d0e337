//go:build unix

package command

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func shell(script string) []string { return []string{"/bin/sh", "-c", script} }

// stop asks the program's whole process group to end.
func stop(p *os.Process) error { return syscall.Kill(-p.Pid, syscall.SIGTERM) }

func killRemains(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // the group is usually empty
}

// tether starts a shell that kills the program's group when its input ends, as it
// does if weir is killed. cut ends that input.
func tether(p *os.Process) (cut func()) {
	watcher := exec.Command("/bin/sh", "-c", `read _; kill -s KILL -- -"$0"`, strconv.Itoa(p.Pid))
	watcher.Env = []string{}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of what is sent to weir's group
	input, err := watcher.StdinPipe()
	if err != nil || watcher.Start() != nil {
		return func() {} // an image may have no shell
	}
	return func() {
		input.Close()
		_ = watcher.Wait() // it fails if the group is empty
	}
}
