package redisstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/dispatcher/internal/interrupt"
	"github.com/weir/weir/dispatcher/replica"
	"github.com/weir/weir/dispatcher/store"
)

// Store is a namespace in Redis.
type Store struct {
	client   redis.UniversalClient
	settings settings
	name     string // for errors; holds no password
	close    func() error

	// keys holds the head, then each space of an unfinished rewrite, then each
	// space in force. The scripts rely on this order.
	keys []string

	server     atomic.Pointer[server] // the latest inspection, or nil
	unmeasured atomic.Int64           // bytes committed since then
}

var _ store.Shared = (*Store)(nil)

type settings struct {
	namespace string
	// replicas is how many must confirm a commit, or oneIfAny.
	replicas int
}

// oneIfAny asks for one replica's confirmation when the primary has replicas.
const oneIfAny = -1

// Option changes a default of [Open] or [New].
type Option func(*settings)

// Namespace sets the prefix of the keys. The default is "weir". Dispatchers in
// different namespaces share nothing, and may land on different Cluster nodes.
func Namespace(name string) Option { return func(s *settings) { s.namespace = name } }

// WaitForReplicas makes a commit fail unless n Redis replicas confirm it within
// a second; zero waits for none. It overrides the URL's "wait". By default
// Sentinel and Cluster wait for one if there is one, and a single server for none.
func WaitForReplicas(n uint8) Option { return func(s *settings) { s.replicas = int(n) } }

// Open returns the store at a URL. It does not connect, so Redis may be down.
//
//	redis://user:password@host:6379/0
//	redis+sentinel://user:password@host1:26379,host2:26379/primary-name/0
//	redis+cluster://user:password@host1:6379,host2:6379
//
// "rediss" in place of "redis" selects TLS. docs/stores.md lists the parameters.
func Open(url string, options ...Option) (*Store, error) {
	target, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("read the Redis URL: %w", err)
	}
	client, err := target.connect()
	if err != nil {
		return nil, fmt.Errorf("read the Redis URL: %w", err)
	}
	s, err := New(client, append(target.options, options...)...)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	s.name = "Redis at " + target.hosts
	s.close = sync.OnceValue(client.Close)
	return s, nil
}

var validNamespace = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,100}$`)

// New returns a store on a client that the caller made and will close: a plain,
// failover or cluster client that talks to primaries only.
func New(client redis.UniversalClient, options ...Option) (*Store, error) {
	s := &Store{client: client, settings: settings{namespace: "weir"}, name: "Redis", close: func() error { return nil }}
	switch c := client.(type) {
	case *redis.Client:
		if c.Options().Addr == "FailoverClient" { // how go-redis marks one
			s.settings.replicas = oneIfAny
		}
	case *redis.ClusterClient:
		if c.Options().ReadOnly {
			return nil, errors.New("a Redis client that reads from replicas may load stale tasks: turn off read-only routing")
		}
		s.settings.replicas = oneIfAny
	default:
		return nil, fmt.Errorf("a %T cannot hold the store: use a plain, failover or cluster client", client)
	}
	for _, option := range options {
		option(&s.settings)
	}
	if !validNamespace.MatchString(s.settings.namespace) {
		return nil, fmt.Errorf("namespace %q: use 1 to 100 letters, digits and _ . : -", s.settings.namespace)
	}
	s.keys = []string{s.Prefix() + "head"}
	for _, suffix := range []string{":next", ""} {
		for _, space := range [store.Spaces]string{"tasks", "statuses", "details", "state", "damaged"} {
			s.keys = append(s.keys, s.Prefix()+space+suffix)
		}
	}
	return s, nil
}

func (s *Store) liveKey(space store.Space) string { return s.keys[1+store.Spaces+space] }

// Client returns the store's client, for other traffic to the same Redis.
func (s *Store) Client() redis.UniversalClient { return s.client }

// Prefix returns what every key of the namespace begins with, such as "{weir}:".
// Keys that share it share a Cluster slot.
func (s *Store) Prefix() string { return "{" + s.settings.namespace + "}:" }

// Transport implements [store.Shared].
func (s *Store) Transport() store.Transport { return replica.New(s.client, s.Prefix()) }

// Close closes the client that [Open] made.
func (s *Store) Close() error { return s.close() }

// call returns what f does, or gives up when ctx ends. go-redis notices only a
// deadline while it waits on a socket, so f may run on until its read times out.
func (s *Store) call[T any](ctx context.Context, action string, f func() (T, error)) (T, error) {
	value, err := interrupt.Call(ctx, f)
	if err != nil {
		// A dead primary sends no redirect, and go-redis would go on dialling it for up to a minute.
		if cluster, ok := s.client.(*redis.ClusterClient); ok {
			cluster.ReloadState(ctx)
		}
		err = fmt.Errorf("%s %s: %w", action, s.name, explain(err))
	}
	return value, err
}

func init() { redis.SetLogger(debugLogger{}) }

type debugLogger struct{}

func (debugLogger) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, "go-redis", "message", fmt.Sprintf(format, args...))
}
