package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
)

func TestSubmitWaitFollowsTheTaskToItsEnd(t *testing.T) {
	s := serve(t, "")
	done := decode[task.Task](s.weir("submit", "echo", "--tenant", "acme", "--priority", "HIGH", "-p", `{"Log": "hi"}`, "--wait", "-o", "json").want(0))
	equal(t, `succeeded acme high "hi"`, fmt.Sprintf("%s %s %s %s", done.State, done.Tenant, done.Priority, done.Result))
	s.weir("submit", "echo", "-p", "@"+file(t, "p.json", "\ufeff"+`{"Fail": "no luck"}`), "--wait").want(1, "ended as failed: no luck")
	s.weir("submit", "echo", "--delay", "1h", "--wait", "--timeout", "20ms").want(1, "which goes on: 20ms has passed")
	s.weir("submit", "ecko").want(1, `did you mean "echo"`)
	first := s.weir("submit", "echo", "--idempotency-key", "k").want(0).id()
	equal(t, first, s.weir("submit", "echo", "--idempotency-key", "k").want(0, "earlier task").id())
}

func TestAFlagOfTextIsNeitherEmptyNorGivenTwice(t *testing.T) {
	s := serve(t, "")
	t.Setenv("WEIR_SERVER", s.url)
	for _, flag := range []string{"--server", "--config", "--tenant", "--payload", "--idempotency-key", "--file"} {
		weir(t, "submit", "echo", flag, "").want(2, flag+`" flag: it is empty`)
	}
	s.weir("submit", "echo", "--tenant", "acme", "--tenant", "globex").want(2, "only once")
	s.weir("schedules", "backfill", "evening", "--tenant", "acme", "--tenant", "globex").want(2, "only once")
	s.weir("tasks").want(0, "No tasks match")
	s.weir("lanes", "pause", "default", "--note", "").want(0)
}

func TestAChangeThatSuitsNoMatchSaysWhy(t *testing.T) {
	s := serve(t, "")
	s.weir("submit", "echo", "--wait").want(0)
	s.weir("tasks", "retry", "--job", "echo", "--yes").want(0, "Retried 0 tasks", "warning: .*--force")
	s.weir("tasks", "cancel", "--job", "echo", "--dry-run").want(0, "warning: .*have ended")
	equal(t, "", s.weir("tasks", "retry", "--state", "failed", "--yes").want(0).err)
}

func TestAForcedRetryWarnsOfMessagesThatItWouldRepeat(t *testing.T) {
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer hook.Close()
	s := serve(t, "channels: {hook: {type: webhook, url: '"+hook.URL+"'}}\njobs: {echo: {notify: [{channel: hook}]}}")
	s.weir("submit", "echo", "--tenant", "acme").want(0)
	eventually(t, "the notice", func() bool {
		return len(decode[[]task.Task](s.weir("tasks", "list", "--state", "succeeded", "-o", "json"))) == 3
	})
	retry := []string{"tasks", "retry", "--force", "--tenant", "acme", "--dry-run"}
	s.weir(retry...).want(0, "warning: .*twice.*--job")
	equal(t, "", s.weir(append(retry, "--job", "echo")...).want(0).err)
}

func TestAFileIsSubmittedInBatchesWithTheFlagsAsDefaults(t *testing.T) {
	s := serve(t, "")
	text := "\ufeff" + `{"tenant": "own", "payload": {"Log":"b"}}` + "\r\n\r\n" + strings.Repeat("{}\r\n", task.MaxBatch)
	s.weir("submit", "echo", "-f", file(t, "t.jsonl", text), "--tenant", "usual", "-p", `{"Log":"a"}`, "--delay", "1h").want(0, "Submitted 1,001 tasks")
	payloads := map[string]int{}
	for _, listed := range decode[[]task.Task](s.weir("tasks", "list", "-o", "json").want(0)) {
		payloads[listed.Tenant+strings.Join(strings.Fields(string(listed.Payload)), "")]++
	}
	equal(t, map[string]int{`own{"Log":"b"}`: 1, `usual{"Log":"a"}`: task.MaxBatch}, payloads)
	equal(t, 51, strings.Count(s.weir("tasks", "list").want(0, "newest 50").out, "\n"))
}

func TestAFileTakesTimesAsDatabasesWriteThemAndANullKeepsItsDefault(t *testing.T) {
	s := serve(t, "")
	at := time.Now().Add(time.Hour).Truncate(time.Second).In(time.FixedZone("", 3600))
	text := `{"run_at": null}` + "\n"
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05-07", "2006-01-02T15:04:05.000-0700"} {
		text += `{"tenant": null, "run_at": "` + at.Format(layout) + "\"}\n"
	}
	s.weir("submit", "echo", "-f", file(t, "t.jsonl", text), "--tenant", "usual", "--run-at", at.Format(time.RFC3339)).want(0, "Submitted 4 tasks")
	for _, listed := range decode[[]task.Task](s.weir("tasks", "list", "-o", "json").want(0)) {
		equal(t, "usual", listed.Tenant)
		equal(t, at, listed.RunAt)
	}
}

