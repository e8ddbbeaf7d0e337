package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/config"
	"github.com/weir/weir/config/tenants"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

func (a *app) tenantsCommand() *cobra.Command {
	return a.pausable(task.ScopeTenant, "List and pause tenants", "acme", func() *cobra.Command {
		return a.remoteOrLocal(&cobra.Command{
			Use:   "list",
			Short: "List the tenants of a config, or those of a server with their tasks",
			Example: `  weir tenants list -c weir.yaml
  weir tenants list --server http://127.0.0.1:7700`,
		}, a.listServedTenants, a.listConfiguredTenants)
	})
}

func (a *app) listServedTenants(ctx context.Context, c *client.Client, _ []string) error {
	list, err := c.Tenants(ctx)
	if err != nil {
		return err
	}
	table := newTable("TENANT", "STATUS", "TIMEZONE", "RUNNING", "WAITING", "OLDEST DUE", "FAILED")
	return a.showList(list, "No tenants.", table, func(t wire.Tenant) []string {
		return []string{t.Name, statusWord(t.Paused), t.Timezone, outOf(t.States.Running, t.MaxRunning),
			strconv.Itoa(t.States.Waiting()), relative(t.OldestDue), strconv.Itoa(t.States.Failed)}
	})
}

func (a *app) listConfiguredTenants(ctx context.Context, _ []string) error {
	c, err := a.loadWithTenants(ctx)
	if err != nil {
		return err
	}
	for _, warning := range c.Warnings {
		a.warn("%s", warning)
	}
	list := c.AllTenants()
	for i := range list {
		list[i].Timezone = cmp.Or(list[i].Timezone, c.Timezone)
	}
	table := newTable("TENANT", "TIMEZONE", "SHARE", "MAX RUNNING", "OWN SCHEDULES", "PARAMS")
	table.Prose = true
	err = a.showList(list, "No tenants.", table, func(t tenants.Tenant) []string {
		return []string{t.Name, t.Timezone, fmt.Sprint(cmp.Or(t.Share, 1)), unlessZero(t.MaxRunning),
			pairs(t.Schedules, overrideText), pairs(t.Params, func(value string) string { return value })}
	})
	return cmp.Or(err, config.Problems(c.BadRows).Err())
}

func pairs[V any](m map[string]V, text func(V) string) string {
	return strings.Join(each(slices.Sorted(maps.Keys(m)), func(key string) string { return key + "=" + text(m[key]) }), " ")
}

func overrideText(o tenants.Override) string {
	if o.Enabled != nil && !*o.Enabled {
		return "off"
	}
	words := slices.Concat(o.At, o.Days, []string{o.Cron, o.Window})
	if o.Every > 0 {
		words = append(words, "every "+o.Every.String())
	}
	if o.FixedDelay > 0 {
		words = append(words, o.FixedDelay.String()+" apart")
	}
	return cmp.Or(strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), ","), "on")
}
