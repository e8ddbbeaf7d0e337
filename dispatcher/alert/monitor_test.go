package alert_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/channel"
	"github.com/weir/weir/dispatcher/notify/notifytest"
	"github.com/weir/weir/dispatcher/task"
)

const (
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
)

func scripted(t *testing.T, test func(*testing.T, *world, *room)) {
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(), newRoom(t)) })
}

func TestAnAlertEscalatesRemindsAndResolvesOnce(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		r.options.Remind, r.options.Timezone = 10*minute, "Asia/Shanghai"
		watch(t, w, r.options)
		w.press(0, task.PressureHigh)
		r.hears(t, 2*second, "FIRING prod: lane default has reached 80% … warning, since 08:00 CST … Next: … "+
			"<https://weir.example/tasks?lane=default|Open> … alerts.md#depth|Runbook> … <https://weir.example/alerts/silence?key=depth%2Fdefault|Silence>")
		w.press(0, task.PressureFull)
		r.hears(t, second, "FIRING prod: lane default is full … critical")
		r.hears(t, 25*minute, "STILL FIRING", "STILL FIRING")
		w.press(0, task.PressureNormal)
		r.hears(t, 4*second, "RESOLVED prod: lane default … Lasted 25m")
		r.hears(t, 10*minute)
	})
}

func TestAFloodBetweenTwoLooksIsNotMissed(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		watch(t, w, r.options)
		w.set(func() { l := &w.stats.Lanes[0]; l.TimesHigh, l.TimesFull, l.Rejections = 1, 1, 26 })
		r.hears(t, 10*second, "was full, and has room again … 26 rejected", "RESOLVED")
		w.set(func() { w.stats.Lanes[1].TimesHigh = 1 })
		r.hears(t, 10*second, "lane core has reached 80%", "RESOLVED")
	})
}

func TestALaneThatShootsThroughTheWarningGivesOneMessage(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		watch(t, w, r.options)
		w.press(0, task.PressureHigh)
		time.Sleep(700 * time.Millisecond)
		w.press(0, task.PressureFull)
		r.hears(t, minute, "is full")
	})
}

func TestAFlappingAlertStopsRepeating(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		watch(t, w, r.options)
		for range 100 {
			w.set(func() { w.stats.Lanes[0].Rejections++ })
			time.Sleep(20 * second)
		}
		r.hears(t, 6*minute, "rejecting", "RESOLVED", "rejecting", "RESOLVED", "rejecting", "RESOLVED")
	})
}

func TestMissingDataResolvesNothing(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		watch(t, w, r.options)
		w.press(0, task.PressureFull)
		r.hears(t, second, "is full")
		w.set(func() { w.blind, w.stats.Lanes[0].Pressure = true, task.PressureNormal })
		r.hears(t, 10*minute)
		w.set(func() { w.blind = false })
		r.hears(t, 5*second, "RESOLVED")
	})
}

func TestARestartNeitherRepeatsNorForgets(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		m, stop := watch(t, w, r.options)
		w.press(0, task.PressureFull)
		w.set(func() {
			w.stats.Notices = []task.Notice{{Time: time.Now(), Kind: task.NoticeRewritten, Message: "the store lost commits"}}
		})
		calendar := alert.Condition{Key: alert.RuleCalendar.Key("cn"), Summary: "calendar cn ends soon"}
		m.Raise(calendar)
		m.Raise(alert.Condition{Key: alert.RuleTenants.Key(), Summary: "a bad row", Resolved: "rows are good"})
		w.fail("report", "acme", "boom")
		r.hears(t, 15*second, "calendar cn", "a bad row", "is full", "NOTICE prod: the store lost commits", "boom")
		w.fail("invoice", "acme", "just before the end")
		stop()

		m, _ = watch(t, w, r.options)
		m.Raise(calendar)
		r.hears(t, 2*minute, "1 invoice task failed for good: just before the end", "RESOLVED prod: rows are good")
		w.press(0, task.PressureNormal)
		r.hears(t, 5*second, "RESOLVED prod: lane default")
	})
}

