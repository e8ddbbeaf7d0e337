package cli

import (
	"context"
	"errors"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/backup"
	"github.com/weir/weir/dispatcher/store/filestore"
)

func (a *app) exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Back up the tasks, cursors and pauses, as they stand at one moment",
		Example: `  weir export weir.backup
  weir export --server https://weir.example > weir.backup`,
		Long: `A running server is asked for the backup. With none running, the store of the config is read.
FILE appears only once it is whole. Report files are not in it.`,
		Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			export := func(to io.Writer) error { return a.export(cmd.Context(), to) }
			if len(args) > 0 && args[0] != "-" {
				size, err := saveWhole(args[0], export)
				if err == nil {
					a.out.Linef("Wrote %s (%s).", args[0], humanize.IBytes(uint64(size)))
				}
				return err
			}
			if a.out.Terminal() {
				return usagef("a backup is not text: name a file, as in 'weir export weir.backup'")
			}
			return export(a.Stdout)
		},
	}
	a.serverFlags(cmd)
	cmd.Flag("config").Usage = "back up the store of this config `file`"
	return cmd
}

func (a *app) export(ctx context.Context, to io.Writer) error {
	if a.meansConfig() {
		err := a.withStore(func(s store.Store) error { return backup.Dump(ctx, s, to) })
		if !errors.Is(err, backup.ErrBusy) && !errors.Is(err, filestore.ErrLocked) {
			return err
		}
		a.configPath = a.configFile()
	}
	return a.call(ctx, func(ctx context.Context, c *client.Client, _ []string) error { return c.Export(ctx, to) }, nil)
}

func (a *app) withStore(use func(store.Store) error) error {
	c, err := a.load()
	if err != nil {
		return err
	}
	s, err := c.OpenStore()
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}

func (a *app) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Fill an empty store from a backup",
		Example: "  weir restore weir.backup -c weir.yaml",
		Long: `The store is that of the config, of any kind. It must hold no tasks, and nothing may be running on it.
All of the backup is restored, or none. FILE may be - for standard input.`,
		Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := a.open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			return a.withStore(func(s store.Store) error {
				tasks, err := backup.Restore(cmd.Context(), s, file)
				if err == nil {
					a.out.Linef("Restored %s. Start weir with 'weir serve'.", count(tasks, "task"))
				}
				return err
			})
		},
	}
	a.configFlag(cmd)
	return cmd
}
