package dashboard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// testTimeout bounds the sending of a test alert.
const testTimeout = 20 * time.Second

func findPause(stats *task.Stats, scope task.Scope, name string) *task.Pause {
	if i := slices.IndexFunc(stats.Pauses, func(p task.Pause) bool { return p.Scope == scope && p.Name == name }); i >= 0 {
		return &stats.Pauses[i]
	}
	return nil
}

// pauseButton offers whichever of pause and resume would change something.
func (v *visit) pauseButton(scope task.Scope, name string, paused bool) *button {
	what := with(nil, "scope", string(scope), "name", name)
	if paused {
		return v.button(access.Operate, "Resume", "controls/resume", what)
	}
	return v.button(access.Operate, "Pause", "controls/pause", what).asking()
}

// holdButton pauses a tenant in one tap. That asks nothing, so it ends by itself.
func (v *visit) holdButton(tenant string, paused bool) *button {
	if paused {
		return v.pauseButton(task.ScopeTenant, tenant, true)
	}
	return v.button(access.Operate, "Pause 1h", "controls/pause", with(nil, "scope", string(task.ScopeTenant), "name", tenant, "for", "1h"))
}

func (v *visit) askPause() (*form, error) {
	text := "Running tasks finish, and new ones are accepted, but none starts."
	if task.Scope(v.value("scope")) == task.ScopeSchedule {
		text = "It makes no tasks while it is paused. Its catch-up policy then decides what becomes of the slots that it missed."
	}
	return &form{Title: fmt.Sprintf("Pause %s %s?", v.value("scope"), v.value("name")), Text: text, Submit: "Pause", Fields: termsFields("Until resumed")}, nil
}

func (v *visit) pause() (string, error) {
	terms, lasts, err := v.terms()
	if err == nil {
		err = v.scoped.Pause(v.ctx, task.Scope(v.value("scope")), v.value("name"), terms)
	}
	return fmt.Sprintf("Paused %s %s %s. What is running will finish.", v.value("scope"), v.value("name"), lasts), err
}

func (v *visit) resume() (string, error) {
	return fmt.Sprintf("Resumed %s %s.", v.value("scope"), v.value("name")), v.scoped.Resume(v.ctx, task.Scope(v.value("scope")), v.value("name"))
}

