package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/config"
	"github.com/weir/weir/config/service"
)

// Options is what a program adds to weir. The zero value is weir itself.
type Options struct {
	// Service is used by serve and run. A Logger in it replaces that of --log-level and --log-format.
	Service service.Options
	// Wrap is put around the HTTP server of serve, as otelhttp.NewMiddleware is.
	Wrap func(http.Handler) http.Handler
	// Commands are added beside weir's own.
	Commands []*cobra.Command
	// Version is what "weir version" prints: by default, that of the main module.
	Version string
	// Stdin, Stdout and Stderr are the process's own if nil.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Main runs the process's command line, and exits. SIGINT or SIGTERM stops the
// command in good order, and a second one stops it at once.
func Main(o Options) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(Run(ctx, os.Args[1:], o))
}

// Run runs one command, and returns its exit status.
func Run(ctx context.Context, args []string, o Options) int {
	o.Stdin = cmp.Or[io.Reader](o.Stdin, os.Stdin)
	o.Stdout, o.Stderr = cmp.Or[io.Writer](o.Stdout, os.Stdout), cmp.Or[io.Writer](o.Stderr, os.Stderr)
	a := &app{Options: o, out: screen.New(o.Stdout), err: screen.New(o.Stderr)}
	root := a.root()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for os.Args
	cmd, err := root.ExecuteContextC(ctx)
	return a.report(cmd, cmp.Or(err, a.out.Err()))
}

// app is the state of one command line.
type app struct {
	Options
	out, err *screen.Screen

	// These hold the flags that many commands share.
	configPath, server, output string
	// started is set once the command line has been accepted.
	started bool
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "weir",
		Short: "weir spreads a flood of tasks, runs what matters first, and loses none",
		Example: `  weir demo                      see it work, with nothing to install
  weir init && weir serve        write a starter weir.yaml, and run it
  weir status                    is anything late?`,
		Version:       a.version().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Set up and run:",
		a.demoCommand(),
		a.initCommand(),
		a.checkCommand(),
		a.serveCommand(),
		a.importCommand(),
		a.exportCommand(),
		a.restoreCommand(),
	)
	group("Try, with no server:",
		a.runCommand(),
		a.nextCommand(),
		a.forecastCommand(),
	)
	group("Talk to a server:",
		a.statusCommand(),
		a.submitCommand(),
		a.tasksCommand(),
		a.lanesCommand(),
		a.jobsCommand(),
		a.tenantsCommand(),
		a.schedulesCommand(),
		a.downstreamsCommand(),
		a.alertsCommand(),
		a.reloadCommand(),
	)
	root.AddCommand(a.versionCommand())
	a.setUsage(root, a.Commands)
	return root
}

// report prints a command's error, and returns the exit status.
func (a *app) report(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if problems, ok := errors.AsType[config.Problems](err); ok {
		a.err.Text(problems.Error()) // editors look for file:line at the start of a line
		return 1
	}
	a.err.Text("weir: " + err.Error())
	if _, wrong := errors.AsType[usageError](err); wrong || !a.started {
		a.err.Linef("See '%s --help'.", cmd.CommandPath())
		return 2
	}
	return 1
}
