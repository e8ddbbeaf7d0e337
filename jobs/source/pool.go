package source

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/jobs/internal/pglogin"
)

const (
	// idleLife is short because reports come in floods, and between floods the
	// connections are the application's.
	idleLife     = 5 * time.Second
	closeTimeout = time.Second
)

// pool keeps the PostgreSQL connections of a Set. pgxpool can neither be resized
// nor share one bound between the databases of a server.
type pool struct {
	mu sync.Mutex
	// servers holds only those with a connection.
	servers map[string]*server
	closed  bool
}

type server struct {
	busy int
	// idle is in order of release. Reusing the newest lets the surplus expire.
	idle []*idleConn
}

type idleConn struct {
	conn  *pgconn.PgConn
	url   string
	timer *time.Timer
}

// acquire returns a connection to db, and whether it was used before.
func (p *pool) acquire(ctx context.Context, db *postgres) (conn *pgconn.PgConn, reused bool, err error) {
	conn, surplus := p.take(db)
	if conn != nil {
		return conn, true, nil
	}
	hangUp(surplus...)
	if conn, err = pgconn.ConnectConfig(ctx, db.config); err != nil {
		p.release(db, nil)
	}
	return conn, false, pglogin.Explain(db.config, err)
}

// take counts one more connection as busy. It returns an idle one to db, or
// else those to other databases that must go to make room for a new one.
func (p *pool) take(db *postgres) (conn *pgconn.PgConn, surplus []*pgconn.PgConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.servers[db.server]
	if s == nil {
		if p.servers == nil {
			p.servers = map[string]*server{}
		}
		s = &server{}
		p.servers[db.server] = s
	}
	s.busy++
	for i, idle := range slices.Backward(s.idle) {
		if idle.url == db.url {
			return s.remove(i), nil
		}
	}
	// One goes even below the size, or moving from database to database would
	// fill a server that has room for the running tasks but not for the size.
	if len(s.idle) > 0 {
		surplus = append(surplus, s.remove(0))
	}
	return nil, append(surplus, s.trim(db.poolSize)...)
}

// release ends the use of a connection, and keeps it unless it is nil.
func (p *pool) release(db *postgres, conn *pgconn.PgConn) {
	p.mu.Lock()
	s, size := p.servers[db.server], db.poolSize
	s.busy--
	if conn != nil {
		idle := &idleConn{conn: conn, url: db.url}
		idle.timer = time.AfterFunc(idleLife, func() { p.expire(db.server, idle) })
		s.idle = append(s.idle, idle)
	}
	if p.closed {
		size = 0
	}
	surplus := s.trim(size)
	p.forgetIfEmptyLocked(db.server)
	p.mu.Unlock()
	hangUp(surplus...)
}

func (p *pool) expire(name string, idle *idleConn) {
	var expired []*pgconn.PgConn
	p.mu.Lock()
	if s := p.servers[name]; s != nil {
		if i := slices.Index(s.idle, idle); i >= 0 {
			expired = append(expired, s.remove(i))
			p.forgetIfEmptyLocked(name)
		}
	}
	p.mu.Unlock()
	hangUp(expired...)
}

func (p *pool) close() {
	var idle []*pgconn.PgConn
	p.mu.Lock()
	p.closed = true
	for name, s := range p.servers {
		idle = append(idle, s.trim(0)...)
		p.forgetIfEmptyLocked(name)
	}
	p.mu.Unlock()
	hangUp(idle...)
}

func (p *pool) forgetIfEmptyLocked(name string) {
	if s := p.servers[name]; s.busy == 0 && len(s.idle) == 0 {
		delete(p.servers, name)
	}
}

func (s *server) remove(i int) *pgconn.PgConn {
	idle := s.idle[i]
	idle.timer.Stop()
	s.idle = slices.Delete(s.idle, i, i+1)
	return idle.conn
}

// trim removes the oldest idle connections while there are more than size in all.
func (s *server) trim(size int) (surplus []*pgconn.PgConn) {
	for len(s.idle) > 0 && s.busy+len(s.idle) > size {
		surplus = append(surplus, s.remove(0))
	}
	return surplus
}

func hangUp(conns ...*pgconn.PgConn) {
	for _, conn := range conns {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		conn.Close(ctx)
		cancel()
	}
}
