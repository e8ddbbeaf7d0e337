package dingtalk

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/internal/wire"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// The body may be 20,000 bytes, and JSON makes six bytes of one at worst.
	maxText   = 3000
	throttled = 410100
	busy      = -1
)

// Sender posts to one bot.
type Sender struct {
	endpoint *wire.Endpoint
	secret   task.Secret
	keyword  string
}

// New uses URL, Secret and Keyword.
func New(o notify.Options) (*Sender, error) {
	endpoint, err := wire.NewEndpoint("url", o.URL.Reveal(), o)
	if err != nil {
		return nil, err
	}
	return &Sender{endpoint, o.Secret, o.Keyword}, nil
}

// Send implements notify.Sender.
func (s *Sender) Send(ctx context.Context, m notify.Message) error {
	if err := wire.TextOnly(m); err != nil {
		return err
	}
	r := wire.Request{Body: wire.BotText(wire.Plain(maxText).Render(s.keyword, m))}
	if secret := s.secret.Reveal(); secret != "" {
		now := strconv.FormatInt(time.Now().UnixMilli(), 10)
		r.Query = url.Values{"timestamp": {now}, "sign": {wire.Sign(secret, now+"\n"+secret)}}
	}
	return s.endpoint.CallBot(ctx, r, throttled, busy)
}
