package source

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
)

// startPgBouncer pools by transaction, and gives all its clients of a database one connection.
func startPgBouncer(t *testing.T) (urlOf func(database string) string) {
	server := testserver.New(t, testserver.Spec{
		Program: "pgbouncer", Ready: "process up", Unprivileged: true,
		Args: func(s *testserver.Server) ([]string, error) {
			ini := fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=%d user=app\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\n"+
				"unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n", pg.Port(), s.Port())
			return []string{"pgbouncer.ini"}, os.WriteFile(filepath.Join(s.Dir(), "pgbouncer.ini"), []byte(ini), 0o644)
		},
	})
	return func(database string) string {
		return "postgres://app@" + server.Addr() + "/" + database + "?sslmode=disable"
	}
}

func TestTenantsNeverSeeEachOthersRows(t *testing.T) {
	must(t, execute(pg.URL(), `
		create table orders as values ('a', 'of a'), ('b', 'of b');
		create table guarded as table orders;
		alter table guarded enable row level security;
		create policy own on guarded using (column1 = current_setting('app.tenant', true));
		create schema "A, public"; create table "A, public".orders as values ('a', 'of a');
		create schema b; create table b.orders as values ('b', 'of b');
		create schema bare;
		grant usage on schema "A, public", b, bare to app;
		grant select on all tables in schema public, "A, public", b to app`))
	for database, tenant := range map[string]string{"one": "a", "two": "b"} {
		must(t, execute(pg.URLFor("postgres", database), "create table orders as select 'of "+tenant+"' as column2; grant select on orders to app"))
	}
	t.Cleanup(func() {
		must(t, execute(pg.URL(), `drop table orders, guarded; drop schema "A, public", b, bare cascade`))
		must(t, execute(pg.URLFor("postgres", "one"), "drop table orders"))
		must(t, execute(pg.URLFor("postgres", "two"), "drop table orders"))
	})

	for route, urlOf := range map[string]func(string) string{
		"direct":    func(database string) string { return pg.URLFor("app", database) },
		"pgbouncer": startPgBouncer(t),
	} {
		for layout, c := range map[string]struct {
			sql, rowSecurity string
			a, b             Tenant
			stranger         string // the error of a tenant that is not listed
		}{
			"filter":       {sql: "select column2 from orders where column1 = @tenant"},
			"row security": {sql: "select column2 from guarded", rowSecurity: "app.tenant"},
			"schema":       {sql: "select column2 from orders", a: Tenant{Schema: "A, public"}, b: Tenant{Schema: "b"}, stranger: "every tenant's rows"},
			"source":       {sql: "select column2 from orders", a: Tenant{Source: urlOf("one")}, b: Tenant{Source: urlOf("two")}, stranger: "every tenant's rows"},
		} {
			t.Run(route+"/"+layout, func(t *testing.T) {
				c.a.Name, c.b.Name = "a", "b"
				s := script(t, newSet(t, urlOf("postgres"), 1, c.a, c.b), c.sql)
				s.RowSecurity = c.rowSecurity
				for range 2 {
					wantRows(t, s, inputFor(c.a), "of a")
					wantRows(t, s, inputFor(c.b), "of b")
				}
				must(t, s.Check(t.Context(), "a"))
				if stranger := inputFor(Tenant{Name: "' or true --"}); c.stranger == "" {
					wantRows(t, s, stranger, "")
					wantError(t, s, Input{}, task.ClassPermanent, "has no tenant")
				} else {
					wantError(t, s, stranger, task.ClassPermanent, c.stranger)
				}
			})
		}
		t.Run(route+"/a write leaves nothing in the session", func(t *testing.T) {
			set := newSet(t, urlOf("postgres"), 1)
			write := script(t, set, "create temp table orders as select 'left over' as column2; set search_path = b; select set_config('app.tenant', 'a', false), pg_advisory_lock(1), pg_backend_pid()")
			write.Write = true
			pid, err := run(t.Context(), write, Input{})
			must(t, err)
			read := script(t, set, "select count(*), current_setting('app.tenant'), (select count(*) from pg_locks where locktype = 'advisory'), pg_backend_pid() from orders")
			wantRows(t, read, Input{}, "2,,0,"+pid[len("a,,"):])
			_, err = set.Load("main")(t.Context())
			must(t, err)
		})
	}

	t.Run("a schema has no fallback", func(t *testing.T) {
		s := script(t, newSet(t, appURL(), 1), "select * from orders")
		wantError(t, s, inputFor(Tenant{Name: "c", Schema: "gone"}), task.ClassPermanent, `schema "gone" does not exist`)
		wantError(t, s, inputFor(Tenant{Name: "c", Schema: "bare"}), task.ClassPermanent, `"orders" does not exist`)
	})
	t.Run("row security that binds nobody is refused", func(t *testing.T) {
		s := script(t, newSet(t, pg.URL(), 1), "select * from guarded")
		s.RowSecurity = "app.tenant"
		wantError(t, s, inputFor(Tenant{Name: "a"}), task.ClassPermanent, "bypasses the policies of guarded")
	})
}

