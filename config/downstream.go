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
	servers := c.tenantsByServer()
	for name, j := range c.Jobs {
		if j.Type == TypeHTTP && j.Downstream == "" && j.request().Downstream() == "" || j.UsesSQL() && c.scattered(j, servers) {
			own := all[j.downstream(name)]
			own.PerTenant = true
			all[j.downstream(name)] = own
		}
	}
	return all
}

// scattered reports whether two tenants are away from the job's usual server. It takes
// two to open a shared breaker, and short of that the rest are better off sharing one.
func (c *Config) scattered(j Job, tenantsByServer map[string]int) bool {
	usual := tenantsByServer[c.serverOf(j.Source)]
	if j.Source == "" {
		usual = slices.Max(slices.AppendSeq([]int{0}, maps.Values(tenantsByServer)))
	}
	away := -usual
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
