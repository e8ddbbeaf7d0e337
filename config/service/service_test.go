package service_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/notifytest"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

const orders = `
create table orders (tenant text, total numeric, placed_at timestamptz);
insert into orders values ('acme', 10.50, '2020-03-02 12:00Z'), ('acme', 2, '2020-03-03 12:00Z'), ('007', 7, '2020-03-02 12:00Z');`

func TestEachTenantGetsItsOwnReportOnSchedule(t *testing.T) {
	t.Parallel()
	db, redis, mail := newDatabase(t, orders), testserver.NewRedis(t), notifytest.NewMail(t)
	smtp := mail.Options()
	path := newFile(t, `
store: %s
sources: {main: {url: "%s"}}
channels:
  mail: {type: mail, host: 127.0.0.1, port: %d, tls: none, from: weir@example.com, username: "%s", password: "%s"}
jobs:
  orders:
    type: report
    source: main
    query: select sum(total) as total from orders where tenant = @tenant
    deliver: [{channel: mail, to: "{recipients}"}]
tenants_from: {csv: tenants.csv}
schedules:
  often: {job: orders, tenants: all, every: 1s}
`, redis.URL(), db.url, smtp.Port, smtp.Username, smtp.Password.Reveal())
	write(t, filepath.Join(filepath.Dir(path), "tenants.csv"), "tenant;recipients\nacme;a@acme.example\n007;b@mi6.example\n")
	s := start(t, path, quiet(t))

	for tenant, want := range map[string]string{"acme": "total 12.50", "007": "total 7"} {
		filter := task.Filter{Job: "orders", Tenants: []string{tenant}}
		s.await("a slot has fired", func() bool { return len(s.tasks(filter)) > 0 })
		if got := s.output(s.tasks(filter)[0].ID); got != want {
			t.Errorf("%s got %q, want %q", tenant, got, want)
		}
	}
	for _, address := range []string{"a@acme.example", "b@mi6.example"} {
		s.await(address+" has mail", func() bool {
			return slices.ContainsFunc(mail.Received(), func(r notifytest.Received) bool { return slices.Equal(r.To, []string{address}) })
		})
	}
}

func TestOutboxRowRunsAWorkflow(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, orders)
	s := start(t, newFile(t, `
sources: {main: {url: "%s"}}
outbox: {source: main}
jobs:
  double: {type: sql, source: main, query: update orders set total = total * 2 where tenant = @tenant}
  total: {type: report, source: main, query: select sum(total) as total from orders where tenant = @tenant}
  close:
    type: workflow
    steps: [{job: total, after: double}, {job: double}]
`, db.url), quiet(t))
	s.await("the relay has made its table", func() bool {
		_, err := db.Exec(t.Context(), `insert into weir_outbox (request) values ('{"job": "close", "tenant": "007"}'); notify weir_outbox`)
		return err == nil
	})
	filter := task.Filter{Job: "total"}
	s.await("the steps are there", func() bool { return len(s.tasks(filter)) > 0 })
	if got := s.output(s.tasks(filter)[0].ID); got != "total 14" {
		t.Errorf("got %q", got)
	}
}

func TestRefusedOutboxRowAlertsUntilItIsGone(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, orders)
	s := start(t, newFile(t, `{sources: {main: {url: "%s"}}, outbox: {source: main}}`, db.url), quiet(t))
	afterANotification := func(firing bool) func() bool {
		return func() bool {
			db.exec("notify weir_outbox")
			return s.firing("outbox") == firing
		}
	}
	s.await("the relay has made its table", func() bool {
		_, err := db.Exec(t.Context(), `insert into weir_outbox (request) values ('{"job": "misspelt"}')`)
		return err == nil
	})
	s.await("the alert fires", afterANotification(true))
	db.exec("delete from weir_outbox")
	s.await("the alert ends", afterANotification(false))
}

func TestScheduleThatLeavesTheFileStopsAndOneFromGoGoesOn(t *testing.T) {
	t.Parallel()
	o := quiet(t)
	o.Register = func(d *dispatcher.Dispatcher) error {
		dispatcher.Register(d, "tick", func(context.Context, *dispatcher.Run[struct{}]) error { return nil }, dispatcher.JobOptions{})
		return nil
	}
	o.Amend = func(s *dispatcher.Settings) {
		s.Schedules = append(s.Schedules, schedule.Schedule{Name: "y", Job: "tick", Every: time.Second})
	}
	path := newFile(t, "jobs: {tick: {}}\nschedules: {x: {job: tick, every: 1s}}")
	x, y := task.Filter{Schedule: "x"}, task.Filter{Schedule: "y", States: []task.State{task.Succeeded}}
	s := start(t, path, o)
	s.await("both have fired", func() bool { return len(s.tasks(x)) > 0 && len(s.tasks(y)) > 0 })
	s.stop()

	write(t, path, "timezone: UTC")
	x.Since, y.Since = time.Now(), time.Now()
	s = start(t, path, o)
	must(t, s.Reload(t.Context()))
	s.await("y has fired twice more", func() bool { return len(s.tasks(y)) > 1 })
	if fired := s.tasks(x); len(fired) > 0 {
		t.Errorf("x still fires: %+v", fired)
	}
}

