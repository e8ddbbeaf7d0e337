package service_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/notifytest"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/report"
)

func TestSubmittedReportCoversAKnownPeriodOrFails(t *testing.T) {
	t.Parallel()
	db, hook := newDatabase(t, orders), notifytest.NewChat(notify.Webhook)
	chat := hook.Serve(t)
	s := start(t, newFile(t, `
timezone: UTC
sources: {main: {url: "%s"}}
channels: {hook: {type: webhook, url: "%s", secret: "%s"}}
tenants: {acme: {timezone: Asia/Tokyo, schedules: {yearly: {cron: "30 18 1 1 *"}}}}
jobs:
  orders: &report
    type: report
    source: main
    query: select extract(epoch from @period_start)::int as a, extract(epoch from @period_end)::int as b where @tenant <> ''
  monthly: {<<: *report, period: previous_month, deliver: [{channel: hook, subject: "From {period_start}"}]}
  twice: *report
  never: *report
  plain: {type: report, source: main, query: select @tenant::text}
schedules:
  yearly: {job: orders, tenants: all, cron: "0 17 1 1 *"}
  one: {job: twice, tenants: all, cron: "0 17 1 1 *"}
  other: {job: twice, tenants: all, cron: "0 17 1 1 *", period: previous_day}
  plain: {job: plain, tenants: all, cron: "0 17 1 1 *"}
`, db.url, chat.URL.Reveal(), chat.Secret.Reveal()), quiet(t))
	submit := func(job, tenant string) (ended task.Task, result report.Result) {
		submitted, err := s.Dispatcher().Submit(t.Context(), task.Request{Job: job, Tenant: tenant,
			Payload: json.RawMessage(`{"period_start": "2001-01-01T00:00:00Z"}`)})
		must(t, err)
		ended, err = s.Dispatcher().Wait(t.Context(), submitted.ID)
		must(t, err)
		_ = json.Unmarshal(ended.Result, &result) // a failure has none
		return ended, result
	}
	covers := func(ended task.Task, got report.Result, start, end time.Time) {
		t.Helper()
		if want := fmt.Sprintf("a,b %d,%d", start.Unix(), end.Unix()); s.output(ended.ID) != want || !got.Covers.PeriodStart.Equal(start) || !got.Covers.PeriodEnd.Equal(end) {
			t.Errorf("%s for %s has %q and says %+v; want %s to %s", ended.Job, ended.Tenant, s.output(ended.ID), got.Covers, start, end)
		}
	}
	tokyo := time.FixedZone("", 9*3600)

	for tenant, slot := range map[string]time.Time{"acme": time.Date(2000, 1, 1, 18, 30, 0, 0, tokyo), "unlisted": time.Date(2000, 1, 1, 17, 0, 0, 0, time.UTC)} {
		ended, result := submit("orders", tenant)
		for slot.AddDate(1, 0, 0).Before(ended.CreatedAt) {
			slot = slot.AddDate(1, 0, 0)
		}
		covers(ended, result, slot.AddDate(-1, 0, 0), slot)
	}

	ended, result := submit("monthly", "acme")
	year, month, _ := ended.CreatedAt.In(tokyo).Date()
	first := time.Date(year, month-1, 1, 0, 0, 0, 0, tokyo)
	covers(ended, result, first, first.AddDate(0, 1, 0))
	if got, want := hook.Await(t, 1)[0].Subject, "From "+first.Format(time.RFC3339); got != want {
		t.Errorf("the delivery says %q, want %q", got, want)
	}

	for job, want := range map[string]string{"twice": "schedules one and other differ", "never": `give the job a "period"`} {
		if ended, _ := submit(job, "acme"); ended.State != task.Failed || !strings.Contains(ended.Error, want) {
			t.Errorf("%s is %s with %q, want a failure with %q", job, ended.State, ended.Error, want)
		}
	}
	if ended, result := submit("plain", "acme"); ended.State != task.Succeeded || result.Covers != (report.Span{}) {
		t.Errorf("a report that asks for no period is %s with %+v", ended.State, result)
	}
}
