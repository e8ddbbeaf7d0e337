package channel

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/internal/bot"
	"github.com/weir/weir/dispatcher/notify/internal/mail"
	"github.com/weir/weir/dispatcher/notify/internal/slack"
	"github.com/weir/weir/dispatcher/notify/webhook"
	"github.com/weir/weir/dispatcher/task"
)

// kind is what one service needs and allows.
type kind struct {
	name string
	open func(notify.Options) (notify.Sender, error)
	// keys are the settings that it uses.
	keys    []string
	maxFile int64
	// A burst, then one message in each interval, stays under the service's
	// limit in any window. A zero interval is no limit.
	burst    int
	interval time.Duration
}

var (
	kinds = map[notify.Type]kind{
		notify.Slack:    {name: "a Slack webhook", open: slack.NewWebhook, keys: []string{"url"}, burst: 1, interval: time.Second},
		notify.Feishu:   {name: "Feishu", open: bot.Feishu.New, keys: []string{"url", "secret", "keyword"}, burst: 3, interval: 700 * time.Millisecond},
		notify.DingTalk: {name: "DingTalk", open: bot.DingTalk.New, keys: []string{"url", "secret", "keyword"}, burst: 4, interval: 4 * time.Second},
		notify.WeCom:    {name: "WeCom", open: bot.WeCom.New, keys: []string{"url"}, burst: 4, interval: 4 * time.Second},
		notify.Webhook:  {name: "a webhook", open: webhook.New, keys: []string{"url", "secret", "max_file"}, maxFile: 16 << 20},
		notify.Mail: {name: "mail", open: mail.New, maxFile: 15 << 20,
			keys: []string{"host", "port", "tls", "username", "password", "from", "to", "max_file"}},
	}
	slackBot = kind{name: "Slack with a token", open: slack.NewBot, keys: []string{"token", "api_url", "to", "max_file"},
		maxFile: 1e9, burst: 1, interval: time.Second}
)

// Channel is a notify.Sender that keeps to its service's limits.
type Channel struct {
	sender  notify.Sender
	pacer   *pacer // nil if the service has no limit
	maxFile int64
	needsTo bool
	fields  bool
}

// New returns a channel with a pace of its own. Its error joins a
// *notify.OptionError for each wrong setting. It connects to nothing.
func New(o notify.Options) (*Channel, error) { return new(Pool).Open(o) }

// Pool opens channels that share a pace where they share a destination, as a
// channel does with its successor after a reload. The zero Pool is ready, and
// may be used concurrently.
type Pool struct {
	mu     sync.Mutex
	pacers map[task.Secret]*pacer
}

// Open is like New.
func (p *Pool) Open(o notify.Options) (*Channel, error) {
	o.Type = notify.Type(strings.ToLower(string(o.Type)))
	k, ok := kinds[o.Type]
	if !ok {
		return nil, &notify.OptionError{Key: "type", Problem: "must be slack, feishu, dingtalk, wecom, webhook or mail"}
	}
	if o.Type == notify.Slack && o.Token != "" {
		k = slackBot
	}
	sender, err := k.open(o)
	if err := errors.Join(err, k.check(o)); err != nil {
		return nil, err
	}
	return &Channel{
		sender: sender, pacer: p.pacer(k, o.URL+o.Token), maxFile: cmp.Or(o.MaxFile, k.maxFile),
		needsTo: slices.Contains(k.keys, "to") && len(o.To) == 0, fields: o.Type == notify.Webhook,
	}, nil
}

func (k kind) check(o notify.Options) error {
	var problems []error
	for _, setting := range []struct {
		key string
		set bool
	}{
		{"url", o.URL != ""}, {"secret", o.Secret != ""}, {"keyword", o.Keyword != ""}, {"token", o.Token != ""},
		{"api_url", o.APIURL != ""}, {"to", len(o.To) > 0}, {"host", o.Host != ""}, {"port", o.Port != 0},
		{"username", o.Username != ""}, {"password", o.Password != ""}, {"from", o.From != ""}, {"tls", o.TLS != ""},
		{"max_file", o.MaxFile != 0},
	} {
		if setting.set && !slices.Contains(k.keys, setting.key) {
			problems = append(problems, &notify.OptionError{Key: setting.key, Problem: "does not apply to " + k.name})
		}
	}
	if o.MaxFile < 0 {
		problems = append(problems, &notify.OptionError{Key: "max_file", Problem: "must not be negative"})
	}
	return errors.Join(problems...)
}

func (p *Pool) pacer(k kind, destination task.Secret) *pacer {
	if k.interval == 0 {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pacers == nil {
		p.pacers = map[task.Secret]*pacer{}
	}
	if p.pacers[destination] == nil {
		p.pacers[destination] = newPacer(k.burst, k.interval)
	}
	return p.pacers[destination]
}

// MaxFile is the largest file that c carries, in bytes; zero if it carries none.
func (c *Channel) MaxFile() int64 { return c.maxFile }

// CarriesFields reports whether c's reader is a program, which gets each message's Event and Fields.
func (c *Channel) CarriesFields() bool { return c.fields }

// NeedsTo reports whether c has no audience of its own, so that each message must name one.
func (c *Channel) NeedsTo() bool { return c.needsTo }

// Send waits for its turn and makes one attempt. If its turn is more than half
// a minute away, it returns at once with an error that says when to come back.
func (c *Channel) Send(ctx context.Context, m notify.Message) error {
	if m.File != nil && c.maxFile > 0 && m.File.Size > c.maxFile {
		return notify.Permanent("the file is %s, and this channel carries %s at most",
			humanize.IBytes(uint64(m.File.Size)), humanize.IBytes(uint64(c.maxFile)))
	}
	if c.pacer == nil {
		return c.sender.Send(ctx, m)
	}
	if err := c.pacer.wait(ctx); err != nil {
		return err
	}
	err := c.sender.Send(ctx, m)
	if after, _ := notify.Retryable(err); after > 0 {
		c.pacer.hold(after)
	}
	return err
}
