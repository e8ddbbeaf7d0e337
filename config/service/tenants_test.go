package service_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/notifytest"
	"github.com/weir/weir/dispatcher/task"
)

const (
	accounts = `
create table accounts (id text, timezone text, times text[]);
insert into accounts values ('007', 'UTC', '{9:00,"5:00 PM"}'), ('acme', 'UTC', null);`
	fromAccounts = `
sources: {main: {url: "%s"}}
tenants_from: {source: main, refresh: 50ms, query: 'select id, timezone, times as "evening.at" from accounts'}
jobs: {tick: {}}
schedules:
  evening: {job: tick, tenants: all, at: "17:00"}
`
)

func TestRefreshFollowsTheTableAndOutlastsItsFaults(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, accounts)
	s := start(t, newFile(t, fromAccounts, db.url), quiet(t))
	if at := s.Dispatcher().Settings().Tenants[0].Schedules["evening"].At; strings.Join(at, "|") != "9:00|5:00 PM" {
		t.Errorf("007 runs at %q", at)
	}

	db.exec("update accounts set timezone = case id when '007' then 'Mars/Base' else 'Asia/Tokyo' end")
	s.awaitZones("007=UTC acme=Asia/Tokyo")
	s.await("the bad row alerts", func() bool { return s.firing("tenants/rows") })

	for _, step := range [][2]string{{"delete from accounts", "now empty"}, {"alter table accounts rename to gone", "does not exist"}} {
		db.exec(step[0])
		s.await("the refresh says "+step[1], func() bool { return strings.Contains(s.ConfigStatus().TenantsError, step[1]) })
		s.awaitZones("007=UTC acme=Asia/Tokyo")
	}
	must(t, s.Reload(t.Context())) // a reload does not need the database

	db.exec("alter table gone rename to accounts; insert into accounts values ('new', 'UTC')")
	s.awaitZones("new=UTC")
	s.await("the status is clean", func() bool { return s.ConfigStatus().TenantsError == "" && s.ConfigStatus().BadRows == nil })
}

func TestRestartWithoutTheTableRunsOnTheSavedList(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, accounts)
	path := newFile(t, fromAccounts, db.url)
	start(t, path, quiet(t)).stop()
	for _, fault := range []string{"update accounts set timezone = 'Mars/Base' where id = '007'", "delete from accounts", "drop table accounts"} {
		db.exec(fault)
		s := start(t, path, quiet(t))
		s.await("the fault shows", func() bool { return s.ConfigStatus().TenantsError != "" || s.ConfigStatus().BadRows != nil })
		if got := s.zones(); got != "007=UTC acme=UTC" {
			t.Errorf("after %q the tenants are %q", fault, got)
		}
		s.stop()
	}
}

func TestFailedFirstLoadHoldsWorkBackAndLosesNoSlot(t *testing.T) {
	t.Parallel()
	db, chat := newDatabase(t, accounts), notifytest.NewChat(notify.Slack)
	path := newFile(t, fromAccounts+"  often: {job: tick, tenants: [acme], every: 1s, catch_up: all}\nchannels: {oncall: {type: slack, url: '%s'}}",
		db.url, chat.Serve(t).URL.Reveal())
	o := quiet(t)
	o.Register = func(d *dispatcher.Dispatcher) error {
		dispatcher.Register(d, "tick", func(context.Context, *dispatcher.Run[struct{}]) error { return nil }, dispatcher.JobOptions{})
		return nil
	}
	often := task.Filter{Schedule: "often"}
	s := start(t, path, o)
	s.await("a slot has fired", func() bool { return len(s.tasks(often)) > 0 })
	s.stop()

	must(t, os.Remove(filepath.Join(filepath.Dir(path), "weir-data", "tenants.json")))
	db.exec("alter table accounts rename to gone")
	s, missed := launch(t, build(t, path, o)), time.Now().Add(2*time.Second)
	if got := chat.Await(t, 1)[0].Text; !strings.Contains(got, "nothing runs until the tenant list") {
		t.Errorf("the alert is %q", got)
	}
	s.await("slots have passed", func() bool { return time.Now().After(missed) })
	if s.Dispatcher().Health().Ready {
		t.Error("it is ready with no tenants")
	}

	db.exec("alter table gone rename to accounts")
	s.await("it has caught up", func() bool { return s.Dispatcher().Health().Ready && s.tasks(often)[0].Slot.After(missed) })
	fired := s.tasks(often)
	if span := fired[0].Slot.Sub(fired[len(fired)-1].Slot); span != time.Duration(len(fired)-1)*time.Second {
		t.Errorf("%d tasks cover %s", len(fired), span)
	}
}
