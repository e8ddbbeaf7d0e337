package deliver_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/notifytest"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/deliver"
	"github.com/weir/weir/jobs/files"
	"github.com/weir/weir/jobs/report"
)

const content = "day,total\n1,2\n"

type channels = map[string]notify.Options

// rig runs a job "orders", which stands for a report: its payload may ask it to fail or to be empty.
type rig struct {
	*testing.T
	d       *dispatcher.Dispatcher
	dir     string
	store   *files.Store
	queries atomic.Int32
}

func start(t *testing.T, c channels, job deliver.Job, s deliver.Settings, publicURL, recipients string) *rig {
	r := &rig{T: t, dir: t.TempDir()}
	var err error
	r.store, err = files.New(files.Options{Dir: r.dir + "/files"})
	r.must(err)
	t.Cleanup(func() { r.store.Close() })
	settings := dispatcher.Settings{
		Handlers: map[string]dispatcher.Handler{"orders": r.report},
		Tenants:  []dispatcher.TenantOptions{{Name: "acme", Timezone: "Asia/Tokyo", Params: map[string]string{"recipients": recipients}}},
	}
	r.must(deliver.Install(&settings, deliver.Options{Settings: s, Jobs: map[string]deliver.Job{"orders": job},
		Channels: c, Files: r.store, Links: deliver.NewLinks(publicURL, r.dir, r.store)}))
	r.d = dispatchertest.Start(t, dispatcher.Options{Settings: settings, Logger: slog.New(slog.DiscardHandler)})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) report(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
	r.queries.Add(1)
	switch string(run.Payload) {
	case `"fail"`:
		return task.Permanent(errors.New("db7.internal: relation ledger does not exist"))
	case `"empty"`:
		return run.SetResult(report.Result{Skipped: true})
	}
	draft, err := r.store.Create()
	if err != nil {
		return err
	}
	defer draft.Discard()
	ref := files.Ref{Tenant: run.Tenant, Job: run.Job, Task: run.ID, Name: "订单 #1.csv"}
	_, err = io.WriteString(draft, content)
	return errors.Join(err, draft.Publish(ctx, ref),
		run.SetResult(report.Result{File: ref.Key(), Name: ref.Name, ContentType: "text/csv", Rows: 1, Bytes: int64(len(content))}))
}

// run submits a report, and returns its sending tasks once they and the follow-up have ended.
func (r *rig) run(payload string) []task.Task {
	r.Helper()
	submitted, err := r.d.Submit(r.Context(), task.Request{Job: "orders", Tenant: "acme", Payload: json.RawMessage(payload)})
	r.must(err)
	r.wait(submitted.ID)
	all := r.list(task.Filter{Lane: deliver.Lane})
	followUp := all[slices.IndexFunc(all, func(t task.Task) bool { return slices.Contains(t.After, submitted.ID) })]
	if ended := r.wait(followUp.ID); ended.State != task.Succeeded {
		r.Fatalf("the follow-up is %v: %s", ended.State, ended.Error)
	}
	return r.list(task.Filter{Parent: followUp.ID})
}

func (r *rig) list(filter task.Filter) []task.Task {
	page, err := r.d.List(r.Context(), task.Query{Filter: filter, Bodies: true})
	r.must(err)
	return page.Tasks
}

func (r *rig) wait(id task.ID) task.Task {
	r.Helper()
	ended, err := r.d.Wait(r.Context(), id)
	r.must(err)
	return ended
}

