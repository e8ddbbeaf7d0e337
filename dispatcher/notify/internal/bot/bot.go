package bot

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/internal/wire"
)

// Service is one maker's kind of bot.
type Service struct {
	// maxText is in bytes.
	maxText int
	// passing are the result codes that a retry could mend.
	passing []int
	// request signs afresh each time, unless secret is empty.
	request func(text, secret string) wire.Request
}

type sender struct {
	Service
	endpoint *wire.Endpoint
	options  notify.Options
}

// New uses URL, Secret and Keyword.
func (s Service) New(o notify.Options) (notify.Sender, error) {
	endpoint, err := wire.NewEndpoint("url", o.URL.Reveal(), o)
	if err != nil {
		return nil, err
	}
	return &sender{s, endpoint, o}, nil
}

// Mentions start with "<", and have no escape.
var escape = strings.NewReplacer("<", "＜").Replace

func link(l notify.Link) string { return escape(l.Label + ": " + l.URL) }

// Send implements notify.Sender.
func (s *sender) Send(ctx context.Context, m notify.Message) error {
	if err := wire.TextOnly(m); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, wire.Timeout(m))
	defer cancel()
	style := wire.Style{Limit: s.maxText, Escape: escape, Link: link, Between: "\n"}
	body, err := s.endpoint.Do(ctx, s.request(style.Render(s.options.Keyword, m), s.options.Secret.Reveal()))
	if err != nil {
		return err
	}
	return s.class(body)
}

// class reads a reply. Failure comes with HTTP 200 too, so only a code that is present and zero is success.
func (s *sender) class(body []byte) error {
	var reply struct {
		Code    *int   `json:"code"`
		ErrCode *int   `json:"errcode"`
		Msg     string `json:"msg"`
		ErrMsg  string `json:"errmsg"`
	}
	err := json.Unmarshal(body, &reply)
	code := cmp.Or(reply.Code, reply.ErrCode)
	switch {
	case err != nil || code == nil:
		return notify.Temporary("the reply has no result code: %s", s.endpoint.Quote(string(body)))
	case *code == 0:
		return nil
	}
	refusal := notify.Permanent("code %d: %s", *code, s.endpoint.Quote(reply.Msg+reply.ErrMsg))
	refusal.Retry = slices.Contains(s.passing, *code)
	return refusal
}
