package redisstore

import (
	"context"
	_ "embed" // for the script
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/dispatcher/store"
)

var (
	//go:embed commit.lua
	commitSource string
	commitHash   = redis.NewScript(commitSource).Hash()
)

const (
	// waitTimeout is how long replicas have to confirm a commit.
	waitTimeout = time.Second
	// replicaGrace is how long commits still insist on a replica that has gone.
	// It may have left because it was promoted, and then this primary's writes
	// are about to be thrown away.
	replicaGrace = 5 * time.Second
)

// Commit implements [store.Store], in one round trip.
func (s *Store) Commit(ctx context.Context, batch store.Batch) (store.Receipt, error) {
	req := s.encode(batch)
	return s.call(ctx, "commit to", func() (store.Receipt, error) {
		defer req.recycle()
		return s.commit(ctx, req)
	})
}

func (s *Store) commit(ctx context.Context, req *request) (_ store.Receipt, err error) {
	srv := s.server.Load()
	if srv == nil {
		if srv, err = s.inspect(ctx); err != nil {
			return store.Receipt{}, err
		}
	}
	replicas := s.replicasToAwait(srv)
	err = s.send(ctx, req.args, replicas)
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		req.args[0], req.args[1] = "eval", commitSource
		err = s.send(ctx, req.args, replicas)
	}
	if err != nil {
		if replicas > 0 {
			_, _ = s.inspect(ctx) // the resend should know what became of the replicas
		}
		return store.Receipt{}, err
	}
	// Looking after each hundredth of the limit keeps well inside the last tenth.
	if s.unmeasured.Add(req.footprint()) > srv.limit/100 && srv.limit > 0 {
		if fresh, err := s.inspect(ctx); err == nil { // the commit stands either way
			srv = fresh
		}
	}
	return store.Receipt{Full: srv.full()}, nil
}

func (s *Store) replicasToAwait(srv *server) int {
	switch {
	case s.settings.replicas != oneIfAny:
		return s.settings.replicas
	case srv.replicated, time.Since(srv.replicaSeen) < replicaGrace:
		return 1
	case srv.info["role"] == "": // it does not say, so assume the safer
		return 1
	default:
		return 0
	}
}

// send runs the script, and waits until so many replicas have its writes.
func (s *Store) send(ctx context.Context, args []any, replicas int) (err error) {
	script := redis.NewIntCmd(ctx, args...)
	if replicas == 0 {
		return s.client.Process(ctx, script)
	}
	// WAIT must follow on the same connection, which a pipeline to one node ensures.
	node := s.client
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		if node, err = cluster.MasterForKey(ctx, s.keys[0]); err != nil {
			return err
		}
	}
	wait := redis.NewIntCmd(ctx, "wait", replicas, waitTimeout.Milliseconds())
	pipe := node.Pipeline()
	if err := pipe.BatchProcess(ctx, script, wait); err != nil {
		return err
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	if wait.Val() < int64(replicas) {
		return fmt.Errorf("%d of %d replicas confirmed it within %v", wait.Val(), replicas, waitTimeout)
	}
	return nil
}