func TestAFileWithABadLineSubmitsNothing(t *testing.T) {
	s := serve(t, "")
	text := `{"job": "echo"}` + "\n" + `{"job": "echo", "tenat": "a"}` + "\n{}\n[\n" + `{"job": "echo", "tenant": 7}` + "\n" + `{"job": "echo"} {}`
	s.weir("submit", "-f", file(t, "t.jsonl", text)).want(1, `t.jsonl:2: unknown field "tenat"`, ":3: it names no job",
		":4: each line must be", ":5: tenant must be text", ":6: each line must be", "nothing was submitted")
	for text, want := range map[string]string{
		`{"tenant": "a", "tenant": "b"}`: `"tenant" is given twice`,
		`{"tenant": "a", "Tenant": "b"}`: `"Tenant" is given twice`,
		`{"run_at": "2027-01-25 17:00"}`: "run_at must be a time with its zone",
		`{"weight": "2"}`:                "weight must be a whole number",
		`{"delay": 30}`:                  "delay must be text",
		`{"priority": "soon"}`:           `priority: .*"soon"`,
		`{"after": "x"}`:                 "after must be a list",
	} {
		s.weir("submit", "echo", "-f", file(t, "t.jsonl", text)).want(1, "t.jsonl:1: "+want)
	}
	s.weir("submit", "-f", file(t, "t.jsonl", "{\"job\": \"echo\", \"tenant\": \"caf\xe9\"}")).want(1, "not UTF-8")
	s.weir("submit", "-f", file(t, "t.jsonl", "\n")).want(0, "warning: .*is empty")
	equal(t, "[]\n", s.weir("tasks", "list", "-o", "json").want(0).out)
}

func TestLinesThatAreRefusedOrFailAreNamed(t *testing.T) {
	text := `{}` + "\n" + `{"job": "nope"}` + "\n" + `{"payload": {"Fail": "no luck"}}`
	start(t, text, "submit", "echo", "-f", "-", "--wait", "--server", serve(t, "").url).wait().
		want(1, "Submitted 2 tasks; 0 duplicates, 1 refused", `^-:2: .*"nope"`, "^-:3: .*no luck", "2 of 3 lines")
}

func TestOneTaskIsFoundExplainedFollowedAndChanged(t *testing.T) {
	s := serve(t, "lanes: {default: {capacity: 1}}")
	holder := s.weir("submit", "hold", "--tenant", "globex").id()
	s.awaitState(holder, task.Running)
	waiter := s.weir("submit", "echo", "--tenant", "acme", "-p", `{"Fail": "no luck"}`).id()
	s.weir("tasks", "why", strings.ToLower(waiter[14:])).want(0, "^lane_full: .*globex")
	s.weir("tasks", "show", waiter).want(0, "^State +ready", "^Why ", `^Payload .*no luck`)
	s.weir("tasks", "show", waiter[:4]).want(1, "several ids")
	s.weir("tasks", "show", task.NewID().String()).want(1, "there is no task")
	s.weir("tasks", "list", "--tenant", "acmee").want(0, "No tasks match", `did you mean "acme"`)

	follower := start(t, "", "tasks", "logs", holder, "-f", "--server", s.url)
	follower.out.await(t, "holding")
	s.weir("tasks", "cancel", holder, "--dry-run").want(0, "Would cancel 1 task")
	s.weir("tasks", "cancel", task.NewID().String(), holder).want(1, "there is no task", holder+" (is now cancelled|has been told)")
	equal(t, 1, strings.Count(follower.wait().want(0, "let go").out, "holding"))

	s.awaitState(waiter, task.Failed)
	s.weir("tasks", "requeue", waiter).want(1, "cannot requeue")
	s.weir("tasks", "retry", waiter, "-p", "{}").want(0)
	s.awaitState(waiter, task.Succeeded)
	s.weir("tasks", "retry", waiter).want(1, "force")
	s.weir("tasks", "retry", waiter, "--force").want(0)
}