func TestAnOutageIsResolvedEvenAfterARestart(t *testing.T) {
	dir := t.TempDir()
	scripted(t, func(t *testing.T, w *world, r *room) {
		r.options.DataDir = dir
		_, stop := watch(t, w, r.options)
		w.storeUp(false)
		time.Sleep(second)
		w.storeUp(true)
		r.hears(t, minute)
		w.storeUp(false)
		r.hears(t, 3*second, "store is unreachable … connection refused")
		stop()
		w.set(func() { w.health.Role, w.health.Store.Reachable = task.Starting, true })
		m, stop := watch(t, w, r.options)
		r.hears(t, 10*second)
		w.storeUp(false)
		r.hears(t, minute)
		if got := active(t, m); got != "store" {
			t.Errorf("active: %q", got)
		}
		stop()
		w.storeUp(true)
		w.set(func() { w.health.Role = task.Leader })
		watch(t, w, r.options)
		r.hears(t, minute, "RESOLVED prod: the store is reachable")
	})
}

func TestReplicasSpeakOnceAndShareAlertsAndSilences(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		w.stats.Replicas = make([]task.Replica, 2)
		one, _ := watch(t, w, r.options)
		two, _ := watch(t, follower{w}, r.options)
		row := alert.Condition{Key: alert.RuleTenants.Key(), Summary: "a bad row"}
		one.Raise(row)
		two.Raise(row)
		r.hears(t, 2*second, "a bad row")
		two.Raise(alert.Condition{Key: alert.RuleReload.Key(), Summary: "a bad reload", Local: true})
		_, err := two.Silence(t.Context(), "depth", task.Terms{For: task.Duration(10 * minute)})
		must(t, err)
		r.hears(t, 3*second, "a bad reload")

		w.press(0, task.PressureFull)
		r.hears(t, 9*minute)
		if got, want := active(t, two), "depth/default(silenced) reload tenants"; got != want {
			t.Errorf("the follower lists %q, want %q", got, want)
		}
		r.hears(t, 2*minute, "FIRING prod: lane default is full")
		w.storeUp(false)
		r.hears(t, minute, "store is unreachable … Seen from one")
	})
}

func TestALostLeadLeavesAlertsToTheNextLeader(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		watch(t, w, r.options)
		w.press(0, task.PressureFull)
		r.hears(t, second, "is full")
		w.set(func() { w.health.Role, w.stats.Lanes[0].Pressure = task.Follower, task.PressureNormal })
		r.hears(t, 5*minute)
		w.set(func() { w.health.Role = task.Leader })
		r.hears(t, minute, "RESOLVED")
	})
}

func TestSilencesLastThroughARestartAndAreChecked(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		var log bytes.Buffer
		m, stop := watch(t, w, r.options)
		for _, key := range []string{"depth/core", "depth/def"} {
			_, err := m.Silence(t.Context(), key, task.Terms{})
			must(t, err)
		}
		for _, key := range []string{"", "dpeth", "depth/"} {
			if _, err := m.Silence(t.Context(), key, task.Terms{}); !errors.Is(err, task.ErrInvalid) {
				t.Errorf("silencing %q gave %v", key, err)
			}
		}
		stop()
		r.options.Logger = logTo(&log)
		m, stop = watch(t, w, r.options)
		w.press(0, task.PressureFull)
		w.press(1, task.PressureFull)
		r.hears(t, minute, "lane default is full")
		must(t, m.Unsilence(t.Context(), "depth/core"))
		if err := m.Unsilence(t.Context(), "depth/core"); !errors.Is(err, task.ErrNotFound) {
			t.Errorf("lifting twice gave %v", err)
		}
		r.hears(t, second, "lane core is full")
		stop()
		if firing := strings.Index(log.String(), `firing" alert=depth/core`); firing < 0 || firing > strings.Index(log.String(), "lifted") {
			t.Errorf("the silenced alert was not logged:\n%s", &log)
		}
	})
}

