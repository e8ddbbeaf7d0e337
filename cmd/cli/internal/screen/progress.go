package screen

import (
	"fmt"
	"strings"
	"time"
)

const (
	// Work that ends sooner than quietFor shows no progress at all.
	quietFor  = 300 * time.Millisecond
	drawEvery = 100 * time.Millisecond
	sayEvery  = 5 * time.Second
	barWidth  = 20
)

// Bar draws part of a whole in so many cells. Anything above zero shows.
func (s *Screen) Bar(tone Tone, part, whole, cells int) Markup {
	filled := 0
	if whole > 0 && part > 0 {
		filled = min(max(int(float64(part)/float64(whole)*float64(cells)), 1), cells)
	}
	return s.Paint(tone, strings.Repeat("█", filled)) + s.Paint(Faint, strings.Repeat("░", cells-filled))
}

// Progress shows long work: a bar on a terminal, and elsewhere a line now and then.
type Progress struct {
	screen *Screen
	// due is when it may next be shown.
	due time.Time
	// The time left is judged from what has been done since the first count.
	firstAt   time.Time
	firstDone int
}

// Progress starts the clock. Call Done when the work ends.
func (s *Screen) Progress() *Progress {
	if s.Live() {
		return &Progress{screen: s, due: time.Now().Add(quietFor)}
	}
	return &Progress{screen: s, due: time.Now().Add(sayEvery)}
}

// Set says how far the work has come. A total of zero is unknown. It is cheap to call often.
func (p *Progress) Set(label string, done, total int) {
	now := time.Now()
	if p.firstAt.IsZero() || done <= p.firstDone {
		p.firstAt, p.firstDone = now, done
	}
	if now.Before(p.due) {
		return
	}
	count := ""
	switch {
	case total > 0:
		count = fmt.Sprintf(" %d/%d", done, total)
	case done > 0:
		count = fmt.Sprintf(" %d", done)
	}
	if done > p.firstDone && done < total {
		left := float64(now.Sub(p.firstAt)) * float64(total-done) / float64(done-p.firstDone)
		count += fmt.Sprintf(", %s left", max(time.Duration(left).Round(time.Second), time.Second))
	}
	p.due = now.Add(drawEvery)
	switch {
	case !p.screen.Live():
		p.due = now.Add(sayEvery)
		p.screen.Linef("%s%s", label, count)
	case total > 0:
		p.screen.Redraw(Format("%s %s%s", label, p.screen.Bar(Active, done, total, barWidth), count))
	default:
		p.screen.Redraw(Format("%s%s", label, count))
	}
}

// Done takes the bar away.
func (p *Progress) Done() { p.screen.Redraw() }
