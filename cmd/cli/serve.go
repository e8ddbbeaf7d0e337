package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weir/weir/config/service"
)

func (a *app) serveCommand() *cobra.Command {
	level, format := "info", "text"
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the dispatcher, its API and its dashboard",
		Example: `  weir serve
  weir serve -c /etc/weir/weir.yaml --log-format json`,
		Long: `SIGHUP or a saved file reloads the config; a bad one keeps the old in force.
SIGINT or SIGTERM gives running tasks shutdown_grace to end. A second stops at once.`,
		Args: operands,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), a.logger(level, format)) },
	}
	a.configFlag(cmd)
	choiceFlag(cmd, &level, "log-level", "", "the least that is logged", "debug", "info", "warn", "error")
	choiceFlag(cmd, &format, "log-format", "", "the form of the log", "text", "json")
	return cmd
}

func (a *app) serve(ctx context.Context, log *slog.Logger) error {
	// First of all, since a SIGHUP that nothing listens for ends the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	c, err := a.load()
	if err != nil {
		return err
	}
	options := a.Service
	options.Logger = log
	s, err := service.New(c, options)
	if err != nil {
		return err
	}
	address, err := s.Listen(service.HTTPOptions{Version: a.version().Version, Wrap: a.Wrap})
	if err != nil {
		return errors.Join(err, s.Close())
	}
	log.Info("serving", "url", address, "config", c.Path, "version", a.version().Version)
	s.Go(func(partCtx context.Context) error {
		for {
			select {
			case <-partCtx.Done():
				return nil
			case <-hangups:
				if err := s.Reload(ctx); err != nil && ctx.Err() == nil {
					log.Error("config not reloaded", "error", err)
				}
			}
		}
	})
	return s.Run(ctx)
}

// logger returns the program's own, or else one that writes to standard error.
func (a *app) logger(level, format string) *slog.Logger {
	if a.Service.Logger != nil {
		return a.Service.Logger
	}
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	options := &slog.HandlerOptions{Level: levels[level]}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(a.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(a.Stderr, options))
}
