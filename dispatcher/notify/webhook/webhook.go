package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/internal/wire"
)

// Payload is the body of each request.
type Payload struct {
	ID      string            `json:"id"`
	Event   string            `json:"event"`
	Subject string            `json:"subject"`
	Text    string            `json:"text"`
	Links   []notify.Link     `json:"links,omitempty"`
	Fields  map[string]string `json:"fields,omitempty"`
	File    *File             `json:"file,omitempty"`
}

// File is an attachment. It is inside the body, so the signature covers it.
type File struct {
	Name        string `json:"name"`
	ContentType string `json:"content_type"`
	// Content is base64 in JSON.
	Content []byte `json:"content"`
}

// sender posts to one address.
type sender struct {
	endpoint *wire.Endpoint
	signer   *standard.Webhook // nil without a secret
}

// New uses URL and Secret. A secret that starts with whsec_ is a key in
// base64; any other is the key itself.
func New(o notify.Options) (notify.Sender, error) {
	endpoint, err := wire.NewEndpoint("url", o.URL.Reveal(), o)
	if err != nil {
		return nil, err
	}
	s := &sender{endpoint: endpoint}
	if secret := o.Secret.Reveal(); strings.HasPrefix(secret, "whsec_") {
		s.signer, err = standard.NewWebhook(secret)
	} else if secret != "" {
		s.signer, err = standard.NewWebhookRaw([]byte(secret))
	}
	if err != nil {
		return nil, &notify.OptionError{Key: "secret", Problem: "must be base64 after whsec_"}
	}
	return s, nil
}

// Send implements notify.Sender.
func (s *sender) Send(ctx context.Context, m notify.Message) error {
	if err := wire.NoRecipients(m); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, wire.Timeout(m))
	defer cancel()
	p := Payload{ID: wire.ID(m), Event: cmp.Or(m.Event, "message"), Subject: m.Subject, Text: m.Text, Links: m.Links, Fields: m.Fields}
	if m.File != nil {
		content, err := read(ctx, m.File)
		if err != nil {
			return notify.Temporary("read the file: %v", err)
		}
		p.File = &File{m.File.Name, m.File.ContentType, content}
	}
	body, _ := json.Marshal(p) // strings and bytes always encode
	now, header := time.Now(), http.Header{}
	header.Set(standard.HeaderWebhookID, p.ID)
	header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if s.signer != nil {
		signature, err := s.signer.Sign(p.ID, now, body)
		if err != nil {
			return notify.Permanent("sign the request: %v", err)
		}
		header.Set(standard.HeaderWebhookSignature, signature)
	}
	_, err := s.endpoint.Do(ctx, wire.Request{Header: header, Body: body})
	return err
}

func read(ctx context.Context, f *notify.File) ([]byte, error) {
	r, err := f.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// Pinger fetches an address, to show an outside monitor that this process is alive.
type Pinger struct{ endpoint *wire.Endpoint }

// NewPinger uses URL.
func NewPinger(o notify.Options) (*Pinger, error) {
	endpoint, err := wire.NewEndpoint("heartbeat", o.URL.Reveal(), o)
	if err != nil {
		return nil, err
	}
	return &Pinger{endpoint}, nil
}

// Ping makes one GET.
func (p *Pinger) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, wire.Timeout(notify.Message{}))
	defer cancel()
	_, err := p.endpoint.Do(ctx, wire.Request{})
	return err
}