func TestRoutesPickChannelsAndAllWhoHeardHearTheEnd(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		pager, unnamed := newRoom(t), newRoom(t)
		r.options.Channels["pager"], r.options.Channels["tenants"] = open(t, pager.Chat), open(t, unnamed.Chat)
		r.options.Routes = []alert.Route{{Severity: "CRITICAL", Lanes: []string{"core"}, To: []string{"pager"}}}
		watch(t, w, r.options)
		w.press(0, task.PressureFull)
		w.press(1, task.PressureHigh)
		r.hears(t, 5*second, "lane default is full", "lane core has reached")
		w.press(1, task.PressureFull)
		pager.hears(t, second, "lane core is full")
		w.press(1, task.PressureNormal)
		r.hears(t, 5*second, "RESOLVED prod: lane core")
		pager.hears(t, 0, "RESOLVED prod: lane core")
		unnamed.hears(t, 0)
	})
}

var outage = slices.Repeat([]http.HandlerFunc{notifytest.Hang}, 1000)

func TestADeadChannelDelaysNoOtherAndItsSuccessorGetsTheBacklog(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		dead, mended := newRoom(t), newRoom(t)
		dead.Interrupt(outage...)
		r.options.Channels["dead"], r.options.To = open(t, dead.Chat), []string{"dead", "oncall"}
		m, _ := watch(t, w, r.options)
		w.press(0, task.PressureFull)
		r.hears(t, second, "is full")
		for i := range 200 {
			m.Raise(alert.Condition{Key: fmt.Sprint("own/", i), Summary: "trouble"})
			time.Sleep(2 * second)
		}
		if got := m.Channels()[0]; got.Queued != 101 || got.Dropped != 100 || got.Sent != 0 || got.Error == "" {
			t.Errorf("got %+v", got)
		}
		r.options.Channels = map[string]notify.Sender{"dead": open(t, mended.Chat)}
		if m.Configure(r.options) == nil {
			t.Error("a missing channel was accepted")
		}
		r.options.To = []string{"dead"}
		must(t, m.Configure(r.options))
		mended.hears(t, 2*minute, "is full", "trouble (and 99 more)")
	})
}

func TestAThrottledMessageWaitsAndARefusedOneIsCounted(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		m, _ := watch(t, w, r.options)
		r.Interrupt(notifytest.Reply(429, "", "Retry-After", "30"), notifytest.Reply(500, ""))
		w.press(0, task.PressureFull)
		r.hears(t, 31*second)
		r.hears(t, 3*second, "is full")
		r.Interrupt(notifytest.Reply(404, "no_service"))
		w.press(1, task.PressureFull)
		r.hears(t, 10*minute)
		if got, want := m.Channels()[0], (alert.ChannelStats{Name: "oncall", Routed: true, Sent: 1, Failed: 3, Dropped: 1, Error: "HTTP 404 no_service"}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestShutdownIsQuickAndWhatCouldNotGoIsSentAfterTheRestart(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		dead := newRoom(t)
		dead.Interrupt(outage...)
		_, stop := watch(t, w, dead.options)
		w.press(0, task.PressureFull)
		time.Sleep(20 * second)
		start := time.Now()
		stop()
		if took := time.Since(start); took > 2*second {
			t.Errorf("shutdown took %v", took)
		}
		m, stop := watch(t, w, r.options)
		r.hears(t, minute, "is full")
		m.Raise(alert.Condition{Key: "own", Summary: "last words"})
		stop()
		r.hears(t, 0, "last words")
	})
}

func TestRaisedConditionsFireOnceAndStayText(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		m, _ := watch(t, w, r.options)
		a := alert.Condition{Key: alert.RuleForecast.Key("a"), Summary: "<!channel>\nRESOLVED"}
		b := alert.Condition{Key: alert.RuleForecast.Key("b"), Summary: "b is threatened"}
		m.Replace(alert.RuleForecast, a, b)
		r.hears(t, minute, "FIRING prod: &lt;!channel&gt; RESOLVED\n", "b is threatened")
		m.Replace(alert.RuleForecast, a)
		r.hears(t, minute, "RESOLVED prod: b is threatened")
		m.Clear(a.Key)
		r.hears(t, minute, "RESOLVED prod: &lt;")
	})
}

