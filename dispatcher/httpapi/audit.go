package httpapi

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/access"
)

// A caller's submissions get auditLines lines of their own in each auditWindow.
const (
	auditLines  = 10
	auditWindow = time.Second
)

// submissionAudit says who submitted. A flood is summed, so that it neither
// fills the disk nor buries the lines about operators' changes.
type submissionAudit struct {
	guard *access.Guard

	mu      sync.Mutex
	windows map[access.Principal]*auditCount
}

type auditCount struct{ lines, unlogged int }

// record accounts for one request, which made so many tasks.
func (a *submissionAudit) record(ctx context.Context, tasks int, attrs ...slog.Attr) {
	if a.hasRoom(access.From(ctx), tasks) {
		a.guard.Audit(ctx, "submit", attrs...)
	}
}

// hasRoom reports whether a request may have its line. If not, its tasks go in the window's sum.
func (a *submissionAudit) hasRoom(who access.Principal, tasks int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	count := a.windows[who]
	if count == nil {
		count = new(auditCount)
		a.windows[who] = count
		time.AfterFunc(auditWindow, func() { a.closeWindow(who) })
	}
	if count.lines++; count.lines > auditLines {
		count.unlogged += tasks
	}
	return count.lines <= auditLines
}

func (a *submissionAudit) closeWindow(who access.Principal) {
	a.mu.Lock()
	unlogged := a.windows[who].unlogged
	delete(a.windows, who)
	a.mu.Unlock()
	if unlogged > 0 {
		a.guard.Audit(access.With(context.Background(), who), "submit", slog.Int("tasks", unlogged))
	}
}