func recipientsOf(received []notifytest.Received) string {
	var all []string
	for _, message := range received {
		all = append(all, strings.Join(message.To, "+"))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

var byMail = deliver.Job{Deliver: []deliver.Target{{Channel: "mail", To: "{recipients}", Subject: "Orders of {tenant}: {rows}"}}}

func TestEachRecipientGetsOneMailWithTheFile(t *testing.T) {
	for _, list := range []string{
		"a@x.example, b@x.example,", "a@x.example；b@x.example\nA@X.example", `["a@x.example", "b@x.example"]`,
		`{a@x.example,"\"Bee, B\" <b@x.example>"}`, `"Ay, A" <a@x.example>; b@x.example`,
	} {
		mail := notifytest.NewMail(t)
		start(t, channels{"mail": mail.Options()}, byMail, deliver.Settings{}, "", list).run("0")
		if got := recipientsOf(mail.Received()); got != "a@x.example b@x.example" {
			t.Fatalf("%s reached %q", list, got)
		}
		if m := mail.Received()[0]; string(m.File) != content || m.Subject != "Orders of acme: 1" {
			t.Errorf("got %+v", m)
		}
	}
}

func TestScheduledReportIsDescribedInItsTenantsZone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hook := notifytest.NewChat(notify.Webhook)
		job := deliver.Job{Deliver: []deliver.Target{{Channel: "hook", Subject: "Until {period_end}"}}}
		r := start(t, channels{"hook": hook.Options()}, job, deliver.Settings{}, "", "")
		settings := r.d.Settings()
		settings.Schedules = []schedule.Schedule{{Name: "evening", Job: "orders", AllTenants: true, Timezone: "Europe/Berlin", At: []string{"17:00"}}}
		r.must(r.d.Configure(t.Context(), settings))
		time.Sleep(24 * time.Hour)
		if got := hook.Received(); len(got) != 1 || got[0].Subject != "Until 2000-01-02T01:00:00+09:00" || !strings.Contains(got[0].Text, "2000-01-01 01:00 JST to") {
			t.Errorf("got %+v", got)
		}
	})
}

func TestRefusedRecipientIsRetriedAloneWithoutTheQuery(t *testing.T) {
	mail := notifytest.NewMail(t)
	mail.Refuse("b@x.example", 550)
	r := start(t, channels{"mail": mail.Options()}, byMail, deliver.Settings{}, "", "a@x.example, b@x.example")
	r.run("0")
	failed := r.list(task.Filter{States: []task.State{task.Failed}})
	if len(failed) != 1 || !strings.Contains(failed[0].Error, "b@x.example") {
		t.Fatalf("failed: %+v", failed)
	}
	mail.Refuse("b@x.example", 0)
	_, err := r.d.Retry(t.Context(), failed[0].ID, task.RetryOptions{})
	r.must(err)
	r.wait(failed[0].ID)
	if got := recipientsOf(mail.Received()); got != "a@x.example b@x.example" || r.queries.Load() != 1 {
		t.Errorf("%d queries reached %q", r.queries.Load(), got)
	}
}

func TestOutageOfOneChannelRepeatsNothingOnAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hook, slack := notifytest.NewChat(notify.Webhook), notifytest.NewSlackBot()
		hook.Interrupt(notifytest.Reply(500, "down"), notifytest.Reply(429, "", "Retry-After", "120"))
		job := deliver.Job{Deliver: []deliver.Target{{Channel: "hook"}, {Channel: "slack", To: notifytest.SlackChannel}}}
		r := start(t, channels{"hook": hook.Options(), "slack": slack.Options()}, job, deliver.Settings{}, "", "")
		began := time.Now()
		r.run("0")
		for name, got := range map[string][]notifytest.Received{"webhook": hook.Received(), "Slack": slack.Received()} {
			if len(got) != 1 || string(got[0].File) != content {
				t.Fatalf("%s got %+v", name, got)
			}
		}
		if got := hook.Received()[0]; got.Event != "report.ready" || got.Fields["tenant"] != "acme" || got.Time.Sub(began) < 2*time.Minute || r.queries.Load() != 1 {
			t.Errorf("after %d queries the webhook got %+v", r.queries.Load(), got)
		}
	})
}

