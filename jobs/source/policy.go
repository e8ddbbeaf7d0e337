package source

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/dispatcher/task"
)

// The locks of a transaction tell which relations its SQL has used, and rolling
// back to a savepoint releases those taken since. Objects below 16384 are the system's.
const (
	savepoint = `savepoint weir_policy`
	unlock    = `rollback to weir_policy`
	ownLocks  = `from pg_catalog.pg_locks where pid = pg_catalog.pg_backend_pid() and locktype = 'relation' and relation >= 16384`
	heldQuery = `select coalesce(array_agg(relation || mode), '{}') ` + ownLocks
)

// policyQuery judges the locks of one statement. $1 is those held before it, and $2 its words.
// $3 says that it has run. It gives how a policy is bypassed, whether there is one, the tables, and
// whether it names a function. "offset 0" keeps the lookups on the catalog's indexes.
const policyQuery = `
with recursive reads(relation, via, fresh) as (
	select relation, 0::oid, relation || mode <> all($1::text[]) ` + ownLocks + `
		and mode in ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')
	union
	-- via is the view whose owner reads the relation, or the materialized view that has copied it.
	select d.refobjid, case when (select relkind from pg_class where oid = via) = 'm' then via else relation end, fresh
	from reads, lateral (
		select d.refobjid from pg_rewrite w join pg_depend d on d.classid = 'pg_rewrite'::regclass and d.objid = w.oid
		where w.ev_class = relation and w.ev_type = '1' and d.refclassid = 'pg_class'::regclass and d.refobjid <> relation offset 0) d
), tables as (
	select * from reads, lateral (
		select oid::regclass as name, relowner, relrowsecurity, relforcerowsecurity from pg_class
		where oid = relation and oid >= 16384 and relkind in ('r', 'p', 'f') and relpersistence <> 't' offset 0) c
), functions as (
	select oid::regproc as name, prosecdef, proowner from pg_proc where proname = any($2::name[]) and oid >= 16384
), readers(name, role, what, remedy) as (
	select t.name, v.relowner, 'view ' || via::regclass, 'set security_invoker on it'
	from tables t, lateral (select * from pg_class where oid = via offset 0) v
	where fresh and t.relrowsecurity and v.relkind = 'v'
		and not exists (select from pg_options_to_table(v.reloptions) where case when option_name = 'security_invoker' then option_value::bool end)
		-- A policy may itself look things up through such a view.
		and (v.relname = any($2::name[]) or not exists (
			select from pg_policy p join pg_depend d on d.classid = 'pg_policy'::regclass and d.objid = p.oid
			where p.polrelid in (select relation from tables) and d.refclassid = 'pg_class'::regclass and d.refobjid = via))
	union all
	select t.name, f.proowner, 'function ' || f.name, 'make it security invoker'
	from tables t, functions f where $3 and fresh and t.relrowsecurity and f.prosecdef
)
select (select min(gap) from (
		select format('this database role bypasses the policies of %s; connect as one that is no superuser, has no BYPASSRLS and does not own the tables', name)
		from tables where fresh and relrowsecurity and not row_security_active(relation)
		union all
		select format('materialized view %s holds rows of %s and has no policy; read the table, or filter by @tenant', via::regclass, name)
		from tables where fresh and relrowsecurity and (select relkind from pg_class where oid = via) = 'm'
		union all
		select format('%s reads %s as %I, who bypasses its policies; %s, or filter by @tenant', what, name, rolname, remedy)
		from readers join tables using (name) join pg_roles r on r.oid = role
		where rolsuper or rolbypassrls or not relforcerowsecurity and pg_has_role(role, relowner, 'usage')) gaps(gap)),
	exists (select from tables where relrowsecurity),
	(select string_agg(distinct name::text, ', ') from tables where fresh),
	exists (select from functions)`

var sqlWord = regexp.MustCompile(`[\pL_][\pL\pN_$]*`)

func errUnconfined(why string) error {
	return task.Permanent(errors.New("row security would not confine the SQL: " + why))
}

// checkPolicies refuses a statement that row security would not confine, without
// running it. proven is false if only running it shows what it reads.
func (t *pgTx) checkPolicies(ctx context.Context, s Statement) (proven bool, err error) {
	if s.verb == "truncate" {
		return false, errUnconfined("TRUNCATE ignores policies; use DELETE")
	}
	_, err = t.conn.Prepare(ctx, "", s.render(pgPlaceholder), s.pgTypes())
	if sqlState(err) != "" {
		// It may need what an earlier statement makes. If not, it fails again in its turn.
		return false, t.classify(ctx, t.conn.Exec(ctx, unlock).Close())
	} else if err != nil {
		return false, t.classify(ctx, err)
	}
	return t.judgeLocks(ctx, s, []byte("{}"), false, unlock)
}

// queryWatched is query for a statement that checkPolicies could not prove. Its
// error must undo the transaction and whatever sink has taken.
func (t *pgTx) queryWatched(ctx context.Context, s Statement, args []Cell, sink Sink, write bool) (int64, error) {
	before := heldQuery
	if !write {
		before = unlock + "; " + heldQuery
	}
	held, err := t.conn.Exec(ctx, before).ReadAll()
	if err != nil {
		return 0, t.classify(ctx, err)
	}
	n, err := t.query(ctx, s, args, sink)
	if err == nil {
		_, err = t.judgeLocks(ctx, s, held[len(held)-1].Rows[0][0], true, "set local jit to default")
	}
	return n, err
}

// judgeLocks runs policyQuery, and then the statement last.
func (t *pgTx) judgeLocks(ctx context.Context, s Statement, held []byte, ran bool, last string) (proven bool, err error) {
	text := strings.Join(s.withoutComments().texts, " ")
	words := `{"` + strings.Join(sqlWord.FindAllString(text+" "+strings.ToLower(text), -1), `","`) + `"}`
	var batch pgconn.Batch
	// The planner's guesses for this query are high enough for it to be compiled, which takes far longer than running it.
	batch.ExecParams("set local jit = off", nil, nil, nil, nil)
	batch.ExecParams(policyQuery, [][]byte{held, []byte(words), fmt.Append(nil, ran)}, nil, nil, nil)
	batch.ExecParams(last, nil, nil, nil, nil)
	results, err := t.conn.ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		return false, t.classify(ctx, err)
	}
	row := results[1].Rows[0]
	gap, proven, tables, callsFunction := row[0], row[1][0] == 't', row[2], row[3][0] == 't'
	switch {
	case gap != nil:
		return false, errUnconfined(string(gap))
	case !proven && tables != nil && (ran || !callsFunction):
		return false, errUnconfined("no table that it reads has a policy: " + string(tables) +
			`; enable row level security there, or filter by @tenant, or set "shared: true" if the SQL may see all of it`)
	}
	return proven, nil
}
