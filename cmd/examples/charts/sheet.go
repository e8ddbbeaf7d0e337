package main

import (
	"io"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/weir/weir/dispatcher/task"
)

const (
	maxUpload           = 2 << 20
	maxUnzipped         = 16 << 20
	maxRows, maxColumns = 2000, 50
)

// cell is a cell both as it is shown and as it is stored: "$1,200" and "1200".
type cell struct {
	Text  string `json:"text,omitempty"`
	Value string `json:"value,omitempty"`
}

// readSheet reads the sheet that was open when a workbook was saved.
func readSheet(file io.Reader) ([][]cell, error) {
	book, err := excelize.OpenReader(file, excelize.Options{UnzipSizeLimit: maxUnzipped})
	if err != nil {
		return nil, task.Errorf(task.ErrInvalid, "the file cannot be read as a workbook; save it as .xlsx, with no password (%v)", err)
	}
	defer book.Close()
	values, err := readRows(book, excelize.Options{RawCellValue: true})
	if err != nil {
		return nil, err
	}
	texts, err := readRows(book, excelize.Options{})
	if err != nil {
		return nil, err
	}
	rows := make([][]cell, len(values))
	for i := range rows {
		rows[i] = make([]cell, max(len(values[i]), len(texts[i])))
		for j, value := range values[i] {
			rows[i][j].Value = strings.TrimSpace(value)
		}
		for j, text := range texts[i] {
			rows[i][j].Text = strings.TrimSpace(text)
		}
	}
	return rows, nil
}

func readRows(book *excelize.File, o excelize.Options) (rows [][]string, err error) {
	reader, err := book.Rows(book.GetSheetName(book.GetActiveSheetIndex()))
	if err != nil {
		return nil, task.Errorf(task.ErrInvalid, "the sheet cannot be read: %v", err)
	}
	defer reader.Close()
	for reader.Next() {
		row, err := reader.Columns(o)
		switch {
		case err != nil:
			return nil, task.Errorf(task.ErrInvalid, "row %d cannot be read: %v", len(rows)+1, err)
		case len(row) > maxColumns || len(row) > 0 && len(rows) == maxRows:
			return nil, task.Errorf(task.ErrTooLarge, "the sheet has over %d rows or %d columns", maxRows, maxColumns)
		case len(rows) < maxRows: // formatted but empty rows may go on
			rows = append(rows, row)
		}
	}
	return rows, reader.Error()
}
