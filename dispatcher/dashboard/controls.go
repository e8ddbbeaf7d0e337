package dashboard

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/access"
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

func (v *visit) askSilence() (*form, error) {
	monitor, err := v.program.Monitor(v.ctx, access.Operate)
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
	terms, lasts, err := v.terms()
	if err == nil {
		_, err = v.program.Silence(v.ctx, v.value("key"), terms)
	}
	return fmt.Sprintf("Silenced %s %s.", v.value("key"), lasts), err
}

func (v *visit) unsilence() (string, error) {
	return fmt.Sprintf("Lifted the silence on %s.", v.value("key")), v.program.Unsilence(v.ctx, v.value("key"))
}

func (v *visit) testChannel() (string, error) {
	ctx, cancel := context.WithTimeout(v.ctx, testTimeout)
	defer cancel()
	return fmt.Sprintf("Channel %s took the test message.", v.value("channel")), v.program.TestChannel(ctx, v.value("channel"))
}

func (v *visit) reload() (string, error) {
	_, err := v.program.Reload(v.ctx)
	return "Reloaded the configuration.", err
}
