package filestore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/internal/head"
)

// writer is the one connection that writes. Its calls take no context, which
// would cost a goroutine for each statement.
type writer struct {
	conn       *sql.Conn
	statements map[statement]*sql.Stmt
	args       []any
}

// statement identifies prepared SQL. With rows above zero, text is a format that
// takes the table and so many placeholders.
type statement struct {
	text, table, placeholder string
	rows                     int
}

// maxRows is the most rows in a statement. Shorter ones halve it, so that few
// are ever prepared.
const maxRows = 64

var (
	begin      = statement{text: `BEGIN IMMEDIATE`}
	end        = statement{text: `COMMIT`}
	saveHead   = statement{text: `UPDATE head SET token = ?, term = ?, seq = ?, staging = ?`}
	setRows    = statement{text: `REPLACE INTO %s VALUES %s`, placeholder: "(?,?)"}
	deleteRows = statement{text: `DELETE FROM %s WHERE key IN (%s)`, placeholder: "?"}
)

func (w *writer) script(text string) error {
	_, err := w.conn.ExecContext(context.Background(), text)
	return err
}

func (w *writer) exec(s statement, args ...any) (err error) {
	prepared := w.statements[s]
	if prepared == nil {
		text := s.text
		if s.rows > 0 {
			text = fmt.Sprintf(text, s.table, strings.Repeat(","+s.placeholder, s.rows)[1:])
		}
		if prepared, err = w.conn.PrepareContext(context.Background(), text); err != nil {
			return err
		}
		w.statements[s] = prepared
	}
	_, err = prepared.Exec(args...)
	return err
}

// transact stores h and what f writes, or neither.
func (w *writer) transact(h head.Head, f func() error) (err error) {
	defer func() {
		if err != nil {
			_ = w.script(`ROLLBACK`) // fails if SQLite has done so already
		}
	}()
	if err := w.exec(begin); err != nil {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	if err := w.exec(saveHead, h.Token, h.Term, h.Seq, h.Staging); err != nil {
		return err
	}
	return w.exec(end)
}

func (w *writer) changeHolder(h head.Head) error {
	return w.transact(h, func() error { return w.forEachTable(dropStaged) })
}

func (w *writer) commit(h head.Head, batch store.Batch) error {
	return w.transact(h, func() error {
		if batch.Kind == store.Begin {
			if err := w.forEachTable(dropStaged + createStaged); err != nil {
				return err
			}
		}
		for space, table := range tables {
			if batch.Kind != store.Live {
				table += staged
			}
			if err := w.apply(table, store.Space(space), batch.Ops); err != nil {
				return err
			}
		}
		if batch.Kind == store.Switch {
			return w.forEachTable(switchOver)
		}
		return nil
	})
}

// apply writes the ops of one space to a table.
func (w *writer) apply(table string, space store.Space, ops []store.Op) error {
	for _, op := range ops {
		if op.Space == space && op.Value == nil {
			w.args = append(w.args, blob(op.Key))
		}
	}
	if err := w.flush(deleteRows, table, 1); err != nil {
		return err
	}
	for _, op := range ops {
		if op.Space == space && op.Value != nil {
			w.args = append(w.args, blob(op.Key), op.Value)
		}
	}
	return w.flush(setRows, table, 2)
}

// flush runs s over the gathered arguments, of which each row has width.
func (w *writer) flush(s statement, table string, width int) error {
	defer func() {
		clear(w.args)
		w.args = w.args[:0]
	}()
	args := w.args
	for s.table, s.rows = table, maxRows; len(args) > 0; args = args[s.rows*width:] {
		for s.rows*width > len(args) {
			s.rows /= 2
		}
		if err := w.exec(s, args[:s.rows*width]...); err != nil {
			return err
		}
	}
	return nil
}

// blob keeps a nil key from being bound as NULL.
func blob(key []byte) []byte {
	if key == nil {
		return []byte{}
	}
	return key
}

func (w *writer) close() (err error) {
	for _, prepared := range w.statements {
		err = errors.Join(err, prepared.Close())
	}
	return errors.Join(err, w.conn.Close())
}
