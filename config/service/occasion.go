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

// occasion is the slot and period of a task that no schedule made.
type occasion struct {
	// schedule is empty where the period is the job's own.
	schedule string
	slot     time.Time
	period   task.Period
	payload  json.RawMessage
}

func occasionAt(g *schedule.Group, slot time.Time) occasion {
	o := occasion{g.Schedule.Name, slot.In(g.Zone), g.Slot(slot).Period, g.Schedule.Payload}
	if o.schedule == ownPeriod {
		o.schedule = ""
	}
	return o
}

// ownPeriod names the schedule that stands for a job's "period": one that has a slot at any time.
const ownPeriod = "(period)"

// periodsOf returns the schedules that can give a period to a task of the job.
func periodsOf(c *config.Config, all []schedule.Schedule, job string) []schedule.Schedule {
	if kind := c.Jobs[job].Period; kind != "" {
		return []schedule.Schedule{{Name: ownPeriod, Job: job, Period: kind, Every: time.Second}}
	}
	return schedulesOf(c, all, job)
}

func schedulesOf(c *config.Config, all []schedule.Schedule, job string) []schedule.Schedule {
	return slices.DeleteFunc(slices.Clone(all), func(s schedule.Schedule) bool {
		return s.Job != job && !slices.Contains(c.Reach(s.Job), job)
	})
}

// groupsOf compiles the schedules for one tenant alone, who need not be listed.
func groupsOf(settings dispatcher.Settings, schedules []schedule.Schedule, t dispatcher.TenantOptions) ([]*schedule.Group, error) {
	in := schedule.Input{Calendars: settings.Calendars, Timezone: settings.Timezone}
	overrides := map[string]schedule.Override{}
	if t.Name != "" {
		in.Tenants = []schedule.Tenant{{Name: t.Name, Timezone: t.Timezone, Calendar: t.Calendar, Overrides: overrides}}
	}
	for _, s := range schedules {
		if s.AllTenants || slices.Contains(s.Tenants, t.Name) || len(s.Tenants) == 0 && t.Name == "" || s.Name == ownPeriod {
			s.AllTenants, s.Tenants = s.AllTenants || t.Name != "", nil
			in.Schedules = append(in.Schedules, s)
			if override, ok := t.Schedules[s.Name]; ok {
				overrides[s.Name] = override
			}
		}
	}
	plan, err := schedule.Compile(in)
	if err != nil {
		return nil, err
	}
	return plan.Groups, nil
}

// occasionOf returns what a schedule would have given the task of a Trial.
func occasionOf(c *config.Config, trial Trial, now time.Time) (occasion, error) {
	settings, tenant := c.Settings(), dispatcher.TenantOptions{Name: trial.Tenant}
	if i := slices.IndexFunc(settings.Tenants, func(t dispatcher.TenantOptions) bool { return t.Name == trial.Tenant }); i >= 0 {
		tenant = settings.Tenants[i]
	}
	zone, schedules := cmp.Or(tenant.Timezone, c.Timezone), periodsOf(c, settings.Schedules, trial.Job)
	if trial.Schedule != "" {
		schedules = slices.DeleteFunc(schedulesOf(c, settings.Schedules, trial.Job), func(s schedule.Schedule) bool { return s.Name != trial.Schedule })
	}
	groups, err := groupsOf(settings, schedules, tenant)
	// A tenant that is not listed may lack the zone for a period, and the job may need none.
	if err != nil && (trial.Slot != "" || trial.Schedule != "") {
		return occasion{}, err
	}
	var best occasion
	for _, g := range groups {
		slot, exact, err := slotOf(g, trial.Slot, cmp.Or(g.Schedule.Timezone, zone), now)
		if err != nil {
			return best, err
		}
		if best.slot.IsZero() || exact {
			best = occasionAt(g, slot)
		}
		if exact {
			break
		}
	}
	switch {
	case !best.slot.IsZero():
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
