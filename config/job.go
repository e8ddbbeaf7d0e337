package config

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/config/internal/strict"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/httpcall"
)

// JobType is a built-in kind of job. Empty is a handler written in Go.
type JobType string

// The built-in types.
const (
	TypeReport   JobType = "report"
	TypeHTTP     JobType = "http"
	TypeSQL      JobType = "sql"
	TypeCommand  JobType = "command"
	TypeWorkflow JobType = "workflow"
)

// Job is an entry of "jobs".
type Job struct {
	Type         JobType       `yaml:"type" enum:"report,http,sql,command,workflow" doc:"Left out: a handler written in Go."`
	Lane         string        `yaml:"lane" doc:"The lane that it runs in. Default default."`
	Priority     task.Priority `yaml:"priority" enum:"high,medium,low" doc:"Default medium."`
	Weight       int           `yaml:"weight" doc:"How much of the lane's capacity a task takes. Default 1."`
	Timeout      time.Duration `yaml:"timeout" doc:"Of one attempt. Default 30m."`
	Retry        Retry         `yaml:"retry" doc:"How often, and how soon, a task is tried again."`
	MaxRunning   int           `yaml:"max_running" doc:"The most tasks at once."`
	Rate         task.Rate     `yaml:"rate" doc:"Starts in a period, evenly spaced, such as 1/3s."`
	TenantRate   task.Rate     `yaml:"tenant_rate" doc:"The same, for each tenant."`
	SubmitRate   task.Rate     `yaml:"submit_rate" doc:"Submissions of each tenant; past it they get 429."`
	TenantSubmit bool          `yaml:"tenant_submit" doc:"Whether a tenant's token may submit it."`
	Window       string        `yaml:"window" doc:"It starts only in these hours, such as 22:00-06:00."`
	Jitter       time.Duration `yaml:"jitter" zero:"ok" doc:"The bound of a random delay for submitted tasks."`
	ExpiresAfter time.Duration `yaml:"expires_after" doc:"A task that has been due for this long is skipped."`
	OnFull       task.OnFull   `yaml:"on_full" enum:"reject,overflow" doc:"What becomes of a submission when the lane is at max_depth. Default reject."`
	Downstream   string        `yaml:"downstream" doc:"Whose limits and breaker it shares. Left out: its source or host."`
	Broadcast    bool          `yaml:"broadcast" doc:"Runs each task once on every replica."`
	OnSuccess    string        `yaml:"on_success" doc:"A job to run for the same tenant and period after a success."`
	OnFailure    string        `yaml:"on_failure" doc:"A job to run after a task has failed for good."`
	Notify       []Notice      `yaml:"notify" doc:"Tells the tenant how a task ended."`

	Source      string   `yaml:"source" for:"report,sql" doc:"The database, unless the tenant has its own."`
	Query       string   `yaml:"query" for:"report,sql" doc:"SQL, in which @tenant, @period_start, params and payload fields bind by name."`
	Shared      bool     `yaml:"shared" for:"report,sql" doc:"Allows SQL that sees the same rows for every tenant."`
	RowSecurity string   `yaml:"row_security" for:"report,sql" doc:"The setting, such as app.tenant, that row-level security policies read."`
	Statements  []string `yaml:"statements" for:"sql" doc:"In place of query, a list that runs in one transaction."`

	Period schedule.PeriodKind `yaml:"period" for:"report,sql" enum:"previous_day,previous_week,previous_month,day_to_date,month_to_date" doc:"The span that a submitted task covers. Left out: that of its schedule's latest slot."`

	Format   string   `yaml:"format" for:"report" enum:"csv,xlsx,html,json" doc:"Default csv."`
	Sheets   []Sheet  `yaml:"sheets" for:"report" doc:"In place of query, several on one snapshot."`
	Chart    *Chart   `yaml:"chart" for:"report" doc:"A chart beside the rows, in xlsx."`
	Filename string   `yaml:"filename" for:"report" doc:"A template. Default {job}-{date}."`
	OnEmpty  string   `yaml:"on_empty" for:"report" enum:"send,skip,fail" doc:"What a result with no rows gives. Default send."`
	MaxRows  int64    `yaml:"max_rows" for:"report" doc:"A report with more rows fails."`
	MaxBytes Size     `yaml:"max_bytes" for:"report" doc:"A larger report fails. Default 2GiB."`
	BOM      *bool    `yaml:"bom" for:"report" doc:"Whether a csv starts with the mark that Excel needs. Default true."`
	Deliver  []Target `yaml:"deliver" for:"report" doc:"Who gets the file."`

	URL        task.Secret            `yaml:"url" for:"http" doc:"A template."`
	Method     string                 `yaml:"method" for:"http" doc:"Default POST."`
	Headers    map[string]task.Secret `yaml:"headers" for:"http" doc:"Each value is a template."`
	Body       *string                `yaml:"body" for:"http" doc:"A template. Left out: the payload."`
	PublicOnly *bool                  `yaml:"public_only" for:"http" doc:"Refuses loopback and private addresses. Default true if the host has a placeholder."`

	Command []string               `yaml:"command" for:"command" doc:"The program and its arguments."`
	Shell   string                 `yaml:"shell" for:"command" doc:"In place of command, a script."`
	Dir     string                 `yaml:"dir" for:"command" doc:"The working directory. Default this file's."`
	Env     map[string]task.Secret `yaml:"env" for:"command" doc:"Variables for the program."`

	Steps []Step `yaml:"steps" for:"workflow" doc:"The tasks of the workflow."`
}

