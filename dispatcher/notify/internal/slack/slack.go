package slack

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	api "github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/internal/wire"
)

var style = wire.Style{Limit: 3000, Escape: slackutilsx.EscapeMessage, Between: " | ",
	Link: func(l notify.Link) string {
		return "<" + slackutilsx.EscapeMessage(strings.ReplaceAll(l.URL, "|", "%7C")+"|"+l.Label) + ">"
	}}

// webhook posts text to the channel that its address belongs to.
type webhook struct{ endpoint *wire.Endpoint }

// NewWebhook uses URL.
func NewWebhook(o notify.Options) (notify.Sender, error) {
	endpoint, err := wire.NewEndpoint("url", o.URL.Reveal(), o)
	if err != nil {
		return nil, err
	}
	return &webhook{endpoint}, nil
}

// Send implements notify.Sender.
func (w *webhook) Send(ctx context.Context, m notify.Message) error {
	if err := wire.TextOnly(m); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, wire.Timeout(m))
	defer cancel()
	post := &api.WebhookMessage{Text: style.Render("", m), UnfurlLinks: new(false), UnfurlMedia: new(false)}
	return w.endpoint.Class(api.PostWebhookCustomHTTPContext(ctx, w.endpoint.URL.String(), w.endpoint.Client, post))
}

// bot posts text and files to channels that it has been invited to.
type bot struct {
	endpoint *wire.Endpoint
	client   *api.Client
	to       []string
}

// NewBot uses Token, APIURL and To.
func NewBot(o notify.Options) (notify.Sender, error) {
	endpoint, err := wire.NewEndpoint("api_url", cmp.Or(o.APIURL, api.APIURL), o)
	if err != nil {
		return nil, err
	}
	base := strings.TrimSuffix(endpoint.URL.String(), "/") + "/"
	client := api.New(o.Token.Reveal(), api.OptionAPIURL(base), api.OptionHTTPClient(endpoint.Client))
	return &bot{endpoint, client, o.To}, nil
}

// Send implements notify.Sender.
func (b *bot) Send(ctx context.Context, m notify.Message) error {
	to := m.To
	if len(to) == 0 {
		to = b.to
	}
	if len(to) == 0 {
		return notify.Permanent("no Slack channel to send to: set `to`")
	}
	var outcome wire.Outcome
	for _, channel := range to {
		outcome.Add(channel, b.class(b.post(ctx, channel, m)))
	}
	return outcome.Err()
}

func (b *bot) post(ctx context.Context, channel string, m notify.Message) error {
	ctx, cancel := context.WithTimeout(ctx, wire.Timeout(m))
	defer cancel()
	if m.File != nil && m.File.Size == 0 {
		// Slack takes no empty file.
		m.Text, m.File = m.Text+"\n"+m.File.Name+" is empty.", nil
	}
	text := style.Render("", m)
	if m.File == nil {
		_, _, err := b.client.PostMessageContext(ctx, channel, api.MsgOptionText(text, false),
			api.MsgOptionDisableLinkUnfurl(), api.MsgOptionDisableMediaUnfurl())
		return err
	}
	content, err := m.File.Open(ctx)
	if err != nil {
		return notify.Temporary("read the file: %v", err)
	}
	defer content.Close()
	_, err = b.client.UploadFileContext(ctx, api.UploadFileParameters{
		Reader: content, FileSize: int(m.File.Size), Filename: m.File.Name, Title: m.File.Name,
		InitialComment: text, Channel: channel,
	})
	return err
}

var passing = []string{"ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}

// class reads the error that the Web API puts in a reply with HTTP 200.
func (b *bot) class(err error) error {
	reply, ok := errors.AsType[api.SlackErrorResponse](err)
	if !ok {
		return b.endpoint.Class(err)
	}
	return &notify.Error{Reason: b.endpoint.Quote(reply.Err), Retry: slices.Contains(passing, reply.Err)}
}