func TestSQLThatNothingConfinesIsRefused(t *testing.T) {
	other, shop := pg.URLFor("app", "one"), "postgres://app@db.example/shop"
	local := strings.Replace(other, "127.0.0.1", "LocalHost", 1)
	file, link := newSQLite(t, "create table t(x)"), filepath.Join(t.TempDir(), "link.db")
	must(t, os.Symlink(strings.TrimPrefix(file, "sqlite:"), link))
	for name, c := range map[string]struct {
		sql           string
		a, b          Tenant
		shared, write bool
		allowed       bool
	}{
		"no filter":                 {sql: "select 1"},
		"marked shared":             {sql: "select 1", shared: true, allowed: true},
		"@tenant in a comment":      {sql: "select '@tenant', @tenant_name -- @tenant"},
		"one sheet of two":          {sql: "select @tenant; select 1"},
		"one step of a script":      {sql: "delete from totals; insert into totals values (@tenant)", write: true},
		"a lock before the work":    {sql: "set local work_mem = '1GB'; lock t; select @tenant", write: true, allowed: true},
		"the same schema":           {sql: "select 1", a: Tenant{Schema: "s"}, b: Tenant{Schema: "s"}},
		"the same source":           {sql: "select 1", a: Tenant{Source: other}, b: Tenant{Source: other + "&connect_timeout=3"}},
		"the job's source by name":  {sql: "select 1", a: Tenant{Source: "main"}},
		"one schema in two sources": {sql: "select 1", a: Tenant{Schema: "s", Source: other}, b: Tenant{Schema: "s"}, allowed: true},
		"public beside no schema":   {sql: "select 1", a: Tenant{Schema: "public"}},
		"no schema beside public":   {sql: "select 1", a: Tenant{Source: other}, b: Tenant{Source: other, Schema: "public"}},
		"public beside a schema":    {sql: "select 1", a: Tenant{Schema: "public"}, b: Tenant{Schema: "s"}, allowed: true},
		"a schema beside none":      {sql: "select 1", a: Tenant{Schema: "s"}, allowed: true},
		"the URL's search path":     {sql: "select 1", a: Tenant{Source: other, Schema: "s"}, b: Tenant{Source: other + "&search_path=s,public"}},
		"a search path in options":  {sql: "select 1", a: Tenant{Source: other, Schema: "s"}, b: Tenant{Source: other + "&options=-c%20search_path%3Ds"}},
		"a search path each":        {sql: "select 1", a: Tenant{Source: other + "&search_path=r,public"}, b: Tenant{Source: other + "&search_path=s,public"}, allowed: true},
		"two names of this machine": {sql: "select 1", a: Tenant{Schema: "s", Source: other}, b: Tenant{Schema: "s", Source: local}},
		"two spellings of a URL":    {sql: "select 1", a: Tenant{Source: "postgres://app@DB.example.:5432?statement_timeout=9"}, b: Tenant{Source: "postgres://app@db.example/app"}},
		"two servers":               {sql: "select 1", a: Tenant{Source: shop}, b: Tenant{Source: strings.Replace(shop, "db.", "db2.", 1)}, allowed: true},
		"a setting each":            {sql: "select 1", a: Tenant{Source: shop + "?app.id=a"}, b: Tenant{Source: shop + "?app.id=b"}, allowed: true},
		"a link to the same file":   {sql: "select 1", a: Tenant{Source: file}, b: Tenant{Source: "sqlite:" + link}},
		"an unknown source":         {sql: "select @tenant", a: Tenant{Source: "mian"}},
	} {
		c.a.Name, c.b.Name = "a", "b"
		s := script(t, newSet(t, appURL(), 1, c.a, c.b), c.sql)
		s.Shared, s.Write = c.shared, c.write
		if err := s.CheckTenant("a"); (err == nil) != c.allowed {
			t.Errorf("%s: got %v; want allowed = %v", name, err, c.allowed)
		}
	}
}

