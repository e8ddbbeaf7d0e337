package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/task"
)

// status is the body of GET /v1/stats, and the alerts.
type status struct {
	task.Stats
	// Alerts is null if they could not be read.
	Alerts      []alert.Alert `json:"alerts"`
	alertsError error
}

func readStatus(ctx context.Context, c *client.Client) (s status, err error) {
	// Longer than the server waits for its store, so that its own answer comes first.
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if s.Stats, err = c.Stats(ctx); err != nil {
		return s, err
	}
	if alerts, err := c.Alerts(ctx); err != nil {
		s.alertsError = err
	} else {
		s.Alerts = append([]alert.Alert{}, alerts.Alerts...)
	}
	return s, nil
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the alerts, lanes, pauses and replicas",
		Example: `  weir status
  weir status --watch`,
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "keep it up to date; with -o json, one object on each line")
	return a.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		s, err := readStatus(ctx, c)
		switch {
		case err != nil:
			return err
		case *watch:
			return a.watchStatus(ctx, c, s)
		}
		return a.show(s, func() { a.out.Lines(s.view(a.out)...) })
	})
}

// watchStatus outlasts a restart of the server. Meanwhile the last view stays, marked as old.
func (a *app) watchStatus(ctx context.Context, c *client.Client, last status) error {
	defer a.out.Keep()
	for stale := error(nil); a.out.Err() == nil; {
		switch {
		case a.out.Live() && !a.wantsJSON():
			head := a.out.Paint(screen.Faint, fmt.Sprintf("%s at %s. Ctrl-C stops.", c.Server(), last.Time.Local().Format(time.TimeOnly)))
			if stale != nil {
				head = a.out.Paint(screen.Bad, fmt.Sprintf("As it was %s: %v", relative(last.Time), stale))
			}
			a.out.Redraw(append([]screen.Markup{head}, last.view(a.out)...)...)
		case stale != nil:
			a.warn("%s", stale)
		case a.wantsJSON():
			if err := a.out.JSONLine(last); err != nil {
				return err
			}
		default:
			a.out.Linef("%s", last.Time.Local().Format(clockLayout))
			a.out.Lines(append(last.view(a.out), "")...)
		}
		_ = sleep(ctx, time.Second) // the read sees that ctx has ended
		next, err := readStatus(ctx, c)
		switch stale = err; {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			last = next
		case !errors.Is(err, task.ErrUnavailable) && !errors.Is(err, task.ErrStopped):
			return err
		}
	}
	return nil
}

func (s status) view(out *screen.Screen) []screen.Markup {
	t := s.Totals
	lines := []screen.Markup{
		out.Paint(s.verdict()),
		screen.Format("%d running, %d waiting; in all %d succeeded, %d failed, %d rejected.", t.Running, t.Waiting(), t.Succeeded, t.Failed, t.Rejected),
	}
	for _, warning := range s.Store.Warnings {
		lines = append(lines, screen.Format("%s %s", out.Paint(screen.Wary, "warning:"), warning))
	}
	lanes, pauses, throttled := laneTable(), newTable("PAUSED", "SINCE", "ENDS", "BY", "NOTE"), newTable("HELD BACK", "SINCE", "WHY")
	for _, lane := range s.Lanes {
		lanes.Row(laneRow(lane)...)
	}
	for _, p := range s.Pauses {
		pauses.Row(string(p.Scope)+" "+p.Name, relative(p.Since), relative(p.Until), p.By, p.Note)
	}
	for _, d := range s.Downstreams {
		for _, throttle := range d.Throttles {
			throttled.Row(d.Name, relative(throttle.Since), throttleText(throttle))
		}
	}
	for _, table := range []*screen.Table{alertTable(s.Alerts), lanes, pauses, throttled, s.replicaTable()} {
		if table.Len() > 0 {
			lines = append(append(lines, ""), out.Table(table)...)
		}
	}
	return lines
}

func (s status) verdict() (screen.Tone, string) {
	switch {
	case !s.Store.Reachable && s.Store.Error != "":
		return screen.Bad, fmt.Sprintf("The store stopped answering %s, so nothing starts: %s", relative(s.Store.DownSince), s.Store.Error)
	case s.Store.Full:
		return screen.Bad, "The store is full, so nothing new is accepted."
	case s.alertsError != nil:
		return screen.Plain, "The alerts are unknown: " + s.alertsError.Error()
	case slices.ContainsFunc(s.Alerts, func(a alert.Alert) bool { return a.Severity == alert.Critical }):
		return screen.Bad, count(len(s.Alerts), "alert") + " firing."
	case len(s.Alerts) > 0:
		return screen.Wary, count(len(s.Alerts), "alert") + " firing."
	}
	return screen.Good, "No alert is firing."
}

func (s status) replicaTable() *screen.Table {
	var inForce string
	if i := slices.IndexFunc(s.Replicas, func(r task.Replica) bool { return r.Leader }); i >= 0 {
		inForce = s.Replicas[i].Config
	}
	table := newTable("REPLICA", "HOST", "ROLE", "RUNNING", "SEEN", "CONFIG")
	for _, r := range s.Replicas {
		role, config := "follower", r.Config
		if r.Leader {
			role = "leader"
		}
		if r.Stopping {
			role += ", stopping"
		}
		if r.Config != inForce {
			config = cmp.Or(config, "none") + " (differs from the leader's)"
		}
		table.Row(r.ID, r.Host, role, outOf(r.Running, r.MaxRunning), relative(r.LastSeen), config)
	}
	return table
}
