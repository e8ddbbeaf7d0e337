package outbox

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/setting"
)

const (
	defaultTable = "weir_outbox"
	// channel is shared by every table: a needless wake-up costs one query.
	channel = "weir_outbox"
)

// The table's name leaves room for the suffix of its index within PostgreSQL's 63 bytes.
var tableName = regexp.MustCompile(`^([a-z_][a-z0-9_]{0,62}\.)?[a-z_][a-z0-9_]{0,58}$`)

// Options says where the rows are kept.
type Options struct {
	// Table is a name, or schema.name: weir_outbox.
	Table string
}

// Validate reports a setting that is wrong.
func (o Options) Validate() error {
	if o.Table != "" && !tableName.MatchString(o.Table) {
		return setting.Errorf("table", "%q is not a table name; use up to 59 lower-case letters, digits and _, with an optional schema before a dot", o.Table)
	}
	return nil
}

// Outbox is one outbox table.
type Outbox struct {
	table, index string // quoted
}

// New returns the outbox that o describes. It does not reach the database.
func New(o Options) (*Outbox, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	if o.Table == "" {
		o.Table = defaultTable
	}
	name := pgx.Identifier(strings.Split(o.Table, "."))
	return &Outbox{table: name.Sanitize(), index: pgx.Identifier{name[len(name)-1] + "_due"}.Sanitize()}, nil
}

// Schema returns the statements that create the table, for a migration.
//
// The default id begins with the time, as a task's does, for applications that
// insert rows themselves. The request is json and not jsonb, which would reorder
// a payload's keys, rewrite its numbers and refuse \u0000.
func (o *Outbox) Schema() string {
	return fmt.Sprintf(`create table if not exists %[1]s (
    id         uuid primary key default (
        lpad(to_hex((extract(epoch from clock_timestamp()) * 1000)::bigint), 12, '0')
        || left(md5(gen_random_uuid()::text), 20))::uuid,
    request    json not null,
    bytes      integer generated always as (octet_length(request::text)) stored,
    created_at timestamptz not null default clock_timestamp(),
    due_at     timestamptz not null default clock_timestamp(),
    refusals   integer not null default 0,
    error      text
);
create index if not exists %[2]s on %[1]s (due_at);`, o.table, o.index)
}

// Create makes the table unless it exists, in which case it needs no privilege.
func (o *Outbox) Create(ctx context.Context, db *pgxpool.Pool) error {
	err := pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		var exists bool
		if err := tx.QueryRow(ctx, `select to_regclass($1) is not null`, o.table).Scan(&exists); err != nil || exists {
			return err
		}
		// "If not exists" alone fails when two replicas start together.
		if _, err := tx.Exec(ctx, `select pg_advisory_xact_lock(hashtext($1))`, channel); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, o.Schema())
		return err
	})
	if err != nil {
		return fmt.Errorf("create outbox %s: %w", o.table, err)
	}
	return nil
}

// Submit adds a request to tx, and returns the id that its task will have unless
// a key of the request names an earlier task. A Delay counts from this call.
func (o *Outbox) Submit(ctx context.Context, tx pgx.Tx, request task.Request) (task.ID, error) {
	if err := check(request); err != nil {
		return task.ID{}, err
	}
	if request.ID.IsZero() {
		request.ID = task.NewID()
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // escaping could take a payload past its limit
	if err := encoder.Encode(request); err != nil {
		return task.ID{}, task.Errorf(task.ErrInvalid, "the request is not valid JSON: %v", err)
	}
	_, err := tx.Exec(ctx, `with added as (
		insert into `+o.table+` (id, request) values ($1::text::uuid, $2::text::json) on conflict do nothing
	) select pg_notify($3, '')`, uuid(request.ID), text.String(), channel)
	if err != nil {
		return task.ID{}, fmt.Errorf("add to outbox %s: %w", o.table, err)
	}
	return request.ID, nil
}

// check refuses what no dispatcher would take, while the caller can still roll back.
func check(r task.Request) error {
	switch {
	case r.Job == "":
		return task.Errorf(task.ErrInvalid, "the request names no job")
	case len(r.Payload) > task.MaxPayload:
		return task.Errorf(task.ErrTooLarge, "the payload has %d bytes; the limit is %d", len(r.Payload), task.MaxPayload)
	case !utf8.Valid(r.Payload):
		return task.Errorf(task.ErrInvalid, "the payload is not UTF-8")
	case max(len(r.Job), len(r.Tenant), len(r.UniqueKey), len(r.IdempotencyKey)) > task.MaxName:
		return task.Errorf(task.ErrTooLarge, "a job, tenant or key may have %d bytes at most", task.MaxName)
	case r.Delay < 0 || time.Duration(r.Delay) > task.MaxDelay:
		return task.Errorf(task.ErrInvalid, "the delay must be between 0s and %s", task.Duration(task.MaxDelay))
	case r.Delay != 0 && !r.RunAt.IsZero():
		return task.Errorf(task.ErrInvalid, "give delay or run_at, not both")
	}
	return nil
}

// uuid spells an id as PostgreSQL reads a uuid. Both have 16 bytes.
func uuid(id task.ID) string { return fmt.Sprintf("%x", id[:]) }