func (v *visit) askResize() (*form, error) {
	stats, err := v.scoped.Stats(v.ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(stats.Lanes, func(l task.LaneStats) bool { return l.Name == v.value("lane") })
	if i < 0 {
		return nil, task.Errorf(task.ErrNotFound, "there is no lane %.80q", v.value("lane"))
	}
	lane := &stats.Lanes[i]
	capacity := field{Name: "capacity", Label: "Capacity", Kind: "number", Value: strconv.Itoa(lane.Capacity),
		Hint: fmt.Sprintf("0 goes back to the configured %s.", number(lane.ConfiguredCapacity))}
	return &form{Title: "Resize lane " + lane.Name, Submit: "Resize", Fields: append([]field{capacity}, termsFields("Until changed")...),
		Text: "More capacity puts more load on whatever its tasks use. Less stops nothing that is running."}, nil
}

func (v *visit) resize() (string, error) {
	terms, lasts, err := v.terms()
	if err != nil {
		return "", err
	}
	capacity, err := strconv.Atoi(strings.TrimSpace(v.value("capacity")))
	if err != nil {
		return "", task.Errorf(task.ErrInvalid, "the capacity must be a whole number")
	}
	outcome := fmt.Sprintf("Lane %s has a capacity of %s %s.", v.value("lane"), number(capacity), lasts)
	if capacity == 0 {
		outcome, terms = fmt.Sprintf("Lane %s has its configured capacity again.", v.value("lane")), task.Terms{}
	}
	return outcome, v.scoped.Resize(v.ctx, v.value("lane"), capacity, terms)
}

func (v *visit) askRun() (*form, error) {
	schedules, err := v.scoped.Schedules(v.ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(schedules, func(s task.ScheduleStats) bool { return s.Name == v.value("name") })
	if i < 0 {
		return nil, task.Errorf(task.ErrNotFound, "there is no schedule %.80q", v.value("name"))
	}
	s := &schedules[i]
	f := &form{Title: fmt.Sprintf("Run schedule %s now?", s.Name), Submit: "Run now",
		Text: fmt.Sprintf("It submits %s at once, with no jitter. The next slot stays as it is.", s.Job)}
	if s.Tenants > 0 {
		f.Fields = []field{
			{Name: "all", Label: "For", Choices: []choice{{"", "One tenant"}, {"true", "All " + count(s.Tenants, "tenant")}}},
			{Name: "tenant", Label: "Tenant, if one", Kind: "text"},
		}
	}
	return f, nil
}

func (v *visit) run() (string, error) {
	made, err := v.scoped.RunSchedule(v.ctx, v.value("name"), task.Trigger{Tenant: strings.TrimSpace(v.value("tenant")), All: v.value("all") == "true"})
	outcome := fmt.Sprintf("Schedule %s made %s.", v.value("name"), count(made.Count, "task"))
	if made.Rejected > 0 {
		outcome += fmt.Sprintf(" The lane had no room for %s of them.", number(made.Rejected))
	}
	return outcome, err
}

func (v *visit) monitor() (*alert.Monitor, error) {
	if v.options.Alerts == nil {
		return nil, task.Errorf(task.ErrNotFound, "this program runs no alerts")
	}
	return v.options.Alerts, nil
}

func (v *visit) askSilence() (*form, error) {
	monitor, err := v.monitor()
	if err != nil {
		return nil, err
	}
	active, err := monitor.Active(v.ctx)
	text := "It stays on the dashboard and in the log, and is sent again if it is still firing when the silence ends."
	for _, a := range active {
		if a.Key == v.value("key") {
			text = sentence(a.Summary) + " " + text
		}
	}
	return &form{Title: fmt.Sprintf("Silence %s?", v.value("key")), Text: text, Submit: "Silence", Fields: termsFields("Until lifted")}, err
}

func (v *visit) silence() (string, error) {
	monitor, err := v.monitor()
	if err != nil {
		return "", err
	}
	terms, lasts, err := v.terms()
	if err != nil {
		return "", err
	}
	if _, err := monitor.Silence(v.ctx, v.value("key"), terms); err != nil {
		return "", err
	}
	v.options.Guard.Audit(v.ctx, "silence", slog.String("alert", v.value("key")))
	return fmt.Sprintf("Silenced %s %s.", v.value("key"), lasts), nil
}

func (v *visit) unsilence() (string, error) {
	monitor, err := v.monitor()
	if err != nil {
		return "", err
	}
	if err := monitor.Unsilence(v.ctx, v.value("key")); err != nil {
		return "", err
	}
	v.options.Guard.Audit(v.ctx, "unsilence", slog.String("alert", v.value("key")))
	return fmt.Sprintf("Lifted the silence on %s.", v.value("key")), nil
}

func (v *visit) testChannel() (string, error) {
	monitor, err := v.monitor()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(v.ctx, testTimeout)
	defer cancel()
	if err = monitor.Test(ctx, v.value("channel")); errors.Is(err, task.ErrNotFound) {
		return "", err
	}
	v.options.Guard.Audit(v.ctx, "test", slog.String("channel", v.value("channel")))
	if err != nil {
		return "", task.Errorf(wire.ErrChannel, "the test message was not sent: %v", err)
	}
	return fmt.Sprintf("Channel %s took the test message.", v.value("channel")), nil
}

func (v *visit) reload() (string, error) {
	if v.options.Config == nil {
		return "", task.Errorf(task.ErrNotFound, "this program has no config file")
	}
	err := v.options.Config.Reload(v.ctx)
	v.options.Guard.Audit(v.ctx, "reload", slog.Bool("applied", err == nil))
	if err != nil {
		return "", task.Errorf(task.ErrInvalid, "the old configuration stays in force:\n%v", err)
	}
	return "Reloaded the configuration.", nil
}
