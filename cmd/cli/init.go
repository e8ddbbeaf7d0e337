package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
)

//go:embed starter.yaml
var starter []byte

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a starter weir.yaml",
		Example: `  weir init
  weir init -c staging.yaml`,
		Args: operands,
		RunE: func(*cobra.Command, []string) error {
			f, err := os.OpenFile(a.configFile(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s already exists; move it away, or name another file with -c", a.configFile())
			} else if err != nil {
				return err
			}
			_, err = f.Write(starter)
			if err = errors.Join(err, f.Close()); err != nil {
				return err
			}
			flag := ""
			if a.configPath != "" {
				flag = " -c " + a.configPath
			}
			a.out.Linef("Wrote %s. Edit it, then run 'weir check%s' and 'weir serve%s'.", a.configFile(), flag, flag)
			return nil
		},
	}
	a.configFlag(cmd)
	return cmd
}
