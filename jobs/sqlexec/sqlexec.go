package sqlexec

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/jobs/internal/setting"
	"github.com/weir/weir/jobs/source"
)

// maxRowBytes keeps a Result well inside what a task may store, so that a
// transaction is never committed for a task that then fails on its result.
const maxRowBytes = 64 << 10

// Options is a job of type "sql" in weir.yaml.
type Options struct {
	source.Access
	// Query is one statement, or several with semicolons between them. Give it or Statements.
	Query string
	// Statements is the same as a list.
	Statements []string
}

// Validate reports every mistake in o, each under its key in weir.yaml.
func (o Options) Validate() error {
	_, err := New(o, nil)
	return err
}

// Result is the result of an sql job's task.
type Result struct {
	// RowsAffected adds up the rows that the statements inserted, updated or deleted.
	RowsAffected int64 `json:"rows_affected"`
	// Row is the first row of the last statement that has columns, unless it is larger than 64 KiB.
	Row map[string]source.Cell `json:"row,omitempty"`
}

// script lends Job its Check and CheckTenant.
type script = source.Script

// Job runs the statements of one job.
type Job struct{ script }

// New returns the job that o describes. It does not connect.
func New(o Options, sources *source.Set) (*Job, error) {
	j := &Job{script{Set: sources, Access: o.Access, Write: true}}
	errs := []error{o.Access.Validate()}
	add := func(key, sql string) {
		statements, err := source.Parse(sql)
		if err != nil {
			errs = append(errs, setting.Errorf(key, "%w", err))
		}
		j.Statements = append(j.Statements, statements...)
	}
	if len(o.Statements) == 0 {
		add("query", o.Query)
	} else if o.Query != "" {
		errs = append(errs, setting.Errorf("statements", "give query or statements, not both"))
	}
	for i, sql := range o.Statements {
		add(fmt.Sprint("statements.", i), sql)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return j, nil
}

// Handle is the job's dispatcher.Handler. The task's result is a [Result].
func (j *Job) Handle(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
	result, err := j.Exec(ctx, source.InputOf(run))
	if err != nil {
		return err
	}
	return run.SetResult(result)
}

// Exec runs the statements for one task, and commits.
func (j *Job) Exec(ctx context.Context, in source.Input) (Result, error) {
	var affected int64
	var first firstRow
	err := j.Run(ctx, in, func(tx *source.Tx) error {
		for i := range j.Statements {
			n, err := tx.Query(ctx, i, &first)
			if err != nil {
				return j.Locate(i, err)
			}
			affected += n
		}
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	return Result{RowsAffected: affected, Row: first.row}, nil
}

// firstRow keeps the first row of the latest result.
type firstRow struct {
	// columns is nil once that row has come.
	columns []string
	row     map[string]source.Cell
}

func (f *firstRow) Columns(names []string) error {
	if len(names) > 0 {
		f.columns, f.row = names, nil
	}
	return nil
}

func (f *firstRow) Row(cells []source.Cell) error {
	if f.columns == nil {
		return nil
	}
	row, size := map[string]source.Cell{}, 0
	for i, c := range cells {
		row[f.columns[i]] = source.Cell{Kind: c.Kind, Text: bytes.Clone(c.Text)}
		size += len(c.Text)
	}
	if f.columns = nil; size <= maxRowBytes {
		f.row = row
	}
	return nil
}
