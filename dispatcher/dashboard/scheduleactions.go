package dashboard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// schedule is the one in the address.
func (v *visit) schedule() (*task.ScheduleStats, error) {
	schedules, err := v.scoped.Schedules(v.ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(schedules, func(s task.ScheduleStats) bool { return s.Name == v.value("name") })
	if i < 0 {
		return nil, task.Errorf(task.ErrNotFound, "there is no schedule %.80q", v.value("name"))
	}
	return &schedules[i], nil
}

// triggerFields asks whom a schedule is to run for.
func triggerFields(s *task.ScheduleStats) []field {
	if s.Tenants == 0 {
		return nil
	}
	return []field{
		{Name: "all", Label: "For", Choices: []choice{{"", "One tenant"}, {"true", "All " + count(s.Tenants, "tenant")}}},
		{Name: "tenant", Label: "Tenant, if one", Kind: "text"},
	}
}

// trigger reads triggerFields.
func (v *visit) trigger() task.Trigger {
	return task.Trigger{Tenant: strings.TrimSpace(v.value("tenant")), All: v.value("all") == "true"}
}

// triggered words what a schedule made, and leads to those tasks, where their progress shows.
func (v *visit) triggered(made task.Triggered, priority string) string {
	since := time.Now()
	if len(made.Tasks) > 0 {
		since = made.Tasks[0].CreatedAt
	}
	v.next = address("tasks", "schedule", v.value("name"), "tenant", v.trigger().Tenant, "priority", priority, "since", since.UTC().Format(time.RFC3339))
	outcome := fmt.Sprintf("Schedule %s made %s.", v.value("name"), count(made.Count, "task"))
	if made.Rejected > 0 {
		outcome += fmt.Sprintf(" The lane had no room for %s of them.", number(made.Rejected))
	}
	return outcome
}

func (v *visit) askRun() (*form, error) {
	s, err := v.schedule()
	if err != nil {
		return nil, err
	}
	return &form{Title: fmt.Sprintf("Run schedule %s now?", s.Name), Submit: "Run now", Fields: triggerFields(s),
		Text: fmt.Sprintf("It submits %s at once, with no jitter. The next slot stays as it is.", s.Job)}, nil
}

func (v *visit) run() (string, error) {
	made, err := v.scoped.RunSchedule(v.ctx, v.value("name"), v.trigger())
	return v.triggered(made, ""), err
}

func (v *visit) backfillRequest() task.Backfill {
	return task.Backfill{Trigger: v.trigger(), From: v.value("from"), To: v.value("to")}
}

// askBackfill asks for the days and tenants, and once they are in the address, whether to make that many tasks.
func (v *visit) askBackfill() (*form, error) {
	s, err := v.schedule()
	if err != nil {
		return nil, err
	}
	request, whom := v.backfillRequest(), ""
	f := &form{Title: "Backfill schedule " + s.Name, Submit: "Count the runs", Leads: true,
		Text: fmt.Sprintf("It submits %s for each past slot of these days, at low priority, and each tenant's in order.", s.Job),
		Fields: append([]field{{Name: "name", Kind: "hidden"}, {Name: "back", Kind: "hidden"},
			{Name: "from", Label: "From", Kind: "date"}, {Name: "to", Label: "Through", Kind: "date"}}, triggerFields(s)...)}
	v.refill(f)
	if !v.r.Form.Has("from") {
		return f, nil
	}
	request.DryRun = true
	counted, err := v.scoped.Backfill(v.ctx, s.Name, request)
	switch {
	case err != nil:
		f.Error = v.explain(err)
		return f, nil
	case counted.Count == 0:
		f.Error = "No slot of those days has passed."
		return f, nil
	case request.All:
		whom = " for all tenants"
	case request.Tenant != "":
		whom = " for tenant " + request.Tenant
	}
	return &form{Title: fmt.Sprintf("Backfill %s of %s%s?", count(counted.Count, "run"), s.Name, whom), Submit: "Backfill",
		Text: fmt.Sprintf("From %s through %s. Whatever those runs did or delivered before is done again.", request.From, request.To)}, nil
}

func (v *visit) backfill() (string, error) {
	made, err := v.scoped.Backfill(v.ctx, v.value("name"), v.backfillRequest())
	return v.triggered(made, task.Low.String()), err
}
