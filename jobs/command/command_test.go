//go:build unix

package command_test

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/command"
)

func handler(t *testing.T, o command.Options) dispatcher.Handler {
	t.Helper()
	h, err := command.New(o)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func run(t *testing.T, o command.Options) (outcome dispatchertest.Outcome, lines []string) {
	t.Helper()
	outcome = dispatchertest.Call(t, handler(t, o), json.RawMessage(`{"n":1}`), func(e *dispatcher.Execution) {
		e.Tenant, e.TenantOptions = "$(exit 9)", &dispatcher.TenantOptions{Params: map[string]string{"price plan": "gold"}}
	})
	for _, line := range outcome.Logs {
		lines = append(lines, line.Message)
	}
	return outcome, lines
}

func TestOutputGoesToTheLog(t *testing.T) {
	t.Setenv("WEIR_ADMIN_TOKEN", "inherited")
	for _, c := range []struct {
		name    string
		options command.Options
		want    []string
	}{
		{"arguments meet no shell", command.Options{Command: []string{"echo", "$HOME; {tenant} *"}}, []string{"$HOME; {tenant} *"}},
		{"payload on stdin", command.Options{Command: []string{"cat"}}, []string{`{"n":1}`}},
		{"clean environment", command.Options{Shell: `echo "$WEIR_TENANT|$WEIR_ATTEMPT|$WEIR_PARAM_PRICE_PLAN|$MODE|$WEIR_ADMIN_TOKEN|$PWD"`,
			Dir: "/", Env: map[string]task.Secret{"MODE": "fast"}}, []string{"$(exit 9)|1|gold|fast||/"}},
		{"secrets hidden", command.Options{Shell: `echo $DB_PASSWORD; echo $DB`, Env: map[string]task.Secret{"DB_PASSWORD": "hunter1", "DB": "postgres://u:hunter2@h"}},
			[]string{"[hidden]", "postgres://u:[hidden]@h"}},
		{"terminal codes removed", command.Options{Shell: `printf 'a\033[2Jb\377\r\n'`}, []string{"a [2Jb\uFFFD"}},
		{"long line cut", command.Options{Shell: `head -c 5000000 /dev/zero | tr '\0' x; echo; echo end`}, []string{strings.Repeat("x", 2000) + "…", "end"}},
	} {
		if got, lines := run(t, c.options); got.Err != nil || !slices.Equal(lines, c.want) {
			t.Errorf("%s: logged %.100q, error %v; want %.100q", c.name, lines, got.Err, c.want)
		}
	}
}

func TestFailuresSayWhy(t *testing.T) {
	dir := t.TempDir()
	for name, script := range map[string]string{"windows": "#!/bin/sh\r\ntrue\r\n", "bare": "true\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		options command.Options
		class   task.Class
		want    string
	}{
		{command.Options{Shell: "echo first >&2; echo disk full >&2; exit 3"}, task.ClassError, "exit status 3: disk full"},
		{command.Options{Command: []string{"no-such-program"}}, task.ClassPermanent, "not found"},
		{command.Options{Shell: "true;", Dir: dir + "/gone"}, task.ClassPermanent, "dir: stat " + dir + "/gone"},
		{command.Options{Command: []string{"./windows"}, Dir: dir}, task.ClassPermanent, "Unix line ends"},
		{command.Options{Command: []string{"./bare"}, Dir: dir}, task.ClassPermanent, "#!/bin/sh"},
		{command.Options{Shell: `echo words > "$WEIR_OUTPUT"`}, task.ClassPermanent, "not JSON"},
		{command.Options{Shell: `head -c 2000000 /dev/zero > "$WEIR_OUTPUT"`}, task.ClassPermanent, "more than 1 MiB"},
	} {
		if got, _ := run(t, c.options); task.ClassOf(got.Err) != c.class || !strings.Contains(got.Err.Error(), c.want) {
			t.Errorf("got %v of class %v, want %q of class %v", got.Err, task.ClassOf(got.Err), c.want, c.class)
		}
	}
}

func TestResultIsReadAsShellsWriteIt(t *testing.T) {
	for written, want := range map[string]string{`\357\273\277[7]\r\n`: "[7]", `\377\376[\0007\000]\000`: "[7]", `\n`: ""} {
		if got, _ := run(t, command.Options{Shell: `printf '` + written + `' > "$WEIR_OUTPUT"`}); got.Err != nil || strings.TrimSpace(string(got.Result)) != want {
			t.Errorf("%s gives %q, %v; want %q", written, got.Result, got.Err, want)
		}
	}
}

func TestResultPassesToTheNextTask(t *testing.T) {
	d := dispatchertest.Start(t, dispatcher.Options{Handlers: map[string]dispatcher.Handler{
		"first":  handler(t, command.Options{Shell: `echo '{"n": 7}' > "$WEIR_OUTPUT"`}),
		"second": handler(t, command.Options{Shell: `cp "$WEIR_INPUTS" "$WEIR_OUTPUT"`}),
	}})
	first, second := task.NewID(), task.NewID()
	if _, err := d.SubmitBatch(t.Context(), []task.Request{{ID: first, Job: "first"}, {ID: second, Job: "second", After: []task.ID{first}}}); err != nil {
		t.Fatal(err)
	}
	got, err := d.Wait(t.Context(), second)
	if want := `{"` + first.String() + `":{"n":7}}`; err != nil || string(got.Result) != want {
		t.Errorf("result %s, error %v; want %s", got.Result, err, want)
	}
}

// A grandchild holds a pipe open, so reading to its end proves that it has died.
func TestNoProcessOutlivesTheAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		stop   bool
	}{
		"stopped":         {`(echo up; sleep 600) > pipe & wait`, true},
		"ignores SIGTERM": {`(trap '' TERM; echo up; sleep 600) > pipe 2>&1 & wait`, true},
		"left behind":     {`exec 3> pipe; sleep 600 > /dev/null 2>&1 & echo up >&3`, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600); err != nil {
				t.Fatal(err)
			}
			attempt, stop := context.WithCancel(t.Context())
			defer stop()
			closed := make(chan error, 1)
			go func() {
				pipe, err := os.Open(filepath.Join(dir, "pipe"))
				if err == nil {
					defer pipe.Close()
					if _, _ = pipe.Read(make([]byte, 1)); c.stop {
						stop()
					}
					_, err = io.ReadAll(pipe)
				}
				closed <- err
			}()
			h := handler(t, command.Options{Shell: c.script, Dir: dir})
			got := dispatchertest.Call(t, func(_ context.Context, run *dispatcher.Run[json.RawMessage]) error { return h(attempt, run) }, nil)
			if (got.Err != nil) != c.stop {
				t.Errorf("the attempt returned %v", got.Err)
			}
			select {
			case err := <-closed:
				if err != nil {
					t.Fatal(err)
				}
			case <-time.After(30 * time.Second):
				t.Error("a process is still running")
			}
		})
	}
}

func TestValidateNamesTheKey(t *testing.T) {
	for want, o := range map[string]command.Options{
		"command: give":         {},
		"command: is not split": {Command: []string{"ls -l"}},
		"shell: give":           {Command: []string{"ls"}, Shell: "ls"},
		"shell: holds":          {Shell: "true"},
		"env.A=B:":              {Shell: "ls", Env: map[string]task.Secret{"A=B": ""}},
	} {
		if err := o.Validate(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
