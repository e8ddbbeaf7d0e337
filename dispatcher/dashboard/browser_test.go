package dashboard

import (
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/go-rod/rod/lib/input"

	"github.com/weir/weir/dispatcher/dispatchertest/testbrowser"
	"github.com/weir/weir/dispatcher/task"
)

// site is a world that a browser can reach.
type site struct {
	*world
	server  *httptest.Server
	browser *testbrowser.Browser
}

func TestInChromium(t *testing.T) {
	browser := testbrowser.New(t)
	for name, test := range map[string]func(*testing.T, site){
		"FromAnAlertOnAPhoneToItsCauseAndARemedy": fromAlertToRemedy,
		"EveryPageFitsEveryScreen":                everyPageFits,
		"ActionsNeedNoScript":                     actionsNeedNoScript,
		"UpdatesLeaveTypingAloneAndCanBePaused":   updatesLeaveTypingAlone,
		"ABulkChangeShowsItsMeterBeforeItEnds":    meterShowsEarly,
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(nil)
			w := newWorldOf(t, settings(t), "http://"+server.Listener.Addr().String())
			server.Config.Handler = w.handler
			server.Start()
			defer server.Close()
			test(t, site{w, server, browser})
		})
	}
}

func (s site) url(path string) string { return s.server.URL + prefix + path }

// open logs in on the way to a URL.
func (s site) open(url, token string, screen testbrowser.Screen) *testbrowser.Page {
	page := s.browser.Open(s.TB, url, screen)
	page.MustElement("input[name=token]").MustEval(`function (token) { this.value = token }`, token)
	page.Follow("button", "Log in")
	return page
}

func (s site) sees(page *testbrowser.Page, phrases ...string) {
	s.Helper()
	text := strings.Join(strings.Fields(page.Text()), " ")
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			s.Fatalf("%s lacks %q:\n%s", page.MustInfo().URL, phrase, text)
		}
	}
}

func fromAlertToRemedy(t *testing.T, s site) {
	s.start(s.monitor.Run)
	blocker := s.submit(1, "report", "globex", order{Hold: true})
	s.submit(23, "report", "globex", order{Hold: true})
	late := s.submit(3, "report", "acme", order{})
	links := map[string]string{}
	for _, link := range s.chat.Await(t, 1)[0].Links {
		links[link.Label] = link.URL
	}

	phone := s.open(links["Open"], admin, testbrowser.Phone()) // the first tap
	s.sees(phone, "23 ready tasks in lane reports", "Lane full", "All 4 slots in reports are busy", "globex holds 4 of 4")
	if bottom := phone.MustElementR("button", "Pause 1h").MustShape().Box(); bottom.Y+bottom.Height > float64(testbrowser.Phone().Height) {
		t.Errorf("the remedy is %v pixels down, off the first screen", bottom.Y)
	}
	phone.Photograph("story-1-cause")
	phone.Follow("button", "Pause 1h") // the second
	s.sees(phone, "Paused tenant globex for 1h.", "Resume")
	phone.Photograph("story-2-remedy")
	if pause := findPause(s.stats(), task.ScopeTenant, "globex"); pause == nil || pause.By != "on-call" || pause.Until.IsZero() {
		t.Fatalf("globex's pause is %+v, want one by on-call that ends", pause)
	}
	_, err := s.d.Cancel(t.Context(), blocker)
	must(t, err)
	if ended, err := s.d.Wait(t.Context(), late); err != nil || ended.State != task.Succeeded || s.stats().Totals.Running != 3 {
		t.Errorf("once a slot was free, acme's report is %s (%v), and %d run", ended.State, err, s.stats().Totals.Running)
	}

	phone.Go(links["Silence"])
	phone.Follow("button", "Silence")
	s.sees(phone, "Silenced late/reports for 1h.")
}

