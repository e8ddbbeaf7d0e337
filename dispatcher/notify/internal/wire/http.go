package wire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/notify"
)

const (
	textTimeout = 15 * time.Second
	fileTimeout = 5 * time.Minute
	maxReply    = 64 << 10
	maxReason   = 300
	maxWait     = time.Hour
	// A shorter piece of an address is a word such as "hook", not a token.
	minToken = 5
)

// Timeout is how long one attempt at m may take.
func Timeout(m notify.Message) time.Duration {
	if m.File != nil {
		return fileTimeout
	}
	return textTimeout
}

// Endpoint is a secret address.
type Endpoint struct {
	URL *url.URL
	// Client follows no redirect, and makes an error of any status but 2xx.
	Client *http.Client
	hider  *strings.Replacer
}

// NewEndpoint checks address, which is the setting called key.
func NewEndpoint(key, address string, o notify.Options) (*Endpoint, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, &notify.OptionError{Key: key, Problem: "must be an address that starts with https:// or http://"}
	}
	e := &Endpoint{URL: u, hider: Hider(append(tokens(u), o.Secret.Reveal(), o.Token.Reveal())...)}
	e.Client = &http.Client{Transport: strict{e, cmp.Or(o.Transport, http.DefaultTransport)}}
	return e, nil
}

// tokens lists each piece of u that could be a secret, as typed, as decoded and as sent.
func tokens(u *url.URL) []string {
	password, _ := u.User.Password()
	pieces := strings.FieldsFunc(u.EscapedPath()+"/"+u.Path+"/"+u.RawQuery, func(r rune) bool {
		return strings.ContainsRune("/&=", r)
	})
	pieces = append(pieces, u.String(), u.User.Username(), password)
	if u.User != nil {
		pieces = append(pieces, Base64(u.User.Username()+":"+password))
	}
	for _, values := range u.Query() {
		pieces = append(pieces, values...)
	}
	if net.ParseIP(u.Hostname()) == nil {
		pieces = append(pieces, u.Hostname())
	}
	return slices.DeleteFunc(pieces, func(piece string) bool { return len(piece) < minToken })
}

// Base64 spells a login as it is sent, less the padding, which an echo may escape.
func Base64(login string) string { return base64.RawStdEncoding.EncodeToString([]byte(login)) }

// Hider returns a replacer that masks the secrets, also where JSON escapes their slashes.
func Hider(secrets ...string) *strings.Replacer {
	// Longest first, so that one secret inside another leaves no remainder.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		if secret != "" {
			pairs = append(pairs, secret, "[hidden]", strings.ReplaceAll(secret, "/", `\/`), "[hidden]")
		}
	}
	return strings.NewReplacer(pairs...)
}

// Quote makes text from the far end fit for an error: one short line, with no secret.
func (e *Endpoint) Quote(text string) string { return Line(e.hider.Replace(text), maxReason) }

// Class turns an error of e.Client into one that may be shown.
func (e *Endpoint) Class(err error) error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*notify.Error](err); ok {
		return known
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return notify.Temporary("%s", e.Quote(err.Error()))
}

// Request is a call to an Endpoint.
type Request struct {
	// Query is added to the address's own.
	Query  url.Values
	Header http.Header
	// Body is JSON to POST; nil makes a GET.
	Body []byte
}

// Do makes the call and returns the start of the reply.
func (e *Endpoint) Do(ctx context.Context, r Request) ([]byte, error) {
	target := *e.URL
	if r.Query != nil {
		query := target.Query()
		maps.Copy(query, r.Query)
		target.RawQuery = query.Encode()
	}
	method, header := http.MethodGet, http.Header{"User-Agent": {"weir"}}
	if r.Body != nil {
		method = http.MethodPost
		header.Set("Content-Type", "application/json")
	}
	maps.Copy(header, r.Header)
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, e.Class(err)
	}
	req.Header = header
	resp, err := e.Client.Do(req)
	if err != nil {
		return nil, e.Class(err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	return reply, e.Class(err)
}

// strict turns a refusal into an error while its body can still be read:
// slack-go would drop Slack's explanation.
type strict struct {
	endpoint *Endpoint
	next     http.RoundTripper
}

func (s strict) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := s.next.RoundTrip(req)
	if err != nil || resp.StatusCode/100 == 2 {
		return resp, err
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	status := resp.StatusCode
	refusal := notify.Permanent("HTTP %d %s", status, cmp.Or(s.endpoint.Quote(string(body)), http.StatusText(status)))
	refusal.Retry = status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	if refusal.Retry {
		refusal.After = retryAfter(resp.Header.Get("Retry-After"))
	}
	return nil, refusal
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxWait)
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(max(time.Until(at), 0), maxWait)
	}
	return 0
}
