package service

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/httpapi/wire"
)

// applyTimeout bounds the wait for the dispatcher to take new settings.
const applyTimeout = time.Minute

// ConfigStatus says how the latest load of the files, and of the tenants' query, went.
// It waits for nothing, not even for a reload that is under way.
func (s *Service) ConfigStatus() wire.ConfigStatus {
	lines := func(problems []config.Problem) (lines []string) {
		for _, p := range problems {
			lines = append(lines, p.Error())
		}
		return lines
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	status, c := s.status, s.Config()
	status.Warnings, status.BadRows = lines(c.Warnings), lines(c.BadRows)
	return status
}

// Reload reads the files again, and applies all of them or nothing. A failure is
// also raised as an alert, until a reload succeeds. Running tasks are not disturbed.
func (s *Service) Reload(ctx context.Context) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	next, inputs, err := s.Config().Reload()
	if err == nil {
		next, err = QueryTenants(ctx, next)
	}
	if err == nil {
		err = s.applyLocked(ctx, next)
	}
	s.mu.Lock()
	s.inputs = inputs
	s.mu.Unlock()
	s.recordLoad(next, err)
	if err == nil {
		s.log.Info("config reloaded", "file", next.Path)
		select {
		case s.reloaded <- struct{}{}:
		default:
		}
	}
	return err
}

func (s *Service) recordLoad(c *config.Config, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.OK, s.status.TriedAt, s.status.Error = err == nil, time.Now(), ""
	if err != nil {
		s.status.Error = err.Error()
		s.monitor.Raise(alert.Condition{
			Key: alert.RuleReload.Key(), Local: true, Page: "/system",
			Summary: "the changed config was refused; the old one is still in force", Details: details(err),
			Next: "Mend the file, and try it with `weir check`.", Resolved: "the config has been reloaded",
		})
		return
	}
	s.status.LoadedAt = s.status.TriedAt
	s.monitor.Clear(alert.RuleReload.Key())
	for _, warning := range c.Warnings {
		s.log.Warn("config warning", "warning", warning.Error())
	}
}

// applyLocked puts next in force. Only the dispatcher can still refuse it, once it has been assembled.
func (s *Service) applyLocked(ctx context.Context, next *config.Config) error {
	assembly, err := s.assemble(next)
	if err != nil {
		return err
	}
	// The sources go first, so that no new job starts without its own.
	if err := s.configureSources(next); err != nil {
		return err
	}
	// A caller who leaves must not leave the change half made.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), applyTimeout)
	defer cancel()
	if err := s.dispatcher.Configure(ctx, assembly.Settings); err != nil {
		return errors.Join(err, s.configureSources(s.Config()))
	}
	err = s.monitor.Configure(assembly.Alerts)
	s.adopt(next)
	return err
}

// adopt makes c the Config that callers see, and raises what is wrong in it.
func (s *Service) adopt(c *config.Config) {
	before := s.config.Swap(c)
	if !c.AwaitsQuery() && (before == nil || before.AwaitsQuery()) {
		close(s.complete)
	}
	s.checkCalendars(c)
	key := alert.RuleTenants.Key("rows")
	if len(c.BadRows) == 0 {
		s.monitor.Clear(key)
		return
	}
	s.monitor.Raise(alert.Condition{
		Key: key, Page: "/system", Summary: "the tenant list has bad rows; those tenants keep their last good settings, and new ones wait",
		Details: details(config.Problems(c.BadRows)), Next: "Mend the rows.", Resolved: "every row of the tenant list is good",
	})
}

// details returns the first lines of an error, for an alert.
func details(err error) []string {
	const most = 5
	lines := strings.Split(err.Error(), "\n")
	if len(lines) > most {
		return append(lines[:most], fmt.Sprintf("And %d more.", len(lines)-most))
	}
	return lines
}