func TestLargeFileBecomesALinkThatSurvivesARestartAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hook := notifytest.NewChat(notify.Webhook)
		options := hook.Options()
		options.MaxFile = 5
		r := start(t, channels{"hook": options}, deliver.Job{Deliver: []deliver.Target{{Channel: "hook"}}},
			deliver.Settings{LinkExpiry: time.Hour}, "https://weir.example/", "")
		r.run("0")
		link := hook.Received()[0].Links[0].URL
		expect := func(link string, status int) string {
			t.Helper()
			reply := httptest.NewRecorder()
			deliver.NewLinks("", r.dir, r.store).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, link, nil))
			if reply.Code != status {
				t.Errorf("%s gives %d, want %d", link, reply.Code, status)
			}
			return reply.Body.String()
		}
		if got := expect(link, http.StatusOK); got != content {
			t.Errorf("downloaded %q", got)
		}
		expect(strings.Replace(link, "acme", "globex", 1), http.StatusForbidden)
		expect(strings.Replace(link, "expires=", "expires=9", 1), http.StatusForbidden)
		expect(link[:len(link)-1], http.StatusForbidden)
		time.Sleep(time.Hour + time.Second)
		expect(link, http.StatusGone)
	})
}

func TestLinkPromisesNoLongerThanItsFileIsKept(t *testing.T) {
	hook := notifytest.NewChat(notify.Webhook)
	options := hook.Options()
	options.MaxFile = 5
	r := start(t, channels{"hook": options}, deliver.Job{Deliver: []deliver.Target{{Channel: "hook"}}}, deliver.Settings{}, "https://weir.example", "")
	sent := r.run("0")[0]
	stored, err := filepath.Glob(r.dir + "/files/acme/orders/*/*")
	r.must(err)
	resend := func(written time.Time) task.Task {
		r.must(os.Chtimes(stored[0], written, written))
		_, err := r.d.Retry(t.Context(), sent.ID, task.RetryOptions{Force: true})
		r.must(err)
		return r.wait(sent.ID)
	}
	const keep = 30 * 24 * time.Hour
	removal := time.Now().Add(time.Hour).Truncate(time.Second)
	resend(removal.Add(-keep))
	if link := hook.Received()[1].Links[0].URL; !strings.Contains(link, fmt.Sprintf("expires=%d&", removal.Unix())) {
		t.Errorf("the file is kept until %d, and the link is %s", removal.Unix(), link)
	}
	if got := resend(time.Now().Add(-keep)); got.State != task.Failed || !strings.Contains(got.Error, "files.keep") {
		t.Errorf("a link to a file that is due for removal is %v: %s", got.State, got.Error)
	}
}

func TestLargeMailLinksOrSaysWhatALinkNeeds(t *testing.T) {
	mail := notifytest.NewMail(t)
	c, small := channels{"mail": mail.Options()}, deliver.Settings{MaxAttachment: 5}
	if sent := start(t, c, byMail, small, "", "a@x.example").run("0"); !strings.Contains(sent[0].Error, "public_url") {
		t.Errorf("with no public URL: %+v", sent)
	}
	start(t, c, byMail, small, "https://weir.example", "a@x.example").run("0")
	linked := regexp.MustCompile(`(?s)until .* JST.*https://weir.example/download/acme/\S+signature=`)
	if got := mail.Received(); len(got) != 1 || got[0].File != nil || !linked.MatchString(got[0].Text) {
		t.Errorf("got %+v", got)
	}
}

func TestRedirectCatchesEveryChannel(t *testing.T) {
	job := deliver.Job{Deliver: append([]deliver.Target{{Channel: "hook"}}, byMail.Deliver...), Notify: []deliver.Notice{{Channel: "hook"}}}
	for to, want := range map[string]string{"qa@x.example": "qa@x.example qa@x.example qa@x.example, 0", "test": ", 3"} {
		mail, hook, test := notifytest.NewMail(t), notifytest.NewChat(notify.Webhook), notifytest.NewChat(notify.Webhook)
		start(t, channels{"mail": mail.Options(), "hook": hook.Options(), "test": test.Options()}, job, deliver.Settings{RedirectTo: to}, "", "a@x.example").run("0")
		if got := fmt.Sprintf("%s, %d", recipientsOf(mail.Received()), len(test.Received())); got != want || len(hook.Received()) > 0 {
			t.Errorf("redirect to %s: got %q and %d real messages, want %q and none", to, got, len(hook.Received()), want)
		}
	}
}

