package deliver

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/report"
	"github.com/weir/weir/jobs/template"
)

// event is what a message is about. A webhook's receiver sees it.
type event string

const (
	reportReady   event = "report.ready"
	taskSucceeded event = "task.succeeded"
	taskFailed    event = "task.failed"
)

// parcel is the payload of a task that sends one message. It has no field for
// the ended task's error, so no template can show a tenant SQL or a host.
type parcel struct {
	Event  event  `json:"event"`
	Target Target `json:"target"`
	// Recipient is empty for a channel with one fixed destination, and where the
	// recipients could not be worked out. The sending task then tries for itself,
	// so that it fails alone and can be retried once the tenant's params are mended.
	Recipient string `json:"recipient,omitempty"`

	Task     task.ID `json:"task"`
	Job      string  `json:"job"`
	Schedule string  `json:"schedule,omitempty"`
	report.Span
	Report report.Result `json:"report,omitzero"`
}

// tenant is whom a task runs for.
type tenant struct {
	name   string
	params map[string]string
}

func (p parcel) vars(t tenant) (template.Vars, error) {
	zone, err := time.LoadLocation(p.Zone)
	vars := template.Vars{
		Task: p.Task, Job: p.Job, Tenant: t.name, Schedule: p.Schedule, Slot: p.Slot,
		Period: task.Period{Start: p.PeriodStart, End: p.PeriodEnd}, Zone: zone, Params: t.params,
		Extra: map[string]string{"status": "succeeded", "filename": p.Report.Name, "rows": strconv.FormatInt(p.Report.Rows, 10)},
	}
	if p.Event == taskFailed {
		vars.Extra["status"], vars.Extra["rows"] = "failed", ""
	}
	return vars, err
}

// step names the parcel's task. It depends on neither the order of the targets
// nor that of the recipients, so an edit between two attempts repeats no message.
func (p parcel) step() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", p.Target, p.Event, p.Recipient))
	return fmt.Sprintf("%.40s %x", cmp.Or(p.Recipient, p.Target.Channel), sum[:6])
}

// hears reports whether the notice is for an outcome, "success" or "failure".
func (n Notice) hears(outcome string) bool {
	return len(n.On) == 0 || slices.ContainsFunc(n.On, func(on string) bool { return strings.EqualFold(on, outcome) })
}

// pack returns a parcel for each channel and recipient that is to hear of an ended task.
func (c *courier) pack(ended task.Task, succeeded bool, t tenant, zone *time.Location) ([]parcel, error) {
	job := c.Jobs[ended.Job]
	base := parcel{Task: ended.ID, Job: ended.Job, Schedule: ended.Schedule,
		Slot: ended.Slot, PeriodStart: ended.PeriodStart, PeriodEnd: ended.PeriodEnd, Zone: zone.String()}
	notice, outcome := taskFailed, "failure"
	if succeeded {
		notice, outcome = taskSucceeded, "success"
		_ = json.Unmarshal(ended.Result, &base.Report) // only a report's result has this shape
		base.Span = cmp.Or(base.Report.Covers, base.Span)
	}
	var parcels []parcel
	if succeeded && len(job.Deliver) > 0 && !base.Report.Skipped {
		if base.Report.File == "" {
			return nil, task.Permanent(fmt.Errorf("task %s has no file to deliver", ended.ID))
		}
		for _, target := range job.Deliver {
			parcels = append(parcels, c.address(base, reportReady, target, t)...)
		}
	}
	for _, n := range job.Notify {
		if n.hears(outcome) {
			parcels = append(parcels, c.address(base, notice, n.Target, t)...)
		}
	}
	return parcels, nil
}

// address returns a copy of p for each recipient of a target.
func (c *courier) address(p parcel, e event, target Target, t tenant) []parcel {
	p.Event, p.Target = e, target
	vars, zoneErr := p.vars(t)
	recipients, err := c.routes[target.Channel].recipients(target, vars)
	switch {
	case errors.Is(err, errNoRecipients) && e != reportReady:
		return nil // the tenant wants no notices; a report that goes nowhere is a failure
	case zoneErr != nil || len(recipients) == 0:
		return []parcel{p}
	}
	parcels := make([]parcel, len(recipients))
	for i, recipient := range recipients {
		parcels[i] = p
		parcels[i].Recipient = recipient
	}
	return parcels
}
