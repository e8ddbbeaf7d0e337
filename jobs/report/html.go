package report

import (
	"html"

	"github.com/weir/weir/jobs/source"
)

// htmlHead makes a page that stands alone, loads nothing and runs nothing.
const htmlHead = `<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 14px/1.4 system-ui, sans-serif; margin: 2rem; color: #1f2933; background: #fff }
h1 { font-size: 1.4rem }
h2 { font-size: 1.1rem; margin-top: 2rem }
table { border-collapse: collapse }
th, td { padding: .35rem .75rem; border-bottom: 1px solid #d9dee4; text-align: left; vertical-align: top; white-space: pre-wrap }
th { position: sticky; top: 0; background: #eef1f5 }
.n { text-align: right; font-variant-numeric: tabular-nums }
</style>
`

// htmlEncoder writes a page with a table for each sheet.
type htmlEncoder struct {
	document
	// header waits for the first row, which shows how to align it.
	header []string
	rows   int
}

func newHTML(d document) encoder {
	title := html.EscapeString(d.title)
	_ = d.print(htmlHead, "<title>", title, "</title>\n</head>\n<body>\n<h1>", title, "</h1>\n")
	return &htmlEncoder{document: d}
}

func (e *htmlEncoder) startSheet(sheet Sheet, columns []string) error {
	e.header, e.rows = columns, 0
	if e.named {
		return e.print("<h2>", html.EscapeString(sheet.Name), "</h2>\n")
	}
	return nil
}

func (e *htmlEncoder) startTable(first []source.Cell) {
	_ = e.print("<table>\n<thead><tr>")
	for i, name := range e.header {
		e.cell("th", first[i].Kind, name)
	}
	_ = e.print("</tr></thead>\n<tbody>\n")
}

func (e *htmlEncoder) cell(tag string, kind source.Kind, text string) {
	class := ""
	if kind == source.Number {
		class = ` class="n"`
	}
	_ = e.print("<", tag, class, ">", html.EscapeString(text), "</", tag, ">")
}

func (e *htmlEncoder) row(cells []source.Cell) error {
	if e.rows++; e.rows == 1 {
		e.startTable(cells)
	}
	_ = e.print("<tr>")
	for _, c := range cells {
		e.cell("td", c.Kind, string(c.Text))
	}
	return e.print("</tr>\n")
}

func (e *htmlEncoder) endSheet() error {
	if e.rows > 0 {
		return e.print("</tbody>\n</table>\n")
	}
	e.startTable(make([]source.Cell, len(e.header)))
	return e.print("</tbody>\n</table>\n<p>No rows.</p>\n")
}

func (e *htmlEncoder) finish() error { return e.print("</body>\n</html>\n") }
