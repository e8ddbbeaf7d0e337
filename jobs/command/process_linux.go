package command

import "syscall"

// attributes gives the program a process group, and ends it if weir is killed.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
