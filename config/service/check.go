package service

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher/alert"
)

// Check is the outcome of one trial of a job's SQL, or of a channel.
type Check struct {
	// Name is that of the job or the channel.
	Name string `json:"name"`
	// Tenant is the one whose database and schema the SQL was prepared in.
	Tenant string `json:"tenant,omitempty"`
	// Error is empty if all is well.
	Error string `json:"error,omitempty"`
}

func outcome(name, tenant string, err error) Check {
	check := Check{Name: name, Tenant: tenant}
	if err != nil {
		check.Error = err.Error()
	}
	return check
}

// assembleAlone builds the jobs and channels of c outside any service. The caller closes the parts.
func assembleAlone(c *config.Config) (config.Parts, config.Assembly, error) {
	parts, err := c.NewParts()
	if err != nil {
		return parts, config.Assembly{}, err
	}
	assembly, err := c.Assemble(parts)
	return parts, assembly, errors.Join(err, c.ConfigureSources(parts.Sources, nil))
}

// CheckSQL has the databases prepare the SQL of each job, and runs none of it. A job is
// tried once in each source and schema that its tenants have. The error is for
// a tenants' query that fails or gives bad rows.
func CheckSQL(ctx context.Context, c *config.Config) ([]Check, error) {
	c, err := QueryTenants(ctx, c)
	if err != nil {
		return nil, err
	}
	parts, assembly, err := assembleAlone(c)
	if err != nil {
		return nil, err
	}
	defer parts.Close()
	checks := []Check{}
	for _, name := range slices.Sorted(maps.Keys(assembly.SQL)) {
		job := assembly.SQL[name]
		for _, tenant := range samples(c, name, job) {
			ctx, cancel := context.WithTimeout(ctx, queryTimeout)
			checks = append(checks, outcome(name, tenant, job.Check(ctx, tenant)))
			cancel()
		}
	}
	return checks, config.Problems(slices.Clone(c.BadRows)).Err()
}

// samples returns one tenant for each place in which a job would run.
func samples(c *config.Config, name string, job config.SQLJob) []string {
	type place struct{ source, schema string }
	places := map[string]place{}
	var everyone, candidates, chosen []string
	for _, t := range c.AllTenants() {
		places[t.Name], everyone = place{string(t.Source), t.Schema}, append(everyone, t.Name)
	}
	for _, schedule := range slices.Sorted(maps.Keys(c.Schedules)) {
		if first := c.Schedules[schedule].Job; first == name || slices.Contains(c.Reach(first), name) {
			candidates = append(candidates, c.TenantsOf(schedule)...)
		}
	}
	if len(candidates) == 0 {
		// A job that is only submitted may come with any tenant that it accepts, listed or not, or with none.
		for _, group := range [][]string{everyone, {""}, {"any"}} {
			if candidates = slices.DeleteFunc(group, func(t string) bool { return job.CheckTenant(t) != nil }); len(candidates) > 0 {
				break
			}
		}
	}
	seen := map[place]bool{}
	for _, tenant := range candidates {
		if !seen[places[tenant]] {
			seen[places[tenant]], chosen = true, append(chosen, tenant)
		}
	}
	if len(chosen) == 0 {
		return []string{""} // the check then says why it accepts nobody
	}
	return chosen
}

// TestChannels sends a test message to the named channel, or for "" to each one that alerts go to.
func TestChannels(ctx context.Context, c *config.Config, name string) ([]Check, error) {
	parts, assembly, err := assembleAlone(c)
	if err != nil {
		return nil, err
	}
	defer parts.Close()
	monitor, err := alert.New(nil, assembly.Alerts)
	if err != nil {
		return nil, err
	}
	names := []string{name}
	if name == "" {
		names = slices.Clone(assembly.Alerts.To)
		for _, route := range assembly.Alerts.Routes {
			names = append(names, route.To...)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("alerts go to no channel, only to the log; add one under channels")
	}
	var checks []Check
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		checks = append(checks, outcome(name, "", monitor.Test(ctx, name)))
	}
	return checks, nil
}
