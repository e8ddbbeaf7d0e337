package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/task"
)

const defaultAddress = "127.0.0.1:7700"

// remoteRun is the work of a command that talks to a server.
type remoteRun func(ctx context.Context, c *client.Client, args []string) error

// remote gives cmd its work, and the flags --server, -c and -o.
func (a *app) remote(cmd *cobra.Command, run remoteRun) *cobra.Command {
	a.serverFlags(cmd)
	a.outputFlag(cmd)
	cmd.Args = operands
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.call(cmd.Context(), run, args) }
	return cmd
}

// remoteOrLocal is remote for a command that can also work from the config alone.
func (a *app) remoteOrLocal(cmd *cobra.Command, run remoteRun, local func(ctx context.Context, args []string) error) *cobra.Command {
	a.remote(cmd, run).RunE = func(cmd *cobra.Command, args []string) error {
		if a.meansConfig() {
			return local(cmd.Context(), args)
		}
		return a.call(cmd.Context(), run, args)
	}
	cmd.Flag("config").Usage = "work from this config `file`, with no server"
	return cmd
}

// meansConfig chooses between a config and a server. A flag decides, then WEIR_SERVER, and then whether there is a weir.yaml here.
func (a *app) meansConfig() bool {
	return a.server == "" && (a.configPath != "" || os.Getenv("WEIR_SERVER") == "" && exists(defaultConfig))
}

func (a *app) serverFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.server, "server", "", "the server's `URL` (default $WEIR_SERVER, or http://"+defaultAddress+")")
	cmd.Flags().StringVarP(&a.configPath, "config", "c", "", "take the server's address from this config `file`")
}

func (a *app) call(ctx context.Context, run remoteRun, args []string) error {
	server := a.server
	if server == "" && a.configPath != "" {
		var err error
		if server, err = a.configuredServer(); err != nil {
			return err
		}
	}
	token := task.Secret(os.Getenv("WEIR_TOKEN"))
	c, err := client.New(cmp.Or(server, os.Getenv("WEIR_SERVER"), defaultAddress), client.Options{Token: token})
	if err != nil {
		return usageError{err}
	}
	err = run(ctx, c, args)
	switch _, unreachable := errors.AsType[*client.UnreachableError](err); {
	case unreachable && ctx.Err() != nil:
		return context.Cause(ctx)
	case unreachable:
		return fmt.Errorf("%w\nStart it with 'weir serve', or name another server with --server or WEIR_SERVER", err)
	case errors.Is(err, client.ErrUnauthorized) && token == "":
		return fmt.Errorf("the server at %s needs a token; set WEIR_TOKEN to one of the tokens in its config", c.Server())
	case errors.Is(err, client.ErrUnauthorized):
		return fmt.Errorf("the server at %s refused the token; set WEIR_TOKEN to one of the tokens in its config", c.Server())
	}
	return err
}

func (a *app) configuredServer() (string, error) {
	c, err := a.load()
	if err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(c.Listen) // the load has checked it
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	if c.TLS.Cert != "" {
		return "https://" + net.JoinHostPort(host, port), nil
	}
	return "http://" + net.JoinHostPort(host, port), nil
}

// noun groups verbs. By itself it does what its list does.
func noun(name, short, example string, list func() *cobra.Command, verbs ...*cobra.Command) *cobra.Command {
	cmd := list()
	cmd.Use, cmd.Short, cmd.Example, cmd.Long = name, short, example, ""
	cmd.Flags().VisitAll(func(f *pflag.Flag) { f.Hidden = true }) // the help of list has them
	cmd.AddCommand(list())
	cmd.AddCommand(verbs...)
	return cmd
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (a *app) reloadCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reload", Short: "Have the server read its config again", Example: "  weir reload"}
	return a.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		status, err := c.Reload(ctx)
		if err != nil {
			return err
		}
		return a.show(status, func() {
			for _, warning := range status.Warnings {
				a.warn("%s", warning)
			}
			a.out.Linef("Reloaded.")
		})
	})
}
