package testserver

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"
)

// Postgres is a PostgreSQL server. It trusts every connection from loopback.
type Postgres struct{ *Server }

// NewPostgres starts PostgreSQL for the length of a test. See [StartPostgres].
func NewPostgres(tb testing.TB, settings ...string) *Postgres {
	tb.Helper()
	p, err := StartPostgres(settings...)
	return during(tb, p, err)
}

// StartPostgres starts an empty PostgreSQL in UTF-8 and UTC, with fsync off.
// Settings such as "max_connections=20" or "fsync=on" override that. It takes
// about a second, so the tests of a package do well to share one.
func StartPostgres(settings ...string) (*Postgres, error) {
	s, err := Start(Spec{
		Program:      "postgres",
		Ready:        "ready to accept connections",
		Unprivileged: true,
		StopSignal:   syscall.SIGINT,  // does not wait for clients
		KillSignal:   syscall.SIGQUIT, // a crash that takes the backends along
		Args: func(s *Server) ([]string, error) {
			initdb, err := s.command("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
			if err != nil {
				return nil, err
			}
			if out, err := initdb.CombinedOutput(); err != nil {
				return nil, fmt.Errorf("initdb: %w\n%s", err, out)
			}
			args := []string{"-D", "data", "-h", host, "-p", strconv.Itoa(s.port)}
			for _, setting := range append([]string{"unix_socket_directories=", "fsync=off", "timezone=UTC"}, settings...) {
				args = append(args, "-c", setting)
			}
			return args, nil
		},
	})
	if err != nil {
		return nil, err
	}
	return &Postgres{s}, nil
}

// URL returns the address of the database "postgres", for its superuser.
func (p *Postgres) URL() string { return p.URLFor("postgres", "postgres") }

// URLFor returns the address of a database, for a role.
func (p *Postgres) URLFor(role, database string) string {
	return "postgres://" + role + "@" + p.Addr() + "/" + database + "?sslmode=disable"
}
