package command

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func shell(script string) []string {
	return []string{"powershell.exe", "-NoProfile", "-NonInteractive", "-Command", script}
}

func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// stop ends the program and its descendants at once: Windows has no way to ask.
func stop(p *os.Process) error {
	return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run()
}

// killRemains does nothing, since a process that has ended no longer has a tree.
func killRemains(*os.Process) {}

func tether(*os.Process) (cut func()) { return func() {} }
