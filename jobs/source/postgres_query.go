package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/dispatcher/task"
)

// pgTx is an open PostgreSQL transaction.
type pgTx struct {
	conn *pgconn.PgConn
	// timeoutAt is when the server's statement_timeout runs out; zero if it has none.
	timeoutAt time.Time
	// cancelled says that a cancel request may be on its way, and could hit the connection's next user.
	cancelled bool
}

var (
	kindOfOID = map[uint32]Kind{
		pgtype.Int2OID: Number, pgtype.Int4OID: Number, pgtype.Int8OID: Number,
		pgtype.Float4OID: Number, pgtype.Float8OID: Number, pgtype.NumericOID: Number,
		pgtype.BoolOID: Bool, pgtype.JSONOID: JSON, pgtype.JSONBOID: JSON,
		pgtype.DateOID: Date, pgtype.TimestampOID: DateTime, pgtype.TimestamptzOID: Instant,
	}
	// The server infers the type of the other kinds, so @tenant suits a text, integer or uuid column.
	oidOfKind = map[Kind]uint32{Date: pgtype.DateOID, Instant: pgtype.TimestamptzOID}

	trueText, falseText = []byte("true"), []byte("false")
)

func pgPlaceholder(i int) string { return " $" + strconv.Itoa(i+1) }

// pgTypes returns the type of each of the statement's names, or 0 for the server to infer it.
func (s Statement) pgTypes() []uint32 {
	oids := make([]uint32, len(s.names))
	for i, name := range s.names {
		oids[i] = oidOfKind[ownNames[name]]
	}
	return oids
}

func (t *pgTx) prepare(ctx context.Context, s Statement) error {
	_, err := t.conn.Prepare(ctx, "", s.render(pgPlaceholder), s.pgTypes())
	return t.classify(ctx, err)
}

func (t *pgTx) query(ctx context.Context, s Statement, args []Cell, sink Sink) (int64, error) {
	sql, oids := s.render(pgPlaceholder), s.pgTypes()
	if slices.ContainsFunc(args, isList) {
		// Only the server knows whether a list is wanted as JSON or as an array.
		described, err := t.conn.Prepare(ctx, "", sql, oids)
		if err != nil {
			return 0, t.classify(ctx, err)
		}
		oids = described.ParamOIDs
	}
	values := make([][]byte, len(args))
	for i, arg := range args {
		if values[i] = arg.Text; isList(arg) && !takesJSON(oids[i]) {
			values[i] = pgArray(arg.Text)
		}
	}
	queryCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	reader := t.conn.ExecParams(queryCtx, sql, values, oids, nil, nil)
	if err := stream(reader, sink); err != nil {
		// Close reads all the rows that remain, unless the query is stopped.
		t.cancelled = true
		cancel()
		_, _ = reader.Close()
		return 0, err
	}
	tag, err := reader.Close()
	if err != nil || tag.Select() && s.verb != "create" {
		return 0, t.classify(ctx, err)
	}
	return tag.RowsAffected(), nil
}

// stream passes on what reader has. It returns only the sink's errors.
func stream(reader *pgconn.ResultReader, sink Sink) error {
	fields := reader.FieldDescriptions()
	names, kinds := make([]string, len(fields)), make([]Kind, len(fields))
	for i, f := range fields {
		names[i], kinds[i] = f.Name, max(kindOfOID[f.DataTypeOID], Text)
	}
	if err := sink.Columns(names); err != nil {
		return err
	}
	cells := make([]Cell, len(fields))
	for reader.NextRow() {
		for i, value := range reader.Values() {
			switch {
			case value == nil:
				cells[i] = Cell{}
			case kinds[i] != Bool:
				cells[i] = Cell{kinds[i], value}
			case value[0] == 't':
				cells[i] = Cell{Bool, trueText}
			default:
				cells[i] = Cell{Bool, falseText}
			}
		}
		if err := sink.Row(cells); err != nil {
			return err
		}
	}
	return nil
}

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func isList(arg Cell) bool { return arg.Kind == JSON && arg.Text[0] == '[' }

func takesJSON(oid uint32) bool {
	return kindOfOID[oid] == JSON || oid == pgtype.TextOID || oid == pgtype.VarcharOID
}

// pgArray spells a JSON list as an array, for "= any(@ids)".
func pgArray(text []byte) []byte {
	var list []json.RawMessage
	_ = json.Unmarshal(text, &list) // it is a valid list
	items := make([]string, len(list))
	for i, raw := range list {
		if item := cellOfJSON(raw); item.Kind == Null {
			items[i] = "NULL"
		} else {
			items[i] = `"` + arrayEscaper.Replace(string(item.Text)) + `"`
		}
	}
	return []byte("{" + strings.Join(items, ",") + "}")
}

const (
	tooManyConnections = "53300"
	queryCanceled      = "57014"
	lockNotAvailable   = "55P03"
)

// SQLSTATEs, or their first two characters. What is in neither list is retried.
var (
	// Lost connections, exhausted resources, a shutdown or a start-up.
	unavailableStates = []string{"08", "53000", "53100", "53200", tooManyConnections, "57P01", "57P02", "57P03"}
	// Wrong SQL, data, login, database or schema; a write in a report; a configured limit.
	permanentStates = []string{"0A", "21", "22", "23", "25001", "25006", "28", "3D", "3F", "42", "53400", "54"}
)

func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// classify gives an error from before the commit its class.
func (t *pgTx) classify(ctx context.Context, err error) error {
	if _, classed := errors.AsType[*task.Failure](err); err == nil || classed {
		return err
	}
	if _, tooLarge := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); tooLarge {
		return errRowTooLarge
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Hint != "" {
		err = fmt.Errorf("%w. %s", err, refusal.Hint)
	}
	state := sqlState(err)
	matches := func(prefix string) bool { return strings.HasPrefix(state, prefix) }
	switch {
	case ctx.Err() != nil:
		return stopped(ctx)
	case (state == queryCanceled || state == lockNotAvailable) && !t.timeoutAt.IsZero() && !time.Now().Before(t.timeoutAt):
		return task.TimedOut(err)
	case state == "" || slices.ContainsFunc(unavailableStates, matches):
		// With no SQLSTATE the connection failed, and the server undoes what was begun.
		return task.Unavailable(err)
	case slices.ContainsFunc(permanentStates, matches):
		return task.Permanent(err)
	}
	return err
}

// stopped returns the error of a query that its context ended.
func stopped(ctx context.Context) error {
	err := fmt.Errorf("the query was stopped: %w", ctx.Err())
	if errors.Is(err, context.DeadlineExceeded) {
		return task.TimedOut(err)
	}
	return err
}
