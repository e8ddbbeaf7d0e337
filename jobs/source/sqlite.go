package source

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/weir/weir/dispatcher/task"
)

// sqliteFile is an SQLite database. Opening one is cheap,
// so each transaction has a connection of its own, and none is kept.
type sqliteFile struct {
	// path is absolute. target is the same with its links followed.
	path, target string
}

func (f *sqliteFile) home() place { return place{database: f.target} }

func (*sqliteFile) load(context.Context) (float64, error) { return 0, nil }

func (f *sqliteFile) transact(ctx context.Context, s session, body func(transaction) error) error {
	// _dqs=0 makes a misspelt "column" an error, where SQLite would read it as text.
	options := "_pragma=busy_timeout(10000)&_dqs=0&mode=ro&_pragma=query_only(1)"
	if s.write {
		options = "_pragma=busy_timeout(10000)&_dqs=0&mode=rw&_pragma=foreign_keys(1)&_txlock=immediate"
	}
	// The path of a URL starts with a slash, also before a Windows drive.
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path.Join("/", filepath.ToSlash(f.path)), RawQuery: options}).String())
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		if _, why := os.Stat(f.path); why != nil {
			err = fmt.Errorf("%w: %w", err, errors.Unwrap(why)) // SQLite does not say
		}
		return classifySQLite(ctx, fmt.Errorf("open %s: %w", f.path, err))
	}
	defer conn.Close()
	if _, err := sqlite.Limit(conn, sqlite3.SQLITE_LIMIT_LENGTH, maxRowBytes); err != nil {
		return err
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return classifySQLite(ctx, fmt.Errorf("open %s: %w", f.path, err))
	}
	defer func() { _ = tx.Rollback() }()
	if err := body(sqliteTx{tx, s}); err != nil || !s.write {
		return err
	}
	return classifySQLite(ctx, tx.Commit())
}

type sqliteTx struct {
	tx      *sql.Tx
	session session
}

var bracketedName = regexp.MustCompile(`\[[^]]*]`)

// checkSQLitePlaceholders refuses SQLite's own, since it would give a "?" the value of the first @name.
func (s Statement) checkSQLitePlaceholders() error {
	marks := string(bracketedName.ReplaceAll(s.marks, nil))
	if at := strings.IndexAny(marks, "?:$"); at >= 0 {
		return task.Permanent(errUnnamed(fmt.Sprintf("a placeholder that starts with %q", marks[at:at+1])))
	}
	return nil
}

func (t sqliteTx) prepare(ctx context.Context, s Statement) error {
	if err := s.checkSQLitePlaceholders(); err != nil {
		return err
	}
	_, err := t.tx.ExecContext(ctx, "explain "+s.render(func(int) string { return " null " }))
	return classifySQLite(ctx, err)
}

func (t sqliteTx) query(ctx context.Context, s Statement, args []Cell, sink Sink) (int64, error) {
	if err := s.checkSQLitePlaceholders(); err != nil {
		return 0, err
	}
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = sqliteValue(arg)
	}
	s, err := s.withoutComments().comparingTimesAsText(args, t.session.write)
	if err != nil {
		return 0, task.Permanent(err)
	}
	text := s.sqliteText(args, t.session.write)
	before, err := t.changes(ctx)
	if err != nil {
		return 0, err
	}
	rows, err := t.tx.QueryContext(ctx, text, values...)
	if err != nil {
		return 0, classifySQLite(ctx, err)
	}
	defer rows.Close()
	if err := t.stream(rows, sink); err != nil {
		return 0, classifySQLite(ctx, err)
	}
	after, err := t.changes(ctx)
	return after - before, err
}

func (t sqliteTx) changes(ctx context.Context) (n int64, err error) {
	if t.session.write {
		err = t.tx.QueryRowContext(ctx, "select total_changes()").Scan(&n)
	}
	return n, classifySQLite(ctx, err)
}

func (t sqliteTx) stream(rows *sql.Rows, sink Sink) error {
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	names, cells := make([]string, len(columns)), make([]Cell, len(columns))
	targets := make([]any, len(columns))
	for i, column := range columns {
		names[i] = column.Name()
		targets[i] = &cellScanner{cell: &cells[i], declared: column.DatabaseTypeName(), zone: t.session.zone}
	}
	if err := sink.Columns(names); err != nil {
		return err
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := sink.Row(cells); err != nil {
			return err
		}
	}
	return rows.Err()
}

// cellScanner fills a Cell. In SQLite each value has a type of its own.
type cellScanner struct {
	cell     *Cell
	declared string
	zone     *time.Location
}

// Scan implements sql.Scanner.
func (s *cellScanner) Scan(value any) error {
	text := s.cell.Text[:0]
	switch v := value.(type) {
	case nil:
		*s.cell = Cell{Null, text}
	case int64:
		if s.declared == "BOOLEAN" && (v == 0 || v == 1) {
			*s.cell = Cell{Bool, strconv.AppendBool(text, v == 1)}
		} else {
			*s.cell = Cell{Number, strconv.AppendInt(text, v, 10)}
		}
	case float64:
		format := byte('f')
		if size := math.Abs(v); size >= 1e21 || size != 0 && size < 1e-6 {
			format = 'g'
		}
		*s.cell = Cell{Number, strconv.AppendFloat(text, v, format, -1, 64)}
	case string:
		*s.cell = Cell{Text, append(text, v...)}
	case []byte:
		*s.cell = Cell{Text, hex.AppendEncode(append(text, `\x`...), v)}
	case time.Time:
		// Go's drivers store a date as its midnight, with the writer's offset.
		if year, month, day := v.Date(); s.declared == "DATE" && v.Equal(time.Date(year, month, day, 0, 0, 0, 0, v.Location())) {
			*s.cell = Cell{Date, v.AppendFormat(text, time.DateOnly)}
		} else {
			*s.cell = Cell{Instant, v.In(s.zone).AppendFormat(text, instantLayout)}
		}
	default:
		return fmt.Errorf("unexpected value of type %T", value)
	}
	return nil
}

func sqliteValue(arg Cell) any {
	text := string(arg.Text)
	switch arg.Kind {
	case Null:
		return nil
	case Bool:
		return text == "true"
	case Number:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f
		}
	}
	return text
}

func classifySQLite(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return stopped(ctx)
	}
	refusal, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	switch refusal.Code() & 0xff { // the primary code
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_NOMEM:
		return task.Unavailable(err)
	case sqlite3.SQLITE_ERROR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOTADB,
		sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH:
		return task.Permanent(err)
	case sqlite3.SQLITE_TOOBIG:
		return errRowTooLarge
	}
	return err
}
