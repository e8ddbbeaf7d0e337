package dispatcher

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/internal/record"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// reportEvery spaces the reports of a handler that logs or makes progress in a tight loop.
	reportEvery = 100 * time.Millisecond
	// An attempt keeps the head and the tail of its log.
	logHead, logTail = 48 << 10, 16 << 10
	maxLineBytes     = 8 << 10
)

// reporting gathers a running handler's progress and log. It is guarded by its execution's lock.
type reporting struct {
	progress task.Progress
	chunk    []byte
	logged   int
	// tail is the latest lines past the head, and dropped counts those between.
	tail      [][]byte
	tailBytes int
	dropped   int

	timer *time.Timer
	armed bool
	sent  *call
	// attrs is where a line's attributes are formatted.
	attrs bytes.Buffer
}

// Progress says how far the work has come. Total may be zero if it is not known.
func (e *Execution) Progress(step string, done, total int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.returned {
		e.reportSoonLocked().progress = task.Progress{Step: clip(step, task.MaxName), Done: done, Total: total}
	}
}

func (e *Execution) reportingLocked() *reporting {
	if e.reporting == nil {
		e.reporting = new(reporting)
	}
	return e.reporting
}

func (e *Execution) reportSoonLocked() *reporting {
	r := e.reportingLocked()
	switch {
	case r.timer == nil:
		r.timer = time.AfterFunc(reportEvery/10, e.report)
	case !r.armed:
		r.timer.Reset(reportEvery)
	}
	r.armed = true
	return r
}

func (e *Execution) report() {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.reporting
	switch {
	case e.returned:
	case r.sent != nil && r.sent.stage.Load() == queued:
		// One at a time, so that an outage does not fill the inbox.
		r.timer.Reset(reportEvery)
	default:
		r.sent = &call{command: &core.Report{Ref: e.ref(), Progress: r.progress, Log: r.chunk}}
		r.chunk, r.armed = nil, false
		e.pool.d.inbox.add(r.sent)
	}
}

func (r *reporting) add(line task.LogLine) {
	if before := len(r.chunk); r.logged < logHead {
		r.chunk = record.AppendLine(r.chunk, line)
		r.logged += len(r.chunk) - before
		return
	}
	encoded := record.AppendLine(nil, line)
	r.tail, r.tailBytes = append(r.tail, encoded), r.tailBytes+len(encoded)
	for r.tailBytes > logTail {
		r.tail, r.tailBytes, r.dropped = r.tail[1:], r.tailBytes-len(r.tail[0]), r.dropped+1
	}
}

// close puts what is not yet reported into the last report.
func (r *reporting) close(last *core.Report, attempt int) {
	if r == nil {
		return
	}
	if r.timer != nil {
		r.timer.Stop()
	}
	if r.dropped > 0 {
		r.chunk = record.AppendLine(r.chunk, task.LogLine{
			Time: time.Now(), Attempt: attempt, Level: slog.LevelWarn.String(), Message: fmt.Sprintf("%d lines were left out here", r.dropped),
		})
	}
	last.Progress, last.Log = r.progress, slices.Concat(r.chunk, slices.Concat(r.tail...))
}

// logHandler writes to a task's log. It leaves the attributes to a TextHandler, made on first use.
type logHandler struct {
	execution *Execution
	text      slog.Handler
}

func (*logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h *logHandler) textLocked() slog.Handler {
	if h.text == nil {
		h.text = slog.NewTextHandler(&h.execution.reportingLocked().attrs, nil)
	}
	return h.text
}

func (h *logHandler) Handle(ctx context.Context, entry slog.Record) error {
	e := h.execution
	line := task.LogLine{Time: entry.Time, Attempt: e.Attempt, Level: entry.Level.String(), Message: entry.Message}
	// With these blank, the text handler writes a known prefix and then the attributes.
	const prefix = `level=INFO msg=""`
	entry.Time, entry.Level, entry.Message = time.Time{}, slog.LevelInfo, ""
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.returned {
		return nil
	}
	r := e.reportSoonLocked()
	r.attrs.Reset()
	err := h.textLocked().Handle(ctx, entry)
	line.Message = clip(line.Message+strings.TrimSuffix(strings.TrimPrefix(r.attrs.String(), prefix), "\n"), maxLineBytes)
	r.add(line)
	return err
}

func (h *logHandler) derive(change func(slog.Handler) slog.Handler) slog.Handler {
	h.execution.mu.Lock()
	defer h.execution.mu.Unlock()
	return &logHandler{h.execution, change(h.textLocked())}
}

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return h.derive(func(text slog.Handler) slog.Handler { return text.WithAttrs(attrs) })
}

func (h *logHandler) WithGroup(name string) slog.Handler {
	return h.derive(func(text slog.Handler) slog.Handler { return text.WithGroup(name) })
}
