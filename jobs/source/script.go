package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// Script is the SQL of one job.
type Script struct {
	Set *Set
	Access
	Statements []Statement
	// Write commits. Otherwise the statements share one read-only snapshot.
	Write bool
}

// session is how a transaction is set up.
type session struct {
	task        task.ID
	tenant      string
	schema      string
	zone        *time.Location
	write       bool
	rowSecurity string
	// mustHavePolicies says that row security alone keeps the tenants apart.
	mustHavePolicies bool
}

// Tx is a Script's open transaction.
type Tx struct {
	inner      transaction
	statements []Statement
	args       [][]Cell
	write      bool
	// unproven has the statements that row security must confine, and may not.
	unproven []int
}

// Query runs the script's statement i into sink. It returns how many rows that changed.
// After an error, what sink has taken must be discarded: it may be other tenants' rows.
func (t *Tx) Query(ctx context.Context, i int, sink Sink) (int64, error) {
	if pg, ok := t.inner.(*pgTx); ok && slices.Contains(t.unproven, i) {
		return pg.queryWatched(ctx, t.statements[i], t.args[i], sink, t.write)
	}
	return t.inner.query(ctx, t.statements[i], t.args[i], sink)
}

// Run calls body inside the transaction of one task.
func (s Script) Run(ctx context.Context, in Input, body func(*Tx) error) error {
	l := s.Set.layout.Load()
	db, session, err := s.resolve(l, in)
	if err != nil {
		return task.Permanent(err)
	}
	tx := &Tx{statements: s.Statements, args: make([][]Cell, len(s.Statements)), write: s.Write}
	b := newBinder(in, l.params)
	for i, statement := range s.Statements {
		if tx.args[i], err = b.bind(ctx, statement); err != nil {
			return err
		}
	}
	return db.transact(ctx, session, func(inner transaction) error {
		tx.inner = inner
		if tx.unproven, err = s.checkPolicies(ctx, inner, session); err != nil {
			return err
		}
		return body(tx)
	})
}

// checkPolicies tries each statement that only row security confines, while none holds a lock.
func (s Script) checkPolicies(ctx context.Context, tx transaction, session session) (unproven []int, err error) {
	pg, ok := tx.(*pgTx)
	if !ok || !session.mustHavePolicies {
		return nil, nil
	}
	for i, statement := range s.Statements {
		if !statement.isUnfiltered() {
			continue
		}
		if proven, err := pg.checkPolicies(ctx, statement); err != nil {
			return nil, s.Locate(i, err)
		} else if !proven {
			unproven = append(unproven, i)
		}
	}
	return unproven, nil
}

// CheckTenant says why a task of this tenant would be refused before it reached
// the database: above all, because it would see other tenants' rows. The name ""
// stands for a task with no tenant. It does not connect.
func (s Script) CheckTenant(name string) error {
	l := s.Set.layout.Load()
	_, _, err := s.resolve(l, l.inputOf(name))
	return err
}

// Check has the tenant's database prepare each statement, and runs none.
func (s Script) Check(ctx context.Context, tenant string) error {
	l := s.Set.layout.Load()
	db, session, err := s.resolve(l, l.inputOf(tenant))
	if err != nil {
		return err
	}
	session.write = false
	return db.transact(ctx, session, func(tx transaction) error {
		if _, err := s.checkPolicies(ctx, tx, session); err != nil {
			return err
		}
		for i, statement := range s.Statements {
			if err := tx.prepare(ctx, statement); err != nil {
				return s.Locate(i, err)
			}
			if s.Write && statement.changesSchema() {
				break // what follows may need what this one would have made
			}
		}
		return nil
	})
}

// Locate adds to an error the number of statement i, if there are several.
func (s Script) Locate(i int, err error) error {
	if len(s.Statements) == 1 {
		return err
	}
	return fmt.Errorf("statement %d: %w", i+1, err)
}

func (l *layout) inputOf(tenant string) Input {
	t := l.tenants[tenant]
	return Input{Tenant: tenant, Schema: t.Schema, Source: t.Source}
}

// resolve finds a task's database, and refuses the task unless it is confined to its tenant there.
func (s Script) resolve(l *layout, in Input) (database, session, error) {
	name := cmp.Or(in.Source, s.Source)
	if name == "" {
		return nil, session{}, errors.New(`neither the job nor the tenant has a "source"`)
	}
	db, err := l.database(name, &s.Set.pool)
	if err != nil {
		return nil, session{}, fmt.Errorf("source: %w", err)
	}
	if _, isSQLite := db.(*sqliteFile); isSQLite && (in.Schema != "" || s.RowSecurity != "") {
		return nil, session{}, errors.New(`SQLite has no "schema" or "row_security"; use @tenant, or a source for each tenant`)
	}
	out := session{task: in.Task, tenant: in.Tenant, schema: in.Schema, zone: in.Location(), write: s.Write, rowSecurity: s.RowSecurity}

	some := slices.ContainsFunc(s.Statements, Statement.usesTenant)
	unfiltered := slices.IndexFunc(s.Statements, Statement.isUnfiltered)
	switch {
	case in.Tenant == "" && (some || s.RowSecurity != ""):
		err = errors.New("the job's SQL is for one tenant, and this task has no tenant")
	case in.Tenant == "" || s.Shared || unfiltered < 0:
	default:
		err = s.checkOwnPlace(l, db, in)
		if err != nil && s.RowSecurity != "" {
			out.mustHavePolicies, err = true, nil
		} else if err != nil {
			err = s.Locate(unfiltered, err)
		}
	}
	return db, out, err
}

// checkOwnPlace refuses a tenant that has no schema or database to itself.
func (s Script) checkOwnPlace(l *layout, db database, in Input) error {
	const remedy = `filter each query by @tenant, give every tenant its own "schema" or "source", or set "row_security"; ` +
		`if all tenants are meant to see the same rows, set "shared: true"`
	if in.Schema == "" && in.Source == "" {
		return errors.New("the SQL would see every tenant's rows: " + remedy)
	}
	if l.isShared(db, s.Source, in) {
		return errors.New("another tenant has the same source and schema, so the SQL would see its rows: " + remedy)
	}
	return nil
}