func TestNoticesTellTheOutcomeAndNoInternals(t *testing.T) {
	hook, mail := notifytest.NewChat(notify.Webhook), notifytest.NewMail(t)
	r := start(t, channels{"hook": hook.Options(), "mail": mail.Options()}, deliver.Job{Deliver: byMail.Deliver, Notify: []deliver.Notice{
		{Channel: "hook"}, {Channel: "mail", To: "{recipients}", On: []string{"Failure"}},
	}}, deliver.Settings{}, "", "a@x.example")
	r.run(`"fail"`)
	r.run(`"empty"`)
	hooks, mails := hook.Received(), mail.Received()
	if len(hooks) != 2 || hooks[0].Event != "task.failed" || hooks[1].Event != "task.succeeded" || len(mails) != 1 || !strings.HasPrefix(mails[0].Subject, "orders failed for acme") {
		t.Errorf("got %+v and %+v", hooks, mails)
	}
	if all := fmt.Sprint(hooks, mails); strings.Contains(all, "db7") || strings.Contains(all, "ledger") {
		t.Errorf("the error leaked: %s", all)
	}
}

func TestReportWithNoRecipientsFailsUntilTheParamIsMended(t *testing.T) {
	mail := notifytest.NewMail(t)
	r := start(t, channels{"mail": mail.Options()}, byMail, deliver.Settings{}, "", " ")
	sent := r.run("0")
	if len(sent) != 1 || !strings.Contains(sent[0].Error, "no recipients in {recipients}") {
		t.Fatalf("got %+v", sent)
	}
	settings := r.d.Settings()
	settings.Tenants = []dispatcher.TenantOptions{{Name: "acme", Params: map[string]string{"recipients": "a@x.example"}}}
	r.must(r.d.Configure(t.Context(), settings))
	_, err := r.d.Retry(t.Context(), sent[0].ID, task.RetryOptions{})
	r.must(err)
	if r.wait(sent[0].ID); recipientsOf(mail.Received()) != "a@x.example" {
		t.Errorf("got %+v", mail.Received())
	}
}

func TestRemovedRecipientGetsNothingThatWasWaiting(t *testing.T) {
	mail := notifytest.NewMail(t)
	mail.Refuse("stranger@y.example", 550)
	r := start(t, channels{"mail": mail.Options()}, byMail, deliver.Settings{}, "", "stranger@y.example")
	sent := r.run("0")[0]
	mail.Refuse("stranger@y.example", 0)
	settings := r.d.Settings()
	settings.Tenants = []dispatcher.TenantOptions{{Name: "acme", Params: map[string]string{"recipients": "Ay <A@x.example>"}}}
	r.must(r.d.Configure(t.Context(), settings))
	retry := func(to string) task.Task {
		payload := strings.Replace(string(sent.Payload), "stranger@y.example", to, 1)
		_, err := r.d.Retry(t.Context(), sent.ID, task.RetryOptions{Payload: json.RawMessage(payload)})
		r.must(err)
		return r.wait(sent.ID)
	}
	if got := retry("stranger@y.example"); !strings.Contains(got.Error, "no longer") || len(mail.Received()) > 0 {
		t.Fatalf("it is %v (%s), and reached %q", got.State, got.Error, recipientsOf(mail.Received()))
	}
	if got := retry("a@x.example"); recipientsOf(mail.Received()) != "a@x.example" {
		t.Errorf("with the new address it is %v: %s", got.State, got.Error)
	}
}

func TestTooManyRecipientsFailOnceAndGetNothing(t *testing.T) {
	var list strings.Builder
	for i := range 1001 {
		fmt.Fprintf(&list, "u%d@x.example,", i)
	}
	mail := notifytest.NewMail(t)
	sent := start(t, channels{"mail": mail.Options()}, byMail, deliver.Settings{}, "", list.String()).run("0")
	if len(sent) != 1 || sent[0].Attempt != 1 || !strings.Contains(sent[0].Error, "more than 1000 recipients") || len(mail.Received()) > 0 {
		t.Errorf("%d tasks sent %d mails; the first says %q", len(sent), len(mail.Received()), sent[0].Error)
	}
}

