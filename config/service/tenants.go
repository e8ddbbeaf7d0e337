package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/jobs/source"
)

const (
	defaultRefresh = time.Minute
	queryTimeout   = 30 * time.Second
	// startRetry is how soon the query is tried again while nothing can run without it.
	startRetry = 2 * time.Second
)

// QueryTenants returns c with the tenants of its query, or c itself if it awaits
// none. Rows that were passed over are in the result's BadRows.
func QueryTenants(ctx context.Context, c *config.Config) (*config.Config, error) {
	if !c.AwaitsQuery() {
		return c, nil
	}
	sources := source.NewSet()
	defer sources.Close()
	if err := c.ConfigureSources(sources, nil); err != nil {
		return nil, err
	}
	result, err := runQuery(ctx, c, sources)
	if err != nil {
		return nil, err
	}
	return c.WithQueryRows(result.columns, result.rows)
}

type queryResult struct {
	columns []string
	rows    [][]string
}

func runQuery(ctx context.Context, c *config.Config, sources *source.Set) (queryResult, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	columns, rows, err := sources.Table(ctx, c.TenantsFrom.Source, c.TenantsFrom.Query)
	if err != nil {
		return queryResult{}, fmt.Errorf("query the tenants: %w", err)
	}
	return queryResult{columns, rows}, nil
}

// refresher keeps the tenants of a query up to date.
type refresher struct {
	*Service
	// applied is the result that the Config basis was made from.
	applied queryResult
	basis   *config.Config
}

func (s *Service) refreshTenants(ctx context.Context) error {
	r := &refresher{Service: s}
	for {
		var due <-chan time.Time
		if c := s.Config(); c.HasQuery() {
			err := r.refresh(ctx, c)
			if ctx.Err() != nil {
				return nil
			}
			if err != nil && s.Config().AwaitsQuery() {
				r.startFromSaved(ctx)
			}
			s.recordRefresh(err)
			wait := cmp.Or(c.TenantsFrom.Refresh, defaultRefresh)
			if s.Config().AwaitsQuery() {
				wait = min(wait, startRetry)
			}
			due = time.After(wait)
		} else {
			s.recordRefresh(nil)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-due:
		case <-s.reloaded:
		}
	}
}

var errNoTenants = errors.New("the query gives no rows")

func (r *refresher) refresh(ctx context.Context, c *config.Config) error {
	result, err := runQuery(ctx, c, r.parts.Sources)
	if err != nil {
		return err
	}
	if len(result.rows) == 0 && c.AwaitsQuery() {
		// Only a deployment that has never had tenants starts without any.
		r.startFromSaved(ctx)
		c = r.Config()
	}
	if c != r.basis || !reflect.DeepEqual(result, r.applied) {
		if err := r.apply(ctx, c, result); err != nil {
			return err
		}
	}
	if len(result.rows) == 0 {
		return errNoTenants
	}
	return nil
}

func (r *refresher) apply(ctx context.Context, c *config.Config, result queryResult) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	if r.Config() != c {
		return nil // a reload came between, and asks for another refresh
	}
	basis := c
	if c.AwaitsQuery() {
		// So that a row that is bad at the start has its last good settings too.
		basis = cmp.Or(withSavedTenants(c), c)
	}
	next, err := basis.WithQueryRows(result.columns, result.rows)
	if err == nil {
		err = r.applyLocked(ctx, next)
	}
	if err != nil {
		return err
	}
	r.applied, r.basis = result, next
	if err := saveTenants(next); err != nil {
		r.log.Warn("the tenant list was not saved, so a start will need its database", "error", err)
	}
	return nil
}

// startFromSaved lets the service start on the last list that the query gave, if there is one.
func (r *refresher) startFromSaved(ctx context.Context) {
	r.changing.Lock()
	defer r.changing.Unlock()
	if !r.Config().AwaitsQuery() {
		return
	}
	if saved := withSavedTenants(r.Config()); saved != nil {
		if err := r.applyLocked(ctx, saved); err != nil {
			r.log.Warn("the saved tenant list cannot be used", "error", err)
		}
	}
}

func (s *Service) recordRefresh(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, key := s.Config(), alert.RuleTenants.Key("query")
	if err == nil {
		s.status.TenantsError = ""
		if c.HasQuery() {
			s.status.TenantsAt = time.Now()
		}
		s.monitor.Clear(key)
		return
	}
	s.status.TenantsError = err.Error()
	condition := alert.Condition{
		Key: key, Local: true, Page: "/system", Summary: "the tenant list cannot be refreshed; every tenant keeps its settings",
		Details: details(err), Next: "Try the query with `weir tenants list -c FILE`.", Resolved: "the tenant list is up to date",
	}
	switch {
	case c.AwaitsQuery():
		condition.Severity, condition.Summary = alert.Critical, "nothing runs until the tenant list has been loaded"
	case len(c.Listed()) == 0:
		condition.Summary = "the tenant list is empty, so no schedule runs for its tenants"
	}
	s.monitor.Raise(condition)
}
