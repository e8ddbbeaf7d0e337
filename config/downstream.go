package config

import (
	"cmp"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/source"
)

// downstream names what a job leans on. One whose tenants each have their own source or host is a downstream by itself.
func (j Job) downstream(name string) string {
	switch {
	case j.usesSQL():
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
	servers := c.tenantsByServer()
	for name, j := range c.Jobs {
		if j.Type == TypeHTTP && j.Downstream == "" && j.request().Downstream() == "" || j.usesSQL() && c.scattered(j, servers) {
			own := all[j.downstream(name)]
			own.PerTenant = true
			all[j.downstream(name)] = own
		}
	}
	return all
}

// scattered reports whether a job's tenants are on servers that fail apart. It takes two
// tenants to open a source's breaker, so for the sake of one the rest keep sharing it.
func (c *Config) scattered(j Job, tenantsByServer map[string]int) bool {
	if j.Source == "" {
		return len(tenantsByServer) > 1
	}
	away := -tenantsByServer[c.serverOf(j.Source)]
	for _, n := range tenantsByServer {
		away += n
	}
	return away >= 2
}

// tenantsByServer counts the tenants that have their own source.
func (c *Config) tenantsByServer() map[string]int {
	counts := map[string]int{}
	for _, t := range c.AllTenants() {
		if t.Source != "" {
			counts[c.serverOf(string(t.Source))]++
		}
	}
	return counts
}

func (c *Config) serverOf(nameOrURL string) string {
	return source.Server(cmp.Or(c.Sources[nameOrURL].URL.Reveal(), nameOrURL))
}
