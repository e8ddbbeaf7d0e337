package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/task"
)

// screenful is how many tasks a table has unless --limit says otherwise.
const screenful = 50

var dimensions = []string{"tenant", "job", "lane", "schedule", "state", "priority", "reason", "error"}

func (a *app) tasksCommand() *cobra.Command {
	return noun("tasks", "Find tasks, see why they wait, and cancel or retry them",
		`  weir tasks list --state failed --since 24h --group-by error
  weir tasks why ID
  weir tasks retry --state failed --slot-date yesterday --tenant acme,globex`,
		a.listCommand, a.showCommand(), a.whyCommand(), a.logsCommand(), a.outputCommand(),
		a.actionCommand(task.Cancel), a.actionCommand(task.Retry), a.actionCommand(task.Requeue))
}

func (a *app) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List tasks, newest first, or count them in groups",
		Example: `  weir tasks list --tenant acme --state ready,running
  weir tasks list --state failed --since 24h --group-by error`,
	}
	filter := addFilterFlags(cmd)
	var by []task.Dimension
	cmd.Flags().Var(&parsed{kind: "fields", parse: func(text string) error {
		for word := range strings.SplitSeq(strings.ToLower(text), ",") {
			if err := oneOf(strings.TrimSpace(word), dimensions); err != nil {
				return err
			}
			by = append(by, task.Dimension(strings.TrimSpace(word)))
		}
		return nil
	}}, "group-by", "count by up to three of "+strings.Join(dimensions, ", "))
	completeFlag(cmd, "group-by", cobra.FixedCompletions(dimensions, cobra.ShellCompDirectiveNoFileComp))
	limit := cmd.Flags().Int("limit", 0, "the most rows; 0 is all (default 50, and all with -o json)")
	return a.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		switch {
		case *limit < 0:
			return usagef("--limit cannot be negative")
		case len(by) > task.MaxDimensions:
			return usagef("--group-by takes %d fields at most", task.MaxDimensions)
		case !cmd.Flags().Changed("limit") && !a.wantsJSON():
			*limit = screenful
		}
		if len(by) > 0 {
			return a.listGroups(ctx, c, filter.Filter, by, *limit)
		}
		return a.listTasks(ctx, c, filter.Filter, *limit)
	})
}

func (a *app) listTasks(ctx context.Context, c *client.Client, filter task.Filter, limit int) error {
	query := task.Query{Filter: filter, Bodies: a.wantsJSON()}
	if limit > 0 {
		query.Limit = min(limit, task.MaxBatch-1) + 1 // one more shows whether there are more
	}
	// JSON goes out as it comes, since there may be a million.
	array, table, found := a.out.JSONArray(), taskTable(), 0
	for t, err := range c.All(ctx, query) {
		if err != nil {
			return err
		}
		if found++; found > limit && limit > 0 {
			defer a.err.Linef("These are the newest %d; --limit 0 lists all.", limit)
			break
		}
		if !a.wantsJSON() {
			table.Row(taskRow(t)...)
		} else if err := array.Add(t); err != nil {
			return err
		}
	}
	switch {
	case a.wantsJSON():
		array.Close()
	case found == 0:
		a.err.Linef("No tasks match.")
	default:
		a.out.Lines(a.out.Table(table)...)
	}
	if found == 0 {
		a.checkNames(ctx, c, filter)
	}
	return nil
}

func taskTable() *screen.Table {
	t := newTable("ID", "JOB", "TENANT", "STATE", "AGE", "DETAIL")
	t.Prose = true
	return t
}

func taskRow(t task.Task) []string {
	detail := t.Error
	switch {
	case t.Overdue:
		detail = "overdue"
	case t.State == task.Succeeded:
		detail = "took " + rough(t.FinishedAt.Sub(t.StartedAt))
	case t.State == task.Running:
		detail = progressText(t.Progress)
	case t.Reason != "":
		detail = strings.TrimSuffix(string(t.Reason)+": "+t.Error, ": ")
	}
	return []string{t.ID.String(), t.Job, t.Tenant, t.State.String(), age(t.CreatedAt), detail}
}

func progressText(p task.Progress) string {
	switch {
	case p.Total > 0:
		return strings.TrimSpace(fmt.Sprintf("%s %d/%d", p.Step, p.Done, p.Total))
	case p.Done > 0:
		return strings.TrimSpace(fmt.Sprintf("%s %d", p.Step, p.Done))
	}
	return p.Step
}

func (a *app) listGroups(ctx context.Context, c *client.Client, filter task.Filter, by []task.Dimension, limit int) error {
	groups, err := c.Summarize(ctx, filter, by...)
	if err != nil {
		return err
	}
	if limit > 0 && len(groups) > limit {
		defer a.err.Linef("These are the largest %d of %d groups; --limit 0 lists all.", limit, len(groups))
		groups = groups[:limit]
	}
	if len(groups) == 0 {
		defer a.checkNames(ctx, c, filter)
	}
	names := each(by, func(d task.Dimension) string { return strings.ToUpper(string(d)) })
	table := newTable(slices.Concat([]string{"COUNT", "NEWEST"}, names)...)
	return a.showList(groups, "No tasks match.", table, func(g task.Group) []string {
		return slices.Concat([]string{strconv.Itoa(g.Count), g.Newest.String()}, g.Keys)
	})
}

// findTask reads a whole id, or finds the one task whose id has this part.
func findTask(ctx context.Context, c *client.Client, text string) (task.ID, error) {
	const shortest = 4
	id, err := task.ParseID(text)
	if err == nil || len(text) < shortest {
		return id, err
	}
	page, err := c.List(ctx, task.Query{Text: text, Limit: task.MaxBatch})
	found := slices.DeleteFunc(page.Tasks, func(t task.Task) bool { return !strings.Contains(t.ID.String(), strings.ToUpper(text)) })
	switch {
	case err != nil:
		return id, err
	case len(found) == 0:
		return id, fmt.Errorf("no task's id has %q in it; find one with 'weir tasks list'", text)
	case len(found) > 1 || page.NextCursor != "":
		return id, fmt.Errorf("%q is part of several ids; give more of it", text)
	}
	return found[0].ID, nil
}
