package alert

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/webhook"
	"github.com/weir/weir/dispatcher/task"
)

// Options says where alerts go and when. The zero value only logs them.
type Options struct {
	// Channels are the senders that To and Routes may name, and that Test can try.
	Channels map[string]notify.Sender
	// To gets each alert that no route matches. A channel that is named neither
	// here nor in a route gets none, since it may be one that tenants read.
	To []string
	// Routes send an alert to the channels of every route that matches it.
	Routes []Route

	// Name tells this deployment from others in a message: "weir".
	Name string
	// PublicURL is where people reach the dashboard. Without it, messages do not link there.
	PublicURL string
	// Timezone is that of the times in a message: UTC.
	Timezone string

	// Remind is how often an alert that goes on is repeated: 4 hours.
	Remind time.Duration
	// OldestDue is how long a due task may wait before that is an alert: 15 minutes.
	OldestDue time.Duration
	// Heartbeat is fetched every minute while this process can accept tasks.
	Heartbeat task.Secret

	// DataDir keeps this process's own alerts, such as an unreachable store,
	// through a restart. Only New reads it, and Logger, which is slog.Default if nil.
	DataDir string
	Logger  *slog.Logger
}

// Route picks the channels for some alerts. An empty Severity or Lanes matches any.
type Route struct {
	Severity Severity
	Lanes    []string
	To       []string
}

// Validate joins a *task.SettingError for each wrong setting.
func (o Options) Validate() error {
	_, err := o.compile()
	return err
}

// settings is Options, checked and with its defaults. It is never changed.
type settings struct {
	Options
	zone   *time.Location
	pinger *webhook.Pinger // nil without a heartbeat
}

func (o Options) compile() (*settings, error) {
	var problems []error
	check := func(ok bool, problem string, path ...string) {
		if !ok {
			problems = append(problems, &task.SettingError{Path: path, Err: errors.New(problem)})
		}
	}
	checkChannels := func(names []string, path ...string) {
		for _, name := range names {
			sender := o.Channels[name]
			check(sender != nil, fmt.Sprintf("there is no channel %q", name), path...)
			c, ok := sender.(interface{ NeedsTo() bool })
			check(!ok || !c.NeedsTo(), fmt.Sprintf("channel %q needs a `to` of its own to carry alerts", name), path...)
		}
	}
	checkChannels(o.To, "alerts", "to")
	o.Routes = slices.Clone(o.Routes)
	for i := range o.Routes {
		r, index := &o.Routes[i], strconv.Itoa(i)
		r.Severity = Severity(strings.ToLower(string(r.Severity)))
		check(r.Severity == "" || r.Severity.rank() > 0, "must be warning or critical", "alerts", "routes", index, "severity")
		check(len(r.To) > 0, "must name a channel", "alerts", "routes", index, "to")
		checkChannels(r.To, "alerts", "routes", index, "to")
	}
	o.Name = cmp.Or(o.Name, "weir")
	o.Remind = cmp.Or(o.Remind, 4*time.Hour)
	o.OldestDue = cmp.Or(o.OldestDue, 15*time.Minute)
	o.PublicURL = strings.TrimRight(o.PublicURL, "/")
	check(o.Remind >= time.Second, "must be at least 1s", "alerts", "remind")
	check(o.OldestDue >= time.Second, "must be at least 1s", "alerts", "oldest_due")
	u, err := url.Parse(o.PublicURL)
	check(o.PublicURL == "" || err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https"), notAnAddress, "public_url")

	s := &settings{Options: o}
	s.zone, err = time.LoadLocation(o.Timezone)
	check(err == nil, fmt.Sprintf("%q is not a time zone", o.Timezone), "timezone")
	if o.Heartbeat != "" {
		s.pinger, err = webhook.NewPinger(notify.Options{URL: o.Heartbeat})
		check(err == nil, notAnAddress, "alerts", "heartbeat")
	}
	return s, errors.Join(problems...)
}

const notAnAddress = "must be an address that starts with https:// or http://"

// route lists the channels for c.
func (s *settings) route(c Condition) []string {
	var to []string
	for _, r := range s.Routes {
		if (r.Severity == "" || r.Severity == c.Severity) && (len(r.Lanes) == 0 || slices.Contains(r.Lanes, c.Lane)) {
			to = union(to, r.To)
		}
	}
	if to == nil {
		return union(nil, s.To)
	}
	return to
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
