package wecom

import (
	"context"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/internal/wire"
)

const (
	maxText   = 2048
	throttled = 45009
	busy      = -1
)

// Sender posts to one bot.
type Sender struct{ endpoint *wire.Endpoint }

// New uses URL.
func New(o notify.Options) (*Sender, error) {
	endpoint, err := wire.NewEndpoint("url", o.URL.Reveal(), o)
	if err != nil {
		return nil, err
	}
	return &Sender{endpoint}, nil
}

// Send implements notify.Sender.
func (s *Sender) Send(ctx context.Context, m notify.Message) error {
	if err := wire.TextOnly(m); err != nil {
		return err
	}
	body := wire.BotText(wire.Plain(maxText).Render("", m))
	return s.endpoint.CallBot(ctx, wire.Request{Body: body}, throttled, busy)
}
