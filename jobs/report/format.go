package report

import (
	"bufio"

	"github.com/weir/weir/jobs/source"
)

// encoder writes one file. One that holds resources is also an io.Closer.
type encoder interface {
	startSheet(sheet Sheet, columns []string) error
	row(cells []source.Cell) error
	endSheet() error
	finish() error
}

// document is what an encoder starts from.
type document struct {
	// out repeats its first error on every later write, so checking the last of several is enough.
	out     *bufio.Writer
	title   string
	tempDir string
	bom     bool
	// named says that the job has "sheets", whose names belong in the file.
	named bool
}

var formats = map[string]struct {
	contentType string
	start       func(document) encoder
}{
	"csv":  {"text/csv; charset=utf-8", newCSV},
	"html": {"text/html; charset=utf-8", newHTML},
	"json": {"application/json", newJSON},
	"xlsx": {"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", newXLSX},
}

func (d document) print(texts ...string) (err error) {
	for _, text := range texts {
		_, err = d.out.WriteString(text)
	}
	return err
}
