package report

import (
	"encoding/json"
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
	quoted, _ := json.Marshal(name) // a string cannot fail
	return string(quoted) + ":"
}

func (e *jsonEncoder) row(cells []source.Cell) error {
	if e.rows++; e.rows > 1 {
		_ = e.print(",")
	}
	_ = e.print("\n{")
	for i, c := range cells {
		value, err := c.MarshalJSON()
		if err != nil {
			return err
		}
		if i > 0 {
			_ = e.print(",")
		}
		_ = e.print(e.keys[i], string(value))
	}
	return e.print("}")
}

func (e *jsonEncoder) endSheet() error { return e.print("\n]") }

func (e *jsonEncoder) finish() error {
	if e.named {
		return e.print("}\n")
	}
	return e.print("\n")
}
