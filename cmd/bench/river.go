package main

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	riverlib "github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

// Kind names the job to River.
func (payload) Kind() string { return jobName }

// riverQueue is River with one queue and one priority.
type riverQueue struct {
	pool   *pgxpool.Pool
	client *riverlib.Client[pgx.Tx]
	tuned  bool
}

func openRiver(ctx context.Context, t trial, s setup) (*riverQueue, error) {
	url := t.URL
	if t.Tuned {
		url += "&synchronous_commit=off&pool_max_conns=16&pool_min_conns=16"
	}
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return nil, err
	}
	q := &riverQueue{pool: pool, tuned: t.Tuned}
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: warnings})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err == nil {
		q.client, err = riverlib.NewClient(driver, riverConfig(t, s))
	}
	if err != nil {
		pool.Close()
		return nil, err
	}
	return q, nil
}

func riverConfig(t trial, s setup) *riverlib.Config {
	config := &riverlib.Config{Workers: riverlib.NewWorkers(), Logger: warnings}
	riverlib.AddWorker(config.Workers, riverlib.WorkFunc(func(_ context.Context, job *riverlib.Job[payload]) error {
		s.handle(job.Args)
		return nil
	}))
	workers := 100 // it has no default; this is its manual's
	if t.Tuned || s.submitOnly {
		workers = 2000
		config.FetchCooldown, config.FetchPollInterval = time.Millisecond, 10*time.Millisecond
	}
	if t.Tuned && s.prompt {
		// A fetch checks the due time itself, so this spares the scheduler's 5 s tick.
		config.Hooks = []rivertype.Hook{riverlib.HookInsertBeginFunc(func(_ context.Context, job *rivertype.JobInsertParams) error {
			job.State = rivertype.JobStateAvailable
			return nil
		})}
	}
	if t.Tuned && s.rescuing {
		config.ID, config.RetryPolicy = "bench", retryAtOnce{}
		config.JobTimeout, config.RescueStuckJobsAfter = time.Second, time.Second
	}
	config.Queues = map[string]riverlib.QueueConfig{riverlib.QueueDefault: {MaxWorkers: cmp.Or(s.workers, workers)}}
	return config
}

type retryAtOnce struct{}

func (retryAtOnce) NextRetry(*rivertype.JobRow) time.Time { return time.Now() }

func (q *riverQueue) submit(ctx context.Context, p payload, due time.Time) error {
	_, err := q.client.Insert(ctx, p, &riverlib.InsertOpts{ScheduledAt: due})
	return err
}

func (q *riverQueue) submitBatch(ctx context.Context, batch []payload) (err error) {
	jobs := make([]riverlib.InsertManyParams, len(batch))
	for i, p := range batch {
		jobs[i].Args = p
	}
	if q.tuned {
		_, err = q.client.InsertManyFast(ctx, jobs)
	} else {
		_, err = q.client.InsertMany(ctx, jobs)
	}
	return err
}

// analyze gives the planner the statistics that autovacuum would soon gather.
func (q *riverQueue) analyze(ctx context.Context) error {
	_, err := q.pool.Exec(ctx, "vacuum analyze river_job")
	return err
}

func (q *riverQueue) work(ctx context.Context) error { return q.client.Start(ctx) }

func (q *riverQueue) ended(ctx context.Context) (n int, err error) {
	err = q.pool.QueryRow(ctx, "select count(*) from river_job where state = 'completed'").Scan(&n)
	return n, err
}

// storedBytes packs the table and its indexes first.
func (q *riverQueue) storedBytes(ctx context.Context) (n int64, err error) {
	if _, err := q.pool.Exec(ctx, "vacuum full river_job"); err != nil {
		return 0, err
	}
	err = q.pool.QueryRow(ctx, "select pg_total_relation_size('river_job')").Scan(&n)
	return n, err
}

func (q *riverQueue) close() {
	if err := q.client.StopAndCancel(context.Background()); err != nil {
		warnings.Error("stop River", "error", err)
	}
	q.pool.Close()
}
