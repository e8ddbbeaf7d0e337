package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/task"
)

// submission is the flags of submit.
type submission struct {
	task.Request
	payload, file string
	wait          bool
	timeout       task.Duration
}

func (a *app) submitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit [JOB]",
		Short: "Queue a task, or one for each line of a file",
		Example: `  weir submit export --tenant acme --payload '{"month": "2027-01"}'
  weir submit export --tenant acme --priority high --wait
  weir submit --file tasks.jsonl`,
		Long: `Each line of a file is a body of POST /v1/tasks, such as {"job": "export", "tenant": "acme"}.
JOB and the flags stand in for what a line leaves out.`,
		ValidArgsFunction: a.completeFirst(task.ScopeJob),
	}
	var s submission
	s.addFlags(cmd)
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		switch {
		case len(args) > 0:
			s.Job = args[0]
		case s.file == "":
			return usagef("JOB is missing")
		}
		if s.timeout > 0 && !s.wait {
			return usagef("--timeout goes with --wait")
		}
		if s.Payload, err = a.payload(s.payload); err != nil {
			return err
		}
		if s.file != "" {
			return a.submitFile(ctx, c, s)
		}
		return a.submitOne(ctx, c, s)
	})
}

func (s *submission) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.Tenant, "tenant", "", "the `name` of the tenant whose task it is")
	payloadFlag(cmd, &s.payload, "the payload")
	textFlag(cmd, &s.Priority, "priority", "word", "high, medium or low")
	flags.IntVar(&s.Weight, "weight", 0, "how much of the lane it takes")
	textFlag(cmd, &s.Delay, "delay", "duration", "start no sooner than this from now")
	flags.Var(&parsed{kind: "time", parse: func(text string) error {
		if s.RunAt.UnmarshalText([]byte(text)) != nil {
			return errors.New("write a time with its zone, like 2027-01-25T17:00:00+01:00")
		}
		return nil
	}}, "run-at", "start no sooner than this, in RFC 3339")
	flags.Var(&parsed{kind: "duration", parse: func(text string) error {
		s.Jitter = new(task.Duration)
		return s.Jitter.UnmarshalText([]byte(text))
	}}, "jitter", "add a random delay below this")
	textFlag(cmd, &s.ExpiresAfter, "expires-after", "duration", "skip it if it still waits this long after it was due")
	flags.StringVar(&s.UniqueKey, "unique-key", "", "return the earlier task with this `key` while that one is live")
	flags.StringVar(&s.IdempotencyKey, "idempotency-key", "", "return the earlier task with this `key` for 24 hours")
	flags.Var(&parsed{kind: "id", parse: func(text string) error {
		id, err := task.ParseID(text)
		s.After = append(s.After, id)
		return err
	}}, "after", "wait for this task to succeed; may be repeated")
	choiceFlag(cmd, &s.OnFull, "on-full", "", "what to do if the lane is full", "reject", "overflow")
	flags.StringVarP(&s.file, "file", "f", "", "submit each line of this JSON Lines `file`, or of - for standard input")
	flags.BoolVarP(&s.wait, "wait", "w", false, "wait for the end, and fail unless it is a success")
	textFlag(cmd, &s.timeout, "timeout", "duration", "stop waiting after this long; the task goes on")
	cmd.MarkFlagsMutuallyExclusive("delay", "run-at")
	// One key for every line would make all but the first a duplicate.
	cmd.MarkFlagsMutuallyExclusive("file", "unique-key")
	cmd.MarkFlagsMutuallyExclusive("file", "idempotency-key")
}

func (a *app) submitOne(ctx context.Context, c *client.Client, s submission) error {
	t, err := c.Submit(ctx, s.Request)
	if errors.Is(err, task.ErrUnknownJob) {
		return withSuggestion(ctx, c, task.ScopeJob, s.Job, err)
	} else if err != nil {
		return err
	}
	if t.Duplicate {
		a.err.Linef("The key names an earlier task, so no new one was made.")
	}
	if !a.wantsJSON() {
		a.out.Linef("%s", t.ID)
	}
	if !s.wait {
		return a.show(t, func() {})
	}
	ctx, cancel := s.patience(ctx)
	defer cancel()
	bar := a.err.Progress()
	t, err = await(ctx, c, t, func(t task.Task) { bar.Set(standing(t)) })
	bar.Done()
	if err != nil {
		err = fmt.Errorf("stopped waiting for task %s, which goes on: %w", t.ID, err)
	} else if t.State != task.Succeeded {
		err = unsuccessful(t)
	}
	return errors.Join(err, a.show(t, func() {
		if t.State == task.Succeeded {
			a.err.Linef("It succeeded in %s.", rough(t.FinishedAt.Sub(t.StartedAt)))
		}
		if len(t.Result) > 0 {
			a.out.Linef("%s", string(t.Result))
		}
	}))
}

func unsuccessful(t task.Task) error {
	return fmt.Errorf("task %s ended as %s: %s", t.ID, t.State, screen.Safe(t.Error))
}

// patience bounds the wait by --timeout.
func (s *submission) patience(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, time.Duration(s.timeout), fmt.Errorf("%s has passed", s.timeout))
}

// await calls seen each time that it looks at a task, until that ends. It returns the task as it was last seen.
func await(ctx context.Context, c *client.Client, t task.Task, seen func(task.Task)) (task.Task, error) {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, followEvery) {
		latest, err := c.Get(ctx, t.ID)
		if err != nil {
			return t, cmp.Or(context.Cause(ctx), err)
		}
		t = latest
		seen(t)
		if t.State.Ended() {
			return t, nil
		}
		_ = sleep(ctx, pause) // the next Get sees that ctx has ended
	}
}

// standing says how far a task has come: by its children if it has any, and else by its own word.
func standing(t task.Task) (label string, done, total int) {
	label = t.State.String()
	if detail := cmp.Or(string(t.Reason), t.Progress.Step); detail != "" {
		label += ": " + detail
	}
	if children := t.Children; children.Total > 0 {
		return label, children.Succeeded + children.Failed, children.Total
	}
	return label, int(t.Progress.Done), int(t.Progress.Total)
}
