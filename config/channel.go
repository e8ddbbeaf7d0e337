package config

import (
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/channel"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/deliver"
)

// Channel is an entry of "channels".
type Channel struct {
	Type     notify.Type `yaml:"type" enum:"slack,feishu,dingtalk,wecom,webhook,mail" doc:"The service."`
	URL      task.Secret `yaml:"url" doc:"The address of the webhook or bot."`
	Secret   task.Secret `yaml:"secret" doc:"Signs requests to feishu, dingtalk or a webhook."`
	Keyword  string      `yaml:"keyword" doc:"Starts each message, for a feishu or dingtalk bot that filters on one."`
	Token    task.Secret `yaml:"token" doc:"In place of url, a Slack bot token, which can also send files."`
	APIURL   string      `yaml:"api_url" doc:"Where token is used. Default https://slack.com/api/."`
	To       []string    `yaml:"to" doc:"Mail addresses or Slack channel ids, for messages that name none."`
	Host     string      `yaml:"host" doc:"The mail server."`
	Port     int         `yaml:"port" doc:"Default 587; 465 with tls: implicit; 25 with tls: none."`
	TLS      notify.TLS  `yaml:"tls" enum:"starttls,implicit,none" doc:"Default starttls."`
	Username string      `yaml:"username" doc:"The login at the mail server."`
	Password task.Secret `yaml:"password" doc:"Its password."`
	From     string      `yaml:"from" doc:"The sender of mail."`
	MaxFile  Size        `yaml:"max_file" doc:"The largest file that it carries."`
}

// Alerts is the "alerts" section.
type Alerts struct {
	To        []string      `yaml:"to" doc:"The channels of alerts that match no route. Left out: every channel that no job delivers or notifies by."`
	Routes    []Route       `yaml:"routes" doc:"An alert goes to every route that matches it."`
	Name      string        `yaml:"name" doc:"Tells this deployment from others in a message. Default weir."`
	Remind    time.Duration `yaml:"remind" doc:"How often an alert that goes on is repeated. Default 4h."`
	OldestDue time.Duration `yaml:"oldest_due" doc:"How long a due task may wait before that is an alert. Default 15m."`
	Heartbeat task.Secret   `yaml:"heartbeat" doc:"A URL that is fetched every minute while weir is well."`
}

// Route is an entry of the alerts' "routes".
type Route struct {
	Severity alert.Severity `yaml:"severity" enum:"warning,critical" doc:"Left out: both."`
	Lanes    []string       `yaml:"lanes" doc:"Left out: any lane, or none."`
	To       []string       `yaml:"to" doc:"Channels."`
}

// Delivery is the "delivery" section.
type Delivery struct {
	RedirectTo    string        `yaml:"redirect_to" doc:"Sends everything to this mail address or channel instead, for tests."`
	MaxAttachment Size          `yaml:"max_attachment" doc:"A larger file is linked, not attached. Default 10MiB."`
	LinkExpiry    time.Duration `yaml:"link_expiry" doc:"How long a link works. Default 7d."`
}

// Target is an entry of a job's "deliver".
type Target struct {
	Channel string   `yaml:"channel" doc:"The channel that carries it."`
	To      []string `yaml:"to" doc:"Recipients. Each is a template."`
	Subject string   `yaml:"subject" doc:"A template."`
	Body    string   `yaml:"body" doc:"A template."`
}

// Notice is an entry of a job's "notify".
type Notice struct {
	Target
	On []string `yaml:"on" enum:"success,failure" doc:"Left out: both."`
}

func (t Target) options() deliver.Target {
	return deliver.Target{Channel: t.Channel, To: strings.Join(t.To, ", "), Subject: t.Subject, Body: t.Body}
}

func (c Channel) options() notify.Options {
	return notify.Options{
		Type: c.Type, URL: c.URL, Secret: c.Secret, Keyword: c.Keyword, Token: c.Token, APIURL: c.APIURL, To: c.To,
		Host: c.Host, Port: c.Port, TLS: c.TLS, Username: c.Username, Password: c.Password, From: c.From, MaxFile: int64(c.MaxFile),
	}
}

func (f *File) deliveryOptions(parts Parts) deliver.Options {
	o := deliver.Options{
		Settings: deliver.Settings{RedirectTo: f.Delivery.RedirectTo, MaxAttachment: int64(f.Delivery.MaxAttachment), LinkExpiry: f.Delivery.LinkExpiry},
		Jobs:     map[string]deliver.Job{}, Channels: convert(f.Channels, Channel.options),
		Pool: parts.Channels, Files: parts.Files, Links: parts.Links,
	}
	for name, j := range f.Jobs {
		var sent deliver.Job
		for _, target := range j.Deliver {
			sent.Deliver = append(sent.Deliver, target.options())
		}
		for _, notice := range j.Notify {
			sent.Notify = append(sent.Notify, deliver.Notice{Target: notice.options(), On: notice.On})
		}
		if len(j.Deliver)+len(j.Notify) > 0 {
			o.Jobs[name] = sent
		}
	}
	return o
}

func (f *File) alertOptions(channels map[string]*channel.Channel) alert.Options {
	a := f.Alerts
	o := alert.Options{
		Channels: convert(channels, func(c *channel.Channel) notify.Sender { return c }),
		To:       a.To, Name: a.Name, Remind: a.Remind, OldestDue: a.OldestDue, Heartbeat: a.Heartbeat,
		PublicURL: f.PublicURL, Timezone: f.Timezone, DataDir: f.DataDir,
	}
	for _, route := range a.Routes {
		o.Routes = append(o.Routes, alert.Route(route))
	}
	for name, c := range sorted(channels) {
		if a.To == nil && !c.NeedsTo() && !f.reachesTenants(name) {
			o.To = append(o.To, name)
		}
	}
	return o
}

// reachesTenants reports whether a job delivers or notifies by a channel.
func (f *File) reachesTenants(channel string) bool {
	for _, j := range f.Jobs {
		if slices.ContainsFunc(j.Deliver, func(t Target) bool { return t.Channel == channel }) ||
			slices.ContainsFunc(j.Notify, func(n Notice) bool { return n.Channel == channel }) {
			return true
		}
	}
	return false
}
