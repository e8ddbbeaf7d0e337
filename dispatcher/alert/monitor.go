package alert

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// pulse is how often the cheap rules look.
	pulse = 500 * time.Millisecond
	// callTimeout bounds one round of calls to the dispatcher.
	callTimeout = 30 * time.Second
	// lastCall is how long messages get at shutdown, and then the last save.
	lastCall = 2 * time.Second
	// maxRaised keeps the state within what Remember takes.
	maxRaised = 200
)

// Source is the part of a *dispatcher.Dispatcher that a Monitor uses.
type Source interface {
	Health() task.Health
	Stats(ctx context.Context) (task.Stats, error)
	Summarize(ctx context.Context, f task.Filter, by ...task.Dimension) ([]task.Group, error)
	List(ctx context.Context, q task.Query) (task.Page, error)
	Schedules(ctx context.Context) ([]task.ScheduleStats, error)
	Remember(ctx context.Context, key string, value []byte) error
	RememberIf(ctx context.Context, key string, old, value []byte) error
	Recall(ctx context.Context, key string) ([]byte, error)
}

// Monitor watches one dispatcher.
type Monitor struct {
	source  Source
	log     *slog.Logger
	dataDir string
	// changed asks for a save, and polled for a look at what was raised.
	changed, polled chan struct{}
	senders         sync.WaitGroup
	// silencing has room for one: the goroutine that is reading or changing the stored silences.
	silencing chan struct{}

	mu       sync.Mutex
	settings *settings
	ledger   *ledger
	raised   map[string]Condition
	silences silences
	outboxes map[string]*outbox
	// startOutbox is nil unless Run is running.
	startOutbox func(*outbox)
	ran         bool
	// lead is nil unless this process leads and has read its predecessor's state.
	lead *lead
}

// New returns a Monitor that does nothing until Run.
func New(source Source, o Options) (*Monitor, error) {
	m := &Monitor{
		source: source, log: cmp.Or(o.Logger, slog.Default()), dataDir: o.DataDir,
		changed: make(chan struct{}, 1), polled: make(chan struct{}, 1), silencing: make(chan struct{}, 1),
		ledger: newLedger(), raised: map[string]Condition{}, outboxes: map[string]*outbox{},
	}
	if err := m.Configure(o); err != nil {
		return nil, err
	}
	return m, nil
}

// Configure replaces the options, all or nothing. Alerts keep their state, and
// messages that wait for a channel go to its successor of the same name.
func (m *Monitor) Configure(o Options) error {
	s, err := o.compile()
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settings = s
	m.syncOutboxesLocked()
	return nil
}

// syncOutboxesLocked gives each channel an outbox, while Run is running.
func (m *Monitor) syncOutboxesLocked() {
	if m.startOutbox == nil {
		return
	}
	for name, box := range m.outboxes {
		if m.settings.Channels[name] == nil {
			close(box.closing)
			delete(m.outboxes, name)
		}
	}
	for name, sender := range m.settings.Channels {
		if m.outboxes[name] == nil {
			m.outboxes[name] = newOutbox(name, m.log)
			m.startOutbox(m.outboxes[name])
		}
		m.outboxes[name].use(sender)
	}
}

// Run watches until ctx ends, and then gives waiting messages two seconds to go
// out. It may be called once, and may start and stop before the dispatcher, after it or with it.
func (m *Monitor) Run(ctx context.Context) error {
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	defer stopSending()
	m.mu.Lock()
	if m.ran {
		m.mu.Unlock()
		return errors.New("run the alert monitor: it has been run before")
	}
	m.ran = true
	m.startOutbox = func(box *outbox) { m.senders.Go(func() { box.run(sending, m.betweenLetters) }) }
	m.syncOutboxesLocked()
	m.mu.Unlock()

	var keeper, watchers sync.WaitGroup
	keeper.Go(func() { m.keepState(sending) })
	for _, watch := range []func(context.Context){m.watchHealth, m.watchStats, m.watchTasks, m.watchFailures, m.beat} {
		watchers.Go(func() { watch(ctx) })
	}
	watchers.Wait()

	m.mu.Lock()
	m.startOutbox = nil
	for _, box := range m.outboxes {
		close(box.closing)
	}
	m.mu.Unlock()
	defer time.AfterFunc(lastCall, stopSending).Stop()
	m.senders.Wait()
	stopSending()
	keeper.Wait()
	saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCall)
	defer cancel()
	m.save(saving)
	return nil
}

// betweenLetters has a delivery saved at once, and keeps a channel from starting on a letter that is now a successor's.
func (m *Monitor) betweenLetters() {
	m.resignIfReplaced()
	signal(m.changed)
}

// repeat calls step, waits as long as it says or for wake, and so on until ctx ends.
func repeat(ctx context.Context, wake <-chan struct{}, step func() time.Duration) {
	timer := time.NewTimer(step())
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-timer.C:
		}
		timer.Reset(step())
	}
}

func (m *Monitor) observeLocked(group Rule, conditions []Condition) {
	m.announceLocked(m.ledger.observe(time.Now(), group, conditions)...)
}

