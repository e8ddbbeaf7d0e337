//go:build unix

package command

import (
	"os"
	"syscall"
)

func shell(script string) []string { return []string{"/bin/sh", "-c", script} }

// stop asks the program's whole process group to end.
func stop(p *os.Process) error { return syscall.Kill(-p.Pid, syscall.SIGTERM) }

func killRemains(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // the group is usually empty
}
