package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

func write(t testing.TB, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// load reads text as weir.yaml in a new working directory. files alternates names and contents.
func load(t testing.TB, text string, files ...string) (*config.Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, "weir.yaml", text)
	for i := 0; i < len(files); i += 2 {
		write(t, files[i], files[i+1])
	}
	return config.Load("weir.yaml")
}

func mustLoad(t testing.TB, text string, files ...string) *config.Config {
	t.Helper()
	c, err := load(t, text, files...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v\nwant one with %q", err, want)
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestKeysReachTheSettings(t *testing.T) {
	t.Setenv("WIDTH", "8")
	c := mustLoad(t, `
timezone: Asia/Shanghai
history: {keep: 2d, max: 1_000}
lanes:
  bulk: {capacity: "${WIDTH}", max_capacity: 9, max_depth: 20, max_tasks: 30, max_bytes: 1MiB, starve_after: "${UNSET:-1m}"}
sources:
  main: {url: "sqlite:shop.db"}
downstreams:
  ai: {rate: 1/3s, max_running: 4}
jobs:
  invoice: &limits
    lane: bulk
    priority: HIGH
    weight: 2
    timeout: 1m
    retry: {attempts: 3, backoff: 1s, max_backoff: 2s, give_up_after: 1h}
    max_running: 5
    rate: 2/s
    tenant_rate: 1/s
    submit_rate: 2/1m
    tenant_submit: yes
    window: 22:00-06:00
    jitter: 0s
    expires_after: 1d
    on_full: Overflow
    downstream: ai
    broadcast: true
  copy: {<<: *limits, weight: 1}
  hook: {type: http, url: "{hook_url}"}
  orders: {type: Report, source: main, query: select @tenant}
tenants:
  007: {params: {zip: 01234, flag: no}, schedules: {evening: {at: 18:30}}}
schedules:
  evening:
    job: orders
    tenants: all
    at: [17:00, 9:05]
    days: [1, last]
    jitter: 0s
    on_full: reject
    end_at: 2030-01-31
    payload: {id: 007, big: 12345678901234567890, on: true, day: 2027-01-25, cost: "$5 $${x}", none: ~}
`)
	s := c.Settings()
	equal(t, task.LaneOptions{Capacity: 8, MaxCapacity: 9, MaxDepth: 20, MaxTasks: 30, MaxBytes: 1 << 20, StarveAfter: time.Minute}, s.Lanes["bulk"])
	equal(t, task.HistoryOptions{Keep: 48 * time.Hour, Max: 1000}, s.History)
	equal(t, map[string]task.DownstreamOptions{
		"main": {}, "hook": {PerTenant: true}, "ai": {Rate: task.Rate{Count: 1, Per: 3 * time.Second}, MaxRunning: 4},
	}, s.Downstreams)
	invoice := task.JobOptions{
		Lane: "bulk", Priority: task.High, Weight: 2, Timeout: time.Minute, MaxRunning: 5, TenantSubmit: true, Window: "22:00-06:00",
		Retry: task.RetryPolicy{Attempts: 3, Backoff: time.Second, MaxBackoff: 2 * time.Second, GiveUpAfter: time.Hour},
		Rate:  task.Rate{Count: 2, Per: time.Second}, TenantRate: task.Rate{Count: 1, Per: time.Second}, SubmitRate: task.Rate{Count: 2, Per: time.Minute},
		ExpiresAfter: 24 * time.Hour, OnFull: task.Overflow, Downstream: "ai", Broadcast: true,
	}
	lighter := invoice
	lighter.Weight = 1
	equal(t, map[string]task.JobOptions{"invoice": invoice, "copy": lighter, "hook": {Downstream: "hook"}, "orders": {Downstream: "main"}}, s.Jobs)
	equal(t, "007", s.Tenants[0].Name)
	equal(t, map[string]string{"zip": "01234", "flag": "no"}, s.Tenants[0].Params)
	equal(t, []string{"18:30"}, s.Tenants[0].Schedules["evening"].At)
	equal(t, []schedule.Schedule{{
		Name: "evening", Job: "orders", AllTenants: true, At: []string{"17:00", "9:05"}, Days: []string{"1", "last"},
		Jitter: new(time.Duration(0)), RejectWhenFull: true, EndAt: time.Date(2030, 1, 31, 15, 59, 59, 999e6, time.UTC),
		Payload: []byte(`{"id":"007","big":12345678901234567890,"on":true,"day":"2027-01-25","cost":"$5 ${x}","none":null}`),
	}}, s.Schedules)
	equal(t, "127.0.0.1:7700", c.Listen)
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "weir.yaml"), "tenants_from: {csv: t.csv}\njobs: {x: {type: command, command: [ls, ~]}}")
	write(t, filepath.Join(dir, "t.csv"), "id\nacme\n")
	c, err := config.Load(filepath.Join(dir, "weir.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []string{filepath.Join(dir, "weir-data"), dir, "acme", "~"}, []string{c.DataDir, c.Jobs["x"].Dir, c.AllTenants()[0].Name, c.Jobs["x"].Command[1]})
	if _, err := os.Stat(c.DataDir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a load made data_dir: %v", err)
	}
}

func TestAllFaultsAreShownAtOnceWithTheirPlaces(t *testing.T) {
	_, err := load(t, `lanes:
  core: {capcity: 4, max_depth: many}
jobs:
  ping:
    type: http
    url: ${PING_URL}
    query: select 1
    lane: cor
schedules:
  hourly: {job: pnig, every: 1h, overlap: never}
`)
	if _, ok := errors.AsType[config.Problems](err); !ok {
		t.Fatalf("got %v", err)
	}
	equal(t, `weir.yaml:2:10: unknown key "capcity"; did you mean "capacity"?
weir.yaml:2:33: lanes.core.max_depth: "many" is not a whole number above 0
weir.yaml:6:10: jobs.ping.url: the environment variable PING_URL is not set
weir.yaml:7:5: jobs.ping.query: applies only with type: report or sql
weir.yaml:8:11: jobs.ping.lane: unknown lane "cor"; did you mean "core"?
weir.yaml:10:17: schedules.hourly.job: unknown job "pnig"; did you mean "ping"?
weir.yaml:10:43: schedules.hourly.overlap: "never" is not one of queue, skip, replace, allow`, err.Error())
}

func TestBadFilesAreRefused(t *testing.T) {
	t.Setenv("EMPTY", "")
	const job = "jobs: {j: {}}\n"
	const db = "sources: {main: {url: 'sqlite:a.db'}}\n"
	for text, want := range map[string]string{
		"lanes:\n\tcore: {}":                 "weir.yaml:2:1: ",
		"sources: {a: {url: ${EMPTY}}}":      "put quotes around",
		"listen: a\nlisten: b":               `duplicate key "listen"; it is also on line 1`,
		"timezone: UTC\n---\ntimezone: UTC":  "a second document",
		"timezone: \xff":                     "UTF-8",
		"- a":                                "expected keys with values",
		"namespace: !secret x":               "tags are not supported",
		"namespace: ${a b}":                  "write a variable as",
		"store: ${EMPTY}":                    "${EMPTY} is empty",
		"store: localhost":                   "1:8: store: ",
		"lanes: {core: {capacity: 0}}":       "must be above 0",
		"lanes: {core: {capacity:4}}":        `put a space after "capacity:"`,
		"jobs: {j: {timeout: 30}}":           "is not a duration",
		"jobs: {j: {weight: 11}}":            "1:20: jobs.j.weight: ",
		"jobs: {j: {type: , query: x}}":      "applies only with type: report",
		"timezone:\u00a0UTC\nlanes: {}":      "no-break space",
		"orphan_after: 1ms":                  "1:15: orphan_after: ",
		"replica: {never_lead: true}":        "needs a Redis store",
		"jobs: {j: {url: x}}":                "applies only with type: http",
		"jobs: {j: {type: http}}":            "jobs.j.url: ",
		"jobs: {j: {type: report}}":          "jobs.j.source: is missing",
		"metrics: {tenants: [other]}":        "metrics.tenants: neither",
		"listen: 7700":                       "is not an address",
		"listen: ':7700'":                    "beyond loopback",
		"listen: 0.0.0.0:7700":               "beyond loopback",
		"tokens: [{token: '', role: admin}]": "tokens.0.token: is empty",
		"tokens: [{token: a}]":               "tokens.0.role: is missing",
		"tokens: [{token: a, role: tenant}]": "tokens.0.tenant: is needed",
		"tls: {cert: a.pem}":                 "give both cert and key",
		"files: {url: 'https://x'}":          "1:14: files.url: ",
		"channels: {c: {type: slack}}":       "channels.c.url: ",
		"alerts: {to: [nobody]}":             "1:10: alerts.to: ",
		"tenants_from: {csv: gone.csv}":      "cannot read gone.csv: no such file",
		"tenants: {a: {source: other}}":      "tenants.a.source: is neither",

		"tokens: [{token: a, role: admin, tenant: acme}]":                                                                  "would see every tenant",
		"downstreams: {ai: {}}\njobs: {j: {downstream: al}}":                                                               `did you mean "ai"`,
		db + "outbox: {source: main}":                                                                                      "must name a PostgreSQL source",
		db + "jobs: {j: {type: report, source: main, deliver: {to: {mail}}}}":                                              "put quotes around text that starts with {",
		db + "jobs: {j: {type: report, source: main, deliver: {channel: gone}}}":                                           "jobs.j.deliver.0.channel: ",
		"jobs: {w: {type: workflow, steps: [{job: w}]}}":                                                                   "lead back to this workflow",
		"jobs: {j: {}, w: {type: workflow, steps: [{job: j, after: j}]}}":                                                  "jobs.w.steps: ",
		job + "schedules: {s: {job: j, at: '17:00'}}":                                                                      "a time zone is needed",
		job + "schedules: {s: {job: j, every: 1h, tenants: []}}":                                                           "the list is empty",
		job + "schedules: {s: {job: j, every: 1h, tenants: [all]}}":                                                        "without brackets",
		job + "schedules: {s: {job: j, every: 1h, start_at: 01/02/2027}}":                                                  "is not a time",
		job + "schedules: {s: {job: j, timezone: UTC, cron: '0 0 30 2 *'}}":                                                "never fires",
		job + "schedules: {s: {job: j, timezone: UTC, cron: '*/0 * * * *'}}":                                               "2:46: schedules.s.cron: ",
		job + "schedules: {s: {job: j, timezone: UTC, cron: 'TZ=UTC'}}":                                                    "2:46: schedules.s.cron: ",
		job + "schedules: {s: {job: j, timezone: Mars/Base, cron: '0 17 * * *'}}":                                          `"Mars/Base" is not a time zone`,
		db + "jobs: {j: {type: report, source: main, query: select 1}}\nschedules: {s: {job: j, every: 1h, tenants: [a]}}": "every tenant's rows",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := load(t, text)
			wantError(t, err, want)
		})
	}
}

