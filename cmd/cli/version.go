package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

type version struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (v version) String() string { return fmt.Sprintf("weir %s (%s, %s)", v.Version, v.Go, v.Platform) }

func (a *app) version() version {
	v := version{Version: a.Version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok {
		v.Version = cmp.Or(v.Version, strings.Trim(build.Main.Version, "()"))
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				v.Commit = setting.Value
			}
		}
	}
	v.Version = cmp.Or(v.Version, "devel")
	return v
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  weir version -o json",
		Args:    operands,
		RunE: func(*cobra.Command, []string) error {
			return a.show(a.version(), func() { a.out.Linef("%s", a.version()) })
		},
	}
	a.outputFlag(cmd)
	return cmd
}
