package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/cmd/cli/internal/screen"
)

// usageError is a command line that is wrong, whatever the server or the files hold.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// setUsage gives every command its help, and its answers to wrong usage.
func (a *app) setUsage(root *cobra.Command, foreign []*cobra.Command) {
	a.completeScopes(root)
	makeSingle(root)
	root.AddCommand(foreign...)
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(suggestFlag)
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { a.help(cmd) })
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = func(_ *cobra.Command, topic []string) error {
			cmd, rest, err := root.Find(topic)
			return cmp.Or(err, noSuchCommand(cmd, rest))
		}
	}
	a.prepare(root)
}

func (a *app) prepare(cmd *cobra.Command) {
	if cmd.HasSubCommands() {
		// Left to itself, cobra answers an unknown verb with the help and status 0.
		cmd.Args = noSuchCommand
		if !cmd.Runnable() {
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.started = true
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		a.prepare(sub)
	}
}

// help opens with the examples, which are what most people came for.
func (a *app) help(cmd *cobra.Command) {
	a.out.Linef("%s\n", cmd.Short)
	if cmd.HasExample() {
		a.out.Text("Examples:\n" + cmd.Example + "\n\n")
	}
	if cmd.Long != "" {
		a.out.Lines(screen.Markup(strings.TrimSpace(cmd.Long)), "")
	}
	cmd.Example = ""
	a.out.Text(cmd.UsageString())
}

// operands accepts the arguments that the command's Use names: NAME, [NAME] or NAME...
func operands(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
	case len(args) > len(names) && !strings.Contains(cmd.Use, "..."):
		return fmt.Errorf("unexpected argument %q", args[len(names)])
	}
	return nil
}

func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return fmt.Errorf("unknown command %q%s", args[0], suggest(args[0], names))
}

func suggestFlag(cmd *cobra.Command, err error) error {
	// In "weir taks list --state failed", the fault is not in the flag.
	if cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
		return noSuchCommand(cmd, cmd.Flags().Args())
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return fmt.Errorf("%w%s", err, suggest("--"+unknown.GetSpecifiedName(), names))
}

// suggest returns the end of a sentence that offers the nearest name, or "" if none is near.
func suggest(typed string, names []string) string {
	nearest, least := "", min(len(strings.TrimLeft(typed, "-")), 3)
	for _, name := range names {
		if d := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name)); d < least {
			nearest, least = name, d
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}
