package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/weir/weir/dispatcher/task"
)

func TestYesterdaysFailuresOfFortyTenantsAreRerunWithOneCommand(t *testing.T) {
	t.Parallel()
	db, text := shop(t)
	var names []string
	for i := range 45 {
		names = append(names, fmt.Sprintf("t%02d", i))
	}
	p := serveBinary(t, file(t, "weir.yaml", baseConfig+text+"tenants: {"+strings.Join(names, ": {}, ")+": {}}"))
	settled := func() (totals task.Totals) {
		eventually(t, "the tasks to end", func() bool {
			totals = decode[task.Stats](p.weir("status", "-o", "json")).Totals
			return totals.Waiting()+totals.Running == 0
		})
		return totals
	}
	yesterday, before := time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly), time.Now().UTC().AddDate(0, 0, -2).Format(time.DateOnly)
	p.weir("schedules", "pause", "evening").want(0) // in case it is about to be 17:00

	_, err := db.Exec("alter table orders rename to moved")
	must(t, err)
	p.weir("schedules", "backfill", "evening", "--all", "--from", before, "--to", yesterday, "--yes").want(0)
	equal(t, 90, settled().Failed)
	p.weir("tasks", "list", "--state", "failed", "--group-by", "error").want(0, "^90 .*no such table")
	_, err = db.Exec("alter table moved rename to orders")
	must(t, err)

	rerun := []string{"tasks", "retry", "--state", "failed", "--slot-date", yesterday, "--tenant", strings.Join(names[:40], ",")}
	p.weir(append(rerun, "--dry-run")...).want(0, "Would retry 40 tasks")
	p.weir(rerun...).want(2, `Retry 40 tasks \(state failed, 40 tenants, slot date `+yesterday, "--yes")
	equal(t, 90, settled().Failed)
	p.weir(append(rerun, "--yes")...).want(0, "Retried 40 tasks")
	equal(t, task.Totals{Received: 90, Succeeded: 40, Failed: 50}, settled())
	for _, done := range decode[[]task.Task](p.weir("tasks", "list", "--state", "succeeded", "-o", "json")) {
		if done.Tenant >= names[40] || done.PeriodEnd.UTC().Format(time.DateTime) != yesterday+" 17:00:00" {
			t.Errorf("reran %s for the period to %s", done.Tenant, done.PeriodEnd)
		}
	}
}

func TestSIGHUPReloadsAndSIGTERMStopsInGoodOrder(t *testing.T) {
	t.Parallel()
	path := file(t, "weir.yaml", baseConfig)
	p := serveBinary(t, path)
	// The file is unchanged, so nothing but the signal can cause this reload.
	must(t, p.Process.Signal(syscall.SIGHUP))
	p.log.await(t, "config reloaded")

	must(t, os.WriteFile(path, []byte(baseConfig+"lanes: {default: {capacity: 3}}"), 0o600))
	p.weir("reload").want(0)
	must(t, os.WriteFile(path, []byte(baseConfig+"lanes: {default: {capcity: 5}}"), 0o600))
	must(t, p.Process.Signal(syscall.SIGHUP))
	p.log.await(t, "config not reloaded.*capcity")
	p.weir("reload").want(1, "capcity")
	p.weir("lanes").want(0, "^default +ok +0/3 ")
	must(t, p.stop())
}

// terminal is the built binary on a pseudo-terminal.
type terminal struct {
	*buffer
	keyboard io.Writer
	// wait returns all that was shown.
	wait func() string
}

func onTerminal(t *testing.T, env []string, args ...string) terminal {
	cmd := command(t, args...)
	cmd.Env = append(append(os.Environ(), "TERM=xterm"), env...)
	device, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 200, Rows: 50})
	must(t, err)
	t.Cleanup(func() { device.Close() })
	shown, drained := &buffer{}, make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(shown, device) // it ends with an error when the command does
	}()
	return terminal{shown, device, func() string {
		_ = cmd.Wait()
		<-drained
		return shown.String()
	}}
}