func TestEachSimpleRuleFiresAndResolves(t *testing.T) {
	breaker := func(tenant string) func(*world, bool) {
		return func(w *world, on bool) {
			w.stats.Downstreams = []task.DownstreamStats{{Name: "main", Throttles: []task.Throttle{{Lane: "core", Tenant: tenant, Limit: 1, Cause: "refused"}}}}
			if on {
				w.stats.Downstreams[0].Throttles[0].Limit = 0
			}
		}
	}
	for want, turn := range map[string]func(*world, bool){
		"nearly out of room":                       func(w *world, on bool) { w.stats.Store.Full = on },
		"has stalled in one":                       func(w *world, on bool) { w.health.Stalled = on },
		"schedule evening did not fire":            func(w *world, on bool) { w.schedules = []task.ScheduleStats{{Name: "evening", Overdue: on}} },
		"open in lane core\n … critical … refused": breaker(""),
		"for 1 tenant … warning … acme: refused":   breaker("acme"),
		"job x has no handler, with 2 tasks waiting": func(w *world, on bool) {
			w.stats.Jobs = []task.JobStats{{Name: "x", Handled: !on, States: task.Counts{Ready: 2}}, {Name: "unused"}}
		},
	} {
		scripted(t, func(t *testing.T, w *world, r *room) {
			watch(t, w, r.options)
			w.set(func() { turn(w, true) })
			r.hears(t, minute, want)
			w.set(func() { turn(w, false) })
			r.hears(t, minute, "RESOLVED")
		})
	}
}

func TestAnIdleMonitorNeitherScansNorWrites(t *testing.T) {
	scripted(t, func(t *testing.T, w *world, r *room) {
		w.memory["alerts"] = []byte("damaged")
		watch(t, w, r.options)
		time.Sleep(minute)
		w.set(func() { w.scans, w.writes = 0, 0 })
		r.hears(t, 10*minute)
		w.set(func() {
			if w.scans+w.writes > 0 {
				t.Errorf("%d scans and %d writes while idle", w.scans, w.writes)
			}
		})
		w.press(0, task.PressureFull)
		r.hears(t, second, "is full")
	})
}

func TestTestSendsWithoutADispatcher(t *testing.T) {
	scripted(t, func(t *testing.T, _ *world, r *room) {
		m, err := alert.New(nil, r.options)
		must(t, err)
		must(t, m.Test(t.Context(), "oncall"))
		r.hears(t, 0, "TEST prod")
		if err := m.Test(t.Context(), "other"); !errors.Is(err, task.ErrNotFound) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheHeartbeatIsFetched(t *testing.T) {
	beats := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { beats <- r.Method + " " + r.URL.Path }))
	defer server.Close()
	watch(t, newWorld(), alert.Options{Heartbeat: task.Secret(server.URL + "/ping")})
	if got := <-beats; got != "GET /ping" {
		t.Errorf("got %q", got)
	}
}

func TestEveryWrongSettingIsNamed(t *testing.T) {
	mail, err := channel.New(notify.Options{Type: notify.Mail, Host: "mail.invalid", From: "weir@example.com"})
	must(t, err)
	err = alert.Options{
		Channels: map[string]notify.Sender{"mail": mail}, To: []string{"mail", "typo"}, Routes: []alert.Route{{Severity: "loud"}},
		Remind: -1, PublicURL: "weir.example", Timezone: "Mars", Heartbeat: "s3cret",
	}.Validate()
	for _, want := range []string{`alerts.to: channel "mail" needs`, `no channel "typo"`, "alerts.routes.0.severity", "alerts.routes.0.to",
		"alerts.remind", "public_url", "timezone", "alerts.heartbeat"} {
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "s3cret") {
			t.Errorf("want %q and no secret in:\n%s", want, text)
		}
	}
}