// Retry is a job's "retry".
type Retry struct {
	Attempts    int           `yaml:"attempts" doc:"The most starts; 1 runs a task at most once. Default 5."`
	Backoff     time.Duration `yaml:"backoff" zero:"least" doc:"The first wait, which then doubles. Default 10s."`
	MaxBackoff  time.Duration `yaml:"max_backoff" zero:"least" doc:"The longest wait. Default 10m."`
	GiveUpAfter time.Duration `yaml:"give_up_after" doc:"How long a task waits for an unavailable downstream. Default 24h."`
}

// Sheet is one table of a report.
type Sheet struct {
	Name  string `yaml:"name" doc:"The sheet's name."`
	Query string `yaml:"query" doc:"Its SQL."`
	Chart *Chart `yaml:"chart" doc:"A chart beside its rows, in xlsx."`
}

// Chart is a chart in a workbook.
type Chart struct {
	Type  string   `yaml:"type" enum:"column,bar,line,area,pie" doc:"Default column."`
	Title string   `yaml:"title" doc:"Shown above it."`
	X     string   `yaml:"x" doc:"The column of labels. Default the first."`
	Y     []string `yaml:"y" doc:"The columns to draw. Default all others that hold numbers."`
}

// Step is one task of a workflow.
type Step struct {
	Name    string          `yaml:"name" doc:"What other steps call it. Default its job's name."`
	Job     string          `yaml:"job" doc:"The job that it runs."`
	After   []string        `yaml:"after" doc:"The steps that must succeed first."`
	Payload json.RawMessage `yaml:"payload" doc:"Left out: the workflow's own."`
}

// UsesSQL reports whether the job takes a connection to a source.
func (j Job) UsesSQL() bool { return j.Type == TypeReport || j.Type == TypeSQL }

func (j Job) options(name string) task.JobOptions {
	return task.JobOptions{
		Lane: j.Lane, Priority: j.Priority, Weight: j.Weight, Timeout: j.Timeout, Retry: task.RetryPolicy(j.Retry),
		MaxRunning: j.MaxRunning, Rate: j.Rate, TenantRate: j.TenantRate, SubmitRate: j.SubmitRate, Window: j.Window,
		Downstream: j.downstream(name), Jitter: j.Jitter, ExpiresAfter: j.ExpiresAfter, OnFull: j.OnFull,
		TenantSubmit: j.TenantSubmit, Broadcast: j.Broadcast, OnSuccess: j.OnSuccess, OnFailure: j.OnFailure,
	}
}

func (j Job) request() httpcall.Options {
	return httpcall.Options{URL: j.URL, Method: j.Method, Headers: j.Headers, Body: j.Body, PublicOnly: j.PublicOnly}
}

// Reach lists the jobs that a task of this one can lead to, by steps and follow-ups.
// It holds the job itself only if that leads back to itself.
func (f *File) Reach(job string) []string {
	reached := map[string]bool{}
	for todo := []string{job}; len(todo) > 0; todo = todo[1:] {
		j := f.Jobs[todo[0]]
		next := []string{j.OnSuccess, j.OnFailure}
		for _, step := range j.Steps {
			next = append(next, step.Job)
		}
		for _, name := range next {
			if name != "" && !reached[name] {
				reached[name], todo = true, append(todo, name)
			}
		}
	}
	return slices.Sorted(maps.Keys(reached))
}

// checkJobs checks the names that jobs use. Their own packages check the rest.
func (l *loader) checkJobs() {
	downstreams := map[string]bool{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(l.Sources)), slices.Collect(maps.Keys(l.Downstreams))) {
		downstreams[name] = true
	}
	for name, j := range sorted(l.Jobs) {
		at := strict.Path{"jobs", name}
		l.refer(at.With("lane"), "lane", j.Lane, l.lanes())
		l.refer(at.With("source"), "source", j.Source, l.Sources)
		l.refer(at.With("on_success"), "job", j.OnSuccess, l.Jobs)
		l.refer(at.With("on_failure"), "job", j.OnFailure, l.Jobs)
		if len(l.Downstreams) > 0 {
			// A slip of the hand would escape the limits in silence.
			l.refer(at.With("downstream"), "downstream", j.Downstream, downstreams)
		}
		if j.UsesSQL() && j.Source == "" && !l.mayHaveOwnSources() {
			l.doc.Report(at.With("source"), "is missing; name one of the sources")
		}
		if j.Period != "" && l.Timezone == "" && len(l.Tenants) == 0 && l.TenantsFrom == nil {
			l.doc.Report(at.With("period"), "needs a time zone; set timezone at the top of the file")
		}
		for i, step := range j.Steps {
			l.refer(at.With("steps", strconv.Itoa(i), "job"), "job", step.Job, l.Jobs)
		}
		if len(j.Steps) > 0 && slices.Contains(l.Reach(name), name) {
			l.doc.Report(at.With("steps"), "lead back to this workflow, so it would never end")
		}
	}
}

func (f *File) mayHaveOwnSources() bool {
	for _, t := range f.Tenants {
		if t.Source != "" {
			return true
		}
	}
	return f.TenantsFrom != nil
}