func TestBinding(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	must(t, err)
	acme := Tenant{Name: "acme", Params: map[string]string{"plan": "basic", "blank": ""}}
	in := inputFor(acme)
	in.Zone, in.Slot = berlin, time.Date(2027, 1, 25, 16, 0, 0, 0, time.UTC)
	in.Period = task.Period{Start: in.Slot.AddDate(0, 0, -1), End: in.Slot}
	in.Payload = json.RawMessage(`{"tenant": "globex", "plan": "gold", "region": "eu", "period_start": "2000-01-01", "first_day": "2000-01-01", "steps": {"a": {"n": 0}},
		"month": "May", "id": 9007199254740993, "none": null, "empty": "", "deep": {"on": true}, "ids": ["a\"b", "c,d", null],
		"nothing": [], "no_ids": [], "words": ["a"]}`)
	in.Predecessors = func(context.Context) ([]task.Task, error) {
		return []task.Task{
			{Step: "load-all", Tenant: "acme", Result: json.RawMessage(`{"row": {"n": 7}}`)},
			{Step: "a", Tenant: "globex", Result: json.RawMessage(`{"n": 1}`)},
		}, nil
	}
	globex := Tenant{Name: "globex", Params: map[string]string{"region": "us"}}
	postgres, sqlite := newSet(t, appURL(), 1, acme, globex), newSet(t, newSQLite(t, "create table t(x)"), 1, acme, globex)

	for _, set := range []*Set{postgres, sqlite} {
		wantRows(t, script(t, set, "select @tenant, @plan, @first_day, @month, @id, @steps.load_all.row.n"), in, "acme,basic,2027-01-24,May,9007199254740993,7")
		wantRows(t, script(t, set, "select @tenant, coalesce(@none, 'null'), coalesce(@empty, 'null'), coalesce(@blank, 'null') where @deep.on"), in, "acme,null,,")
		wantError(t, script(t, set, "select @tenant, @region"), in, task.ClassPermanent, "@region: this is a param of other tenants")
		wantError(t, script(t, set, "select @tenant, @typo"), in, task.ClassPermanent, "@typo: neither")
		wantError(t, script(t, set, "select @tenant, @steps.a.n"), in, task.ClassPermanent, "no step")
		wantError(t, script(t, set, "select @tenant, @period_start"), inputFor(acme), task.ClassPermanent, "no schedule made it")
	}
	wantRows(t, script(t, postgres, "select @tenant, @period_start, @period_end - interval '1h', (@ids::text[])[1], cardinality(@ids)"), in,
		`acme,2027-01-24 17:00:00+01,2027-01-25 16:00:00+01,a"b,3`)
	wantRows(t, script(t, postgres, "select @tenant, @ids::jsonb ->> 1, jsonb_typeof(@nothing), 1 = any(@no_ids), @words::text"), in, `acme,c,d,array,false,["a"]`)
	wantError(t, script(t, postgres, "select @tenant, relnam from pg_class"), in, task.ClassPermanent, `meant to reference the column "pg_class.relname"`)
	wantRows(t, script(t, postgres, "select current_setting('application_name') where @tenant <> ''"), in, "weir "+in.Task.String())
	wantRows(t, script(t, sqlite, "select count(*) from json_each(@ids) where @tenant <> ''"), in, "3")
}