func (m *Monitor) announceDueLocked() {
	m.announceLocked(m.ledger.due(time.Now(), m.settings, m.silences)...)
}

// report takes the findings of a shared rule, unless the lead that they were made under has ended.
func (m *Monitor) report(l *lead, group Rule, conditions []Condition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lead == l {
		m.observeLocked(group, conditions)
		m.announceDueLocked()
	}
}

func (m *Monitor) announceLocked(announcements ...announcement) {
	for _, a := range announcements {
		level := slog.LevelWarn
		if a.Severity == Critical {
			level = slog.LevelError
		}
		if a.status == resolved {
			m.log.Info("alert resolved", "alert", a.Key, "summary", cmp.Or(a.Resolved, a.Summary))
		} else {
			m.log.Log(context.Background(), level, "alert firing", "alert", a.Key, "severity", a.Severity,
				"summary", a.Summary, "details", strings.Join(a.Details, " "))
		}
		m.postLocked(a)
		signal(m.changed)
	}
}

func (m *Monitor) postLocked(a announcement) {
	l := newLetter(m.settings.message(a), time.Now())
	for _, name := range a.to {
		if box := m.outboxes[name]; box != nil {
			box.post(l)
		}
	}
}

// Raise reports a condition that the Monitor cannot see for itself. It fires
// until Clear; raising its key again only updates the words. After a restart,
// raise what still holds within a minute: the rest is then resolved. Past 200
// at once, a condition is only logged.
func (m *Monitor) Raise(c Condition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.raiseLocked(c)
}

func (m *Monitor) raiseLocked(c Condition) {
	if _, known := m.raised[c.Key]; !known && len(m.raised) >= maxRaised {
		m.log.Error("alert dropped: too many are raised", "alert", c.Key, "summary", line(c.Summary))
		return
	}
	m.raised[c.Key] = c.tidy()
	signal(m.polled)
}

// Clear ends the raised condition with this key, if there is one.
func (m *Monitor) Clear(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.raised, key)
	if e := m.ledger.entries[key]; e != nil && e.Group == raisedGroup {
		e.inherited = false
	}
}

// Replace raises these conditions, and clears every other raised one of the rule.
func (m *Monitor) Replace(rule Rule, conditions ...Condition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.raised, func(key string, _ Condition) bool { return ruleOf(key) == rule })
	for _, c := range conditions {
		m.raiseLocked(c)
	}
}

// Active lists the alerts that are firing, the critical ones first. A replica
// that cannot reach the store lists only its own, which then say so.
func (m *Monitor) Active(ctx context.Context) ([]Alert, error) {
	var stored state
	if l, _ := m.leading(); l == nil && m.source.Health().Store.Reachable {
		var err error
		if stored, _, err = recall[state](ctx, m, stateKey); err == nil {
			_, err = m.Silences(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.lead != nil {
		stored.Causes = m.lead.Causes
	}
	byKey := map[string]Alert{}
	for _, c := range stored.Causes {
		byKey[c.Key] = Alert{Condition: c.Condition, Since: c.Since}
	}
	own := m.ledger.pick(func(e *entry) bool { return e.Logged != "" || now.Sub(e.Since) >= listAfter })
	for _, e := range append(stored.Entries, own...) {
		byKey[e.Key] = Alert{Condition: e.Condition, Since: e.Since}
	}
	active := make([]Alert, 0, len(byKey))
	for _, a := range byKey {
		a.Silenced = m.silences.cover(a.Key, now)
		active = append(active, a)
	}
	slices.SortFunc(active, func(a, b Alert) int { return cmp.Or(b.Severity.rank()-a.Severity.rank(), cmp.Compare(a.Key, b.Key)) })
	return active, nil
}

// Channels says how sending has gone in this process, in order of name.
func (m *Monitor) Channels() []ChannelStats {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := []ChannelStats{}
	for _, name := range slices.Sorted(maps.Keys(m.settings.Channels)) {
		stats := ChannelStats{Name: name}
		if box := m.outboxes[name]; box != nil {
			stats = box.snapshot()
		}
		stats.Routed = slices.Contains(m.settings.To, name) ||
			slices.ContainsFunc(m.settings.Routes, func(r Route) bool { return slices.Contains(r.To, name) })
		all = append(all, stats)
	}
	return all
}

// Test makes one attempt to send a test message, and returns the channel's
// answer. It needs neither Run nor a Source.
func (m *Monitor) Test(ctx context.Context, channel string) error {
	_, s := m.leading()
	sender := s.Channels[channel]
	if sender == nil {
		return task.Errorf(task.ErrNotFound, "there is no channel %q", channel)
	}
	return sender.Send(ctx, notify.Message{
		Subject: "TEST " + s.Name + ": channel " + channel + " works",
		Text:    "Someone asked for this test. There is nothing to do.",
		Event:   "alert.test",
	})
}

// leading returns the current lead, if any, and the settings.
func (m *Monitor) leading() (*lead, *settings) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lead, m.settings
}
