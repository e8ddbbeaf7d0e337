package command

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/setting"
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

// Validate reports every mistake in o, each under its key in weir.yaml.
func (o Options) Validate() error {
	var errs []error
	refuse := func(key, problem string) { errs = append(errs, setting.Errorf(key, "%s", problem)) }
	switch hasScript := strings.TrimSpace(o.Shell) != ""; {
	case hasScript && len(o.Command) > 0:
		refuse("shell", "give command or shell, not both")
	case hasScript && (o.Shell == "true" || o.Shell == "false"):
		refuse("shell", "holds the script itself, in place of command")
	case hasScript:
	case len(o.Command) == 0 || o.Command[0] == "":
		refuse("command", "give the program and its arguments as a list, or a script as shell")
	case len(o.Command) == 1 && strings.Contains(o.Command[0], " ") && !filepath.IsAbs(o.Command[0]):
		refuse("command", "is not split at spaces; write it like [program, argument], or use shell")
	}
	if strings.Contains(o.Shell+strings.Join(o.Command, ""), "\x00") {
		refuse("command", "holds a NUL character")
	}
	for _, name := range slices.Sorted(maps.Keys(o.Env)) {
		if name == "" || strings.Contains(name, "=") || strings.Contains(name+o.Env[name].Reveal(), "\x00") {
			refuse("env."+name, "a variable needs a name without =, and holds no NUL character")
		}
	}
	return errors.Join(errs...)
}
