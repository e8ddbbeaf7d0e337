package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/config"
	"github.com/weir/weir/config/tenants"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// completeWithin keeps a dead server from freezing the shell.
const completeWithin = 2 * time.Second

// completeNames offers the names that the server knows, or for a command with no server, those of the config.
func (a *app) completeNames(scope task.Scope) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		var names []string
		ctx, cancel := context.WithTimeout(cmd.Context(), completeWithin)
		defer cancel()
		if cmd.Flag("server") == nil {
			names = a.configuredNames(scope)
		} else {
			// A shell has nowhere to show an error.
			_ = a.call(ctx, func(ctx context.Context, c *client.Client, _ []string) (err error) {
				names, err = namesOf(ctx, c, scope)
				return err
			}, nil)
		}
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || screen.Safe(name) != name
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFirst offers names for the first argument only.
func (a *app) completeFirst(scope task.Scope) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completeNames(scope)(cmd, args, typed)
	}
}

// completeScopes completes those of --tenant, --job, --lane and --schedule that cmd and its verbs have.
func (a *app) completeScopes(cmd *cobra.Command) {
	for _, scope := range []task.Scope{task.ScopeTenant, task.ScopeJob, task.ScopeLane, task.ScopeSchedule} {
		if cmd.Flag(string(scope)) != nil {
			completeFlag(cmd, string(scope), a.completeNames(scope))
		}
	}
	for _, sub := range cmd.Commands() {
		a.completeScopes(sub)
	}
}

func namesOf(ctx context.Context, c *client.Client, scope task.Scope) ([]string, error) {
	switch scope {
	case task.ScopeTenant:
		list, err := c.Tenants(ctx)
		return each(list, func(t wire.Tenant) string { return t.Name }), err
	case task.ScopeSchedule:
		list, err := c.Schedules(ctx)
		return each(list, func(s task.ScheduleStats) string { return s.Name }), err
	}
	stats, err := c.Stats(ctx)
	switch scope {
	case task.ScopeLane:
		return each(stats.Lanes, func(l task.LaneStats) string { return l.Name }), err
	case task.ScopeJob:
		return each(stats.Jobs, func(j task.JobStats) string { return j.Name }), err
	}
	return each(stats.Downstreams, func(d task.DownstreamStats) string { return d.Name }), err
}

func (a *app) configuredNames(scope task.Scope) []string {
	c, err := a.load()
	if err != nil {
		return nil
	}
	switch scope {
	case task.ScopeTenant:
		return tenantNames(c)
	case task.ScopeSchedule:
		return slices.Sorted(maps.Keys(c.Schedules))
	case task.ScopeJob:
		return slices.Sorted(maps.Keys(c.Jobs))
	}
	return nil
}

func tenantNames(c *config.Config) []string {
	return each(c.AllTenants(), func(t tenants.Tenant) string { return t.Name })
}

func each[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

// warnOfUnknown tells a slip of the hand from a filter that rightly matches nothing.
func (a *app) warnOfUnknown(ctx context.Context, c *client.Client, scope task.Scope, typed ...string) {
	typed = slices.DeleteFunc(slices.Clone(typed), func(name string) bool { return name == "" })
	if len(typed) == 0 {
		return
	}
	known, err := namesOf(ctx, c, scope)
	if err != nil {
		return // a tenant's token may not ask
	}
	for _, name := range typed {
		if !slices.Contains(known, name) {
			a.warn("the server knows no %s %q%s", scope, name, suggest(name, known))
		}
	}
}

func (a *app) checkNames(ctx context.Context, c *client.Client, f task.Filter) {
	a.warnOfUnknown(ctx, c, task.ScopeTenant, f.Tenants...)
	a.warnOfUnknown(ctx, c, task.ScopeJob, f.Job)
	a.warnOfUnknown(ctx, c, task.ScopeLane, f.Lane)
	a.warnOfUnknown(ctx, c, task.ScopeSchedule, f.Schedule)
}

// withSuggestion adds the nearest name to a refusal of one that the server does not know.
func withSuggestion(ctx context.Context, c *client.Client, scope task.Scope, name string, err error) error {
	if !errors.Is(err, task.ErrNotFound) && !errors.Is(err, task.ErrUnknownJob) {
		return err
	}
	known, _ := namesOf(ctx, c, scope) // without them there is no suggestion
	if slices.Contains(known, name) {
		return err
	}
	return fmt.Errorf("%w%s", err, suggest(name, known))
}
