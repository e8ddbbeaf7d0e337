package config

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weir/weir/config/internal/strict"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/notify/channel"
	"github.com/weir/weir/jobs/command"
	"github.com/weir/weir/jobs/deliver"
	"github.com/weir/weir/jobs/files"
	"github.com/weir/weir/jobs/httpcall"
	"github.com/weir/weir/jobs/report"
	"github.com/weir/weir/jobs/source"
	"github.com/weir/weir/jobs/sqlexec"
)

// Parts is what the built-in jobs work with. A process keeps it through reloads.
type Parts struct {
	Sources  *source.Set
	Files    *files.Store
	Links    *deliver.Links
	Channels *channel.Pool
}

// replicaName tells this process's data_dir from those of others on the same Redis, and outlasts a restart.
func (c *Config) replicaName() string {
	if c.Store == "" {
		return ""
	}
	host, _ := os.Hostname()
	return fmt.Sprintf("%s#%.2x", cmp.Or(host, "unknown"), sha256.Sum256([]byte(c.DataDir)))
}

// FilesWarning says what goes wrong if several replicas run this Config, or is empty if nothing does.
func (c *Config) FilesWarning() string {
	for _, j := range c.Jobs {
		if j.Type == TypeReport && c.Files.URL == "" {
			return "each replica keeps reports on its own disk, where the others cannot serve or deliver them; " +
				"set files.url to S3-compatible storage"
		}
	}
	return ""
}

// NewParts returns the parts for c, with no sources yet. It touches neither disk nor network.
func (c *Config) NewParts() (Parts, error) {
	f := c.Files
	store, err := files.New(files.Options{Dir: filepath.Join(c.DataDir, "files"), Keep: f.Keep, Replica: c.replicaName(),
		URL: f.URL, Endpoint: f.Endpoint, Region: f.Region, AccessKey: f.AccessKey, SecretKey: f.SecretKey})
	return Parts{Sources: source.NewSet(), Files: store, Links: deliver.NewLinks(c.PublicURL, c.DataDir, store), Channels: new(channel.Pool)},
		under(strict.Path{"files"}, err)
}

// Close frees the connections and the drafts of files.
func (p Parts) Close() error {
	p.Sources.Close()
	return p.Files.Close()
}

// Assembly is a Config in the terms of the packages that run it.
type Assembly struct {
	// Settings is that of [Config.Settings], with the handlers, the load callbacks and delivery.
	Settings dispatcher.Settings
	Alerts   alert.Options
	// SQL has the report and sql jobs.
	SQL map[string]SQLJob
}

// SQLJob can tell whether it would run for a tenant.
type SQLJob interface {
	// CheckTenant says why a task of the tenant would be refused. It does not connect.
	CheckTenant(tenant string) error
	// Check has the tenant's database prepare the SQL.
	Check(ctx context.Context, tenant string) error
}

// Assemble builds the handlers and channels. It changes nothing in parts, and
// connects to nothing. Load checks a file by assembling it.
func (c *Config) Assemble(parts Parts) (Assembly, error) {
	a := Assembly{Settings: c.Settings(), SQL: map[string]SQLJob{}}
	a.Settings.Handlers = map[string]dispatcher.Handler{}
	a.Settings.Loads = map[string]func(context.Context) (float64, error){}
	for name := range c.Sources {
		a.Settings.Loads[name] = parts.Sources.Load(name)
	}
	var errs []error
	for name, j := range sorted(c.Jobs) {
		handler, sql, err := j.build(parts)
		if err != nil {
			errs = append(errs, under(strict.Path{"jobs", name}, err))
			continue
		}
		if handler != nil {
			a.Settings.Handlers[name] = handler
		}
		if sql != nil {
			a.SQL[name] = sql
		}
	}
	channels := map[string]*channel.Channel{}
	for name, ch := range sorted(c.Channels) {
		if opened, err := parts.Channels.Open(ch.options()); err != nil {
			errs = append(errs, under(strict.Path{"channels", name}, err))
		} else {
			channels[name] = opened
		}
	}
	// A channel that did not open would be reported again by each of its users.
	if len(channels) == len(c.Channels) {
		a.Alerts = c.alertOptions(channels)
		errs = append(errs, a.Alerts.Validate(), deliver.Install(&a.Settings, c.deliveryOptions(parts)))
	}
	return a, errors.Join(errs...)
}

func (j Job) build(parts Parts) (dispatcher.Handler, SQLJob, error) {
	var handler dispatcher.Handler
	var err error
	switch access := (source.Access{Source: j.Source, Shared: j.Shared, RowSecurity: j.RowSecurity}); j.Type {
	case TypeReport:
		o := report.Options{Access: access, Query: j.Query, Chart: (*report.Chart)(j.Chart), Format: j.Format,
			Filename: j.Filename, OnEmpty: j.OnEmpty, MaxRows: j.MaxRows, MaxBytes: int64(j.MaxBytes), BOM: j.BOM}
		for _, sheet := range j.Sheets {
			o.Sheets = append(o.Sheets, report.Sheet{Name: sheet.Name, Query: sheet.Query, Chart: (*report.Chart)(sheet.Chart)})
		}
		job, err := report.New(o, parts.Sources, parts.Files)
		return job.Handle, job, err
	case TypeSQL:
		job, err := sqlexec.New(sqlexec.Options{Access: access, Query: j.Query, Statements: j.Statements}, parts.Sources)
		return job.Handle, job, err
	case TypeHTTP:
		handler, err = httpcall.New(j.request())
	case TypeCommand:
		handler, err = command.New(command.Options{Command: j.Command, Shell: j.Shell, Dir: j.Dir, Env: j.Env})
	case TypeWorkflow:
		steps := make([]dispatcher.WorkflowStep, len(j.Steps))
		for i, step := range j.Steps {
			steps[i] = dispatcher.WorkflowStep{Name: cmp.Or(step.Name, step.Job), Job: step.Job, After: step.After, Payload: step.Payload}
		}
		handler, err = dispatcher.Workflow(steps)
		err = under(strict.Path{"steps"}, err)
	}
	return handler, nil, err
}
