package source

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/dispatcher/task"
)

const policySetup = `
create role owner; create role viewer;
create schema rls authorization owner;
grant usage on schema rls to app; grant all on schema rls to viewer;
set role owner; set search_path = rls;
create table open as values ('a'), ('b');
create table guarded as table open;
create table forced as table open;
create table members as table open;
create view memberships as table members;
alter table guarded enable row level security;
alter table members enable row level security;
alter table forced enable row level security, force row level security;
create policy own on guarded using (column1 = current_setting('app.tenant'));
create policy own on forced using (column1 in (select * from memberships where column1 = current_setting('app.tenant')));
create view owners as table guarded;
create view invokers with (security_invoker = on) as table guarded;
create view over_owners with (security_invoker) as table owners;
create view over_invokers as table invokers;
create view over_forced as table forced;
set app.tenant = 'b';
create materialized view copied as table invokers;
create function rows_of(text) returns setof text language plpgsql as $$ begin return query execute 'table rls.' || $1; end $$;
create function definers() returns setof text language sql security definer as 'table rls.guarded';
grant select on guarded to viewer;
grant all on all tables in schema rls to app;
set role viewer;
create view viewers as table guarded;
grant select on viewers to app`

func TestRowSecurityMustBindWhatTheSQLReads(t *testing.T) {
	must(t, execute(pg.URL(), policySetup))
	t.Cleanup(func() { must(t, execute(pg.URL(), "drop schema rls cascade; drop role owner, viewer")) })
	for route, url := range map[string]string{"direct": appURL(), "pgbouncer": startPgBouncer(t)("postgres")} {
		set := newSet(t, url, 1)
		for _, c := range []struct {
			sql, rows, refusal string
			// onlyRun says that the check cannot know.
			write, onlyRun bool
		}{
			{sql: "table rls.guarded", rows: "a"},
			{sql: "table rls.invokers", rows: "a"},
			{sql: "table rls.over_invokers", rows: "a"},
			{sql: "table rls.over_forced", rows: "a"},
			{sql: "table rls.viewers", rows: "a"},
			{sql: "table rls.guarded; select 1", rows: "a 1"},
			{sql: "select * from rls.guarded natural join rls.open", rows: "a"},
			{sql: "select * from rls.open join rls.rows_of('guarded') r on r = column1", rows: "a,a"},
			{sql: "select * from rls.owners where column1 = @tenant; select rls.rows_of('guarded')", rows: "a a"},
			{sql: "create temp table x as table rls.invokers; table x", write: true, rows: "a"},
			{sql: "select * from rls.owners where column1 = @tenant; select rls.rows_of('guarded')", write: true, rows: "a a"},

			{sql: "table rls.open", refusal: "no table that it reads has a policy: rls.open"},
			{sql: "table rls.guarded; table rls.open", refusal: "statement 2"},
			{sql: "table rls.guarded; delete from rls.open", write: true, refusal: "statement 2"},
			{sql: "table rls.owners", refusal: "view rls.owners reads rls.guarded as owner"},
			{sql: "table rls.over_owners", refusal: "view rls.owners"},
			{sql: "table rls.guarded union table rls.owners", refusal: "view rls.owners"},
			{sql: "table rls.forced union table rls.memberships", refusal: "view rls.memberships"},
			{sql: "table rls.guarded union table rls.copied", refusal: "materialized view rls.copied"},
			{sql: "table rls.guarded; select rls.rows_of('open')", refusal: "has a policy: rls.open", onlyRun: true},
			{sql: "select rls.rows_of('owners')", refusal: "view rls.owners", onlyRun: true},
			{sql: "select rls.definers()", refusal: "function rls.definers", onlyRun: true},
			{sql: "create temp table x as table rls.owners", write: true, refusal: "view rls.owners"},
			{sql: "do $$ begin delete from rls.open; end $$", write: true, refusal: "rls.open", onlyRun: true},
			{sql: "truncate rls.guarded", write: true, refusal: "TRUNCATE"},
		} {
			t.Run(route+"/"+c.sql, func(t *testing.T) {
				s := script(t, set, c.sql)
				s.RowSecurity, s.Write = "app.tenant", c.write
				checked := s.Check(t.Context(), "a")
				if c.refusal == "" {
					must(t, checked)
					wantRows(t, s, Input{Tenant: "a"}, c.rows)
					return
				}
				wantError(t, s, Input{Tenant: "a"}, task.ClassPermanent, c.refusal)
				if !c.onlyRun && !strings.Contains(fmt.Sprint(checked), c.refusal) {
					t.Errorf("the check gives %v, want %q", checked, c.refusal)
				}
			})
		}
		wantRows(t, script(t, set, "select count(*) from rls.open"), Input{}, "2")
	}
}
