package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	asynqlib "github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

// asynqQueue is Asynq with one queue and no retention, which is its fastest.
type asynqQueue struct {
	trial
	setup
	redis   *redis.Client
	client  *asynqlib.Client
	servers []*asynqlib.Server
}

func openAsynq(t trial, s setup) (*asynqQueue, error) {
	options, err := redis.ParseURL(t.URL)
	if err != nil {
		return nil, err
	}
	if t.Tuned {
		options.PoolSize = callers
	}
	client := redis.NewClient(options)
	return &asynqQueue{trial: t, setup: s, redis: client, client: asynqlib.NewClientFromRedisClient(client)}, nil
}

func (q *asynqQueue) submit(ctx context.Context, p payload, due time.Time) error {
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	var options []asynqlib.Option
	if !due.IsZero() {
		options = append(options, asynqlib.ProcessAt(due))
	}
	_, err = q.client.EnqueueContext(ctx, asynqlib.NewTask(jobName, body), options...)
	return err
}

// submitBatch uses many callers, since Asynq has no call for a batch.
func (q *asynqQueue) submitBatch(ctx context.Context, batch []payload) error {
	_, err := flood(ctx, callers, len(batch), trialTimeout, func(n int) error { return q.submit(ctx, batch[n], time.Time{}) })
	return err
}

func (q *asynqQueue) work(context.Context) error {
	config := asynqlib.Config{Concurrency: q.workers, LogLevel: asynqlib.WarnLevel}
	servers := 1
	if q.Tuned || q.submitOnly {
		// A server takes one task per round trip, so the rate needs many of them.
		if q.workers == 0 {
			servers, config.Concurrency = cmp.Or(q.Servers, 16), 64
		}
		config.TaskCheckInterval = 10 * time.Millisecond
		config.DelayedTaskCheckInterval = 100 * time.Millisecond
		config.RetryDelayFunc = func(int, error, *asynqlib.Task) time.Duration { return 0 }
		if q.prompt {
			config.TaskCheckInterval = 100 * time.Microsecond
			config.DelayedTaskCheckInterval = 5 * time.Millisecond
		}
	}
	for range servers {
		server := asynqlib.NewServer(asynqlib.RedisClientOpt{Addr: q.redis.Options().Addr}, config)
		if err := server.Start(q); err != nil {
			return err
		}
		q.servers = append(q.servers, server)
	}
	return nil
}

// ProcessTask is the servers' handler.
func (q *asynqQueue) ProcessTask(_ context.Context, t *asynqlib.Task) error {
	var p payload
	if err := json.Unmarshal(t.Payload(), &p); err != nil {
		return err
	}
	q.handle(p)
	return nil
}

// ended reads the counters that Asynq moves as it removes a task. Its Inspector
// reads the same ones, among slower things.
func (q *asynqQueue) ended(ctx context.Context) (int, error) {
	var counts struct {
		Processed int `redis:"asynq:{default}:processed"`
		Failed    int `redis:"asynq:{default}:failed"`
	}
	err := q.redis.MGet(ctx, "asynq:{default}:processed", "asynq:{default}:failed").Scan(&counts)
	return counts.Processed - counts.Failed, err
}

func (q *asynqQueue) storedBytes(ctx context.Context) (int64, error) { return redisBytes(ctx, q.URL) }

func (q *asynqQueue) close() {
	for _, server := range q.servers {
		server.Shutdown()
	}
	q.redis.Close()
}

// redisBytes is the memory that Redis uses, less its buffers for clients and the AOF.
func redisBytes(ctx context.Context, url string) (int64, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		return 0, err
	}
	client := redis.NewClient(options)
	defer client.Close()
	info := client.InfoMap(ctx, "memory")
	if err := info.Err(); err != nil {
		return 0, err
	}
	var faults error
	read := func(name string) int64 {
		n, err := strconv.ParseInt(info.Item("Memory", name), 10, 64)
		faults = errors.Join(faults, err)
		return n
	}
	bytes := read("used_memory") - read("mem_clients_normal") - read("mem_aof_buffer")
	return bytes, faults
}
