package service

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher/dashboard"
	"github.com/weir/weir/dispatcher/httpapi"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/metrics"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/deliver"
	"github.com/weir/weir/jobs/files"
	"github.com/weir/weir/jobs/report"
)

func (s *Service) handler(version string) (http.Handler, error) {
	c := s.Config()
	public, err := url.Parse(c.PublicURL)
	if err != nil {
		return nil, err
	}
	guard, err := access.New(access.Options{Tokens: s.followTokens(), Prefix: public.Path, PublicURL: c.PublicURL, Logger: s.log})
	if err != nil {
		return nil, err
	}
	collector, err := metrics.New(s.dispatcher, metrics.Options{Tenants: c.Metrics.Tenants,
		Reloaded: func() bool { return s.ConfigStatus().OK }, Channels: s.monitor.Channels})
	if err != nil {
		return nil, err
	}
	pages := dashboard.New(s.dispatcher, dashboard.Options{Guard: guard, Alerts: s.monitor, Config: s, Version: version, Logger: s.log})
	s.Go(pages.Run)
	api, err := httpapi.New(s.dispatcher, httpapi.Options{Guard: guard, Pages: pages, Metrics: collector.Handler(),
		Alerts: s.monitor, Output: s.output, Config: s, Version: version, Logger: s.log})
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/", api)
	// A signed link carries its own proof, and is opened from anywhere.
	mux.Handle(guard.Path(deliver.LinkPath), http.StripPrefix(guard.Path(""), s.parts.Links))
	return under(guard.Path(""), mux), nil
}

// under gives a request the path of public_url if it lacks it, as one does that
// comes straight here or through a proxy that strips it.
func under(prefix string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if prefix != "" && !strings.HasPrefix(r.URL.Path+"/", prefix+"/") {
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = prefix+r.URL.Path, prefix+r.URL.EscapedPath()
		}
		next.ServeHTTP(w, r)
	})
}

// followTokens returns a function that gives the tokens of the Config in force.
func (s *Service) followTokens() func() []access.Token {
	type converted struct {
		from   *config.Config
		tokens []access.Token
	}
	var latest atomic.Pointer[converted]
	return func() []access.Token {
		c := s.Config()
		if known := latest.Load(); known != nil && known.from == c {
			return known.tokens
		}
		tokens := make([]access.Token, len(c.Tokens))
		for i, t := range c.Tokens {
			tokens[i] = access.Token{Secret: t.Token, Name: t.Name, Role: access.Role(t.Role), Tenant: t.Tenant}
		}
		latest.Store(&converted{c, tokens})
		return tokens
	}
}

// output opens a task's report. Any job can write any result, so the file must lie in that task's own folder.
func (s *Service) output(ctx context.Context, t task.Task) (*httpapi.File, error) {
	var result report.Result
	if err := json.Unmarshal(t.Result, &result); err == nil && result.Skipped {
		return nil, task.Errorf(task.ErrNotFound, "task %s made no file: its report had no rows", t.ID)
	}
	own := files.Ref{Tenant: t.Tenant, Job: t.Job, Task: t.ID, Name: path.Base(result.File)}
	if result.File != own.Key() {
		return nil, task.Errorf(task.ErrNotFound, "task %s made no file", t.ID)
	}
	file, err := s.Files().OpenFrom(ctx, result.Replica, result.File)
	if _, elsewhere := errors.AsType[*files.ElsewhereError](err); elsewhere {
		return nil, task.Errorf(task.ErrConflict, "%v", err)
	} else if errors.Is(err, files.ErrNotFound) {
		return nil, task.Errorf(task.ErrNotFound, "the file of task %s is no longer kept; see files.keep", t.ID)
	} else if err != nil {
		return nil, err
	}
	return &httpapi.File{ReadSeekCloser: file, Name: own.CleanName(), ContentType: result.ContentType, Modified: file.Modified}, nil
}
