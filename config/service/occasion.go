package service

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
)

// occasion is what a schedule would have given the task of a Trial.
type occasion struct {
	schedule string
	slot     time.Time
	period   task.Period
	payload  json.RawMessage
}

func occasionOf(c *config.Config, trial Trial, now time.Time) (occasion, error) {
	settings := c.Settings()
	in := schedule.Input{Calendars: settings.Calendars, Timezone: settings.Timezone, Schedules: settings.Schedules}
	zone := c.Timezone
	for _, t := range settings.Tenants {
		in.Tenants = append(in.Tenants, schedule.Tenant{Name: t.Name, Timezone: t.Timezone, Calendar: t.Calendar, Overrides: t.Schedules})
		if t.Name == trial.Tenant {
			zone = cmp.Or(t.Timezone, zone)
		}
	}
	plan, err := schedule.Compile(in)
	if err != nil {
		return occasion{}, err
	}
	var best occasion
	for _, g := range plan.Groups {
		s := g.Schedule
		if s.Job != trial.Job && !slices.Contains(c.Reach(s.Job), trial.Job) ||
			trial.Schedule != "" && s.Name != trial.Schedule || !slices.Contains(g.Tenants, trial.Tenant) {
			continue
		}
		slot, exact, err := slotOf(g, trial.Slot, cmp.Or(s.Timezone, zone), now)
		if err != nil {
			return best, err
		}
		if best.schedule == "" || exact {
			best = occasion{s.Name, slot.In(g.Zone), g.Slot(slot).Period, s.Payload}
		}
		if exact {
			break
		}
	}
	switch {
	case best.schedule != "":
	case trial.Schedule != "":
		return best, fmt.Errorf("no schedule %q runs job %q for that tenant", trial.Schedule, trial.Job)
	case trial.Slot != "":
		if best.slot, _, err = config.ParseTime(trial.Slot, zone); err != nil {
			return best, fmt.Errorf("slot: %w", err)
		}
		if location, err := schedule.LoadZone(zone); err == nil {
			best.slot = best.slot.In(location)
		}
		best.period = task.Period{Start: best.slot.AddDate(0, 0, -1), End: best.slot}
	}
	if trial.Payload != nil {
		best.payload = trial.Payload
	}
	return best, nil
}

// slotOf returns the slot that text stands for, and whether the group really has it.
func slotOf(g *schedule.Group, text, zone string, now time.Time) (slot time.Time, exact bool, err error) {
	first, last, err := config.ParseTime(text, zone)
	if err != nil {
		return slot, false, fmt.Errorf("slot: %w", err)
	}
	if text == "" {
		last = now
	}
	if g.Timetable.FixedDelay() == 0 {
		if slot = g.Timetable.Prev(last.Add(time.Nanosecond)); !slot.IsZero() && !slot.Before(first) {
			return slot, true, nil
		}
	}
	if text == "" {
		return now, false, nil
	}
	return first, false, nil
}

// middleware puts each attempt at the occasion, and makes it the last.
func (o occasion) middleware(next dispatcher.Handler) dispatcher.Handler {
	return func(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
		if !o.slot.IsZero() {
			run.Schedule, run.Slot, run.Period, run.Zone = o.schedule, o.slot, o.period, o.slot.Location()
		}
		return task.Permanent(next(ctx, run))
	}
}