func everyPageFits(t *testing.T, s site) {
	const markup = `<script>throw Error("ran")</script>`
	s.pages.sample(t.Context())
	s.finish("invoice", strings.Repeat("long", 40)+markup, order{Fail: markup + strings.Repeat("x", 300)})
	failed := s.finish("report", "acme", order{Fail: `relation "orders_2027" does not exist`, Say: "connected to warehouse " + markup})
	made := s.finish("report", "acme", order{File: "orders-2027-01-25.csv"})
	flow, waiting := s.submit(1, "close-month", "initech", order{}), s.crowd()
	s.pages.sample(t.Context())

	page := s.browser.Open(t, s.url("/"), testbrowser.Phone())
	page.Photograph("login")
	page = s.open(s.url("/"), admin, testbrowser.Desktop())
	expected := len(page.Problems()) // the login page's 401
	for name, path := range map[string]string{
		"now": "/", "tasks": "/tasks", "tenants": "/tenants", "tenant": "/tenants/acme", "upcoming": "/upcoming", "schedules": "/schedules", "system": "/system",
		"task-waiting": "/tasks/" + waiting.String(), "task-failed": "/tasks/" + failed.String(), "task-file": "/tasks/" + made.String(),
		"task-workflow": "/tasks/" + flow.String(), "retry": "/tasks/" + failed.String() + "/retry", "bulk": "/controls/bulk?action=cancel&tenant=acme",
	} {
		page.Go(s.url(path))
		backgrounds := map[string]bool{}
		for device, screen := range map[string]testbrowser.Screen{"desktop": testbrowser.Desktop(), "phone": testbrowser.Phone()} {
			for scheme, dark := range map[string]bool{"light": false, "dark": true} {
				screen.Dark = dark
				page.Show(screen)
				if width := page.MustEval(`() => document.documentElement.scrollWidth`).Int(); width > screen.Width {
					t.Errorf("%s is %d pixels wide on a screen of %d", name, width, screen.Width)
				}
				backgrounds[page.MustEval(`() => getComputedStyle(document.body).backgroundColor`).Str()] = true
				page.Photograph(name + "-" + device + "-" + scheme)
			}
		}
		if len(backgrounds) != 2 {
			t.Errorf("%s has the backgrounds %v, want a light and a dark one", name, backgrounds)
		}
		for _, link := range page.MustEval(`() => [...new Set([...document.querySelectorAll("a[href]")].map(a => new URL(a.getAttribute("href"), document.baseURI).href))]`).Arr() {
			to, ours := strings.CutPrefix(strings.TrimSuffix(link.Str(), "#main"), s.url(""))
			if !ours {
				t.Errorf("%s links to %s, outside the dashboard", name, link)
			} else if !strings.HasSuffix(to, "/output") { // this world keeps no files
				s.get(admin, to).shows(ok)
			}
		}
	}
	if problems := page.Problems()[expected:]; len(problems) > 0 {
		t.Errorf("the browser complained: %q", problems)
	}
}

func actionsNeedNoScript(t *testing.T, s site) {
	s.crowd()
	screen := testbrowser.Desktop()
	screen.NoScript = true
	page := s.open(s.url("/"), admin, screen)
	page.Follow("a", "^acme$")
	page.Follow("a", "See all")
	page.Follow("a", "Cancel 3")
	s.sees(page, "Cancel 3 tasks of tenant acme?")
	page.Follow("button", "Cancel 3 tasks")
	s.sees(page, "Cancelled 3 tasks.", "Retry 3")
	if cancelled := s.stats().Totals.Cancelled; cancelled != 3 {
		t.Errorf("%d tasks were cancelled, want 3", cancelled)
	}
	page.Follow("button", "Log out")
	s.sees(page, "Log in")
}

func updatesLeaveTypingAlone(t *testing.T, s site) {
	s.finish("invoice", "acme", order{})
	page := s.open(s.url("/tasks"), viewer, testbrowser.Desktop())
	focused := func() string {
		return page.MustEval(`() => document.activeElement.value || document.activeElement.textContent`).Str()
	}
	refresh := func() { page.MustEval(`() => update()`) }

	page.Keyboard.MustType(input.Tab)
	if got := focused(); got != "Skip to the content" {
		t.Fatalf("the first stop of the keyboard is %q", got)
	}
	page.Keyboard.MustType(input.Enter, input.Tab)
	page.MustInsertText("half a wo")
	s.finish("invoice", "initech", order{})
	page.MustElementR("td", "initech") // comes by the page's own timer
	page.MustInsertText("rd")
	if got := focused(); got != "half a word" {
		t.Errorf("after an update the focus is on %q", got)
	}

	page.MustElementR("td a", "initech").MustFocus()
	s.finish("invoice", "globex", order{})
	refresh()
	if s.sees(page, "3 tasks"); focused() != "initech" {
		t.Errorf("after an update the focus is on %q", focused())
	}

	page.MustElement("#live").MustType(input.Enter)
	s.finish("invoice", "globex", order{})
	refresh()
	s.sees(page, "Updates paused", "3 tasks")
	page.MustElement("#live").MustType(input.Enter)
	refresh()
	s.sees(page, "4 tasks", "globex")

	s.server.Close()
	refresh()
	s.sees(page, "Not updating: weir is not answering. Shown as of", "4 tasks")
}

func meterShowsEarly(_ *testing.T, s site) {
	s.crowd()
	page := s.open(s.url("/controls/bulk?action=cancel&tenant=acme"), admin, testbrowser.Desktop())
	s.gate.Lock()
	release := sync.OnceFunc(s.gate.Unlock)
	defer release()
	page.MustEval(`() => { setTimeout(() => document.forms[0].submit()) }`)
	page.MustWait(`() => document.readyState === "loading" && document.body?.innerText.includes("of 3 tasks")`)
	release()
	page.MustWait(`() => document.body.innerText.includes("Cancelled 3 tasks.") && !document.body.innerText.includes("at least")`)
}
