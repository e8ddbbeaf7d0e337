package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Replicated is a Redis primary and its replica. If the primary is killed, the
// replica takes over within a few seconds.
type Replicated struct {
	// Primary and Replica are the roles that the servers started in.
	Primary, Replica *Redis
	// URL is for redisstore.
	URL string
}

// NewSentinel starts a primary, a replica and a Sentinel for the length of a test.
func NewSentinel(tb testing.TB) *Replicated {
	tb.Helper()
	r := &Replicated{Primary: NewRedis(tb)}
	r.Replica = NewRedis(tb, "--replicaof", host, strconv.Itoa(r.Primary.port))
	r.awaitReplica(tb)
	sentinel := New(tb, Spec{Program: "redis-server", Ready: "+slave", Args: func(s *Server) ([]string, error) {
		config := fmt.Sprintf("bind %s\nport %d\nsentinel monitor weir %[1]s %[3]d 1\nsentinel down-after-milliseconds weir 1000\n",
			host, s.port, r.Primary.port)
		return []string{"sentinel.conf", "--sentinel"}, os.WriteFile(filepath.Join(s.dir, "sentinel.conf"), []byte(config), 0o600)
	}})
	r.URL = "redis+sentinel://" + sentinel.Addr() + "/weir/0"
	return r
}

// NewCluster starts a Cluster for the length of a test. Primary holds every slot
// but two, whose own primaries make up the majority that a failover needs.
func NewCluster(tb testing.TB) *Replicated {
	tb.Helper()
	var nodes [4]*Redis
	for i := range nodes {
		bus, err := FreePort()
		if err != nil {
			tb.Fatal(err)
		}
		nodes[i] = NewRedis(tb, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(bus), "--cluster-node-timeout", "1000")
		if i < 3 {
			nodes[i].await(tb, "OK", "cluster", "set-config-epoch", i+1)
			nodes[i].await(tb, "OK", "cluster", "addslotsrange", i, []int{0, 1, 16383}[i])
		}
		for _, earlier := range nodes[:i] {
			earlier.await(tb, "OK", "cluster", "meet", host, nodes[i].port, bus)
		}
	}
	r := &Replicated{Primary: nodes[2], Replica: nodes[3], URL: "redis+cluster://" + nodes[0].Addr() + "," + nodes[1].Addr()}
	id := r.Primary.await(tb, "", "cluster", "myid")
	r.Replica.await(tb, "OK", "cluster", "replicate", id)
	r.awaitReplica(tb)
	for _, node := range nodes {
		node.await(tb, "cluster_state:ok", "cluster", "info")
		node.await(tb, "slave "+id, "cluster", "nodes")
	}
	return r
}

func (r *Replicated) awaitReplica(tb testing.TB) {
	tb.Helper()
	r.Primary.await(tb, "state=online", "info", "replication")
	r.Replica.await(tb, "master_link_status:up", "info", "replication")
	// After a sync the stream of writes starts only with the replica's first report.
	r.Primary.await(tb, "0", "publish", "testserver", "")
	r.Primary.await(tb, "1", "wait", 1, 100)
}

// await repeats a command until its reply holds want, and returns that reply.
func (r *Redis) await(tb testing.TB, want string, command ...any) string {
	tb.Helper()
	if r.client == nil {
		r.client = redis.NewClient(&redis.Options{Addr: r.Addr(), Protocol: 2})
		tb.Cleanup(func() { _ = r.client.Close() })
	}
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	defer cancel()
	for tick := time.Tick(20 * time.Millisecond); ; {
		value, err := r.client.Do(ctx, command...).Result()
		reply := fmt.Sprint(value)
		if err == nil && strings.Contains(reply, want) {
			return reply
		}
		select {
		case <-tick:
		case <-ctx.Done():
			tb.Fatalf("%v = %s, want %q: %v", command, reply, want, errors.Join(err, ctx.Err()))
		}
	}
}
