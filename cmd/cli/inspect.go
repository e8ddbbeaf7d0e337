package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/task"
)

const followEvery = 250 * time.Millisecond

// onTask makes the work of a command whose argument is an id, or part of one.
func onTask(run func(context.Context, *client.Client, task.ID) error) remoteRun {
	return func(ctx context.Context, c *client.Client, args []string) error {
		id, err := findTask(ctx, c, args[0])
		if err != nil {
			return err
		}
		return run(ctx, c, id)
	}
}

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show one task, by its id or a part of it", Example: "  weir tasks show 9B6J8A"}
	return a.remote(cmd, onTask(func(ctx context.Context, c *client.Client, id task.ID) error {
		t, err := c.Get(ctx, id)
		var why task.Why
		if err == nil && t.State.Waiting() {
			why, err = c.Why(ctx, id)
		}
		if err != nil {
			return err
		}
		return a.show(t, func() { a.out.Lines(a.out.Table(describe(t, why))...) })
	}))
}

func describe(t task.Task, why task.Why) *screen.Table {
	table := newTable()
	field := func(name, value string) {
		if value != "" {
			table.Row(name, value)
		}
	}
	field("ID", t.ID.String())
	field("State", t.State.String())
	field("Why", strings.TrimSpace(why.Message+" "+why.Holders))
	field("Error", t.Error)
	if t.Overdue {
		field("Overdue", "it is running past its timeout")
	}
	field("Progress", progressText(t.Progress))
	field("Job", t.Job)
	field("Tenant", t.Tenant)
	field("Lane", fmt.Sprintf("%s, priority %s, weight %d", t.Lane, t.Priority, t.Weight))
	field("Schedule", t.Schedule)
	field("Slot", moment(t.Slot))
	if !t.PeriodEnd.IsZero() {
		field("Period", t.PeriodStart.Format(time.RFC3339)+" to "+t.PeriodEnd.Format(time.RFC3339))
	}
	field("Created", moment(t.CreatedAt))
	field("Due", moment(t.RunAt))
	field("Started", moment(t.StartedAt))
	field("Finished", moment(t.FinishedAt))
	field("Expires", moment(t.ExpiresAt))
	if !t.Parent.IsZero() {
		field("Parent", t.Parent.String())
	}
	field("Step", t.Step)
	field("After", strings.Join(each(t.After, task.ID.String), " "))
	if c := t.Children; c.Total > 0 {
		field("Children", fmt.Sprintf("%d: %d succeeded, %d did not", c.Total, c.Succeeded, c.Failed))
	}
	field("Unique key", t.UniqueKey)
	field("Idempotency key", t.IdempotencyKey)
	field("Attempts", unlessZero(t.Attempt))
	for _, attempt := range t.Attempts {
		field("  #"+strconv.Itoa(attempt.Number), fmt.Sprintf("%s, %s: %s", relative(attempt.FinishedAt), attempt.Class, attempt.Error))
	}
	field("Payload", string(t.Payload))
	field("Result", string(t.Result))
	return table
}

func (a *app) whyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "why ID", Short: "Say why a task is not running", Example: "  weir tasks why 9B6J8A"}
	return a.remote(cmd, onTask(func(ctx context.Context, c *client.Client, id task.ID) error {
		why, err := c.Why(ctx, id)
		if err != nil {
			return err
		}
		return a.show(why, func() {
			if why.Reason == "" {
				a.out.Linef("%s", why.Message)
			} else {
				a.out.Linef("%s: %s", a.out.Paint(screen.Bold, string(why.Reason)), strings.TrimSpace(why.Message+" "+why.Holders))
			}
			if !why.Blocker.IsZero() {
				a.out.Linef("See 'weir tasks show %s'.", why.Blocker)
			}
		})
	}))
}

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "logs ID", Short: "Print a task's log", Example: "  weir tasks logs 9B6J8A -f"}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on until the task ends; with -o json, one object on each line")
	return a.remote(cmd, onTask(func(ctx context.Context, c *client.Client, id task.ID) error {
		if *follow {
			return a.followLogs(ctx, c, id)
		}
		logs, err := c.Logs(ctx, id, 0)
		if err != nil {
			return err
		}
		return a.show(logs, func() {
			if len(logs.Lines) == 0 {
				a.err.Linef("The task has logged nothing.")
			}
			for _, line := range logs.Lines {
				logLine(a.out, line)
			}
		})
	}))
}

func (a *app) followLogs(ctx context.Context, c *client.Client, id task.ID) error {
	for from := 0; a.out.Err() == nil; {
		logs, err := c.Logs(ctx, id, from)
		if ctx.Err() != nil {
			return nil // Ctrl-C is how following ends
		} else if err != nil {
			return err
		}
		for _, line := range logs.Lines {
			if !a.wantsJSON() {
				logLine(a.out, line)
			} else if err := a.out.JSONLine(line); err != nil {
				return err
			}
		}
		if from = logs.Next; logs.Ended || sleep(ctx, followEvery) != nil {
			break
		}
	}
	return nil
}

func (a *app) outputCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "output ID",
		Short: "Print or save the file that a task made",
		Example: `  weir tasks output 9B6J8A > orders.csv
  weir tasks output 9B6J8A --out .      save it under its own name`,
		Args: operands,
	}
	a.serverFlags(cmd)
	out := cmd.Flags().String("out", "", "save it as this file `path`, or in this folder")
	run := onTask(func(ctx context.Context, c *client.Client, id task.ID) error {
		file, err := c.Output(ctx, id)
		if err != nil {
			return err
		}
		defer file.Close()
		switch {
		case *out != "" && *out != "-":
			return a.save(file, *out)
		case a.out.Terminal() && !strings.HasPrefix(file.ContentType, "text/") && !strings.HasPrefix(file.ContentType, "application/json"):
			return fmt.Errorf("%s is not text; save it with --out", file.Name)
		}
		return a.out.Copy(file)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.call(cmd.Context(), run, args) }
	return cmd
}

// save replaces no file but one that was named.
func (a *app) save(file *client.Download, path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if path = filepath.Join(path, file.Name); exists(path) {
			return fmt.Errorf("%s already exists; to replace it, name it with --out", path)
		}
	}
	_, err := saveWhole(path, func(to io.Writer) error {
		const kib = 1 << 10
		bar := a.err.Progress()
		defer bar.Done()
		for done := int64(0); ; {
			n, err := io.CopyN(to, file, 256*kib)
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			done += n
			bar.Set("Saving, in KiB", int(done/kib), int(max(file.Size, 0)/kib))
		}
	})
	if err == nil {
		a.out.Linef("%s", path)
	}
	return err
}
