package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
)

func TestABackupOfTheEmbeddedStoreMovesToRedis(t *testing.T) {
	t.Parallel()
	port, err := testserver.FreePort()
	must(t, err)
	config := file(t, "weir.yaml", fmt.Sprintf("listen: 127.0.0.1:%d", port))
	saved := filepath.Join(t.TempDir(), "weir.backup")
	weir(t, "export", saved, "-c", config).want(1, "nothing has ever run")

	old := server{t: t, background: start(t, "", "serve", "-c", config)}
	old.url = old.err.await(t, serving)
	done := old.weir("submit", "echo", "--payload", `{"Log":"kept"}`).want(0).id()
	old.awaitState(done, task.Succeeded)
	old.weir("jobs", "pause", "echo").want(0)
	waiting := old.weir("submit", "echo").want(0).id()
	weir(t, "export", saved, "-c", config).want(0, "^Wrote ")
	old.stop().want(0)
	piped := weir(t, "export", "-c", config).want(0).out

	redis := "store: " + testserver.NewRedis(t).URL() + "\nnamespace: "
	for namespace, source := range map[string]string{"live": saved, "stopped": "-"} {
		target := file(t, "weir.yaml", redis+namespace)
		start(t, piped, "restore", source, "-c", target).wait().want(0, "Restored 2 tasks")
		weir(t, "restore", saved, "-c", target).want(1, "holds tasks already")
		moved := serve(t, redis+namespace)
		equal(t, `"kept"`, string(decode[task.Task](moved.weir("tasks", "show", done, "-o", "json")).Result))
		moved.weir("tasks", "why", waiting).want(0, "paused")
		moved.weir("jobs", "resume", "echo").want(0)
		moved.awaitState(waiting, task.Succeeded)
		weir(t, "restore", saved, "-c", target).want(1, "stop it first")
	}
}

func TestADownloadThatBreaksLeavesTheOldFile(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/csv")
		w.Header().Set("Content-Disposition", `attachment; filename="orders.csv"`)
		fmt.Fprintf(w, "%100000s", "")
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	saved := file(t, "orders.csv", "yesterday's")
	weir(t, "tasks", "output", task.NewID().String(), "--out", saved, "--server", server.URL).want(1, "EOF|cut short")
	text, err := os.ReadFile(saved)
	must(t, err)
	equal(t, "yesterday's", string(text))
}

func TestAFailedExportLeavesTheOldBackupAndNothingElse(t *testing.T) {
	t.Parallel()
	for want, answer := range map[string]http.HandlerFunc{
		"something else answered": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Log in") },
		"cut short": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/gzip")
			fmt.Fprintf(w, "%100000s", "")
			panic(http.ErrAbortHandler)
		},
	} {
		server, saved := httptest.NewServer(answer), file(t, "weir.backup", "last night's")
		t.Cleanup(server.Close)
		weir(t, "export", saved, "--server", server.URL).want(1, want)
		text, err := os.ReadFile(saved)
		must(t, err)
		equal(t, "last night's", string(text))
		entries, err := os.ReadDir(filepath.Dir(saved))
		must(t, err)
		equal(t, 1, len(entries))
	}
}
