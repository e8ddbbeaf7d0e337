// Package replica carries messages between replicas over Redis Streams: one
// stream for each process, which only that process reads. redisstore hands it to
// the dispatcher, so starting the same program on the same Redis is all the set-up.
package replica

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/dispatcher/internal/interrupt"
)

const (
	// blockFor is how long one read waits. It is well inside the client's read timeout.
	blockFor  = 500 * time.Millisecond
	readCount = 64
	field     = "m"
)

// send runs on a full Redis too, or the results that would drain it could not
// reach the leader. The expiry and the length bound the stream of a dead process.
// A lost message is sent again, so none is worth writing to the AOF or to Redis's replicas.
var send = redis.NewScript(`#!lua flags=allow-oom
redis.set_repl(redis.REPL_NONE)
redis.call('XADD', KEYS[1], 'MAXLEN', '~', '2000', '*', '` + field + `', ARGV[1])
return redis.call('PEXPIRE', KEYS[1], '60000')`)

// Streams is a store.Transport.
type Streams struct {
	client redis.UniversalClient
	prefix string
}

// New returns the transport whose keys begin with prefix.
func New(client redis.UniversalClient, prefix string) *Streams {
	return &Streams{client: client, prefix: prefix + "to:"}
}

// Send implements store.Transport.
func (s *Streams) Send(ctx context.Context, to string, message []byte) error {
	_, err := interrupt.Call(ctx, func() (int, error) { return send.Run(ctx, s.client, []string{s.prefix + to}, message).Int() })
	if err != nil {
		return fmt.Errorf("send to replica %s: %w", to, err)
	}
	return nil
}

// Listen implements store.Transport. It deletes what it has read and always reads
// from the start, since after a failover ids may begin again below any it has seen.
func (s *Streams) Listen(ctx context.Context, self string, receive func([]byte)) error {
	var read []string
	for {
		entries, err := interrupt.Call(ctx, func() ([]redis.XMessage, error) { return s.next(ctx, s.prefix+self, read) })
		if err != nil {
			return fmt.Errorf("listen to other replicas: %w", err)
		}
		read = read[:0]
		for _, entry := range entries {
			read = append(read, entry.ID)
			if message, ok := entry.Values[field].(string); ok {
				receive([]byte(message))
			}
		}
	}
}

func (s *Streams) next(ctx context.Context, key string, read []string) ([]redis.XMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, 4*blockFor)
	defer cancel()
	pipe := s.client.Pipeline()
	if len(read) > 0 {
		pipe.XDel(ctx, key, read...)
	}
	streams := pipe.XRead(ctx, &redis.XReadArgs{Streams: []string{key, "0"}, Count: readCount, Block: blockFor})
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return nil, err
	}
	if len(streams.Val()) == 0 {
		return nil, nil
	}
	return streams.Val()[0].Messages, nil
}
