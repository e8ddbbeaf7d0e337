package source

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// place is where tenants keep their data. It holds no password. In
// layout.places, an empty database stands for the job's.
type place struct{ database, schema string }

// in returns the place of a tenant with this schema, which may be none.
func (p place) in(schema string) place { return place{p.database, cmp.Or(schema, p.schema)} }

var (
	// thisMachine includes the usual folders of PostgreSQL's socket.
	thisMachine = []string{"localhost", "127.0.0.1", "::1", "/var/run/postgresql", "/run/postgresql", "/tmp"}
	firstSchema = regexp.MustCompile(`search_path= *(?:"([^"]+)"|([^\s,]+))`)
	pathOption  = regexp.MustCompile(`(?:-c *|--)search_path=\S+`)
)

// placeOf includes the login and the options that may choose the rows. It resolves no
// host, because hosted databases at one address are told apart by their names.
func placeOf(config *pgconn.Config) place {
	host := strings.TrimRight(strings.ToLower(config.Host), "./")
	if slices.Contains(thisMachine, host) {
		host = thisMachine[0]
	}
	schema, options := "public", maps.Clone(config.RuntimeParams)
	text := options["options"]
	if path := options["search_path"]; path != "" {
		text = "search_path=" + path
	}
	if first := firstSchema.FindStringSubmatch(text); first != nil {
		schema = cmp.Or(first[1], strings.ToLower(first[2]))
	}
	options["options"] = strings.Trim(pathOption.ReplaceAllString(options["options"], ""), " ")
	maps.DeleteFunc(options, func(name, _ string) bool {
		return name != "role" && name != "options" && !strings.Contains(name, ".")
	})
	return place{fmt.Sprint(config.User, "@", host, ":", config.Port, "/", cmp.Or(config.Database, config.User), options), schema}
}

// isShared reports whether a tenant's place in db is also another's, in a job whose source is jobSource.
func (l *layout) isShared(db database, jobSource string, in Input) bool {
	at := db.home().in(in.Schema)
	neighbours := l.places[at]
	if jobs, ok := l.databases[jobSource]; ok && jobs.home().database == at.database {
		neighbours = slices.Concat(neighbours, l.places[place{schema: at.schema}])
		if jobs.home() == at {
			neighbours = append(neighbours, l.places[place{}]...)
		}
	}
	return slices.ContainsFunc(neighbours, func(name string) bool { return name != in.Tenant })
}
