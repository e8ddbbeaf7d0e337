package command

import (
	"errors"

	"github.com/weir/weir/dispatcher/task"
)

// Options describes the program of a command job. It needs Command or Shell.
type Options struct {
	// Command is the program and its arguments, passed as they are.
	Command []string
	// Shell is a script for /bin/sh, or for PowerShell on Windows.
	Shell string
	// Dir is the working directory. The default is weir's own.
	Dir string
	// Env adds variables. Of weir's own, the program sees only PATH, HOME and the like.
	Env map[string]task.Secret
}

// Validate reports every setting that is wrong.
func (o Options) Validate() error {
	if (len(o.Command) == 0) == (o.Shell == "") {
		return errors.New("command: give either command or shell")
	}
	return nil
}
