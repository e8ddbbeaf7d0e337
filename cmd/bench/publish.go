package main

import (
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"
)

// best returns a system's best entry in a row, with its defaults or tuned, or nil.
func (r *row) best(of system, tuned bool) (best *entry) {
	for _, e := range r.entries {
		if e.System == of && e.Tuned == tuned && (!best.measured() || e.measured() && r.advantage(e, best) > 1) {
			best = e
		}
	}
	return best
}

func markdownLine(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func markdownHead(cells ...string) string {
	return markdownLine(cells...) + "|" + strings.Repeat("---|", len(cells)) + "\n"
}

func writeMarkdown(w io.Writer, rows []*row) error {
	var ratios strings.Builder
	ratios.WriteString(markdownHead("scenario", "what", "unit", "weir (lowest–highest)", "Asynq, defaults", "Asynq, tuned", "River, defaults", "River, tuned", "gocron", "ratio", "target", ""))
	limits := markdownHead("scenario", "what", "unit", "weir (lowest–highest)", "target", "")
	for _, r := range rows {
		ours := r.ours()
		if ours == nil {
			continue
		}
		cells := []string{"`" + r.name + "`", r.what, r.unit, "**" + ours.text() + "**"}
		if spread := ours.spread(); spread != "" {
			cells[3] += " (" + spread + ")"
		}
		ratio, target, outcome := r.verdict()
		if r.limit > 0 {
			limits += markdownLine(append(cells, target, outcome)...)
			continue
		}
		for _, e := range []*entry{r.best(asynq, false), r.best(asynq, true), r.best(river, false), r.best(river, true), r.best(gocron, false)} {
			if cells = append(cells, ""); e != nil {
				cells[len(cells)-1] = e.text()
			}
		}
		ratios.WriteString(markdownLine(append(cells, ratio, target, outcome)...))
	}
	_, err := io.WriteString(w, ratios.String()+"\n"+limits)
	return err
}

// The chart has its own background, so that it reads on a dark page too.
var chart = template.Must(template.New("chart").Parse(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 {{.Height}}" width="800" role="img" font-family="system-ui, sans-serif" font-size="13" fill="#1f2933">
<title>weir's ratio to the best peer in each scenario, against its target</title>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
<text x="16" y="26" font-weight="600" font-size="15">Times better than the best peer</text>
<text x="784" y="26" text-anchor="end" fill="#52606d">logarithmic scale; the upright mark is the target</text>
{{range .Grid}}<path d="M{{.X}} 62V{{$.Bottom}}" stroke="#d9dee3"/><text x="{{.X}}" y="56" text-anchor="middle" fill="#52606d">{{.Label}}</text>
{{end}}{{range .Bars}}<g transform="translate(0 {{.Y}})"><text x="140" y="14" text-anchor="end">{{.Name}}</text><path d="M{{$.Level}} 9H{{.X}}" stroke-width="14" stroke="{{if .Met}}#2f7dc4{{else}}#e08a1e{{end}}"/><path d="M{{.Target}} -2v22" stroke-width="2" stroke="#1f2933"/><text x="784" y="14" text-anchor="end">{{.Label}}</text></g>
{{end}}</svg>
`))

func writeChart(w io.Writer, rows []*row) error {
	const left, width, top, pitch = 150, 460, 68, 28
	type tick struct {
		X     int
		Label string
	}
	type bar struct {
		Name, Label  string
		X, Y, Target int
		Met          bool
	}
	low, high := 0.8, 10.0
	for _, r := range rows {
		if ratio, ok := r.ratio(); ok {
			low, high = min(low, ratio), max(high, ratio, r.target)
		}
	}
	x := func(ratio float64) int { return left + int(width*math.Log(ratio/low)/math.Log(high/low)) }
	page := struct {
		Grid                  []tick
		Bars                  []bar
		Level, Bottom, Height int
	}{Level: x(1)}
	for _, ratio := range []float64{1, 3, 10, 30, 100, 300, 1000} {
		if ratio <= high {
			page.Grid = append(page.Grid, tick{x(ratio), figure(ratio) + "×"})
		}
	}
	for _, r := range rows {
		if ratio, ok := r.ratio(); ok {
			text, target, _ := r.verdict()
			page.Bars = append(page.Bars, bar{
				Name: r.name, Label: fmt.Sprintf("%s (target %s)", text, target),
				X: x(ratio), Y: top + pitch*len(page.Bars), Target: x(r.target), Met: ratio >= r.target,
			})
		}
	}
	page.Bottom = top + pitch*len(page.Bars)
	page.Height = page.Bottom + 12
	return chart.Execute(w, page)
}
