package redisstore

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// infoScript reads INFO, since hosted Redis forbids CONFIG. As a script with a
// key it reaches the node that holds the namespace. It names no flags, so that
// it also runs on a server that is too old.
var infoScript = redis.NewScript(`
local text = ''
for _, section in ipairs({'server', 'memory', 'persistence', 'replication'}) do
  local info = redis.pcall('INFO', section)
  if type(info) == 'string' then text = text .. info end
end
return text`)

// server is what the primary said of itself. It may have withheld any of it.
type server struct {
	info        map[string]string
	used, limit int64 // bytes; a limit of zero is none
	// replicated says that a replica is in step, and replicaSeen when this primary
	// last had one.
	replicated  bool
	replicaSeen time.Time
}

func (s *Store) inspect(ctx context.Context) (*server, error) {
	s.unmeasured.Store(0)
	text, err := infoScript.Run(ctx, s.client, s.keys[:1]).Text()
	if _, single := s.client.(*redis.Client); single && redis.HasErrorPrefix(err, "MOVED") {
		return nil, unusable(clusterRemedy)
	}
	if err != nil {
		return nil, err
	}
	srv := &server{info: map[string]string{}}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		srv.info[name] = value
	}
	srv.used = srv.number("used_memory") - srv.number("mem_not_counted_for_evict")
	srv.limit = srv.number("maxmemory")
	if srv.replicated = strings.Contains(text, "state=online"); srv.replicated {
		srv.replicaSeen = time.Now()
	} else if last := s.server.Load(); last != nil && last.info["run_id"] == srv.info["run_id"] {
		srv.replicaSeen = last.replicaSeen
	}
	s.server.Store(srv)
	return srv, nil
}

// number returns a field of INFO, or zero if it is absent.
func (srv *server) number(name string) int64 {
	n, _ := strconv.ParseInt(srv.info[name], 10, 64)
	return n
}

func (srv *server) full() bool { return srv.limit > 0 && srv.used >= srv.limit/10*9 }

func (srv *server) evicts() bool { return strings.HasPrefix(srv.info["maxmemory_policy"], "allkeys-") }

// check refuses a server that cannot be trusted with tasks.
func (srv *server) check() error {
	version := srv.info["redis_version"]
	major, _, _ := strings.Cut(version, ".")
	if n, err := strconv.Atoi(major); err == nil && n < 7 {
		return unusable(fmt.Sprintf("Redis %s is too old: use 7.0 or later, or Valkey", version))
	}
	if srv.evicts() {
		return unusable(fmt.Sprintf("maxmemory-policy %s lets Redis delete tasks: set it to noeviction", srv.info["maxmemory_policy"]))
	}
	return nil
}

func (srv *server) warnings() (warnings []string) {
	switch {
	case srv.info["maxmemory_policy"] == "":
		warnings = append(warnings, "Redis does not show its maxmemory-policy: make sure that it is noeviction, or Redis may delete tasks.")
	case srv.evicts():
		warnings = append(warnings, "Redis's maxmemory-policy now lets it delete tasks: set it back to noeviction.")
	}
	switch srv.info["aof_enabled"] {
	case "":
		warnings = append(warnings, "Redis does not show whether AOF is on: without it, a Redis crash loses every task since the last snapshot.")
	case "0":
		warnings = append(warnings, "Redis has AOF off, so a Redis crash loses every task since the last snapshot: set appendonly yes.")
	}
	return warnings
}