func TestEscapesInUsersTextShowAsText(t *testing.T) {
	t.Parallel()
	const nasty = "<b>\x1b]0;title\a\x1b[2J\u009b31m\u202e\rforged"
	s := serve(t, "")
	payload, _ := json.Marshal(echo{Log: nasty, Fail: nasty})
	submitted := s.weir("submit", "echo", "--tenant", "<i>\u202e", "-p", string(payload), "--wait").want(1)
	id := submitted.id()
	s.weir("jobs", "pause", "echo", "--note", nasty).want(0)

	outputs := map[string]string{"submit": submitted.err}
	for _, line := range []string{"tasks list", "tasks list --group-by error,tenant", "tasks show " + id, "tasks logs " + id, "tenants list", "status"} {
		args := append(strings.Fields(line), "--server", s.url)
		outputs[line] = weir(t, args...).want(0).out
		outputs[line+" in JSON"] = weir(t, append(args, "-o", "json")...).want(0).out
		outputs[line+" on a terminal"] = strings.ReplaceAll(onTerminal(t, []string{"NO_COLOR=1"}, args...).wait(), "\r\n", "\n")
	}
	for what, text := range outputs {
		if strings.ContainsAny(text, "\x1b\a\r\u009b\u202e") || !strings.Contains(text, `\u202e`) {
			t.Errorf("%s prints %q", what, text)
		}
	}
	equal(t, nasty, decode[task.Stats](s.weir("status", "-o", "json")).Pauses[0].Note)
}

func TestColourIsOnlyForTerminalsThatWantIt(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	for setting, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		if shown := onTerminal(t, []string{setting}, "status", "--server", s.url).wait(); strings.Contains(shown, "\x1b[") != want {
			t.Errorf("with %s: %q", setting, shown)
		}
	}
}

func TestABulkChangeTouchesOnlyWhatWasAgreedTo(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	submit := func() string { return s.weir("submit", "echo", "--tenant", "acme", "--delay", "1h").id() }
	ask := func() terminal {
		screen := onTerminal(t, nil, "tasks", "cancel", "--tenant", "acme", "--server", s.url)
		screen.await(t, `Cancel 1 task \(tenant acme\)\? \[y/N\]`)
		return screen
	}
	agreed := submit()
	for _, keys := range []string{"\n", "\x03"} {
		screen := ask()
		fmt.Fprint(screen.keyboard, keys)
		equal(t, true, strings.Contains(screen.wait(), "nothing was changed"))
	}
	screen := ask()
	later := submit()
	fmt.Fprint(screen.keyboard, "y\n")
	screen.wait()
	s.weir("tasks").want(0, agreed+" .* cancelled", later+" .* delayed")
}

// withholding stands before a server, and keeps back its answer to each change until the caller leaves.
func withholding(t *testing.T, s server) string {
	target, err := url.Parse(s.url)
	must(t, err)
	// It stands for a slow network, so it adds no header that names a proxy.
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.Method == http.MethodGet || bytes.Contains(body, []byte(`"dry_run":true`)) {
			proxy.ServeHTTP(w, r)
			return
		}
		proxy.ServeHTTP(httptest.NewRecorder(), r)
		<-r.Context().Done()
	}))
	t.Cleanup(front.Close)
	return front.URL
}

func TestALongChangeShowsItsProgressAndOwnsUpToAnInterruption(t *testing.T) {
	t.Parallel()
	s := serve(t, "jobs: {echo: {}}\ntenants: {a: {}, b: {}}\nschedules: {daily: {job: echo, tenants: all, at: '17:00'}}")
	s.weir("lanes", "pause", "default").want(0)
	s.weir("schedules", "pause", "daily").want(0) // in case it is about to be 17:00
	front := withholding(t, s)
	for _, step := range [][2]string{
		{"schedules backfill daily --all --from 2026-03-01 --to 2026-03-03 --yes", "Making tasks █+ 6/6"},
		{"schedules run daily --all", `Making tasks 2\b`},
		{"tasks cancel --tenant a --yes", "Cancelling █+ 4/4"},
	} {
		screen := onTerminal(t, []string{"NO_COLOR=1"}, append(strings.Fields(step[0]), "--server", front)...)
		screen.await(t, step[1])
		fmt.Fprint(screen.keyboard, "\x03")
		if shown := screen.wait(); !strings.Contains(shown, "may have made some or all of the change") {
			t.Errorf("%s ends with %q", step[0], shown)
		}
	}
}
