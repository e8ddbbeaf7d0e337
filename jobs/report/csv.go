package report

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/jobs/source"
)

// csvEncoder writes RFC 4180. encoding/csv would write NULL and empty text alike.
type csvEncoder struct {
	document
	line []byte
}

func newCSV(d document) encoder { return &csvEncoder{document: d} }

func (e *csvEncoder) startSheet(_ Sheet, columns []string) error {
	if e.bom {
		if err := e.print("\uFEFF"); err != nil {
			return err
		}
	}
	header := make([]source.Cell, len(columns))
	for i, name := range columns {
		header[i] = source.Cell{Kind: source.Text, Text: []byte(name)}
	}
	return e.row(header)
}

func (e *csvEncoder) row(cells []source.Cell) error {
	line := e.line[:0]
	for i, c := range cells {
		if i > 0 {
			line = append(line, ',')
		}
		if c.Kind == source.Text || c.Kind == source.JSON {
			line = appendCSVText(line, c.Text)
		} else {
			line = append(line, c.Text...)
		}
	}
	if len(line) == 0 {
		line = append(line, `""`...) // readers skip a blank line
	}
	line = append(line, '\r', '\n')
	e.line = line
	_, err := e.out.Write(e.line)
	return err
}

// Where Excel splits at semicolons or tabs, what follows a bare one starts a cell.
var needsQuotes = [256]bool{',': true, '"': true, '\r': true, '\n': true, ';': true, '\t': true}

func appendCSVText(line, text []byte) []byte {
	quoted := len(text) == 0
	for _, b := range text {
		quoted = quoted || needsQuotes[b]
	}
	if quoted {
		line = append(line, '"')
	}
	if startsFormula(text) {
		line = append(line, '\'')
	}
	if !quoted {
		return append(line, text...)
	}
	for _, b := range text {
		if line = append(line, b); b == '"' {
			line = append(line, '"')
		}
	}
	return append(line, '"')
}

// startsFormula looks past spaces, which a spreadsheet may trim on import.
func startsFormula(text []byte) bool {
	first, _ := utf8.DecodeRune(bytes.TrimLeft(text, " "))
	return strings.ContainsRune("=+-@\t\r\n＝＋－＠", first)
}

func (*csvEncoder) endSheet() error { return nil }

func (*csvEncoder) finish() error { return nil }
