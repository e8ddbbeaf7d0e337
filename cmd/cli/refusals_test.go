package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
)

// outlasts leaves a task waiting under a good config, has fault stop a start, and finds the task again.
func outlasts(t *testing.T, config string, fault func() result, advice string) {
	t.Helper()
	p := serveBinary(t, config)
	id := p.weir("submit", "nap", "--delay", "1h").id()
	must(t, p.stop())

	refused := fault().want(1, `^weir: .*`+advice+`.*\n\z`)
	if strings.Count(refused.err, "weir: ") != 1 || strings.Contains(refused.err, "hunter2") {
		t.Errorf("want one sentence and no password:\n%s", refused.err)
	}
	serveBinary(t, config).weir("tasks", "show", id).want(0, "^State +delayed")
}

const napping = "timezone: UTC\njobs: {nap: {type: command, command: [sleep, '0']}}\n"

func TestAReadOnlyDataDirSaysWhatToDoAndLosesNothing(t *testing.T) {
	t.Parallel()
	for store, advice := range map[string]string{
		"":                                       "let this user write to the folder",
		"store: " + testserver.NewRedis(t).URL(): "must be a folder that weir can write to",
	} {
		dir, err := os.MkdirTemp("", "weir-read-only-") // unlike t.TempDir, not inside a private folder
		must(t, err)
		t.Cleanup(func() { os.RemoveAll(dir) })
		config, data := filepath.Join(dir, "weir.yaml"), filepath.Join(dir, "weir-data")
		must(t, os.WriteFile(config, []byte(napping+"listen: 127.0.0.1:0\n"+store), 0o600))
		outlasts(t, config, func() result {
			for path, mode := range map[string]os.FileMode{dir: 0o755, config: 0o644, data: 0o555} {
				must(t, os.Chmod(path, mode))
			}
			defer func() { must(t, os.Chmod(data, 0o700)) }()
			cmd := command(t, "serve", "-c", config)
			if os.Geteuid() == 0 { // nothing is read-only to root
				const nobody = 65534
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			}
			return runToEnd(t, cmd)
		}, advice)
	}
}

// serveOnce runs the binary on a config in the same folder as another, and so on its data_dir.
func serveOnce(t *testing.T, beside, text string) result {
	config := filepath.Join(filepath.Dir(beside), "faulty.yaml")
	must(t, os.WriteFile(config, []byte(text), 0o600))
	return runToEnd(t, command(t, "serve", "-c", config))
}

func TestAPortInUseSaysWhatToDoAndLosesNothing(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	config := file(t, "weir.yaml", napping+"listen: 127.0.0.1:0")
	outlasts(t, config, func() result { return serveOnce(t, config, napping+"listen: "+other.Listener.Addr().String()) },
		"already in use; stop the program that has it, or set another address")
}

func TestAWrongRedisPasswordSaysWhatToDoAndLosesNothing(t *testing.T) {
	t.Parallel()
	text := napping + "listen: 127.0.0.1:0\nstore: redis://:%s@" + testserver.NewRedis(t, "--requirepass", "right").Addr()
	config := file(t, "weir.yaml", fmt.Sprintf(text, "right"))
	outlasts(t, config, func() result { return serveOnce(t, config, fmt.Sprintf(text, "hunter2")) },
		"password is wrong: correct it in the store's URL")
}

func TestAWrongPostgresPasswordSaysWhatToDoAndItsTasksCanBeRetried(t *testing.T) {
	t.Parallel()
	pg := testserver.NewPostgres(t)
	admin, err := pgx.Connect(t.Context(), pg.URL())
	must(t, err)
	_, err = admin.Exec(t.Context(), "create role app login password 'right'")
	must(t, err)
	must(t, admin.Close(t.Context()))
	must(t, os.WriteFile(filepath.Join(pg.Dir(), "data", "pg_hba.conf"), []byte("host all all all scram-sha-256\n"), 0o600))
	pg.Stop()
	must(t, pg.Start())

	const advice = "password for PostgreSQL at .* is wrong: correct it in the source's url"
	text := baseConfig + "jobs: {who: {type: report, source: main, bom: false, query: select @tenant as who}}\n" +
		"sources: {main: {url: 'postgres://app:%s@" + pg.Addr() + "/postgres'}}"
	config := file(t, "weir.yaml", fmt.Sprintf(text, "hunter2"))
	p := serveBinary(t, config)
	checked := p.weir("check", "--sql", "-c", config).want(1, advice)
	failed := p.weir("submit", "who", "--tenant", "acme", "--wait").want(1, advice)
	p.log.await(t, "attempt failed.*"+advice)
	if all := checked.err + failed.err + p.log.String(); strings.Contains(all, "hunter2") {
		t.Errorf("the password is shown:\n%s", all)
	}

	must(t, os.WriteFile(config, fmt.Appendf(nil, text, "right"), 0o600))
	p.weir("reload").want(0)
	p.weir("tasks", "retry", "--state", "failed", "--yes").want(0, "Retried 1 task")
	eventually(t, "the task to succeed", func() bool {
		return decode[task.Task](p.weir("tasks", "show", failed.id(), "-o", "json")).State == task.Succeeded
	})
	equal(t, "who\r\nacme\r\n", p.weir("tasks", "output", failed.id()).want(0).out)
}
