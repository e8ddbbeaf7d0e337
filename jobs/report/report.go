package report

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/files"
	"github.com/weir/weir/jobs/source"
	"github.com/weir/weir/jobs/template"
)

const (
	bufferSize    = 64 << 10
	progressEvery = 10_000 // rows
)

// script lends Job its Check and CheckTenant.
type script = source.Script

// Job makes the reports of one job.
type Job struct {
	script
	store    *files.Store
	sheets   []Sheet
	named    bool // the sheets have names of the user's
	format   string
	filename template.Template
	onEmpty  string
	maxRows  int64
	maxBytes int64
	bom      bool
}

// New returns the job that o describes. It does not connect.
func New(o Options, sources *source.Set, store *files.Store) (*Job, error) {
	j, err := o.compile()
	if err != nil {
		return nil, err
	}
	j.Set, j.store = sources, store
	return j, nil
}

// CheckTenant says why a task of this tenant, or of none for "", would be refused. It does not connect.
func (j *Job) CheckTenant(name string) error {
	if err := j.filename.Check(j.Set.ParamsOf(name)...); err != nil {
		return fmt.Errorf("filename: %w", err)
	}
	return j.script.CheckTenant(name)
}

// Handle is the job's dispatcher.Handler. The task's result is a [Result].
func (j *Job) Handle(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
	result, err := j.Make(ctx, source.InputOf(run), func(sheet string, rows int64) { run.Progress(sheet, rows, 0) })
	if err != nil {
		return err
	}
	if run.Schedule == "" && !run.Slot.IsZero() {
		result.Covers = Span{run.Slot, run.Period.Start, run.Period.End, run.Zone.String()}
	}
	return run.SetResult(result)
}

// Make writes and publishes one report. It tells progress, which may be nil, the rows so far.
func (j *Job) Make(ctx context.Context, in source.Input, progress func(sheet string, rows int64)) (Result, error) {
	stem, err := j.filename.Expand(in.Vars, nil)
	if err != nil {
		return Result{}, task.Permanent(fmt.Errorf("filename: %w", err))
	}
	draft, err := j.store.Create()
	if err != nil {
		return Result{}, j.store.Explain(err)
	}
	defer draft.Discard()

	file := &limitedWriter{to: draft, limit: j.maxBytes, stopped: ctx.Err}
	rows, err := j.write(ctx, in, document{out: bufio.NewWriterSize(file, bufferSize), title: stem, tempDir: draft.TempDir(), bom: j.bom, named: j.named}, progress)
	switch {
	case err != nil:
		return Result{}, j.store.Explain(err)
	case rows == 0 && j.onEmpty == "skip":
		return Result{Skipped: true}, nil
	case rows == 0 && j.onEmpty == "fail":
		return Result{}, task.Permanent(errors.New(`the query gave no rows, and the job has "on_empty: fail"`))
	}
	ref := files.Ref{Tenant: in.Tenant, Job: in.Job, Task: in.Task, Name: stem + "." + j.format, ContentType: formats[j.format].contentType}
	if err := draft.Publish(ctx, ref); err != nil {
		return Result{}, j.store.Explain(err)
	}
	return Result{File: ref.Key(), Replica: j.store.Replica(), Name: ref.CleanName(), ContentType: ref.ContentType, Rows: rows, Bytes: file.written}, nil
}

func (j *Job) write(ctx context.Context, in source.Input, doc document, progress func(string, int64)) (int64, error) {
	enc := formats[j.format].start(doc)
	if closer, ok := enc.(io.Closer); ok {
		defer closer.Close()
	}
	sink := &sheetSink{encoder: enc, maxRows: j.maxRows, progress: progress}
	err := j.Run(ctx, in, func(tx *source.Tx) error {
		for i, sheet := range j.sheets {
			if err := sink.fill(ctx, tx, i, sheet); err != nil && j.named {
				return fmt.Errorf("sheet %q: %w", sheet.Name, err)
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if err := enc.finish(); err != nil {
		return 0, err
	}
	return sink.rows, doc.out.Flush()
}

// sheetSink counts the rows on their way from the database to an encoder.
type sheetSink struct {
	encoder       encoder
	sheet         Sheet
	columns       int
	rows, maxRows int64
	progress      func(string, int64)
}

// fill writes one sheet from the transaction's statement i.
func (s *sheetSink) fill(ctx context.Context, tx *source.Tx, i int, sheet Sheet) error {
	s.sheet = sheet
	if _, err := tx.Query(ctx, i, s); err != nil {
		return err
	}
	if s.columns == 0 {
		return task.Permanent(errors.New("the query gives no columns; a report needs a SELECT, and a job of type sql runs other statements"))
	}
	return s.encoder.endSheet()
}

func (s *sheetSink) Columns(names []string) error {
	s.columns = len(names)
	return s.encoder.startSheet(s.sheet, names)
}

func (s *sheetSink) Row(cells []source.Cell) error {
	if s.rows++; s.maxRows > 0 && s.rows > s.maxRows {
		return task.Permanent(fmt.Errorf("the report has more than %s rows; narrow the query or raise max_rows", humanize.Comma(s.maxRows)))
	}
	if s.rows%progressEvery == 0 && s.progress != nil {
		s.progress(s.sheet.Name, s.rows)
	}
	return s.encoder.row(cells)
}

type limitedWriter struct {
	to             io.Writer
	written, limit int64
	// stopped ends the writing of a workbook, which goes on after its query.
	stopped func() error
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	if err := w.stopped(); err != nil {
		return 0, err
	}
	if w.written += int64(len(p)); w.written > w.limit {
		return 0, task.Permanent(fmt.Errorf("the report is larger than %s; narrow the query or raise max_bytes", humanize.IBytes(uint64(w.limit))))
	}
	return w.to.Write(p)
}