func TestPausesResizesAndSilencesShowUntilUndone(t *testing.T) {
	_, text := shop(t)
	s := serve(t, text+"tenants: {acme: {}}")
	for noun, name := range map[string]string{"lanes": "default", "jobs": "orders", "tenants": "acme", "schedules": "evening", "downstreams": "main"} {
		s.weir(noun, "pause", name, "--for", "1h", "--note", "migration").want(0, "for 1h")
		s.weir(noun).want(0, "^"+name+" +paused")
		s.weir("status").want(0, name+" .* in 1h .*migration")
		s.weir(noun, "resume", name).want(0)
		s.weir(noun, "list").want(0, "^"+name+" +ok")
		equal(t, true, len(decode[[]struct{ Name string }](s.weir(noun, "list", "-o", "json"))) > 0)
		equal(t, name+"\n:4\n", weir(t, "__complete", noun, "pause", "--server", s.url, name[:2]).out)
	}
	equal(t, "acme\n:4\n", weir(t, "__complete", "tasks", "list", "--server", s.url, "--job", "orders", "--tenant", "").out)
	s.weir("lanes", "pause", "dafault").want(1, `did you mean "default"`)
	s.weir("lanes", "resize", "default", "3").want(0)
	s.weir("lanes").want(0, "^default +ok +0/3 .*configured as 10")
	equal(t, 10, decode[task.LaneStats](s.weir("lanes", "resize", "default", "reset", "-o", "json")).Capacity)
	s.weir("alerts", "silence", "depth", "--for", "1h", "--note", "known").want(0)
	s.weir("alerts").want(0, "^depth .*known")
	s.weir("alerts", "unsilence", "depth").want(0)
	equal(t, "", s.weir("alerts", "list").want(0).out)
}

func TestABackfilledReportCanBeFetched(t *testing.T) {
	_, text := shop(t)
	s := serve(t, text+"tenants: {acme: {}, globex: {}}")
	backfill := []string{"schedules", "backfill", "evening", "--tenant", "acme", "--from", "2026-03-02", "--to", "2026-03-03"}
	s.weir(append(backfill, "--dry-run")...).want(0, "Would make 2 tasks")
	s.weir(backfill...).want(2, "--yes")
	s.weir("tasks").want(0, "No tasks match")
	id := decode[task.Triggered](s.weir(append(backfill, "--yes", "-o", "json")...).want(0)).Tasks[1].ID.String()
	s.awaitState(id, task.Succeeded)
	equal(t, "total\r\n7\r\n", s.weir("tasks", "output", id).want(0).out)
	dir := t.TempDir()
	s.weir("tasks", "output", id, "--out", dir).want(0)
	s.weir("tasks", "output", id, "--out", dir).want(1, "exists")
	saved, _ := os.ReadFile(filepath.Join(dir, "orders-2026-03-03.csv"))
	equal(t, "total\r\n7\r\n", string(saved))
	s.weir("schedules", "run", "evening", "--all").want(0, "Made 2 tasks")
}

func TestStatusShowsTroubleAndAWatchOutlastsTheServer(t *testing.T) {
	t.Parallel()
	s := serve(t, "lanes: {default: {capacity: 1, max_depth: 1}}")
	s.awaitState(s.weir("submit", "hold").id(), task.Running)
	s.weir("submit", "hold").want(0)
	s.weir("submit", "hold").want(1, "is full")
	s.weir("status").want(0, "^default +full +1/1 +1/1", " leader +1 ")
	equal(t, 1, decode[task.Stats](s.weir("status", "-o", "json")).Totals.Rejected)

	watch := start(t, "", "status", "--watch", "--server", s.url)
	watch.out.await(t, "depth/default +critical")
	s.stop().want(0)
	watch.err.await(t, "cannot reach weir")
	watch.stop().want(0)
	s.weir("status").want(1, "cannot reach weir at "+s.url, "--server")
}

func TestStatusNamesTheLeaderAndAReplicaWithAnotherConfig(t *testing.T) {
	t.Parallel()
	store := "store: " + testserver.NewRedis(t).URL() + "\n"
	leader := serve(t, store)
	leader.awaitState(leader.weir("submit", "hold").id(), task.Running)
	follower := serve(t, store+"replica: {max_running: 3}")
	eventually(t, "the follower to join", func() bool { return len(decode[task.Stats](leader.weir("status", "-o", "json")).Replicas) == 2 })
	follower.weir("status").want(0, ` leader +1 .* \w+$`, " follower +0/3 .*differs from the leader's")
}

func TestTheTokenComesFromTheEnvironment(t *testing.T) {
	const token = "0123456789abcdef0123456789abcdef"
	s := serve(t, "tokens: [{token: "+token+", role: viewer}]")
	s.weir("status").want(1, `\Aweir: .* needs a token; set WEIR_TOKEN .*\n\z`)
	t.Setenv("WEIR_TOKEN", "wrong")
	s.weir("submit", "echo").want(1, `\Aweir: .* refused the token; set WEIR_TOKEN .*\n\z`)
	t.Setenv("WEIR_TOKEN", token)
	s.weir("tasks").want(0, "No tasks match")
	s.weir("lanes", "pause", "default").want(1)
	address := strings.TrimPrefix(s.url, "http://")
	weir(t, "lanes", "-c", file(t, "weir.yaml", "listen: "+address)).want(0, "^default +ok")
}