func TestPayloadCannotNameAnotherTenantsFile(t *testing.T) {
	mail := notifytest.NewMail(t)
	r := start(t, channels{"mail": mail.Options()}, byMail, deliver.Settings{}, "", "a@x.example")
	sent := r.run("0")[0]
	copied, err := r.d.Submit(t.Context(), task.Request{Job: sent.Job, Tenant: "globex", Payload: sent.Payload})
	r.must(err)
	if got := r.wait(copied.ID); !strings.Contains(got.Error, "does not belong") || len(mail.Received()) != 1 {
		t.Errorf("the copy is %v: %s", got.State, got.Error)
	}
}

func TestInstallNamesEveryMistake(t *testing.T) {
	settings := dispatcher.Settings{Jobs: map[string]task.JobOptions{"j": {OnFailure: "other"}, "send.hook": {}}}
	err := deliver.Install(&settings, deliver.Options{
		Settings: deliver.Settings{RedirectTo: "nobody", LinkExpiry: 8 * 24 * time.Hour},
		Channels: channels{"hook": notifytest.NewChat(notify.Webhook).Options(), "mail": notifytest.NewMail(t).Options()},
		Jobs: map[string]deliver.Job{"j": {
			Deliver: []deliver.Target{{Channel: "absent"}, {Channel: "mail"}, {Channel: "hook", To: "x"}, {Channel: "mail", To: "bob", Subject: "{date"}},
			Notify:  []deliver.Notice{{Channel: "hook", On: []string{"failure", "done"}}},
		}},
	})
	for _, want := range []string{"delivery.redirect_to:", "delivery.link_expiry:", "jobs.j.deliver.0.channel:", "deliver.1.to: is needed",
		"deliver.2.to: channel", `deliver.3.to: "bob"`, "deliver.3.subject:", "notify.0.on:", "jobs.j.on_failure:", `"send.hook" is needed`} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("no %q in:\n%v", want, err)
		}
	}
	if len(settings.Jobs) != 2 || settings.Handlers != nil {
		t.Errorf("the settings changed: %+v", settings)
	}
}

func TestAFileOnAnotherReplicaIsRetriedAndSaysWhatToConfigure(t *testing.T) {
	chat := notifytest.NewChat("webhook")
	store, err := files.New(files.Options{Dir: t.TempDir(), Replica: "here"})
	if err != nil {
		t.Fatal(err)
	}
	settings := dispatcher.Settings{Handlers: map[string]dispatcher.Handler{"orders": func(_ context.Context, run *dispatcher.Run[json.RawMessage]) error {
		return run.SetResult(report.Result{File: files.Ref{Job: run.Job, Task: run.ID, Name: "a.csv"}.Key(), Replica: "there"})
	}}}
	r := &rig{T: t}
	r.must(deliver.Install(&settings, deliver.Options{Jobs: map[string]deliver.Job{"orders": {Deliver: []deliver.Target{{Channel: "chat"}}}},
		Channels: channels{"chat": chat.Options()}, Files: store}))
	r.d = dispatchertest.Start(t, dispatcher.Options{Settings: settings, Logger: slog.New(slog.DiscardHandler)})
	changes, err := r.d.Watch(t.Context(), task.Filter{States: []task.State{task.Retrying, task.Failed}})
	r.must(err)
	_, err = r.d.Submit(t.Context(), task.Request{Job: "orders"})
	r.must(err)
	for change, err := range changes {
		r.must(err)
		if change.State != task.Retrying || !strings.Contains(change.Error, "disk of replica there") || !strings.Contains(change.Error, "files.url") {
			t.Errorf("the delivery is %s: %s", change.State, change.Error)
		}
		break
	}
}
