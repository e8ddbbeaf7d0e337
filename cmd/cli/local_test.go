package cli_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/notifytest"
)

func TestWrongUsageIsStatusTwoAndNamesTheFault(t *testing.T) {
	// None of these may get as far as a call.
	t.Setenv("WEIR_SERVER", serve(t, "").url)
	for line, want := range map[string]string{
		"serv":                             `unknown command "serv"; did you mean "serve"\?`,
		"taks list --state failed":         `did you mean "tasks"\?`,
		"tasks lst":                        `did you mean "list"\?`,
		"help taks":                        `did you mean "tasks"\?`,
		"completion csh":                   `unknown command "csh"`,
		"import cron":                      `unknown command "cron"`,
		"check --sqll":                     `did you mean "--sql"\?`,
		"check weir.yaml":                  `unexpected argument "weir.yaml"`,
		"status -o yaml":                   "use one of table, json",
		"status --server ftp://x":          "address must be like",
		"run":                              "JOB is missing",
		"run echo --payload {":             "not JSON",
		"submit":                           "JOB is missing",
		"submit echo --delay soon":         "is not a duration",
		"submit echo --run-at 17:00":       "with its zone",
		"submit echo --timeout 1s":         "goes with --wait",
		"submit -f x --unique-key k":       "none of the others",
		"tasks cancel":                     "either ids or a filter",
		"tasks cancel --no-tenant=false":   "either ids or a filter",
		"tasks cancel X --job echo":        "either ids or a filter",
		"tasks cancel --job a --tenant=":   "it is empty",
		"tasks cancel --tenant a,,b":       "a name in it is empty",
		"tasks cancel --job a --job b":     "only once",
		"tasks list --state faild":         "is not a state",
		"tasks list --slot-date 01/02/27":  "write a day like",
		"tasks list --group-by eror":       `did you mean "error"\?`,
		"tasks list --limit -1":            "negative",
		"lanes resize default":             "CAPACITY is missing",
		"lanes resize default 0":           "pause it",
		"schedules backfill evening --all": "--from and --to",
		"next 0 17 * * *":                  "in quotes",
		"next @daily":                      "needs --zone",
		"next @daily --zone UTC -n 0":      "-n must be",
		"import powerjob jobs.json":        "--zone is needed",
		"demo --tenants 1":                 "--tenants must be",
	} {
		equal(t, "", weir(t, strings.Fields(line)...).want(2, want, "--help").out)
	}
}

func TestEveryHelpOpensWithExamples(t *testing.T) {
	listed := regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z]`)
	seen := 0
	var walk func(path ...string)
	walk = func(path ...string) {
		seen++
		help := weir(t, append(path, "--help")...).want(0, `\A.+\n\nExamples:\n  weir `).out
		for _, verb := range listed.FindAllStringSubmatch(help, -1) {
			if name := verb[1]; name != "help" && name != "completion" && name != "weir" {
				walk(append(path, name)...)
			}
		}
	}
	walk()
	if seen < 45 {
		t.Errorf("found only %d commands", seen)
	}
}

func TestInitWritesAFileThatWorksAndReplacesNone(t *testing.T) {
	t.Chdir(t.TempDir())
	weir(t, "check").want(1, "weir init")
	weir(t, "init").want(0)
	equal(t, "", weir(t, "check").want(0, "is valid").err)
	weir(t, "run", "hello").want(0, "hello from weir")
	weir(t, "tenants").want(0, `^acme +Europe/Berlin`)
	must(t, os.WriteFile("weir.yaml", []byte("# mine"), 0o600))
	weir(t, "init").want(1, "already exists")
	kept, _ := os.ReadFile("weir.yaml")
	equal(t, "# mine", string(kept))
}

func TestABadConfigIsStatusOneWithEveryFault(t *testing.T) {
	path := file(t, "weir.yaml", "lanes: {default: {capcity: 1}}\njobz: {}\n")
	for _, verb := range []string{"check", "serve"} {
		equal(t, "", weir(t, verb, "-c", path).want(1, `^\S+weir.yaml:1:19: .*"capacity"`, `^\S+weir.yaml:2:1: .*"jobs"`).out)
	}
	verdict := decode[struct {
		OK     bool
		Errors []config.Problem
	}](weir(t, "check", "-c", path, "-o", "json").want(1))
	if verdict.OK || len(verdict.Errors) != 2 || verdict.Errors[1].Line != 2 {
		t.Errorf("got %+v", verdict)
	}
}

// shop makes a database, and returns it with the config of a report on it.
func shop(t *testing.T) (*sql.DB, string) {
	path := filepath.Join(t.TempDir(), "shop.db")
	db, err := sql.Open("sqlite", path)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.Exec(`create table orders (tenant, at, total);
		insert into orders values ('acme', '2026-03-02 09:00:00', 5), ('acme', '2026-03-03 09:00:00', 7), ('globex', '2026-03-02 09:00:00', 9)`)
	must(t, err)
	return db, fmt.Sprintf(`
sources: {main: {url: "sqlite:%s"}}
jobs:
  orders:
    {type: report, source: main, bom: false, query: "select total from orders where tenant = @tenant and at >= @period_start and at < @period_end"}
schedules:
  evening: {job: orders, tenants: all, at: ["17:00"]}
