package source

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/setting"
)

const defaultPoolSize = 10

// Options is one entry under "sources" in weir.yaml.
type Options struct {
	// URL is postgres://user:password@host/database, or sqlite:path.
	URL task.Secret
	// Dir is where a relative SQLite path starts: the working directory.
	Dir string
	// PoolSize is how many connections are kept for reuse: 10. Give the summed
	// capacity of the lanes that use the source.
	PoolSize int
}

// Validate reports a mistake in o, under its key in weir.yaml. It does not connect.
func (o Options) Validate() error {
	if _, err := o.open(nil); err != nil {
		return setting.Errorf("url", "%w", err)
	}
	return nil
}

// IsURL reports whether a tenant's source is a URL, which may hold a password, and not a name.
func IsURL(source string) bool {
	return strings.Contains(source, "://") || strings.HasPrefix(source, "sqlite:")
}

// Server names the server behind a source's URL, with no password. Each SQLite file is one.
func Server(source string) string {
	u, err := url.Parse(strings.TrimSpace(source))
	if err != nil {
		return ""
	}
	if u.Scheme == "sqlite" {
		return u.String()
	}
	query := u.Query()
	return strings.ToLower(cmp.Or(query.Get("host"), u.Hostname())) + ":" + cmp.Or(query.Get("port"), u.Port(), "5432")
}

func (o Options) open(p *pool) (database, error) {
	text := strings.TrimSpace(o.URL.Reveal())
	switch scheme, rest, _ := strings.Cut(text, ":"); scheme {
	case "postgres", "postgresql":
		return newPostgres(text, cmp.Or(o.PoolSize, defaultPoolSize), p)
	case "sqlite":
		path, err := url.PathUnescape(strings.TrimPrefix(rest, "//"))
		if err != nil || path == "" || path == ":memory:" || strings.Contains(rest, "?") {
			return nil, errors.New("write it like sqlite:shop.db or sqlite:/var/lib/shop.db, with no options")
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(o.Dir, path)
		}
		path, err = filepath.Abs(path)
		target, _ := filepath.EvalSymlinks(path) // the file may be yet to come
		return &sqliteFile{path: path, target: cmp.Or(target, path)}, err
	}
	return nil, errors.New("must start with postgres:// or sqlite:") //nolint:revive,staticcheck // the colon is the scheme's
}

// Tenant says where a tenant's data is.
type Tenant struct {
	Name string
	// Schema is the only PostgreSQL schema that unqualified names are looked up in.
	Schema string
	// Source replaces the job's. It is the name of a source, or a URL.
	Source string
	Params map[string]string
}

// Access holds the keys that the report and sql jobs share.
type Access struct {
	// Source names the database. It may be left out if every tenant has its own.
	Source string
	// Shared allows SQL that sees the same rows whichever tenant it runs for.
	Shared bool
	// RowSecurity is a PostgreSQL setting, such as app.tenant, that is set to
	// the tenant's name for row-level security policies to read.
	RowSecurity string
}

var customSetting = regexp.MustCompile(`^[A-Za-z_]\w*(\.[A-Za-z_]\w*)+$`)

// Validate reports a mistake in a, under its key in weir.yaml.
func (a Access) Validate() error {
	if a.RowSecurity != "" && !customSetting.MatchString(a.RowSecurity) {
		return setting.Errorf("row_security", "%q is not the name of a custom setting; write the one that the policies read, like app.tenant", a.RowSecurity)
	}
	return nil
}
