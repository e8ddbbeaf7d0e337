package report

import (
	"encoding/json/jsontext"
	"fmt"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/source"
)

// jsonEncoder writes an array with an object for each row. Sheets make an object of such arrays.
type jsonEncoder struct {
	document
	keys         []string
	sheets, rows int
}

func newJSON(d document) encoder { return &jsonEncoder{document: d} }

func (e *jsonEncoder) startSheet(sheet Sheet, columns []string) error {
	e.keys, e.rows = make([]string, len(columns)), 0
	seen := map[string]bool{}
	for i, name := range columns {
		if seen[name] {
			return task.Permanent(fmt.Errorf("two columns are called %q, and a JSON reader would keep only one; name them with AS", name))
		}
		seen[name], e.keys[i] = true, jsonKey(name)
	}
	if e.sheets++; !e.named {
		return e.print("[")
	}
	if e.sheets == 1 {
		return e.print("{", jsonKey(sheet.Name), "[")
	}
	return e.print(",\n", jsonKey(sheet.Name), "[")
}

func jsonKey(name string) string {
	quoted, _ := jsontext.AppendQuote(nil, name) // what is not UTF-8 becomes U+FFFD
	return string(quoted) + ":"
}

func (e *jsonEncoder) row(cells []source.Cell) error {
	line := e.out.AvailableBuffer()
	if e.rows++; e.rows > 1 {
		line = append(line, ',')
	}
	line = append(line, "\n{"...)
	for i, c := range cells {
		if i > 0 {
			line = append(line, ',')
		}
		line = c.AppendJSON(append(line, e.keys[i]...))
	}
	_, err := e.out.Write(append(line, '}'))
	return err
}

func (e *jsonEncoder) endSheet() error { return e.print("\n]") }

func (e *jsonEncoder) finish() error {
	if e.named {
		return e.print("}\n")
	}
	return e.print("\n")
}
