package cli_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/dispatcher/task"
)

func TestTheDemoEndsByItselfAndLeavesOtherFilesAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	mine := filepath.Join(dir, "run-1", "weir.yaml")
	must(t, os.Mkdir(filepath.Dir(mine), 0o700))
	must(t, os.WriteFile(mine, []byte("# mine"), 0o600))

	r := weir(t, "demo", "--dir", dir, "--tenants", "60").want(0, "^│ FIRING demo: lane default", "60 fired at once",
		"peak 8, limit 8", "^LOW .* 36/36 ", "^64 of 64 reports written")
	if strings.Contains(r.out, "\x1b") {
		t.Errorf("a pipe got escapes: %q", r.out)
	}
	folder := regexp.MustCompile(`Reports +(.+)`).FindStringSubmatch(r.out)[1]
	reports, _ := filepath.Glob(filepath.Join(folder, "*", "sales-*", "*", "*"))
	equal(t, 60, len(reports))
	for _, path := range reports {
		if text, _ := os.ReadFile(path); filepath.Ext(path) == ".csv" && strings.Count(string(text), "\n") < 2 {
			t.Errorf("%s has no rows", path)
		}
	}
	kept, _ := os.ReadFile(mine)
	ignored, _ := os.ReadFile(filepath.Join(dir, "run-2", ".gitignore"))
	equal(t, []string{"# mine", "*\n"}, []string{string(kept), string(ignored)})
}

func TestTheServedDemoStaysAliveAndAgreesWithItsServer(t *testing.T) {
	t.Parallel()
	demo := start(t, "", "demo", "--serve", "--listen", "127.0.0.1:0", "--dir", t.TempDir(), "--tenants", "60")
	url := demo.out.await(t, `Watch it at (\S+)`)
	totals := func() task.Totals { return decode[task.Stats](weir(t, "status", "--server", url, "-o", "json")).Totals }
	first := totals()
	equal(t, strconv.Itoa(first.Rejected), demo.out.await(t, `Rejected .* (\d+) of \d+ exports`))
	eventually(t, "more load", func() bool { return totals().Received > first.Received })
	response, err := http.Get(url)
	must(t, err)
	response.Body.Close()
	equal(t, http.StatusOK, response.StatusCode)
	demo.stop().want(0)
}
