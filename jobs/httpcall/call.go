package httpcall

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/attempt"
	"github.com/weir/weir/jobs/redact"
)

const (
	// maxReply fits in a task's result even if JSON must escape every byte.
	maxReply      = 128 << 10
	maxExcerpt    = 200
	maxRetryAfter = 24 * time.Hour
)

// Result is the result of an http job's task.
type Result struct {
	Status int `json:"status"`
	// Body is the reply: as it came if it is JSON, else as a string.
	Body json.RawMessage `json:"body,omitempty"`
	// BodyOmitted says that the reply was larger than 128 KiB, or broke off.
	BodyOmitted bool `json:"body_omitted,omitempty"`
}

// do makes one attempt.
func (c *call) do(ctx context.Context, in attempt.Input) (Result, error) {
	data, err := readData(ctx, in, c.names)
	if err != nil {
		return Result{}, err
	}
	request, err := c.request(ctx, in, data)
	if err != nil {
		return Result{}, task.Permanent(err)
	}
	response, err := c.client.Do(request)
	if err != nil {
		return Result{}, c.noReply(in, request, err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if response.StatusCode/100 != 2 {
		return Result{}, classify(response, c.quote(in, request, string(reply)))
	}
	// The work is done, so a reply that cannot be kept is no reason to do it again.
	result := Result{Status: response.StatusCode, BodyOmitted: err != nil || len(reply) > maxReply}
	if !result.BodyOmitted && len(reply) > 0 {
		text := strings.ToValidUTF8(c.credentials(in, request).Hider().Replace(string(reply)), "\uFFFD")
		if result.Body = json.RawMessage(text); !json.Valid(result.Body) {
			result.Body, _ = json.Marshal(text) // a string always encodes
		}
	}
	return result, nil
}

func (c *call) request(ctx context.Context, in attempt.Input, data data) (*http.Request, error) {
	in.Extra = data.texts()
	target, err := c.address.expand(in.Vars)
	if err != nil {
		return nil, fmt.Errorf("url: %w", err)
	}
	content, contentType := "", jsonType
	if c.body != nil {
		contentType = c.body.contentType
		if content, err = c.body.expand(in.Vars, data); err != nil {
			return nil, fmt.Errorf("body: %w", err)
		}
	} else if c.method != http.MethodGet && c.method != http.MethodHead {
		content = string(in.JSON())
	}
	request, err := http.NewRequestWithContext(ctx, c.method, target.String(), strings.NewReader(content))
	if err != nil {
		return nil, fmt.Errorf("url: %w", errNotURL)
	}
	request.Header.Set("User-Agent", "weir")
	if content != "" {
		request.Header.Set("Content-Type", contentType)
	}
	headers := in.Facts()
	for name, value := range c.headers {
		if headers[name], err = value.Expand(in.Vars, nil); err != nil {
			return nil, fmt.Errorf("header %s: %w", name, err)
		}
	}
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("header %s: its value holds a line break or a control character", name)
		}
		request.Header.Set(name, value)
	}
	if host, ok := headers["Host"]; ok {
		request.Host = host
	}
	return request, nil
}

// credentials are those of the job's settings, of the params that it uses, and the login as it is sent.
func (c *call) credentials(in attempt.Input, request *http.Request) redact.Secrets {
	secrets := slices.Concat(c.secrets, redact.In("Authorization", request.Header.Get("Authorization")))
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		secrets = append(secrets, task.Secret(base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))))
	}
	for _, name := range c.names {
		secrets = append(secrets, redact.In(name, in.Params[name])...)
	}
	return secrets
}

// quote makes text from the far end fit for an error. Unlike a result, an error
// can spare a word, so it loses whatever in the request might be a secret.
func (c *call) quote(in attempt.Input, request *http.Request, text string) string {
	password, _ := request.URL.User.Password()
	pieces := strings.Split(request.URL.EscapedPath(), "/")
	pieces = append(pieces, password, request.URL.User.Username())
	for pair := range strings.SplitSeq(request.URL.RawQuery, "&") {
		pieces = append(pieces, pair[strings.Index(pair, "=")+1:])
	}
	for name := range c.headers {
		pieces = append(pieces, strings.Fields(request.Header.Get(name))...)
	}
	secrets := c.credentials(in, request)
	for _, piece := range pieces {
		secrets = append(secrets, task.Secret(piece))
	}
	return attempt.Line(secrets.Hider().Replace(text), maxExcerpt)
}

// noReply classes the error of a request that got no answer.
func (c *call) noReply(in attempt.Input, request *http.Request, cause error) error {
	if withURL, ok := errors.AsType[*url.Error](cause); ok {
		cause = withURL.Err
	}
	if ended := request.Context().Err(); ended != nil {
		return fmt.Errorf("%s %s: %w", c.method, request.URL.Host, ended)
	}
	err := fmt.Errorf("%s %s: %s", c.method, request.URL.Host, c.quote(in, request, cause.Error()))
	op, isOp := errors.AsType[*net.OpError](cause)
	lookup, isLookup := errors.AsType[*net.DNSError](cause)
	switch {
	case isOp && task.ClassOf(op.Err) == task.ClassPermanent:
		// The dialer's refusal, without the address that the name has in the operator's network.
		return fmt.Errorf("%s %s: %w", c.method, request.URL.Host, op.Err)
	case isLookup && lookup.IsNotFound:
		return err // likelier a typing mistake than an outage
	case isOp && (op.Op == "dial" || op.Op == "proxyconnect"):
		return task.Unavailable(err)
	}
	return err
}

// classify classes a reply that is not a success.
func classify(response *http.Response, excerpt string) error {
	status := response.StatusCode
	if status/100 == 3 {
		excerpt = "a redirect is followed only on the same server and with the same method; set url to the final address"
	}
	err := errors.New(strings.TrimSuffix(fmt.Sprintf("%s %s: %d %s: %s",
		response.Request.Method, response.Request.URL.Host, status, http.StatusText(status), excerpt), ": "))
	switch {
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		return task.UnavailableFor(err, retryAfter(response.Header.Get("Retry-After")))
	case status/100 == 4 && status != http.StatusRequestTimeout:
		return task.Permanent(err)
	}
	return err
}

// retryAfter reads seconds or a date. It is zero for anything else.
func retryAfter(header string) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		wait = time.Until(at)
	}
	return min(max(wait, 0), maxRetryAfter)
}
