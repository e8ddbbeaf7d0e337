package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/dispatcher/task"
)

const (
	passRows  = 500
	passBytes = 4 << 20
	// maxRow is a largest payload with room for the rest of its request.
	maxRow = task.MaxPayload + 64<<10
	// A refused row waits minBackoff, doubling up to maxBackoff.
	minBackoff = time.Second
	maxBackoff = 5 * time.Minute
)

// row is a locked row of the outbox.
type row struct {
	id       task.ID
	request  task.Request
	refusals int
	// refused is why the row must stay.
	refused error
}

// pass moves one batch of rows, and returns how long there is nothing more to do.
func (r Relay) pass(ctx context.Context, conn *pgx.Conn) (idle time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	// Under a stricter default, locking a row that another relay has just moved would fail.
	err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		rows, err := r.lock(ctx, tx)
		if err != nil {
			return fmt.Errorf("read rows: %w", err)
		}
		if len(rows) == 0 {
			idle, err = r.untilDue(ctx, tx)
			return err
		}
		if err := r.submit(ctx, rows); err != nil {
			return fmt.Errorf("submit rows: %w", err)
		}
		return r.settle(ctx, tx, rows)
	})
	return idle, err
}

func (r Relay) lock(ctx context.Context, tx pgx.Tx) ([]*row, error) {
	if _, err := tx.Exec(ctx, fmt.Sprintf("set local idle_in_transaction_session_timeout = %d", passTimeout.Milliseconds())); err != nil {
		return nil, err
	}
	rows, err := tx.Query(ctx, fmt.Sprintf(`
		with locked as (
			select * from %s where due_at <= now() order by due_at limit %d for update skip locked
		), summed as (
			select *, sum(bytes) over (order by due_at, id) - bytes as before from locked
		)
		select id, case when bytes <= %d then request::text else '' end, created_at, refusals
		from summed where before < %d order by due_at, id`, r.Outbox.table, passRows, maxRow, passBytes))
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(columns pgx.CollectableRow) (*row, error) {
		var (
			found   row
			text    string
			created time.Time
		)
		if err := columns.Scan((*[16]byte)(&found.id), &text, &created, &found.refusals); err != nil {
			return nil, err
		}
		found.request, found.refused = decode(found.id, text, created)
		return &found, nil
	})
}

func decode(id task.ID, text string, created time.Time) (task.Request, error) {
	var request task.Request
	if text == "" {
		return request, fmt.Errorf("the request has more than %d bytes", maxRow)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return request, fmt.Errorf("read the request: %w", err)
	}
	if err := check(request); err != nil {
		return request, err
	}
	if request.Delay > 0 {
		request.RunAt, request.Delay = created.Add(time.Duration(request.Delay)), 0
	}
	// The id recognises a resent row while its task is in history, and the key
	// for a day, however soon history is trimmed.
	request.ID = id
	request.IdempotencyKey = cmp.Or(request.IdempotencyKey, "outbox:"+id.String())
	// The transaction has committed, so there is no caller left to refuse.
	request.OnFull = cmp.Or(request.OnFull, task.Overflow)
	return request, nil
}

// submit hands over the rows that could be read, and marks those refused.
func (r Relay) submit(ctx context.Context, rows []*row) error {
	var (
		sent     []*row
		requests []task.Request
	)
	for _, row := range rows {
		if row.refused == nil {
			sent, requests = append(sent, row), append(requests, row.request)
		}
	}
	if len(sent) == 0 {
		return nil
	}
	outcomes, err := r.Dispatcher.SubmitBatch(ctx, requests)
	if err != nil {
		return err
	}
	for i, outcome := range outcomes {
		sent[i].refused = outcome.Err
		// A full lane left a rejected task under this id. As a duplicate it would
		// pass for accepted, and never run.
		if outcome.Err == nil && outcome.Task.State == task.Rejected {
			_, sent[i].refused = r.Dispatcher.Retry(ctx, outcome.Task.ID, task.RetryOptions{})
		}
	}
	return nil
}

// settle deletes the rows that were taken, and puts the others off so that they
// do not stand before new ones.
func (r Relay) settle(ctx context.Context, tx pgx.Tx, rows []*row) error {
	var (
		taken, refused, reasons []string
		waits                   []int64
	)
	for _, row := range rows {
		if row.refused == nil {
			taken = append(taken, uuid(row.id))
			continue
		}
		refused = append(refused, uuid(row.id))
		waits = append(waits, row.backoff().Milliseconds())
		// PostgreSQL's text holds neither NUL nor broken UTF-8.
		reasons = append(reasons, strings.ReplaceAll(fmt.Sprintf("%.1000s", strings.ToValidUTF8(row.refused.Error(), "?")), "\x00", "?"))
	}
	if _, err := tx.Exec(ctx, `delete from `+r.Outbox.table+` where id = any($1::text[]::uuid[])`, taken); err != nil {
		return fmt.Errorf("delete moved rows: %w", err)
	}
	if len(refused) == 0 {
		return nil
	}
	r.Logger.Warn("outbox rows were refused and will be offered again",
		"table", r.Outbox.table, "rows", len(refused), "first", refused[0], "error", reasons[0])
	_, err := tx.Exec(ctx, `update `+r.Outbox.table+` o
		set refusals = o.refusals + 1, error = r.reason, due_at = clock_timestamp() + r.wait * interval '1 millisecond'
		from unnest($1::text[]::uuid[], $2::text[], $3::bigint[]) r (id, reason, wait) where o.id = r.id`,
		refused, reasons, waits)
	if err != nil {
		return fmt.Errorf("put off refused rows: %w", err)
	}
	return nil
}

func (r *row) backoff() time.Duration {
	wait := min(minBackoff<<min(max(r.refusals, 0), 16), maxBackoff)
	if refusal, ok := errors.AsType[*task.Error](r.refused); ok {
		return max(wait, refusal.RetryAfter)
	}
	return wait
}

// untilDue returns the time to the next sweep, or to a refused row's next try if that is sooner.
func (r Relay) untilDue(ctx context.Context, tx pgx.Tx) (time.Duration, error) {
	var seconds float64
	err := tx.QueryRow(ctx, `select extract(epoch from least(min(due_at), now() + $1::float8 * interval '1 second') - now())::float8
		from `+r.Outbox.table+` where due_at > now()`, sweepEvery.Seconds()).Scan(&seconds)
	if err != nil {
		return 0, fmt.Errorf("find the next row: %w", err)
	}
	return time.Duration(seconds * float64(time.Second)), nil
}
