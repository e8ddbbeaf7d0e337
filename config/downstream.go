package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/source"
)

// downstream names what a job leans on. One whose tenants each have their own source or host is a downstream by itself.
func (j Job) downstream(name string) string {
	switch {
	case j.UsesSQL():
		return cmp.Or(j.Downstream, j.Source, name)
	case j.Type == TypeHTTP:
		return cmp.Or(j.Downstream, j.request().Downstream(), name)
	}
	return j.Downstream
}

// downstreams returns the declared downstreams, the sources, and those behind which the tenants have different servers.
func (c *Config) downstreams() map[string]task.DownstreamOptions {
	all := convert(c.Downstreams, Downstream.options)
	for name := range c.Sources {
		all[name] = c.Downstreams[name].options()
	}
	servers := c.ownServers()
	for name, j := range c.Jobs {
		own := all[j.downstream(name)]
		switch {
		case j.Type == TypeHTTP && j.Downstream == "" && j.request().Downstream() == "":
			own.PerTenant = true
		case !j.UsesSQL() || len(servers) == 0 || own.Apart != nil:
			continue
		case j.Source == "":
			own.PerTenant = len(slices.Compact(slices.Collect(maps.Values(servers)))) > 1
		default:
			own.Apart = awayFrom(c.serverOf(j.Source), servers)
		}
		all[j.downstream(name)] = own
	}
	return all
}

// ownServers returns the server of each tenant that has its own source.
func (c *Config) ownServers() map[string]string {
	servers := map[string]string{}
	for _, t := range c.AllTenants() {
		if t.Source != "" {
			servers[t.Name] = c.serverOf(string(t.Source))
		}
	}
	return servers
}

func awayFrom(shared string, servers map[string]string) map[string]bool {
	away := map[string]bool{}
	for tenant, server := range servers {
		if server != shared {
			away[tenant] = true
		}
	}
	return away
}

func (c *Config) serverOf(nameOrURL string) string {
	return source.Server(cmp.Or(c.Sources[nameOrURL].URL.Reveal(), nameOrURL))
}
