package testbrowser_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/dispatcher/dispatchertest/testbrowser"
)

func TestScriptsRunAndTheirErrorsAreNotedUnlessTurnedOff(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!doctype html><a href="/next">onward</a><script>document.write("scripted"); throw Error("broken")</script>`)
	}))
	defer site.Close()
	browser := testbrowser.New(t)
	for _, scripts := range []bool{true, false} {
		screen := testbrowser.Phone()
		screen.NoScript = !scripts
		page := browser.Open(t, site.URL, screen)
		page.Follow("a", "onward")
		if url := page.MustInfo().URL; url != site.URL+"/next" {
			t.Errorf("scripts %v: the link led to %s", scripts, url)
		}
		ran := strings.Contains(page.Text(), "scripted")
		noted := slices.ContainsFunc(page.Problems(), func(p string) bool { return strings.Contains(p, "broken") })
		if ran != scripts || noted != scripts {
			t.Errorf("scripts %v: ran %v, problems %q", scripts, ran, page.Problems())
		}
	}
}
