package demo

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/dispatcher/notify/webhook"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// The view fits a terminal of 80 by 24.
	pageWidth = 78
	barCells  = 20
)

// view words the run.
type view struct {
	*screen.Screen
	sample *sample
	gauge  *gauge
	// said is how many lines of progress a screen that cannot redraw has had.
	said int
}

func seconds(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%dms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1fs", d.Seconds())
}

func (v *view) paragraph(format string, args ...any) {
	for _, line := range screen.Wrap(fmt.Sprintf(format, args...), pageWidth) {
		v.Linef("%s", line)
	}
}

func (v *view) introduce(orders int) {
	s := v.sample
	v.Linef("%s\n", v.Paint(screen.Bold, "weir demo: the 17:00 flood"))
	v.paragraph("%d tenants all want their sales report in the same second, and %d core billing reports fall due with them. "+
		"The reports are real: they query %s sample orders in SQLite. Each is also held for %d-%d ms, as a large database would hold it. "+
		"A full lane rejects new submissions, but never a scheduled report.",
		len(s.tenants), len(s.Classes[0].Tenants), humanize.Comma(int64(orders)), leastHold.Milliseconds(), mostHold.Milliseconds())
	v.Lines("")
}

// progress shows a reading until the next one.
func (v *view) progress(r *reading) {
	if v.Live() {
		v.Redraw(v.board(r)...)
		return
	}
	if r.fired == 0 || r.elapsed < time.Duration(v.said)*time.Second {
		return
	}
	v.said = int(r.elapsed/time.Second) + 1
	lane := r.lanes[task.DefaultLane]
	v.Linef("%5.1fs  running %d/%d  waiting %3d  done %3d/%d  submissions rejected %d",
		r.elapsed.Seconds(), lane.InUse, lane.Capacity, lane.Depth, r.succeeded, v.sample.reports(), r.rejected)
}

// board is every figure of the run. It is redrawn as they change, and printed once more at the end.
func (v *view) board(r *reading) []screen.Markup {
	s, lane := v.sample, r.lanes[task.DefaultLane]
	if r.fired == 0 {
		return []screen.Markup{screen.Format("The schedule fires in %.1fs", max(-r.elapsed, 0).Seconds())}
	}
	row := func(name string, picture screen.Markup, format string, args ...any) screen.Markup {
		return screen.Format("%s%s  %s", v.Paint(screen.Bold, fmt.Sprintf("%-9s", name)), picture, screen.Format(format, args...))
	}
	spread := time.Duration(0)
	if len(r.offsets) > 0 {
		spread = r.offsets[len(r.offsets)-1] - r.offsets[0]
	}
	depthTone := screen.Active
	if lane.Depth >= lane.MaxDepth {
		depthTone = screen.Bad
	}
	lines := []screen.Markup{
		row("Spread", v.Paint(screen.Active, sparkline(r.offsets, s.Jitter)), "%d fired at once, due over %s", len(r.offsets), seconds(spread)),
		row("Running", v.Bar(screen.Active, lane.InUse, lane.Capacity, barCells), "%d now, peak %d, limit %d", lane.InUse, v.gauge.peakOf(lane.Name), lane.Capacity),
		row("Waiting", v.Bar(depthTone, lane.Depth, lane.MaxDepth, barCells), "%d now, peak %d, rejecting from %d", lane.Depth, lane.PeakDepth, lane.MaxDepth),
		row("Rejected", v.Bar(screen.Wary, r.rejected, r.rejected+r.accepted, barCells), "%d of %d exports submitted meanwhile", r.rejected, r.rejected+r.accepted),
		"",
		v.Paint(screen.Faint, fmt.Sprintf("%*s  %7s  %11s  %7s", 9+barCells, "", "done", "median wait", "longest")),
	}
	for _, c := range s.Classes {
		name, job, median, longest := strings.ToUpper(c.Priority.String()), r.jobs[c.Job], "-", "-"
		if c.Lane == task.CoreLane {
			name = "core"
		}
		if len(job.waits) > 0 {
			median, longest = seconds(job.median()), seconds(job.longest())
		}
		lines = append(lines, row(name, v.Bar(screen.Good, job.done, len(c.Tenants), barCells),
			"%7s  %11s  %7s", fmt.Sprintf("%d/%d", job.done, len(c.Tenants)), median, longest))
	}
	return lines
}

// sparkline draws how many offsets fall in each part of span.
func sparkline(offsets []time.Duration, span time.Duration) string {
	levels, counts := []rune("▁▂▃▄▅▆▇"), make([]int, barCells)
	for _, offset := range offsets {
		counts[min(int(offset*barCells/span), barCells-1)]++
	}
	line, most := make([]rune, barCells), max(slices.Max(counts), 1)
	for i, n := range counts {
		line[i] = levels[n*(len(levels)-1)/most]
	}
	return string(line)
}

// alert prints a message word for word.
func (v *view) alert(m webhook.Payload) {
	edge, tone := v.Paint(screen.Bad, "│"), screen.Bold
	if m.Event == "alert.resolved" {
		edge = v.Paint(screen.Good, "│")
	}
	texts := append([]string{m.Subject}, strings.Split(m.Text, "\n")...)
	for _, link := range m.Links {
		texts = append(texts, link.Label+": "+link.URL)
	}
	if !v.Live() {
		v.Lines("")
	}
	v.Linef("The on-call chat gets:")
	for _, text := range texts {
		for _, line := range screen.Wrap(text, pageWidth-2) {
			v.Linef("%s %s", edge, v.Paint(tone, line))
		}
		tone = screen.Plain
	}
	v.Lines("")
}

func (v *view) conclude(r *reading, reports string) {
	s := v.sample
	if !v.Live() {
		v.Lines("")
	}
	v.Lines(v.board(r)...)
	v.Linef("\n%s", v.Paint(screen.Bold, fmt.Sprintf("%d of %d reports written in %s, at most %d at once and %d in the core lane.",
		r.succeeded, s.reports(), seconds(r.lastEnd), v.gauge.peakOf(task.DefaultLane), v.gauge.peakOf(task.CoreLane))))
	v.Linef("\nReports  %s\nConfig   %s", reports, s.configPath())
}
