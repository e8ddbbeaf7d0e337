package cli

import (
	"cmp"
	"net"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/cli/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	var o demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See the 17:00 flood on sample data, with nothing to install",
		Example: `  weir demo
  weir demo --serve              keep the dashboard up, with a flood each minute`,
		Args: operands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.Tenants < demo.MinTenants || o.Tenants > demo.MaxTenants {
				return usagef("--tenants must be from %d to %d", demo.MinTenants, demo.MaxTenants)
			}
			if o.Listen == "" && o.Serve && isFree(defaultAddress) {
				o.Listen = defaultAddress
			}
			o.Listen, o.Version = cmp.Or(o.Listen, "127.0.0.1:0"), a.version().Version
			if cmd.Flags().Changed("listen") && !o.Serve {
				return usagef("--listen goes with --serve")
			}
			return demo.Run(cmd.Context(), a.out, o)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.Serve, "serve", false, "keep running, with the dashboard up")
	flags.StringVar(&o.Listen, "listen", "", "the dashboard's `address` (default "+defaultAddress+", or any free port)")
	flags.StringVar(&o.Dir, "dir", "weir-demo", "the `folder` in which each run makes one of its own")
	flags.IntVar(&o.Tenants, "tenants", 300, "how many tenants want a report")
	return cmd
}

func isFree(address string) bool {
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}
