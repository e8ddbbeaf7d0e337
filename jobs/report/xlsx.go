package report

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/xuri/excelize/v2"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/source"
)

const (
	// Widths must be written before the rows, so they are fitted to the first ones.
	sampleRows         = 1000
	sampleBytes        = 1 << 20
	minWidth, maxWidth = 8, 60
	// maxWorkbookBytes bounds the cells, so that a sheet's XML stays under the 4 GiB of a plain zip entry.
	maxWorkbookBytes = 512 << 20
	// cellOverhead is what a cell counts for beside its text.
	cellOverhead = 16
)

// xlsxEncoder writes a workbook.
type xlsxEncoder struct {
	document
	book *excelize.File
	// styles holds a style for each number format in use.
	styles map[string]int
	bytes  int
	sheets int
	sheet  *worksheet
}

// worksheet is the state of the sheet being written.
type worksheet struct {
	Sheet
	columns []string
	widths  []int
	// kinds has the kind of each column's first value.
	kinds []source.Kind
	// tooLong marks the columns in which a number had to be written as text.
	tooLong []bool
	rows    int
	// sample holds the first rows until stream is opened.
	sample      [][]any
	sampleBytes int
	stream      *excelize.StreamWriter
}

func newXLSX(d document) encoder {
	book := excelize.NewFile(excelize.Options{TmpDir: d.tempDir})
	// The writer that excelize offers is a buffer, which would come to hold the whole file.
	book.SetZipWriter(func(io.Writer) excelize.ZipWriter { return zip.NewWriter(d.out) })
	return &xlsxEncoder{document: d, book: book, styles: map[string]int{}}
}

func isSheetName(name string) bool {
	return utf16Length(name) <= excelize.MaxSheetNameLength && !strings.ContainsAny(name, `:\/?*[]`) && strings.Trim(name, "'") == name
}

func (e *xlsxEncoder) startSheet(sheet Sheet, columns []string) error {
	n := len(columns)
	e.sheet = &worksheet{Sheet: sheet, columns: columns, widths: make([]int, n), kinds: make([]source.Kind, n), tooLong: make([]bool, n)}
	for i, name := range columns {
		e.sheet.widths[i] = displayWidth(name) + 1 // it is bold
	}
	if e.sheets++; e.sheets == 1 {
		return e.book.SetSheetName(e.book.GetSheetName(0), sheet.Name)
	}
	_, err := e.book.NewSheet(sheet.Name)
	return err
}

func (e *xlsxEncoder) row(cells []source.Cell) error {
	s := e.sheet
	if s.rows++; s.rows >= excelize.TotalRows {
		return tooMuchForExcel(fmt.Errorf("a sheet holds %s rows below its header", humanize.Comma(excelize.TotalRows-1)))
	}
	values := make([]any, len(cells))
	for i, c := range cells {
		if len(c.Text) > excelize.TotalCellChars && utf16Length(string(c.Text)) > excelize.TotalCellChars {
			return tooMuchForExcel(fmt.Errorf("column %q of row %d is longer than the 32,767 characters that a cell holds", s.columns[i], s.rows))
		}
		cell, shown, err := e.cell(c)
		if err != nil {
			return err
		}
		values[i] = cell
		e.bytes += len(c.Text) + cellOverhead
		s.kinds[i] = cmp.Or(s.kinds[i], c.Kind)
		if _, isText := cell.Value.(string); isText && c.IsFinite() {
			s.tooLong[i] = true
		}
		if s.stream == nil {
			s.widths[i] = max(s.widths[i], displayWidth(shown))
			s.sampleBytes += len(c.Text) + cellOverhead
		}
	}
	if e.bytes > maxWorkbookBytes {
		return tooMuchForExcel(errors.New("the cells of a workbook may hold " + humanize.IBytes(maxWorkbookBytes)))
	}
	if s.stream != nil {
		return s.setRow(s.rows, values)
	}
	if s.sample = append(s.sample, values); s.rows < sampleRows && s.sampleBytes < sampleBytes {
		return nil
	}
	return e.openStream()
}

func tooMuchForExcel(err error) error {
	return task.Permanent(fmt.Errorf("%w; narrow the query or use format: csv", err))
}

// setRow writes a row. The header is row 0.
func (s *worksheet) setRow(n int, values []any) error {
	return s.stream.SetRow(fmt.Sprint("A", n+1), values)
}

// openStream writes the widths, the header and the sample.
func (e *xlsxEncoder) openStream() (err error) {
	s := e.sheet
	if s.stream, err = e.book.NewStreamWriter(s.Name); err != nil {
		return err
	}
	header := make([]any, len(s.columns))
	for i, name := range s.columns {
		style := &excelize.Style{Font: &excelize.Font{Bold: true, Family: "Calibri", Size: 11}, Fill: excelize.Fill{Type: "pattern", Pattern: 1, Color: []string{"EEF1F5"}}}
		if kind := s.kinds[i]; kind == source.Number || timeFormats[kind] != "" {
			style.Alignment = alignRight
		}
		id, err := e.book.NewStyle(style)
		if err != nil {
			return err
		}
		header[i] = excelize.Cell{StyleID: id, Value: name}
		if err := s.stream.SetColWidth(i+1, i+1, float64(min(max(s.widths[i]+2, minWidth), maxWidth))); err != nil {
			return err
		}
	}
	if err := s.stream.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}); err != nil {
		return err
	}
	for n, values := range append([][]any{header}, s.sample...) {
		if err := s.setRow(n, values); err != nil {
			return err
		}
	}
	s.sample = nil
	return nil
}

func (e *xlsxEncoder) endSheet() error {
	s := e.sheet
	if s.stream == nil {
		if err := e.openStream(); err != nil {
			return err
		}
	}
	// After Flush, a streamed sheet takes no more changes.
	if s.Chart != nil && s.rows > 0 {
		if err := s.addChart(e.book); err != nil {
			return task.Permanent(fmt.Errorf("chart: %w", err))
		}
	}
	return s.stream.Flush()
}

// finish writes through the zip writer that newXLSX set.
func (e *xlsxEncoder) finish() error { return e.book.Write(io.Discard) }

// Close removes the workbook's temporary files.
func (e *xlsxEncoder) Close() error { return e.book.Close() }
