package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/dispatcher/task"
)

// database is one PostgreSQL database or SQLite file.
type database interface {
	// transact runs body in a transaction, and commits if session writes and all went well.
	transact(ctx context.Context, s session, body func(transaction) error) error
	load(ctx context.Context) (float64, error)
	// home is where a tenant with no schema has its tables.
	home() place
}

type transaction interface {
	// query returns how many rows the statement changed.
	query(ctx context.Context, s Statement, args []Cell, sink Sink) (int64, error)
	prepare(ctx context.Context, s Statement) error
}

// Set is the databases and tenants of one configuration, and their connections.
type Set struct {
	pool   pool
	layout atomic.Pointer[layout]
}

// layout is what Configure replaces. It never changes once built.
type layout struct {
	// databases has the sources by name, and the tenants' own by URL.
	databases map[string]database
	// byURL is the options of a source that a tenant gives by URL.
	byURL   Options
	tenants map[string]Tenant
	params  map[string]bool
	places  map[place][]string
}

// NewSet returns a Set with no sources.
func NewSet() *Set {
	s := &Set{}
	s.layout.Store(&layout{})
	return s
}

// Configure replaces the sources and tenants, or changes nothing. It connects
// to no database, and tasks that are running are not disturbed. A tenant whose
// own source is wrong is no error here: its tasks fail, and Script.CheckTenant says why.
// dir is the [Options.Dir] of a source that a tenant gives by URL.
func (s *Set) Configure(sources map[string]Options, tenants []Tenant, dir string) error {
	l := &layout{
		byURL:     Options{Dir: dir},
		databases: map[string]database{},
		tenants:   map[string]Tenant{},
		params:    map[string]bool{},
		places:    map[place][]string{},
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		o := sources[name]
		db, err := o.open(&s.pool)
		if err != nil {
			return fmt.Errorf("source %q: url: %w", name, err)
		}
		l.databases[name] = db
		l.byURL.PoolSize = max(l.byURL.PoolSize, o.PoolSize)
	}
	for _, t := range tenants {
		l.tenants[t.Name] = t
		for name := range t.Params {
			l.params[name] = true
		}
		at := place{schema: t.Schema}
		if t.Source != "" {
			db, err := l.database(t.Source, &s.pool)
			if err != nil {
				continue
			}
			l.databases[t.Source], at = db, db.home().in(t.Schema)
		}
		l.places[at] = append(l.places[at], t.Name)
	}
	s.layout.Store(l)
	return nil
}

func (l *layout) database(source string, p *pool) (database, error) {
	if db, ok := l.databases[source]; ok {
		return db, nil
	}
	if !IsURL(source) {
		// The text is not repeated: it may be a mistyped URL with its password.
		return nil, fmt.Errorf("is not a URL, nor one of the sources %q", l.names())
	}
	o := l.byURL
	o.URL = task.Secret(source)
	return o.open(p)
}

func (l *layout) names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.databases)), IsURL)
}

// ParamsOf returns the names of a tenant's params.
func (s *Set) ParamsOf(tenant string) []string {
	return slices.Collect(maps.Keys(s.layout.Load().tenants[tenant].Params))
}

// Load returns the callback that tells the dispatcher how loaded a source is:
// for PostgreSQL, the connections in use out of those allowed. It follows Configure.
func (s *Set) Load(name string) func(context.Context) (float64, error) {
	return func(ctx context.Context) (float64, error) {
		db, err := s.layout.Load().database(name, &s.pool)
		if err != nil {
			return 0, fmt.Errorf("source: %w", err)
		}
		return db.load(ctx)
	}
}

// Close closes the idle connections, and the others as their tasks end.
func (s *Set) Close() { s.pool.close() }
