package deliver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/setting"
)

// Lane is the lane that deliveries run in.
const Lane = "delivery"

// The names of the jobs that Install adds.
const (
	successSuffix = ".deliver"
	failureSuffix = ".notify-failure"
	sendPrefix    = "send."
)

const (
	laneCapacity = 16
	// perChannel keeps one slow channel from filling the lane.
	perChannel = 4
)

// retry spreads its attempts over several hours, to outlast an outage of a mail server.
var retry = task.RetryPolicy{Attempts: 20, Backoff: 10 * time.Second, MaxBackoff: time.Hour}

// Install adds to s what o needs: the lane, a follow-up job for each job that
// sends something, and a sending job for each channel. It sets OnSuccess and
// OnFailure to name the follow-ups. What s already says of the lane is kept.
//
// Its error names each mistake by its path in weir.yaml; s is then unchanged.
func Install(s *dispatcher.Settings, o Options) error {
	c, err := compile(o)
	errs := []error{err}
	jobs, handlers := map[string]task.JobOptions{}, map[string]dispatcher.Handler{}
	for _, name := range slices.Sorted(maps.Keys(o.Jobs)) {
		job, options := o.Jobs[name], s.Jobs[name]
		hook := func(field *string, key, suffix string, succeeded bool) {
			if *field != "" {
				errs = append(errs, setting.Errorf("jobs."+name+"."+key, "cannot be used with deliver or notify; make the two jobs steps of a workflow"))
			}
			*field = name + suffix
			jobs[name] = options
			jobs[*field] = task.JobOptions{Lane: Lane, Priority: options.Priority, Retry: retry}
			handlers[*field] = c.fanOut(succeeded)
		}
		if len(job.Deliver) > 0 || job.tells("success") {
			hook(&options.OnSuccess, "on_success", successSuffix, true)
		}
		if job.tells("failure") {
			hook(&options.OnFailure, "on_failure", failureSuffix, false)
		}
		for _, target := range job.targets() {
			sender := sendPrefix + target.Channel
			jobs[sender] = task.JobOptions{Lane: Lane, Retry: retry, MaxRunning: perChannel, Downstream: sender}
			handlers[sender] = c.sendOne
		}
	}
	for _, name := range slices.Sorted(maps.Keys(handlers)) {
		if _, taken := s.Jobs[name]; taken || s.Handlers[name] != nil {
			errs = append(errs, setting.Errorf("jobs", "the name %q is needed for deliveries; rename that job", name))
		}
	}
	if err := errors.Join(errs...); err != nil || len(handlers) == 0 {
		return err
	}
	lane := s.Lanes[Lane]
	lane.Capacity = cmp.Or(lane.Capacity, laneCapacity)
	s.Lanes = merged(s.Lanes, map[string]task.LaneOptions{Lane: lane})
	s.Jobs, s.Handlers = merged(s.Jobs, jobs), merged(s.Handlers, handlers)
	return nil
}

// merged leaves both maps alone, since a running dispatcher may share the first.
func merged[V any](base, added map[string]V) map[string]V {
	all := make(map[string]V, len(base)+len(added))
	maps.Copy(all, base)
	maps.Copy(all, added)
	return all
}

func (j Job) tells(outcome string) bool {
	return slices.ContainsFunc(j.Notify, func(n Notice) bool { return n.hears(outcome) })
}

func (j Job) targets() []Target {
	targets := slices.Clone(j.Deliver)
	for _, notice := range j.Notify {
		targets = append(targets, notice.Target)
	}
	return targets
}

// Summary is the result of a follow-up task. Each message that failed is a
// failed child, which alerts and can be retried by itself.
type Summary struct {
	Sent   int `json:"sent"`
	Failed int `json:"failed"`
}

// fanOut takes the outcome from the hook and not from the ended task, which may have been retried since.
func (c *courier) fanOut(succeeded bool) dispatcher.Handler {
	return func(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
		if run.Children.Total > 0 {
			return run.SetResult(Summary{Sent: run.Children.Succeeded, Failed: run.Children.Failed})
		}
		ended, err := run.Predecessors(ctx)
		if err != nil {
			return err
		}
		if len(ended) != 1 || ended[0].Tenant != run.Tenant {
			return task.Permanent(errors.New("this job needs one ended task of the same tenant to tell of; it may have left history"))
		}
		parcels, err := c.pack(ended[0], succeeded, tenant{run.Tenant, run.TenantOptions.Params}, run.Zone)
		if err != nil {
			return err
		}
		spawned := map[string]bool{}
		for _, p := range parcels {
			if step := p.step(); !spawned[step] {
				spawned[step] = true
				if _, err := run.Spawn(sendPrefix+p.Target.Channel, p, dispatcher.Step(step)); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func (c *courier) sendOne(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
	var p parcel
	if err := json.Unmarshal(run.Payload, &p); err != nil {
		return task.Permanent(fmt.Errorf("read the payload: %w", err))
	}
	return c.send(ctx, run.ID, p, tenant{run.Tenant, run.TenantOptions.Params})
}
