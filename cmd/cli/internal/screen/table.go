package screen

import (
	"cmp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	gutter = 2
	// narrowest is the least that the last column is cut to.
	narrowest = 10
)

// Table is rows under a header. An empty cell shows as "-".
type Table struct {
	header []string
	rows   [][]string
	// Tones colours the cells that hold exactly these words.
	Tones map[string]Tone
	// Prose lets a terminal cut the last column to fit.
	Prose bool
}

// NewTable starts a table. With no header, it is a list of names and values.
func NewTable(header ...string) *Table { return &Table{header: header} }

// Row adds a row.
func (t *Table) Row(cells ...string) { t.rows = append(t.rows, cells) }

// Len counts the rows.
func (t *Table) Len() int { return len(t.rows) }

// Table lays t out. Columns line up by the width that characters have on a terminal.
func (s *Screen) Table(t *Table) []Markup {
	var grid [][]Markup
	var widths []int
	add := func(cells []string, tone func(string) Tone) {
		row := make([]Markup, len(cells))
		for i, cell := range cells {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			row[i] = s.Paint(tone(cell), cmp.Or(cell, "-"))
			widths[i] = max(widths[i], ansi.StringWidth(string(row[i])))
		}
		grid = append(grid, row)
	}
	if len(t.header) > 0 {
		add(t.header, func(string) Tone { return Bold })
	}
	for _, cells := range t.rows {
		add(cells, func(cell string) Tone { return t.Tones[cell] })
	}
	lines := make([]Markup, len(grid))
	for i, row := range grid {
		var line strings.Builder
		used, last := 0, string(row[len(row)-1])
		for j, cell := range row[:len(row)-1] {
			line.WriteString(string(cell) + strings.Repeat(" ", widths[j]+gutter-ansi.StringWidth(string(cell))))
			used += widths[j] + gutter
		}
		if t.Prose && s.Terminal() {
			width, _ := s.size()
			last = ansi.Truncate(last, max(width-used, narrowest), "…")
		}
		lines[i] = Markup(line.String() + last)
	}
	return lines
}

// Wrap breaks text into lines of at most width cells, only at spaces, so that a URL stays whole.
func Wrap(text string, width int) []string {
	var lines []string
	for word := range strings.FieldsSeq(Safe(text)) {
		if last := len(lines) - 1; last >= 0 && ansi.StringWidth(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
