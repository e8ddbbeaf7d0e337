package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/template"
)

// lendPeriods gives a period to the submitted tasks of built-in jobs that need one: the
// job's own, or else that of its schedule's latest slot, as in a Trial.
func (s *Service) lendPeriods(c *config.Config, settings dispatcher.Settings) {
	for name, j := range c.Jobs {
		next := settings.Handlers[name]
		if !j.UsesSQL() && j.Type != config.TypeHTTP {
			continue
		}
		settings.Handlers[name] = func(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
			if run.Schedule != "" {
				return next(ctx, run)
			}
			// These jobs fill in their names before they do anything, so one that lacks a period can start over.
			if j.Period == "" {
				if err := next(ctx, run); !errors.Is(err, template.ErrNoPeriod) {
					return err
				}
			}
			at, err := s.submittedAt(ctx, run.ID)
			if err != nil {
				return err
			}
			o, err := latestOccasion(c, settings, run.Execution, at)
			if err != nil {
				return task.Permanent(err)
			}
			run.Slot, run.Period, run.Zone = o.slot, o.period, o.slot.Location()
			run.Log.Info("submitted with no period, so it covers this one", "start", o.period.Start, "end", o.period.End)
			return next(ctx, run)
		}
	}
}

// submittedAt is the same for every attempt, and for every step of a workflow.
func (s *Service) submittedAt(ctx context.Context, id task.ID) (at time.Time, err error) {
	for !id.IsZero() {
		t, err := s.dispatcher.Get(ctx, id)
		if errors.Is(err, task.ErrNotFound) && !at.IsZero() {
			break // a step that is retried may have outlasted its workflow
		} else if err != nil {
			return at, fmt.Errorf("find when the task was submitted: %w", err)
		}
		at, id = t.CreatedAt, t.Parent
	}
	return at, nil
}

// latestOccasion refuses to guess, where there is no period or more than one.
func latestOccasion(c *config.Config, settings dispatcher.Settings, run *dispatcher.Execution, at time.Time) (occasion, error) {
	const remedy = `give the job a "period", such as previous_day, or start it with "weir schedules run" or "weir schedules backfill"`
	tenant := *run.TenantOptions
	tenant.Name = run.Tenant
	groups, err := groupsOf(settings, periodsOf(c, settings.Schedules, run.Job), tenant)
	if err != nil {
		return occasion{}, fmt.Errorf("work out the period: %w", err)
	}
	var found occasion
	for _, g := range groups {
		slot, exact, _ := slotOf(g, "", "", at) // no text, so none to refuse
		if !exact {
			continue
		}
		o := occasionAt(g, slot)
		if !found.slot.IsZero() && (!o.period.Start.Equal(found.period.Start) || !o.period.End.Equal(found.period.End)) {
			return o, fmt.Errorf("the job needs a period, and those of schedules %s and %s differ; %s", found.schedule, o.schedule, remedy)
		}
		found = o
	}
	if found.slot.IsZero() {
		return found, errors.New("the job needs a period, and no schedule of it has had a slot for this tenant; " + remedy)
	}
	return found, nil
}
