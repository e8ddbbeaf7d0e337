package dashboard

import (
	"slices"

	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

type systemData struct {
	Verdict verdict
	// Faults are the parts that are not well, a sentence each.
	Faults  []string
	Version string
	Health  task.Health
	// Stats has a zero Time if there are none, and is an old one if Stale.
	Stats       task.Stats
	Stale       bool
	Config      *wire.ConfigStatus
	Reload      *button
	Replicas    []replicaRow
	Jobs        []offered[task.JobStats]
	Downstreams []offered[task.DownstreamStats]
	Channels    []offered[alert.ChannelStats]
	Silences    []offered[alert.Silence]
}

// offered is a row with something to do about it.
type offered[T any] struct {
	It     T
	Button *button
}

type replicaRow struct {
	task.Replica
	// This marks the one that drew the page, and Differs one whose settings are not the leader's.
	This, Differs bool
	Load          []segment
}

func (v *visit) configStatus() *wire.ConfigStatus {
	if v.options.Config == nil {
		return nil
	}
	return new(v.options.Config.ConfigStatus())
}

func (v *visit) systemPage() error {
	data := systemData{Version: v.options.Version, Health: v.unscoped.Health(), Config: v.configStatus()}
	var err error
	if data.Stats, err = v.stats(); err != nil {
		data.Stale, data.Faults = true, append(data.Faults, "The dispatcher is not answering. "+v.explain(err))
	}
	if v.options.Config != nil {
		data.Reload = v.button(access.Operate, "Reload", "system/reload", nil)
	}
	data.Replicas = replicaRows(data.Stats.Replicas, data.Health.ID)
	for _, job := range data.Stats.Jobs {
		data.Jobs = append(data.Jobs, offered[task.JobStats]{job, v.pauseButton(task.ScopeJob, job.Name, job.Paused)})
	}
	for _, d := range data.Stats.Downstreams {
		data.Downstreams = append(data.Downstreams, offered[task.DownstreamStats]{d, v.pauseButton(task.ScopeDownstream, d.Name, d.Paused)})
	}
	v.readAlerting(&data)
	data.Faults = append(data.Faults, data.faults()...)
	switch data.Verdict = (verdict{Tone: "good", Headline: "weir is healthy"}); {
	case data.Stale || data.Health.Stalled || !data.Health.Store.Reachable:
		data.Verdict = verdict{Tone: "critical", Headline: "weir cannot dispatch"}
	case len(data.Faults) > 0:
		data.Verdict = verdict{Tone: "warning", Headline: "weir is dispatching, but needs attention"}
	}
	v.render(page{Title: "System", Section: "System", Live: true, template: "system.html"}, data)
	return nil
}

func (v *visit) readAlerting(data *systemData) {
	monitor := v.options.Alerts
	if monitor == nil {
		return
	}
	for _, c := range monitor.Channels() {
		if !c.Routed {
			continue // it delivers reports, and a test would reach their readers
		}
		data.Channels = append(data.Channels, offered[alert.ChannelStats]{c, v.button(access.Operate, "Send a test", "alerts/test", with(nil, "channel", c.Name))})
	}
	if data.Stale || !data.Health.Store.Reachable {
		return // silences are in the store
	}
	silences, err := monitor.Silences(v.ctx)
	if err != nil {
		data.Faults = append(data.Faults, "The silences cannot be read. "+v.explain(err))
	}
	for _, s := range silences {
		data.Silences = append(data.Silences, offered[alert.Silence]{s, v.button(access.Operate, "Lift", "alerts/unsilence", with(nil, "key", s.Key))})
	}
}

// replicaRows measures a replica's load against its own limit, or with none against all that is running.
func replicaRows(replicas []task.Replica, self string) (rows []replicaRow) {
	leader, running := slices.IndexFunc(replicas, func(r task.Replica) bool { return r.Leader }), 0
	for _, r := range replicas {
		running += r.Running
	}
	for _, r := range replicas {
		whole := running
		if r.MaxRunning > 0 {
			whole = r.MaxRunning
		}
		rows = append(rows, replicaRow{Replica: r, This: r.ID == self, Differs: leader >= 0 && r.Config != replicas[leader].Config,
			Load: drawBar(int64(whole), share{int64(r.Running), "running"})})
	}
	return rows
}

func (s *systemData) faults() (faults []string) {
	note := func(wrong bool, fault string) {
		if wrong {
			faults = append(faults, fault)
		}
	}
	note(s.Health.Stalled, "The dispatch loop has stalled.")
	note(!s.Health.Store.Reachable, "The store is unreachable.")
	note(s.Health.Store.Full, "The store is nearly full, so nothing new is admitted.")
	if s.Config != nil {
		note(!s.Config.OK, "The last edit of the configuration was rejected.")
		note(s.Config.TenantsError != "" || len(s.Config.BadRows) > 0, "The list of tenants is not up to date.")
	}
	note(slices.ContainsFunc(s.Replicas, func(r replicaRow) bool { return r.Differs }), "A replica's configuration differs from the leader's.")
	for _, job := range s.Stats.Jobs {
		note(!job.Handled && job.States.Waiting() > 0, "Job "+job.Name+" has tasks waiting, and no handler.")
	}
	for _, d := range s.Stats.Downstreams {
		note(len(d.Throttles) > 0, "Downstream "+d.Name+" is struggling, and is given less work.")
	}
	for _, c := range s.Channels {
		note(c.It.Error != "", "Channel "+c.It.Name+" is not taking alerts.")
	}
	return faults
}
