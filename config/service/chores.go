package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/outbox"
)

// every calls step at once and then at each interval, until ctx ends.
func every(ctx context.Context, interval time.Duration, step func()) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		step()
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

func (s *Service) sweepFiles(ctx context.Context) error {
	s.parts.Files.Run(ctx, s.log)
	return nil
}

// watchReplicas warns, once, as soon as a second replica shows that report files are not shared.
func (s *Service) watchReplicas(ctx context.Context) error {
	warned := s.Config().Store == ""
	return every(ctx, 5*time.Second, func() {
		if warning := s.Config().FilesWarning(); !warned && warning != "" {
			stats, err := s.dispatcher.Stats(ctx)
			if warned = err == nil && len(stats.Replicas) > 1; warned {
				s.log.Warn("report files are not shared", "replicas", len(stats.Replicas), "why", warning)
			}
		}
	})
}

func (s *Service) watchCalendars(ctx context.Context) error {
	return every(ctx, time.Hour, func() {
		s.changing.Lock()
		defer s.changing.Unlock()
		s.checkCalendars(s.Config())
	})
}

func (s *Service) checkCalendars(c *config.Config) {
	const week = 7 * 24 * time.Hour
	var conditions []alert.Condition
	for name, last := range c.CalendarsRunningOut(time.Now()) {
		conditions = append(conditions, alert.Condition{
			Key: alert.RuleCalendar.Key(name), Page: "/schedules", Remind: task.Duration(week),
			Summary: fmt.Sprintf("calendar %s has no holidays after %s", name, last.Format(time.DateOnly)),
			Next:    "Add the next year's holidays to its file.", Resolved: fmt.Sprintf("calendar %s has been extended", name),
		})
	}
	s.monitor.Replace(alert.RuleCalendar, conditions...)
}

// followLanes resizes the pools after their lanes. A pool's size only bounds the
// connections that are kept, so no task waits for this.
func (s *Service) followLanes(ctx context.Context) error {
	return every(ctx, 2*time.Second, func() {
		stats, err := s.dispatcher.Stats(ctx)
		if err != nil {
			return
		}
		capacities := map[string]int{}
		for _, lane := range stats.Lanes {
			capacities[lane.Name] = max(lane.Capacity, lane.MaxCapacity)
		}
		s.changing.Lock()
		defer s.changing.Unlock()
		if !maps.Equal(capacities, s.capacities) {
			s.capacities = capacities
			if err := s.configureSources(s.Config()); err != nil {
				s.log.Warn("the pools were not resized", "error", err)
			}
		}
	})
}

func (s *Service) configureSources(c *config.Config) error {
	capacities := map[string]int{}
	maps.Copy(capacities, s.capacities)
	for name, lane := range c.Lanes {
		capacities[name] = max(capacities[name], lane.Capacity, lane.MaxCapacity)
	}
	return c.ConfigureSources(s.parts.Sources, capacities)
}

func (s *Service) relayOutbox(ctx context.Context) error {
	c := s.Config()
	if c.Outbox == nil {
		return nil
	}
	box, err := outbox.New(outbox.Options{Table: c.Outbox.Table})
	if err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	pool, err := pgxpool.New(ctx, strings.TrimSpace(c.Sources[c.Outbox.Source].URL.Reveal()))
	if err != nil {
		// pgx's own message quotes the URL.
		return errors.New("outbox: the URL of its source has a parameter that is not valid")
	}
	defer pool.Close()
	outbox.Relay{Outbox: box, DB: pool, Dispatcher: s.dispatcher, Logger: s.log, Observe: s.alertOutbox}.Run(ctx)
	return nil
}

func (s *Service) alertOutbox(t outbox.Trouble) {
	c := alert.Condition{Key: alert.RuleOutbox.Key(), Resolved: "the outbox is moving again"}
	switch {
	case t.Interrupted != nil:
		c.Severity, c.Summary, c.Details = alert.Critical, "the outbox cannot be relayed, so its tasks wait", []string{t.Interrupted.Error()}
		c.Next = "Check the outbox's source and the store."
	case t.Refused > 0:
		c.Summary, c.Details = fmt.Sprintf("the outbox has rows that are refused (%d), so their tasks do not run", t.Refused), []string{t.Reason}
		c.Next = "Read the column error of the table, then mend the cause or delete the rows."
	default:
		s.monitor.Clear(c.Key)
		return
	}
	s.monitor.Raise(c)
}