func TestVariableNeverAppearsInAnError(t *testing.T) {
	t.Setenv("SECRET", `Hunter2 "x" Hunter2/Hunter2:Hunter2@Hunter2,Hunter2 Hunter2 Hunter2`)
	const job = "jobs: {j: {}}\n"
	for _, text := range []string{
		"listen: V", "store: V", "store: redis://V", "timezone: V", "lanes: {core: {capacity: V}}", "lanes: {core: {max_bytes: V}}",
		"sources: {a: {url: V}}", "sources: {a: {url: 'postgres://u:${SECRET}@h:x/d'}}", "tenants_from: {csv: V}", "tls: {cert: V, key: V}",
		"jobs: {j: {type: V}}", "jobs: {j: {timeout: V}}", "jobs: {j: {rate: V}}", "jobs: {j: {lane: V}}", "jobs: {j: {window: V}}",
		"jobs: {j: {type: http, url: V, method: V}}", "channels: {c: {type: mail, host: h, from: V}}", "alerts: {to: V}",
		"tokens: [{token: V, role: V}]", "files: {url: V}", "tenants: {a: {timezone: V, source: V}}",
		job + "schedules: {s: {job: j, cron: V}}", job + "schedules: {s: {job: j, at: V, days: V, end_at: V}}",
	} {
		_, err := load(t, strings.ReplaceAll(text, "V", `"${SECRET}"`))
		if err == nil || strings.Contains(strings.ToLower(err.Error()), "hunter") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestEmptyVariableDoesNotPassForAKeyLeftOut(t *testing.T) {
	t.Setenv("EMPTY", "")
	// Left out, these would share production's queue, start an empty store, mail real customers, and lift a limit.
	for _, text := range []string{"namespace: V", "data_dir: V", "store: V", "delivery: {redirect_to: V}", "jobs: {j: {max_running: V}}"} {
		_, err := load(t, strings.ReplaceAll(text, "V", `"${EMPTY}"`))
		wantError(t, err, "${EMPTY} is empty")
		mustLoad(t, strings.ReplaceAll(text, "V", `"${EMPTY:-}"`))
	}
	c := mustLoad(t, `tenants: {a: {params: {note: "${EMPTY}"}}}`)
	equal(t, map[string]string{"note": ""}, c.AllTenants()[0].Params)
}

func TestVariableCannotChangeTheStructure(t *testing.T) {
	const value = "x\nlisten: 0.0.0.0:1 # ${OTHER}"
	t.Setenv("PLAN", value)
	c := mustLoad(t, "tenants:\n  a:\n    params:\n      plan: ${PLAN}\n")
	equal(t, value, c.AllTenants()[0].Params["plan"])
}

func TestAlertsGoByDefaultToChannelsThatTenantsDoNotRead(t *testing.T) {
	const text = `
channels:
  oncall: {type: webhook, url: "http://127.0.0.1:1/a"}
  customers: {type: webhook, url: "http://127.0.0.1:1/b"}
jobs:
  j: {notify: {channel: customers}}
`
	for extra, want := range map[string][]string{"": {"oncall"}, "alerts: {to: []}": {}, "alerts: {to: customers}": {"customers"}} {
		c := mustLoad(t, text+extra)
		parts, err := c.NewParts()
		if err != nil {
			t.Fatal(err)
		}
		assembly, err := c.Assemble(parts)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, want, assembly.Alerts.To)
	}
}

func TestWarningsStopNothing(t *testing.T) {
	c := mustLoad(t, `listen: 0.0.0.0:7700
tokens: [{token: short, role: admin}]
calendars: {old: {csv: old.csv}}
jobs: {j: {}}
schedules: {s: {job: j, every: 1h, tenants: all}}
`, "old.csv", "2020-05-01,holiday")
	for i, want := range []string{"2:18: tokens.0.token: is short", "its last day is 2020-12-31", "there are no tenants"} {
		wantError(t, c.Warnings[i], want)
	}
}

func TestAPublicAddressWithoutTokensIsAWarning(t *testing.T) {
	wantError(t, mustLoad(t, "public_url: https://weir.example").Warnings[0], "public_url: needs tokens")
	equal(t, 0, len(mustLoad(t, "public_url: http://localhost:7700").Warnings))
}

func TestWhatWouldGoWrongAtASlotIsAWarning(t *testing.T) {
	c := mustLoad(t, `timezone: UTC
channels: {mail: {type: mail, host: localhost, from: a@b.example}}
sources: {main: {url: "sqlite:shop.db"}}
calendars: {cn: {csv: cn.csv}}
tenants: {acme: {params: {recipients: a@b.example}}, globex: {}}
jobs:
  hook: {type: http, url: "http://localhost/{tenant}/{payload.id}/{regoin}"}
  orders:
    {type: report, source: main, query: select @tenant, deliver: [{channel: mail, to: "{recipients}", subject: "{rows} of {date}"}]}
schedules:
  a: {job: hook, every: 1h}
  b: {job: orders, tenants: all, at: "9:00", period: previous_day, calendar: cn, on_holiday: skip}
`, "cn.csv", "2099-05-01,holiday")
	wanted := []string{"{regoin} has no value in 1 of the 1", "{recipients} has no value in 1 of the 2 tasks of schedule b, which will fail on it; give that param to globex",
		"the previous_day of a slot on a holiday will never be reported"}
	if len(c.Warnings) != len(wanted) {
		t.Fatalf("got %v", c.Warnings)
	}
	for i, want := range wanted {
		wantError(t, c.Warnings[i], want)
	}
}

func TestAParamMayBeAList(t *testing.T) {
	c := mustLoad(t, "tenants: {acme: {params: {recipients: [a@b.example, 007]}}}")
	if got, want := c.AllTenants()[0].Params["recipients"], `["a@b.example","007"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestZeroIsNoWaitAndNeverTheDefault(t *testing.T) {
	c := mustLoad(t, "shutdown_grace: 0s\njobs: {j: {retry: {backoff: 0s, max_backoff: 0}}}")
	if retry := c.Settings().Jobs["j"].Retry; c.ShutdownGrace != 1 || retry.Backoff != 1 || retry.MaxBackoff != 1 {
		t.Errorf("got a grace of %s and %+v", c.ShutdownGrace, retry)
	}
	_, err := load(t, "jobs: {j: {max_running: 0}}")
	wantError(t, err, "for no limit")
}

func TestReloadRefusesWhatItCannotApply(t *testing.T) {
	c := mustLoad(t, "tokens: [{token: a, role: admin}]")
	for text, want := range map[string]string{
		"# nothing\n":          "the file is empty",
		"listen: localhost:1":  "1:9: listen: a change to this needs a restart",
		"store: redis://other": "store: a change to this needs a restart",
		"timezone: UTC":        "removing every token needs a restart",
	} {
		write(t, "weir.yaml", text)
		_, _, err := c.Reload()
		wantError(t, err, want)
	}
}

func TestReplicasWithoutSharedFilesAreWarnedOf(t *testing.T) {
	const text = `store: redis://127.0.0.1:6379
replica: {max_running: 4}
sources: {main: {url: "sqlite:shop.db"}}
jobs: {one: {type: report, source: main, shared: true, query: select 1}}
`
	if warnings := mustLoad(t, text).Warnings; len(warnings) != 1 || !strings.Contains(warnings[0].Error(), "set files.url") {
		t.Errorf("warnings: %v", warnings)
	}
	equal(t, 0, len(mustLoad(t, text+`files: {url: "s3://reports"}`).Warnings))
}

func TestParamThatABuiltInNameHidesIsAWarning(t *testing.T) {
	const top = `timezone: UTC
channels: {mail: {type: mail, host: localhost, from: a@b.example}}
sources: {main: {url: "sqlite:shop.db"}}
tenants: {acme: {params: {status: active, day: Monday, first_day: 2020-01-01, payload: x}}}
jobs:
  j: `
	const report = "type: report, source: main, query: select @tenant"
	for job, wanted := range map[string][]string{
		`type: http, url: "http://localhost/{day}/{status}/{date}"`:                          {`jobs.j: {day} is built in, and hides the param of that name, which tenant "acme" has`},
		`type: http, url: "http://localhost/", body: "{payload}"`:                            {"{payload} is built in"},
		report + `, filename: "{day}"`:                                                       {"{day} is built in"},
		report + `, deliver: [{channel: mail, to: a@b.example, subject: "{status} {rows}"}]`: {"{status} is built in"},
		`notify: [{channel: mail, to: a@b.example, body: "{status} {status}"}]`:              {"{status} is built in"},
		report + " || @day || @first_day":                                                    {"@first_day is built in"},
		report + " || @status":                                                               nil,
	} {
		wantWarnings(t, mustLoad(t, top+"{"+job+"}"), wanted...)
	}
}
