package record

import (
	"encoding/binary"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/store"
)

// sheetKey lists the tasks. The value repeats it, so they are known whichever of the two is damaged.
func (w *writer) sheetKey(sheet *core.Sheet) {
	w.buf = binary.BigEndian.AppendUint64(w.buf, sheet.Number)
	var last uint64
	for _, seq := range sheet.Tasks {
		w.int(int64(seq - last))
		last = seq
	}
}

// readSheetKey returns nil for a key that sheetKey did not write.
func readSheetKey(key []byte) *core.Sheet {
	if len(key) <= 8 {
		return nil
	}
	sheet, r := &core.Sheet{Number: binary.BigEndian.Uint64(key)}, reader{buf: key[8:]}
	for last := uint64(0); len(r.buf) > 0; {
		last += uint64(r.int())
		sheet.Tasks = append(sheet.Tasks, last)
	}
	if r.err != nil {
		return nil
	}
	return sheet
}

func (e *Encoder) sheet(sheet *core.NewSheet, tasks []core.Change) {
	e.key().sheetKey(sheet.Sheet)
	w := e.value()
	w.count(e.valueAt - e.keyAt)
	w.rest(w.buf[e.keyAt:e.valueAt])
	var since int64
	for _, row := range sheet.Rows[:len(sheet.Tasks)] {
		w.status(&tasks[row].Status, since)
		since = tasks[row].RunAt
	}
	e.set(store.Statuses)
}

// row is what the last sheet that lists a task says of it.
type row struct {
	sheet  *core.Sheet
	status core.Status
	// err is the damage of that sheet.
	err error
}

// trueKey returns the key that a sheet's value was written under, if the value is whole.
func trueKey(value []byte) (key []byte, whole bool) {
	r := reader{buf: value}
	r.byte()
	key = r.take(r.count())
	r.open(key, value)
	return key, r.err == nil
}

func (l *loader) loadSheet(key, value []byte) {
	if l.err != nil {
		if written, whole := trueKey(value); whole {
			key = written
		}
	}
	l.take(l.count())
	sheet := readSheetKey(key)
	if sheet == nil {
		l.fail()
		return
	}
	if l.sheets[string(key)] {
		return
	}
	l.sheets[string(key)] = true
	statuses := make([]core.Status, len(sheet.Tasks))
	var since int64
	for i := range statuses {
		statuses[i] = l.status(since)
		since = statuses[i].RunAt
	}
	for i, seq := range sheet.Tasks {
		if known := l.rows[seq]; known == nil || known.sheet.Number < sheet.Number {
			l.rows[seq] = &row{sheet, statuses[i], l.err}
		}
	}
	if l.err == nil {
		l.into.Sheet(sheet)
	}
}
