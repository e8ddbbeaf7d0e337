package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

func termsFlags(cmd *cobra.Command) *task.Terms {
	terms := &task.Terms{}
	textFlag(cmd, &terms.For, "for", "duration", "undo it after this long, such as 30m")
	cmd.Flags().StringVar(&terms.Note, "note", "", "the reason, as `text` for the others on call")
	return terms
}

// lasting ends a sentence with how long a change holds.
func lasting(terms *task.Terms, undo string) string {
	if terms.For > 0 {
		return "for " + terms.For.String()
	}
	return "until 'weir " + undo + "'"
}

func (a *app) pauseCommand(scope task.Scope, example string) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "pause NAME",
		Short:             fmt.Sprintf("Start no more tasks of a %s; running ones finish", scope),
		Example:           fmt.Sprintf(`  weir %ss pause %s --for 30m --note "migration"`, scope, example),
		ValidArgsFunction: a.completeFirst(scope),
	}
	if scope == task.ScopeSchedule {
		cmd.Short = "Stop a schedule from firing; its catch_up applies when it resumes"
	}
	terms := termsFlags(cmd)
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if scope == task.ScopeTenant {
			a.warnOfUnknown(ctx, c, scope, args[0]) // any name can be paused, even a slip of the hand
		}
		if err := c.Pause(ctx, scope, args[0], *terms); err != nil {
			return withSuggestion(ctx, c, scope, args[0], err)
		}
		return a.show(wire.PauseState{Scope: scope, Name: args[0], Paused: true}, func() {
			a.out.Linef("Paused %s %s %s.", scope, args[0], lasting(terms, string(scope)+"s resume"))
		})
	})
}

func (a *app) resumeCommand(scope task.Scope, example string) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "resume NAME",
		Short:             "Undo a pause",
		Example:           fmt.Sprintf("  weir %ss resume %s", scope, example),
		ValidArgsFunction: a.completeFirst(scope),
	}
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if scope == task.ScopeTenant {
			a.warnOfUnknown(ctx, c, scope, args[0])
		}
		if err := c.Resume(ctx, scope, args[0]); err != nil {
			return withSuggestion(ctx, c, scope, args[0], err)
		}
		return a.show(wire.PauseState{Scope: scope, Name: args[0]}, func() { a.out.Linef("Resumed %s %s.", scope, args[0]) })
	})
}

// pausable is the noun of something that can be listed, paused and resumed. example is a likely name of one.
func (a *app) pausable(scope task.Scope, short, example string, list func() *cobra.Command, verbs ...*cobra.Command) *cobra.Command {
	verbs = append(verbs, a.pauseCommand(scope, example), a.resumeCommand(scope, example))
	var examples strings.Builder
	examples.WriteString(list().Example)
	for _, verb := range verbs {
		examples.WriteString("\n" + verb.Example)
	}
	return noun(string(scope)+"s", short, examples.String(), list, verbs...)
}

// statusWord is "paused", or else "ok".
func statusWord(paused bool) string {
	if paused {
		return "paused"
	}
	return "ok"
}
