package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/config/service"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/httpapi/wire"
)

func (a *app) alertsCommand() *cobra.Command {
	list := func() *cobra.Command {
		cmd := &cobra.Command{Use: "list", Short: "List the alerts that are firing, and the silences", Example: "  weir alerts list"}
		return a.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
			alerts, err := c.Alerts(ctx)
			if err != nil {
				return err
			}
			return a.show(alerts, func() { a.printAlerts(alerts) })
		})
	}
	return noun("alerts", "List and silence alerts, and test their channels", `  weir alerts list
  weir alerts silence depth/default --for 1h
  weir alerts test`, list, a.silenceCommand(), a.unsilenceCommand(), a.testCommand())
}

func alertTable(alerts []alert.Alert) *screen.Table {
	table := newTable("ALERT", "SEVERITY", "SINCE", "SUMMARY")
	for _, firing := range alerts {
		summary := firing.Summary
		if firing.Silenced {
			summary = "(silenced) " + summary
		}
		table.Row(firing.Key, string(firing.Severity), relative(firing.Since), summary)
	}
	return table
}

func (a *app) printAlerts(list wire.Alerts) {
	if len(list.Alerts) == 0 {
		a.err.Linef("No alert is firing.")
	} else {
		a.out.Lines(a.out.Table(alertTable(list.Alerts))...)
	}
	if len(list.Silences) == 0 {
		return
	}
	table := newTable("SILENCE", "SINCE", "ENDS", "NOTE")
	for _, s := range list.Silences {
		table.Row(s.Key, relative(s.Since), relative(s.Until), s.Note)
	}
	a.out.Lines("")
	a.out.Lines(a.out.Table(table)...)
}

func (a *app) silenceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "silence KEY",
		Short: "Keep alerts from the channels; they are still logged and listed",
		Example: `  weir alerts silence depth/default --for 1h --note "known backlog"
  weir alerts silence failed --for 30m      every key that starts with failed/
  weir alerts silence all --for 10m`,
	}
	terms := termsFlags(cmd)
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		silence, err := c.Silence(ctx, args[0], *terms)
		if err != nil {
			return err
		}
		return a.show(silence, func() { a.out.Linef("Silenced %s %s.", silence.Key, lasting(terms, "alerts unsilence")) })
	})
}

func (a *app) unsilenceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "unsilence KEY", Short: "Lift a silence", Example: "  weir alerts unsilence depth/default"}
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if err := c.Unsilence(ctx, args[0]); err != nil {
			return err
		}
		return a.show(wire.AlertKey{Key: args[0]}, func() { a.out.Linef("Lifted the silence on %s.", args[0]) })
	})
}

func (a *app) testCommand() *cobra.Command {
	return a.remoteOrLocal(&cobra.Command{
		Use:   "test [CHANNEL]",
		Short: "Send a test message to one channel, or to each that alerts go to",
		Example: `  weir alerts test -c weir.yaml                          from this machine
  weir alerts test oncall --server http://127.0.0.1:7700   from the server`,
	}, a.testFromServer, a.testFromHere)
}

func (a *app) testFromHere(ctx context.Context, args []string) error {
	c, err := a.load()
	if err != nil {
		return err
	}
	checks, err := service.TestChannels(ctx, c, cmp.Or(args...))
	if err != nil {
		return err
	}
	return a.showTests(checks)
}

func (a *app) testFromServer(ctx context.Context, c *client.Client, channels []string) error {
	if len(channels) == 0 {
		system, err := c.System(ctx)
		if err != nil {
			return err
		}
		for _, channel := range system.Channels {
			if channel.Routed {
				channels = append(channels, channel.Name)
			}
		}
	}
	if len(channels) == 0 {
		return errors.New("alerts go to no channel, only to the log; add one under channels")
	}
	checks := make([]service.Check, len(channels))
	for i, name := range channels {
		checks[i].Name = name
		if err := c.TestChannel(ctx, name); errors.Is(err, wire.ErrChannel) {
			checks[i].Error = err.Error()
		} else if err != nil {
			return err
		}
	}
	return a.showTests(checks)
}

func (a *app) showTests(checks []service.Check) error {
	return errors.Join(a.show(checks, func() { a.printChecks(checks) }), failedChecks(checks, "channel"))
}
