// Package testbrowser drives a real, headless Chromium in tests. The browser
// reaches only loopback, and does not outlive the process that started it.
//
// A Browser and its pages are for one goroutine at a time.
package testbrowser

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
)

// patience bounds the life of a page, generously, for a busy machine.
const patience = 3 * time.Minute

// Browser is one Chromium. It takes a second or more to start, so share it among subtests.
type Browser struct{ rod *rod.Browser }

var debugURL = regexp.MustCompile(`ws://\S+`)

// New starts Chromium for the length of a test.
func New(tb testing.TB) *Browser {
	tb.Helper()
	server := testserver.New(tb, testserver.Spec{Program: "chromium", Ready: "/devtools/browser/", Args: arguments})
	browser := rod.New().ControlURL(debugURL.FindString(server.Output())).NoDefaultDevice()
	if err := browser.Connect(); err != nil {
		tb.Fatalf("connect to Chromium: %v\n%s", err, server.Output())
	}
	tb.Cleanup(func() { _ = browser.Close() }) // it is killed next in any case
	return &Browser{rod: browser}
}

func arguments(s *testserver.Server) ([]string, error) {
	args := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
		"--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage", "--hide-scrollbars",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
		"--user-data-dir=" + s.Dir(), "--remote-debugging-port=" + strconv.Itoa(s.Port())}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium refuses to run as root with it
	}
	return append(args, "about:blank"), nil
}

// Screen is what a page is shown on.
type Screen struct {
	Width, Height int
	Touch         bool
	// Dark asks for the dark colour scheme.
	Dark bool
	// NoScript turns the page's JavaScript off.
	NoScript bool
}

// Desktop is a laptop's screen.
func Desktop() Screen { return Screen{Width: 1280, Height: 800} }

// Phone is a phone held upright.
func Phone() Screen { return Screen{Width: 390, Height: 844, Touch: true} }

// Page is a tab with cookies of its own. Rod's Must methods fail the test.
type Page struct {
	*rod.Page
	tb testing.TB

	mu       sync.Mutex
	problems []string
}

// Open loads a URL in a new tab.
func (b *Browser) Open(tb testing.TB, url string, screen Screen) *Page {
	tb.Helper()
	private := b.rod.WithPanic(func(err any) { tb.Helper(); tb.Fatal(err) }).MustIncognito()
	tb.Cleanup(func() { _ = private.Close() }) // the browser may be gone
	p := &Page{Page: private.MustPage().Timeout(patience), tb: tb}
	go p.EachEvent(
		func(e *proto.RuntimeExceptionThrown) {
			p.note(e.ExceptionDetails.Text + " " + describe(e.ExceptionDetails.Exception))
		},
		func(e *proto.LogEntryAdded) {
			if e.Entry.Level == proto.LogLogEntryLevelError {
				p.note(e.Entry.Text + " " + e.Entry.URL)
			}
		},
	)()
	p.Show(screen)
	p.Go(url)
	return p
}

func describe(exception *proto.RuntimeRemoteObject) string {
	if exception == nil {
		return ""
	}
	return exception.Description
}

// Show moves the page to another screen.
func (p *Page) Show(screen Screen) {
	p.tb.Helper()
	scheme := "light"
	if screen.Dark {
		scheme = "dark"
	}
	p.MustSetViewport(screen.Width, screen.Height, 1, screen.Touch)
	p.check(proto.EmulationSetTouchEmulationEnabled{Enabled: screen.Touch}.Call(p))
	p.check(proto.EmulationSetScriptExecutionDisabled{Value: screen.NoScript}.Call(p))
	p.check(proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(p))
}

// Go loads a URL.
func (p *Page) Go(url string) {
	p.tb.Helper()
	p.loading(func() { p.MustNavigate(url) })
}

// Follow clicks the first link or button that a CSS selector picks and whose
// text matches a regular expression, and waits for the page that it leads to.
func (p *Page) Follow(selector, pattern string) {
	p.tb.Helper()
	target := p.MustElementR(selector, pattern)
	// Rod's own click waits for animation frames, which a page without JavaScript never reports.
	p.check(proto.DOMScrollIntoViewIfNeeded{ObjectID: target.Object.ObjectID}.Call(p))
	point, err := target.Interactable()
	p.check(err)
	p.check(p.Mouse.MoveTo(*point))
	p.loading(func() { p.check(p.Mouse.Click(proto.InputMouseButtonLeft, 1)) })
}

func (p *Page) loading(start func()) {
	loaded := p.WaitEvent(&proto.PageLoadEventFired{})
	start()
	loaded()
}

// Text returns the text that the page shows.
func (p *Page) Text() string {
	p.tb.Helper()
	return p.MustEval(`() => document.body.innerText`).Str()
}

// Problems lists the script errors, failed loads and breaches of the content security policy so far.
func (p *Page) Problems() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.problems)
}

func (p *Page) note(problem string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.problems = append(p.problems, problem)
}

// Photograph saves the whole page as name.png in the folder that
// WEIR_SCREENSHOTS names, for a person to look at. Without one it does nothing.
func (p *Page) Photograph(name string) {
	p.tb.Helper()
	if dir := os.Getenv("WEIR_SCREENSHOTS"); dir != "" {
		p.MustScreenshotFullPage(filepath.Join(dir, name+".png"))
	}
}

func (p *Page) check(err error) {
	p.tb.Helper()
	if err != nil {
		p.tb.Fatal(err)
	}
}
