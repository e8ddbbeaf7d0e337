package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/files"
	"github.com/weir/weir/jobs/report"
)

// Trial asks for one run of a job, outside any server. Only Job is needed.
type Trial struct {
	Job, Tenant string
	// Slot is a time as config.ParseTime reads it, in the tenant's zone. A date stands
	// for the schedule's last slot on that day. Empty is its latest slot.
	Slot string
	// Schedule gives the period and the payload. Empty takes the job's own period, or
	// picks one that runs the job. With neither, the period is the day before Slot, or there is none without a Slot.
	Schedule string
	Payload  json.RawMessage
	// Out is the file or the folder for a report. Empty is the working directory.
	Out string
	// Print, if set, gets the report in place of Out.
	Print func(io.Reader) error
}

// Tried is what came of a Trial.
type Tried struct {
	Task task.Task `json:"task"`
	Logs task.Logs `json:"logs"`
	// Files lists the reports that were written; a workflow may make several.
	Files []string `json:"files"`

	Schedule    string    `json:"schedule,omitempty"`
	Slot        time.Time `json:"slot,omitzero"`
	PeriodStart time.Time `json:"period_start,omitzero"`
	PeriodEnd   time.Time `json:"period_end,omitzero"`
}

// RunJob runs one task here, once and at once, with no limits, follow-ups or delivery,
// and touches neither the store nor data_dir. What the job itself does is real. A task
// that does not succeed is an error, and comes with what there is of Tried.
func RunJob(ctx context.Context, c *config.Config, o Options, trial Trial) (Tried, error) {
	c, err := QueryTenants(ctx, c)
	if err != nil {
		return Tried{}, err
	}
	when, err := occasionOf(c, trial, time.Now())
	if err != nil {
		return Tried{}, err
	}
	scratch, err := os.MkdirTemp("", "weir-run-")
	if err != nil {
		return Tried{}, err
	}
	defer os.RemoveAll(scratch)
	parts, assembly, err := assembleAlone(isolated(c, scratch))
	if err != nil {
		return Tried{}, err
	}
	defer parts.Close()
	settings := assembly.Settings
	if o.Amend != nil {
		o.Amend(&settings)
	}
	settings.Schedules, settings.Downstreams, settings.Loads = nil, nil, nil
	for i := range settings.Tenants {
		settings.Tenants[i].Schedules = nil
	}
	d, err := o.newDispatcher(dispatcher.Options{Store: memstore.New(), ShutdownGrace: time.Millisecond,
		Settings: settings, Middleware: []dispatcher.Middleware{when.middleware}})
	if err != nil {
		return Tried{}, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	engine := begin(ctx, stop, d.Run)
	tried := Tried{Files: []string{}, Schedule: when.schedule, Slot: when.slot, PeriodStart: when.period.Start, PeriodEnd: when.period.End}
	err = tried.run(ctx, d, c, task.Request{Job: trial.Job, Tenant: trial.Tenant, Payload: when.payload, Jitter: new(task.Duration(0))})
	if err == nil {
		err = tried.collect(ctx, d, c, parts.Files, trial)
	}
	return tried, cmp.Or(engine.end(), err)
}

// isolated returns c with its files in dir, and with nothing that delays a task or follows it.
func isolated(c *config.Config, dir string) *config.Config {
	alone := *c
	alone.DataDir, alone.Files, alone.Jobs = dir, config.Files{}, maps.Clone(c.Jobs)
	for name, j := range alone.Jobs {
		j.Deliver, j.Notify, j.OnSuccess, j.OnFailure = nil, nil, "", ""
		j.Window, j.Jitter, j.Rate, j.TenantRate, j.Retry.Attempts = "", 0, task.Rate{}, task.Rate{}, 1
		j.Broadcast = false
		alone.Jobs[name] = j
	}
	return &alone
}

func (t *Tried) run(ctx context.Context, d *dispatcher.Dispatcher, c *config.Config, request task.Request) (err error) {
	stats, err := d.Stats(ctx)
	if err != nil {
		return err
	}
	needed := append(isolated(c, "").Reach(request.Job), request.Job)
	for _, job := range stats.Jobs {
		if !job.Handled && slices.Contains(needed, job.Name) {
			return fmt.Errorf("job %q has no type, and this program has no handler for it", job.Name)
		}
	}
	if t.Task, err = d.Submit(ctx, request); err != nil {
		return err
	}
	if t.Task, err = d.Wait(ctx, t.Task.ID); err != nil {
		return err
	}
	if t.Logs, err = d.Logs(ctx, t.Task.ID, 0); err == nil && t.Task.State != task.Succeeded {
		return fmt.Errorf("job %q %s: %s", request.Job, t.Task.State, t.Task.Error)
	}
	return err
}

// collect copies the reports out of the scratch store.
func (t *Tried) collect(ctx context.Context, d *dispatcher.Dispatcher, c *config.Config, store *files.Store, trial Trial) error {
	page, err := d.List(ctx, task.Query{Limit: task.MaxBatch, Bodies: true})
	if err != nil {
		return err
	}
	var made []report.Result
	for _, ended := range page.Tasks {
		var result report.Result
		if c.Jobs[ended.Job].Type == config.TypeReport && json.Unmarshal(ended.Result, &result) == nil && result.File != "" {
			made = append(made, result)
		}
	}
	if trial.Print != nil {
		return printOut(ctx, store, made, trial.Print)
	}
	out := trial.Out
	info, err := os.Stat(out)
	isFolder := out == "" || len(made) > 1 || err == nil && info.IsDir() || os.IsPathSeparator(out[len(out)-1])
	for i, result := range made {
		path := out
		if isFolder {
			if path = filepath.Join(out, result.Name); slices.Contains(t.Files, path) {
				path = filepath.Join(out, fmt.Sprintf("%d-%s", i+1, result.Name))
			}
		}
		if err := copyOut(ctx, store, result.File, path); err != nil {
			return err
		}
		t.Files = append(t.Files, path)
	}
	return nil
}

func printOut(ctx context.Context, store *files.Store, made []report.Result, to func(io.Reader) error) error {
	if len(made) != 1 {
		return fmt.Errorf("the job made %d reports, and only one can be printed", len(made))
	}
	from, err := store.Open(ctx, made[0].File)
	if err != nil {
		return err
	}
	defer from.Close()
	return to(from)
}

func copyOut(ctx context.Context, store *files.Store, key, path string) error {
	from, err := store.Open(ctx, key)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	to, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
