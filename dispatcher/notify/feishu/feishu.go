package feishu

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/internal/wire"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// The body may be 20 KB, and JSON makes six bytes of one at worst.
	maxText   = 3000
	throttled = 11232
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

type request struct {
	Timestamp string `json:"timestamp,omitempty"`
	Sign      string `json:"sign,omitempty"`
	Type      string `json:"msg_type"`
	Content   struct {
		Text string `json:"text"`
	} `json:"content"`
}

// Send implements notify.Sender.
func (s *Sender) Send(ctx context.Context, m notify.Message) error {
	if err := wire.TextOnly(m); err != nil {
		return err
	}
	r := request{Type: "text"}
	r.Content.Text = wire.Plain(maxText).Render(s.keyword, m)
	if s.secret != "" {
		r.Timestamp = strconv.FormatInt(time.Now().Unix(), 10)
		r.Sign = wire.Sign(r.Timestamp+"\n"+s.secret.Reveal(), "")
	}
	body, _ := json.Marshal(r) // strings always encode
	return s.endpoint.CallBot(ctx, wire.Request{Body: body}, throttled)
}