`, path)
}

func TestRunAndCheckSQLNeedNoServer(t *testing.T) {
	db, text := shop(t)
	path, out := file(t, "weir.yaml", baseConfig+text+"tenants: {acme: {}}"), filepath.Join(t.TempDir(), "acme.csv")
	equal(t, out+"\n", weir(t, "run", "orders", "-c", path, "--tenant", "acme", "--slot", "2026-03-02 17:00", "--out", out).want(0).out)
	report, _ := os.ReadFile(out)
	equal(t, "total\r\n5\r\n", string(report))
	equal(t, string(report), weir(t, "run", "orders", "-c", path, "--tenant", "acme", "--slot", "2026-03-02 17:00", "--out", "-").want(0).out)
	weir(t, "run", "orders", "-c", path, "--tenant", "acmee", "--slot", "2026-03-02", "--out", "-").want(0, `warning: .*no tenant "acmee"; did you mean "acme"`)
	weir(t, "run", "ordrs", "-c", path).want(1, `did you mean "orders"`)
	weir(t, "run", "echo", "-c", path, "-p", `{"Log": "so far", "Fail": "no luck"}`).want(1, "so far", "no luck")
	weir(t, "check", "--sql", "-c", path).want(0, "^ok +orders")

	_, err := db.Exec("drop table orders")
	must(t, err)
	weir(t, "check", "-c", path).want(0)
	weir(t, "check", "--sql", "-c", path).want(1, "no such table")
}

func TestNextPrintsFireTimesAndWords(t *testing.T) {
	next := func(args ...string) []string {
		return decode[[]string](weir(t, append(append([]string{"next"}, args...), "-o", "json")...).want(0))
	}
	equal(t, []string{"2027-03-27T17:00:00+01:00", "2027-03-28T17:00:00+02:00"},
		next("0 17 * * *", "--zone", "Europe/Berlin", "--after", "2027-03-26T16:00:00Z", "-n", "2"))
	equal(t, []string{"2027-01-25T17:00:00Z"}, next("0 0 17 ? * 2", "--zone", "UTC", "--dialect", "Quartz", "--after", "2027-01-25", "-n", "1"))
	equal(t, []string{}, next("0 0 30 2 *", "--zone", "UTC"))
	weir(t, "next", "0 17 * * mon-fri", "--zone", "UTC").want(0, "at 17:00 on Monday to Friday")
	weir(t, "next", "0 0 17 ? * 2", "--zone", "UTC").want(1, "dialect")
	weir(t, "next", "@daily", "--zone", "Mars").want(1, "not a time zone")
}

func TestTenantsAreListedFromTheConfigWithoutSecrets(t *testing.T) {
	list := file(t, "tenants.csv", "tenant,timezone,plan,source\n007,,gold,postgres://u:hunter2@db/x\nacme,Asia/Shanghai,,\n")
	path := file(t, "weir.yaml", baseConfig+"tenants_from: {csv: "+list+"}")
	type tenant struct {
		Name, Timezone string
		Params         map[string]string
	}
	r := weir(t, "tenants", "list", "-c", path, "-o", "json").want(0)
	equal(t, []tenant{{"007", "UTC", map[string]string{"plan": "gold"}}, {"acme", "Asia/Shanghai", map[string]string{}}}, decode[[]tenant](r))
	if strings.Contains(r.out, "hunter2") {
		t.Errorf("a password is shown:\n%s", r.out)
	}
}

func TestListingTenantsWarnsOfAMistypedColumn(t *testing.T) {
	list := file(t, "tenants.csv", "tenant,timezon\nacme,Asia/Shanghai\n")
	r := weir(t, "tenants", "list", "-c", file(t, "weir.yaml", baseConfig+"tenants_from: {csv: "+list+"}")).want(0)
	if !strings.Contains(r.err, `did you mean "timezone"?`) {
		t.Errorf("it said: %s", r.err)
	}
}

func TestImportPrintsAConfigAndWarnsApart(t *testing.T) {
	const samples = "../../config/powerjob/testdata/"
	want, err := os.ReadFile(samples + "all.yaml")
	must(t, err)
	zone := regexp.MustCompile(`timezone: (\S+)`).FindStringSubmatch(string(want))[1]
	r := weir(t, "import", "powerjob", samples+"all.json", "--zone", zone).want(0)
	equal(t, string(want), r.out)
	equal(t, strings.Count(r.out, "# Note: "), strings.Count(r.err, "warning: "))
	start(t, "{", "import", "powerjob", "-", "--zone", zone).wait().want(1, "JSON")
}

func TestAlertsTestReachesOnCallAndNoTenant(t *testing.T) {
	chat, tenants := notifytest.NewChat(notify.Webhook), notifytest.NewChat(notify.Webhook)
	channel := func(c *notifytest.Chat) string {
		o := c.Serve(t)
		return fmt.Sprintf("{type: webhook, url: %q, secret: %q}", o.URL.Reveal(), o.Secret.Reveal())
	}
	s := serve(t, "alerts: {to: [oncall]}\nchannels: {oncall: "+channel(chat)+", tenants: "+channel(tenants)+"}")
	weir(t, "alerts", "test", "-c", s.config).want(0, "^ok +oncall")
	s.weir("alerts", "test").want(0, "^ok +oncall")
	equal(t, []int{2, 0}, []int{len(chat.Received()), len(tenants.Received())})
	chat.Interrupt(notifytest.Reply(404, ""), notifytest.Reply(404, ""))
	weir(t, "alerts", "test", "oncall", "-c", s.config).want(1, "^failed +oncall: .*404")
	s.weir("alerts", "test", "oncall").want(1, "^failed +oncall: .*404")
}

func TestVersionIsTheProgramsOwn(t *testing.T) {
	weir(t, "version").want(0, `^weir v1\.2\.3 \(go`)
	equal(t, "v1.2.3", decode[struct{ Version string }](weir(t, "version", "-o", "json")).Version)
}
