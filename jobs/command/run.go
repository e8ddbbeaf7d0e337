package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/attempt"
	"github.com/weir/weir/jobs/redact"
)

// stopGrace is how long a program has to end once it is told to, and how long
// its children may keep its output open after it has ended.
const stopGrace = 3 * time.Second

// inherited are the variables that a program cannot do without, on any system.
var inherited = []string{"PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR",
	"SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE"}

var notInName = regexp.MustCompile(`[^\pL\pN]`)

// run makes one attempt, and returns the result that the program wrote, if any.
func (o Options) run(ctx context.Context, in attempt.Input) (json.RawMessage, error) {
	results, err := in.Results(ctx)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "weir-command-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	inputs, output := filepath.Join(scratch, "inputs.json"), filepath.Join(scratch, "output.json")
	if err := os.WriteFile(inputs, results, 0o600); err != nil {
		return nil, err
	}

	args := o.Command
	if len(args) == 0 {
		args = shell(o.Shell)
	}
	env, secrets := o.environment(in)
	env = append(env, "WEIR_INPUTS="+inputs, "WEIR_OUTPUT="+output)
	hider := append(secrets, redact.In("", strings.Join(args, " "))...).Hider()
	stdout, stderr := &lines{log: in.Log.Info, hider: hider}, &lines{log: in.Log.Warn, hider: hider}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = o.Dir, env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(in.JSON()), stdout, stderr
	err = supervise(cmd)
	stdout.flush()
	stderr.flush()

	name := filepath.Base(args[0])
	switch {
	case err == nil:
		return readResult(output)
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%s was stopped: %w", name, ctx.Err())
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOEXEC):
		return nil, task.Permanent(whyNotStarted(cmd, err))
	case stderr.last != "":
		return nil, fmt.Errorf("%s: %w: %s", name, err, attempt.Line(stderr.last, 200))
	}
	return nil, fmt.Errorf("%s: %w", name, err)
}

// whyNotStarted names the cause, where the system blames a program that is in its place.
func whyNotStarted(cmd *exec.Cmd, err error) error {
	if _, dirErr := os.Stat(cmp.Or(cmd.Dir, ".")); dirErr != nil {
		return fmt.Errorf("dir: %w", dirErr)
	}
	program := cmd.Path
	if !filepath.IsAbs(program) {
		program = filepath.Join(cmd.Dir, program)
	}
	if _, statErr := os.Stat(program); statErr == nil && cmd.Err == nil && !errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf(`%w; a script needs a first line such as "#!/bin/sh" that names an installed program, and Unix line ends`, err)
	}
	return err
}

// supervise runs cmd and leaves none of its processes behind, so that a retry
// never runs beside what is left of an earlier attempt.
func supervise(cmd *exec.Cmd) error {
	// Linux ties the signal for a parent's death to the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = attributes()
	cmd.Cancel = func() error { return stop(cmd.Process) }
	cmd.WaitDelay = stopGrace
	if err := cmd.Start(); err != nil {
		return err
	}
	defer killRemains(cmd.Process)
	defer tether(cmd.Process)()
	if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

// environment returns the program's variables, and the credentials among them.
func (o Options) environment(in attempt.Input) (env []string, secrets redact.Secrets) {
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	variable := func(name string) string { return strings.ToUpper(notInName.ReplaceAllString(name, "_")) }
	for _, name := range slices.Sorted(maps.Keys(in.Params)) {
		env = append(env, "WEIR_PARAM_"+variable(name)+"="+in.Params[name])
		secrets = append(secrets, redact.In(name, in.Params[name])...)
	}
	for name, value := range o.Env {
		env = append(env, name+"="+value.Reveal())
		secrets = append(secrets, redact.In(name, value.Reveal())...)
	}
	for name, value := range in.Facts() {
		env = append(env, variable(name)+"="+value)
	}
	return env, secrets
}

// readResult's errors are permanent: the program has done its work.
func readResult(path string) (json.RawMessage, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	defer file.Close()
	// PowerShell's ">" writes UTF-16, or UTF-8 with a byte-order mark.
	text := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	result, readErr := io.ReadAll(io.LimitReader(text, task.MaxPayload+1))
	switch err = cmp.Or(err, readErr); {
	case err != nil:
		return nil, task.Permanent(fmt.Errorf("read WEIR_OUTPUT: %w", err))
	case len(result) > task.MaxPayload:
		return nil, task.Permanent(errors.New("the program wrote more than 1 MiB to WEIR_OUTPUT"))
	case len(bytes.TrimSpace(result)) == 0:
		return nil, nil
	case !utf8.Valid(result):
		return nil, task.Permanent(errors.New("what the program wrote to WEIR_OUTPUT is not UTF-8"))
	case !json.Valid(result):
		return nil, task.Permanent(errors.New("what the program wrote to WEIR_OUTPUT is not JSON"))
	}
	return result, nil
}