func TestPartThatFailsStopsTheService(t *testing.T) {
	t.Parallel()
	s := build(t, newFile(t, "timezone: UTC"), quiet(t))
	portInUse := errors.New("port in use")
	var roleAtEnd task.Role
	s.Go(func(context.Context) error { return portInUse })
	s.Go(func(ctx context.Context) error {
		<-ctx.Done()
		roleAtEnd = s.Dispatcher().Health().Role
		return ctx.Err()
	})
	if err := s.Run(t.Context()); !errors.Is(err, portInUse) || errors.Is(err, context.Canceled) {
		t.Errorf("Run returned %v", err)
	}
	if roleAtEnd != task.Stopped {
		t.Errorf("a part was ended while the dispatcher was %s", roleAtEnd)
	}
}

func TestCalendarThatRunsOutAlertsUntilItIsExtended(t *testing.T) {
	t.Parallel()
	path := newFile(t, "calendars: {cn: {csv: cn.csv}}")
	csv := filepath.Join(filepath.Dir(path), "cn.csv")
	write(t, csv, "2020-05-01,holiday")
	s := start(t, path, quiet(t))
	s.await("it fires", func() bool { return s.firing("calendar/cn") })
	write(t, csv, "2099-05-01,holiday")
	s.await("the file is reloaded", func() bool { return len(s.ConfigStatus().Warnings) == 0 })
	s.await("it is over", func() bool { return !s.firing("calendar/cn") })
}

func TestBadReloadKeepsTheOldConfigAndAGoodOneApplies(t *testing.T) {
	t.Parallel()
	chat := notifytest.NewChat(notify.Slack)
	channels := "channels: {oncall: {type: slack, url: '" + chat.Serve(t).URL.Reveal() + "'}}\n"
	path := newFile(t, "%slanes: {default: {capacity: 2}}", channels)
	s := start(t, path, quiet(t))

	for text, want := range map[string]string{
		"": "the file is empty",
		channels + "lanes: {default: {capacity: 3}}\njobz: {}":             `did you mean "jobs"`,
		channels + "lanes: {default: {capacity: 3}}\nlisten: localhost:17": "needs a restart",
	} {
		write(t, path, text)
		s.await("the reload says "+want, func() bool { return strings.Contains(s.ConfigStatus().Error, want) })
		if s.ConfigStatus().OK || s.capacity() != 2 {
			t.Fatalf("after %q: capacity %d, status %+v", text, s.capacity(), s.ConfigStatus())
		}
	}
	if got := chat.Await(t, 1)[0].Text; !strings.Contains(got, "the old one is still in force") {
		t.Errorf("the alert is %q", got)
	}

	write(t, path+".new", channels+"lanes: {default: {capacity: 5}}")
	must(t, os.Rename(path+".new", path))
	s.await("the renamed file applies", func() bool { return s.capacity() == 5 && s.ConfigStatus().OK })
}

func TestSwappedSymlinkReloadsTheFileAndItsCSV(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// As Kubernetes mounts a ConfigMap: each file links into ..data, and only that link is replaced.
	publish := func(version, zone string) {
		write(t, filepath.Join(dir, version, "weir.yaml"), "tenants_from: {csv: t.csv}\nlanes: {default: {capacity: "+version+"}}")
		write(t, filepath.Join(dir, version, "t.csv"), "id,timezone\nacme,"+zone)
		must(t, os.Symlink(version, filepath.Join(dir, "..tmp")))
		must(t, os.Rename(filepath.Join(dir, "..tmp"), filepath.Join(dir, "..data")))
	}
	publish("1", "UTC")
	for _, name := range []string{"weir.yaml", "t.csv"} {
		must(t, os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)))
	}
	s := start(t, filepath.Join(dir, "weir.yaml"), quiet(t))
	for version, zone := range []string{2: "Asia/Tokyo", 3: "Europe/Berlin"} {
		if zone != "" {
			publish(string(rune('0'+version)), zone)
			s.awaitZones("acme=" + zone)
			s.await("the lane has its new size", func() bool { return s.capacity() == version })
		}
	}
}

func TestMissingCSVIsPickedUpWhenItArrives(t *testing.T) {
	t.Parallel()
	path := newFile(t, "timezone: UTC")
	s := start(t, path, quiet(t))
	write(t, path, "tenants_from: {csv: t.csv}")
	s.await("the reload fails", func() bool { return !s.ConfigStatus().OK })
	write(t, filepath.Join(filepath.Dir(path), "t.csv"), "id,timezone\nacme,UTC")
	s.awaitZones("acme=UTC")
}

func TestReplicaTakesItsLimitsFromTheFile(t *testing.T) {
	t.Parallel()
	redis := testserver.NewRedis(t)
	follower := launch(t, build(t, newFile(t, "store: %s\nreplica: {never_lead: true, max_running: 3}", redis.URL()), quiet(t)))
	leader := start(t, newFile(t, "store: %s", redis.URL()), quiet(t))
	leader.await("it knows the follower, its limit and its other file", func() bool {
		stats, err := leader.Dispatcher().Stats(t.Context())
		return err == nil && slices.ContainsFunc(stats.Replicas, func(r task.Replica) bool {
			return !r.Leader && r.MaxRunning == 3 && r.Config == follower.Config().Version && r.Config != leader.Config().Version
		})
	})
}
