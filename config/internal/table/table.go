// Package table reads CSV files as people and spreadsheets save them: with a BOM,
// any line ending, commas, semicolons, tabs or bars, a title above the header,
// padding and empty rows.
package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/weir/weir/config/internal/problem"
)

const (
	// MaxColumns bounds the cells of a row.
	MaxColumns = 1000
	// maxRowBytes is checked as a row is read, since each cell costs far more than its separator.
	maxRowBytes = 1 << 20
	// The header is looked for in this many rows, and bytes, at the start.
	headRows, headBytes = 50, 256 << 10
)

// Row is a row that is not empty. Its cells have no space around them.
type Row struct {
	Line  int
	Cells []string
	// Width counts the cells as written, with the empty ones at the end.
	Width int
	// Unended says that the file stops in this row, with no line break.
	Unended bool
	// Hashed says that the row starts with a # outside quotes, as a comment does.
	Hashed bool
	// Above says that the row comes before the one that starts the table, as a title does.
	Above bool
}

// Key reduces a column's name to what identifies it: "Max Running" is maxrunning.
func Key(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, width.Fold.String(name))
}

// ErrNoStart means that no row near the top of the file could start the table.
var ErrNoStart = errors.New("no header")

var (
	errTooWide = fmt.Errorf("the row has too many cells; the limit is %d", MaxColumns)
	errTooLong = errors.New("the row is longer than 1 MiB, or has a quote that is never closed")
)

// Read calls visit for each row until it returns false. starts says which rows
// could start the table. The first is taken, with the separator that gives it the
// most cells; a lone cell above it is a title. The error is ErrNoStart or a
// problem.Problem.
func Read(file string, data []byte, starts func(cells []string) bool, visit func(Row) bool) error {
	// Files that were joined end to end have a BOM each.
	data = bytes.ReplaceAll(data, []byte("\uFEFF"), nil)
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return problem.At(problem.Place{File: file, Line: number}, `row %d is not UTF-8 text; save the file as "CSV UTF-8"`, number)
		}
	}
	start, separator := findStart(data[:min(len(data), headBytes)], starts)
	if start.Line == 0 {
		return ErrNoStart
	}
	skipped, whole := start.Line-1, data
	for range skipped {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	titles := newReader(whole[:len(whole)-len(data)], separator)
	titles.LazyQuotes = true
	for row, err := titles.next(); err == nil; row, err = titles.next() {
		if row.Above = true; !visit(row) {
			return nil
		}
	}
	reader := newReader(data, separator)
	for {
		row, err := reader.next()
		row.Line += skipped
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return problem.At(problem.Place{File: file, Line: row.Line}, "%v", err)
		case !visit(row):
			return nil
		}
	}
}

func findStart(head []byte, starts func([]string) bool) (start Row, separator rune) {
	for _, candidate := range ",;\t|" {
		reader := newReader(head, candidate)
		reader.LazyQuotes = true // a title need not be CSV
		for range headRows {
			row, err := reader.next()
			if errors.Is(err, io.EOF) {
				break
			}
			// A header that is too wide is still the header, and Read says what is wrong with it.
			if len(row.Cells) == 0 || !starts(row.Cells) {
				continue
			}
			if len(row.Cells) > len(start.Cells) {
				start, separator = row, candidate
			}
			if len(row.Cells) > 1 {
				break
			}
		}
	}
	return start, separator
}

// rowReader gives the parser no more than maxRowBytes for each row.
type rowReader struct {
	*csv.Reader
	data []byte
	feed io.LimitedReader
}

func newReader(data []byte, separator rune) *rowReader {
	reader := &rowReader{data: data, feed: io.LimitedReader{R: bytes.NewReader(data)}}
	reader.Reader = csv.NewReader(&reader.feed)
	reader.Comma, reader.FieldsPerRecord = separator, -1
	reader.TrimLeadingSpace = separator != '\t' // it would swallow empty cells between tabs
	return reader
}

// next returns the next row that is not empty, less the empty cells at its end.
func (reader *rowReader) next() (Row, error) {
	for {
		above := reader.data[:reader.InputOffset()]
		reader.feed.N = maxRowBytes
		cells, err := reader.Read()
		if reader.feed.N == 0 {
			return Row{Line: bytes.Count(above, []byte("\n")) + 1}, errTooLong
		}
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			return Row{Line: fault.StartLine}, errors.New(`a quote is out of place; put quotes around the whole cell, and write each one inside it as ""`)
		} else if err != nil {
			return Row{}, err
		}
		line, _ := reader.FieldPos(0)
		written, text := len(cells), reader.data[len(above):reader.InputOffset()]
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		switch {
		case len(cells) > MaxColumns:
			return Row{Line: line, Cells: cells}, errTooWide
		case len(cells) > 0:
			return Row{Line: line, Cells: slices.Clip(cells), Width: written, Unended: !bytes.ContainsAny(text[len(text)-1:], "\r\n"),
				Hashed: bytes.HasPrefix(bytes.TrimSpace(text), []byte("#"))}, nil
		}
	}
}
