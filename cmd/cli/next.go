package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/schedule/cron"
)

const maxFireTimes = 100_000

type nextFlags struct {
	zone, after string
	dialect     cron.Dialect
	count       int
}

func (a *app) nextCommand() *cobra.Command {
	var f nextFlags
	cmd := &cobra.Command{
		Use:   "next EXPR",
		Short: "Say a cron expression in words, with the next times that it fires",
		Example: `  weir next "0 17 * * mon-fri" --zone Europe/Berlin
  weir next "0 0 17 ? * 2" --zone Asia/Shanghai --dialect quartz --after 2027-01-25 -n 3 -o json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New(`put the expression in quotes, like "0 17 * * *"`)
			}
			return operands(cmd, args)
		},
		RunE: func(_ *cobra.Command, args []string) error { return a.next(args[0], f) },
	}
	a.outputFlag(cmd)
	cmd.Flags().StringVar(&f.zone, "zone", "", "the IANA time `zone`, such as Europe/Berlin")
	cmd.Flags().StringVar(&f.after, "after", "", "start after this `time`: RFC 3339, or 2027-01-25 17:00 in the zone (default now)")
	cmd.Flags().IntVarP(&f.count, "count", "n", 5, "how many times to print")
	choiceFlag(cmd, &f.dialect, "dialect", "", "how to read six fields", "unix", "quartz", "powerjob")
	return cmd
}

func (a *app) next(text string, f nextFlags) error {
	if f.count < 1 || f.count > maxFireTimes {
		return usagef("-n must be from 1 to %d", maxFireTimes)
	}
	expr, err := cron.Parse(text, f.dialect)
	if err != nil {
		return err
	}
	if f.zone == "" && expr.NeedsZone() {
		return usagef("the expression names an hour or a day, so it needs --zone, such as --zone Europe/Berlin")
	}
	zone, err := schedule.LoadZone(cmp.Or(f.zone, "UTC"))
	if err != nil {
		return fmt.Errorf("--zone: %w", err)
	}
	at, _, err := config.ParseTime(f.after, zone.String())
	if err != nil {
		return usagef("--after: %w", err)
	}
	at = cmp.Or(at, time.Now())
	stamps, table := []string{}, newTable()
	for len(stamps) < f.count {
		if at = expr.Next(at, zone); at.IsZero() {
			break
		}
		stamps = append(stamps, at.Format(time.RFC3339))
		table.Row(at.Format(time.RFC3339), at.Format("Mon MST"), relative(at))
	}
	if len(stamps) == 0 {
		a.warn("the expression never fires after that time")
	}
	return a.show(stamps, func() {
		a.out.Linef("Fires %s, in %s.", expr.Words(), zone)
		a.out.Lines(a.out.Table(table)...)
	})
}
