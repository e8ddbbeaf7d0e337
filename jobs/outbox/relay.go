package outbox

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/pglogin"
)

const (
	// sweepEvery finds the rows that no notification announces: those that a dead
	// relay had locked, and those inserted without one.
	sweepEvery = 5 * time.Second
	// passTimeout bounds one pass, and so how long a relay that has lost its
	// network keeps rows locked.
	passTimeout  = 30 * time.Second
	minReconnect = 100 * time.Millisecond
)

// Dispatcher is what a relay needs of a *dispatcher.Dispatcher.
type Dispatcher interface {
	SubmitBatch(context.Context, []task.Request) ([]task.Outcome, error)
	Retry(context.Context, task.ID, task.RetryOptions) (task.Task, error)
}

// Relay moves the rows of an outbox to a dispatcher.
type Relay struct {
	Outbox *Outbox
	// DB gives up one connection to the relay for as long as it runs.
	DB         *pgxpool.Pool
	Dispatcher Dispatcher
	// Logger is slog.Default() if nil.
	Logger *slog.Logger
	// Observe, if set, hears what is wrong, or the zero Trouble, every few seconds.
	Observe func(Trouble)
}

// Trouble is why rows are not moving.
type Trouble struct {
	// Refused counts the rows that have been refused more than once, and Reason is the error of one.
	Refused int
	Reason  string
	// Interrupted is the last error, once the relay has been unable to work for half a minute.
	Interrupted error
}

// Run creates the table if it is missing, and moves rows until ctx ends. It logs
// and outlasts an outage of the database or of the dispatcher's store.
func (r Relay) Run(ctx context.Context) {
	r.Logger = cmp.Or(r.Logger, slog.Default())
	if r.Observe == nil {
		r.Observe = func(Trouble) {}
	}
	wait, worked := minReconnect, time.Now()
	for {
		began := time.Now()
		err := r.listen(ctx, &worked)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > passTimeout {
			wait = minReconnect
		}
		r.Logger.Error("outbox relay interrupted", "table", r.Outbox.table, "error", err, "retry_in", wait)
		if time.Since(worked) > passTimeout {
			r.Observe(Trouble{Interrupted: err})
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		wait = min(2*wait, sweepEvery)
	}
}

// listen moves rows over one connection, until something fails. It notes when it last worked.
func (r Relay) listen(ctx context.Context, worked *time.Time) error {
	conn, err := r.connect(ctx)
	if err != nil {
		return pglogin.Explain(&r.DB.Config().ConnConfig.Config, err)
	}
	defer conn.Close(ctx)
	var observed time.Time
	for {
		// The pass below sees every row that has been announced so far.
		discardNotifications(conn)
		idle, err := r.pass(ctx, conn)
		if err != nil {
			return err
		}
		if *worked = time.Now(); time.Since(observed) >= minBackoff {
			if err := r.observe(ctx, conn); err != nil {
				return err
			}
			observed = time.Now()
		}
		if idle <= 0 {
			continue
		}
		waiting, cancel := context.WithTimeout(ctx, idle)
		_, err = conn.WaitForNotification(waiting)
		timedOut := waiting.Err() != nil
		cancel()
		if err != nil && !timedOut {
			return fmt.Errorf("wait for rows: %w", err)
		}
	}
}

// observe reads the table, since another relay may have been the one to be refused.
func (r Relay) observe(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	var t Trouble
	err := conn.QueryRow(ctx, `select count(*), coalesce(min(error), '') from `+r.Outbox.table+` where refusals > 1`).Scan(&t.Refused, &t.Reason)
	if err != nil {
		return fmt.Errorf("count refused rows: %w", err)
	}
	r.Observe(t)
	return nil
}

func (r Relay) connect(ctx context.Context) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if err := r.Outbox.Create(ctx, r.DB); err != nil {
		return nil, err
	}
	pooled, err := r.DB.Acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect: %w", err)
	}
	conn := pooled.Hijack() // a listening connection must not go back to the pool
	if _, err := conn.Exec(ctx, "listen "+channel); err != nil {
		conn.Close(ctx)
		return nil, fmt.Errorf("listen: %w", err)
	}
	return conn, nil
}

// discardNotifications empties the connection's buffer, which pgx does not bound.
func discardNotifications(conn *pgx.Conn) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	for {
		if buffered, _ := conn.WaitForNotification(ended); buffered == nil {
			return
		}
	}
}
