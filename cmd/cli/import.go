package cli

import (
	"bytes"

	"github.com/spf13/cobra"

	"github.com/weir/weir/config/powerjob"
)

func (a *app) importCommand() *cobra.Command {
	const example = "  weir import powerjob jobs.json --zone Asia/Shanghai > weir.yaml"
	var zone string
	from := &cobra.Command{
		Use:     "powerjob FILE",
		Short:   "Print the weir.yaml for jobs exported from PowerJob",
		Example: example,
		Long:    "What cannot be carried over is a comment in the output, and a warning. FILE may be - for standard input.",
		Args:    operands,
		RunE: func(_ *cobra.Command, args []string) error {
			if zone == "" {
				return usagef("--zone is needed: PowerJob uses its server's time zone and does not record it; the official image has Asia/Shanghai")
			}
			data, err := a.readText(args[0], powerjob.MaxBytes)
			if err != nil {
				return err
			}
			text, warnings, err := powerjob.Import(data, zone)
			if err != nil {
				return err
			}
			for _, warning := range warnings {
				a.warn("%s", warning)
			}
			return a.out.Copy(bytes.NewReader(text))
		},
	}
	from.Flags().StringVar(&zone, "zone", "", "the IANA time `zone` of the PowerJob server")
	cmd := &cobra.Command{Use: "import", Short: "Turn another scheduler's jobs into a weir.yaml", Example: example}
	cmd.AddCommand(from)
	return cmd
}
