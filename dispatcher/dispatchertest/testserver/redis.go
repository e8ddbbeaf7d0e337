package testserver

import (
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Redis is a Redis or Valkey server.
type Redis struct {
	*Server
	client *redis.Client // for setting up replication
}

// NewRedis starts Redis for the length of a test. See [StartRedis].
func NewRedis(tb testing.TB, args ...string) *Redis {
	tb.Helper()
	r, err := StartRedis(args...)
	return during(tb, r, err)
}

// StartRedis starts Redis with AOF on and snapshots off. Arguments such as
// "--maxmemory", "8mb" come last, so they override that.
func StartRedis(args ...string) (*Redis, error) { return startRedis("redis-server", args) }

// NewValkey is [NewRedis] for Valkey.
func NewValkey(tb testing.TB, args ...string) *Redis {
	tb.Helper()
	r, err := startRedis("valkey-server", args)
	return during(tb, r, err)
}

func startRedis(program string, args []string) (*Redis, error) {
	s, err := Start(Spec{
		Program: program,
		Ready:   "Ready to accept connections",
		Args: func(s *Server) ([]string, error) {
			return append([]string{
				"--bind", host, "--port", strconv.Itoa(s.port),
				"--appendonly", "yes", "--save", "", "--repl-diskless-sync-delay", "0",
			}, args...), nil
		},
	})
	if err != nil {
		return nil, err
	}
	return &Redis{Server: s}, nil
}

// URL returns the address of database 0.
func (r *Redis) URL() string { return "redis://" + r.Addr() + "/0" }
