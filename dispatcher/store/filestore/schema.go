package filestore

import (
	"context"
	"fmt"
	"strings"

	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/internal/head"
)

// applicationID, "weir" in ASCII, marks the file as ours.
const applicationID = 0x77656972

// Each space has a table, and during a rewrite a second one, with this suffix.
const staged = "_next"

var tables = [store.Spaces]string{"tasks", "statuses", "details", "state", "damaged"}

const settings = `
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON; -- on macOS a plain fsync stops at the drive's cache
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -16384;
PRAGMA journal_size_limit = 16777216;`

// Statements for forEachTable, in which %[1]s is a space's table. WITHOUT ROWID
// is a little faster for small values, but would put large ones in the index.
const (
	columns      = ` (key BLOB PRIMARY KEY, value BLOB);`
	createLive   = `CREATE TABLE %[1]s` + columns
	createStaged = `CREATE TABLE %[1]s` + staged + columns
	dropStaged   = `DROP TABLE IF EXISTS %[1]s` + staged + `;`
	switchOver   = `DROP TABLE %[1]s; ALTER TABLE %[1]s` + staged + ` RENAME TO %[1]s;`
)

func (w *writer) forEachTable(format string) error {
	for _, table := range tables {
		if err := w.script(fmt.Sprintf(format, table)); err != nil {
			return err
		}
	}
	return nil
}

// prepareFile checks that the file is ours and whole before it writes anything, creates the
// tables of a new one, and returns its head.
func (w *writer) prepareFile() (h head.Head, err error) {
	var id, format, objects int
	err = w.conn.QueryRowContext(context.Background(), `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&id, &format, &objects)
	switch {
	case err != nil:
		return h, err
	case objects > 0 && id != applicationID:
		return h, fmt.Errorf("%w: it is another program's database: choose another data_dir", store.ErrUnusable)
	case format > store.Format:
		return h, fmt.Errorf("%w: a newer weir wrote it (format %d; this one reads %d): upgrade weir", store.ErrUnusable, format, store.Format)
	}
	if err := w.checkPages(); err != nil {
		return h, err
	}
	if err := w.script(settings); err != nil {
		return h, err
	}
	if objects == 0 {
		if err := w.transact(h, w.createTables); err != nil {
			return h, err
		}
	}
	err = w.conn.QueryRowContext(context.Background(), `SELECT token, term, seq, staging FROM head`).
		Scan(&h.Token, &h.Term, &h.Seq, &h.Staging)
	return h, err
}

// checkPages reads the whole file. Damage that showed only later, in an index or
// in the list of free pages, would stop every commit or be written over.
func (w *writer) checkPages() error {
	var verdict string
	if err := w.conn.QueryRowContext(context.Background(), `PRAGMA quick_check(1)`).Scan(&verdict); err != nil || verdict == "ok" {
		return err
	}
	return fmt.Errorf("%w (%s)", errDamaged, strings.Join(strings.Fields(verdict), " "))
}

func (w *writer) createTables() error {
	err := w.script(fmt.Sprintf(`
		PRAGMA application_id = %d;
		PRAGMA user_version = %d;
		CREATE TABLE head (token TEXT, term INTEGER, seq INTEGER, staging INTEGER);
		INSERT INTO head DEFAULT VALUES;`, applicationID, store.Format))
	if err != nil {
		return err
	}
	return w.forEachTable(createLive)
}
