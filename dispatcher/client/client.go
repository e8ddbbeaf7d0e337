package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// The refusals that only a server makes. The rest are in package task.
const (
	ErrUnauthorized = wire.ErrUnauthorized
	ErrForbidden    = wire.ErrForbidden
)

// answerWithin is how long the default HTTP client waits for an answer to begin.
// It covers the longest wait that is asked for, and a bulk action on a full lane.
const answerWithin = 2 * time.Minute

// Options adjusts a Client.
type Options struct {
	Token task.Secret
	// HTTP sends the requests. Its Timeout, if it has one, also ends Watch and Output.
	HTTP *http.Client
}

// Client calls one server.
type Client struct {
	server string
	token  task.Secret
	http   *http.Client
}

// New returns a client of the server at a URL, such as http://127.0.0.1:7700 or
// https://app.example/weir. A bare host and port means http. It makes no call.
func New(server string, o Options) (*Client, error) {
	if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
		server = "http://" + server
	}
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the server's address must be like http://127.0.0.1:7700, with no password or query")
	}
	if o.HTTP == nil {
		o.HTTP = &http.Client{
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64,
				IdleConnTimeout: time.Minute, TLSHandshakeTimeout: 10 * time.Second, ResponseHeaderTimeout: answerWithin},
			// A redirect would turn a submission into a read.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
	}
	return &Client{server: strings.TrimRight(u.String(), "/"), token: task.Secret(strings.TrimSpace(o.Token.Reveal())), http: o.HTTP}, nil
}

// Server returns the server's URL.
func (c *Client) Server() string { return c.server }

// UnreachableError says that weir did not answer, or something else did in its
// place. It matches task.ErrUnavailable. A change may have been made all the same.
type UnreachableError struct {
	Server string
	Err    error
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("cannot reach weir at %s: %v", e.Server, e.Err)
}

// Unwrap returns the cause, and task.ErrUnavailable.
func (e *UnreachableError) Unwrap() []error { return []error{e.Err, task.ErrUnavailable} }

func (c *Client) unreachable(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if errors.Is(err, context.Canceled) {
		return err
	}
	return &UnreachableError{Server: c.server, Err: err}
}

// send returns a response that succeeded, whose body the caller closes.
func (c *Client) send(ctx context.Context, method, path string, query url.Values, body io.Reader) (*http.Response, error) {
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, body)
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token.Reveal())
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	var problem wire.Problem
	if json.NewDecoder(io.LimitReader(response.Body, wire.MaxBody)).Decode(&problem) != nil || problem.Code == "" {
		return nil, c.unreachable(fmt.Errorf("something else answered, with status %d", response.StatusCode))
	}
	return nil, problem.Err()
}

// stranger is the error for a success that did not come from weir.
func (c *Client) stranger(response *http.Response) error {
	return c.unreachable(fmt.Errorf("something else answered, with %.60q", response.Header.Get("Content-Type")))
}

func (c *Client) call[Out any](ctx context.Context, method, path string, query url.Values, body io.Reader) (out Out, err error) {
	response, err := c.send(ctx, method, path, query, body)
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	// Reading to the end lets the connection be used again.
	answer, err := io.ReadAll(response.Body)
	if err == nil {
		err = json.Unmarshal(answer, &out)
	}
	if err != nil {
		return out, c.unreachable(fmt.Errorf("read its answer: %w", err))
	}
	return out, nil
}

func (c *Client) get[Out any](ctx context.Context, path string, query url.Values) (Out, error) {
	return c.call[Out](ctx, http.MethodGet, path, query, nil)
}

func (c *Client) post[Out, In any](ctx context.Context, path string, in In) (Out, error) {
	return c.change[Out](ctx, http.MethodPost, path, in)
}

func (c *Client) change[Out, In any](ctx context.Context, method, path string, in In) (out Out, err error) {
	body, err := encode(in)
	if err != nil {
		return out, err
	}
	return c.call[Out](ctx, method, path, nil, bytes.NewReader(body))
}

// encode leaves the text of a payload as it is: escaping markup could take it past its limit.
func encode[In any](in In) ([]byte, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(in); err != nil {
		return nil, task.Errorf(task.ErrInvalid, "the payload is not valid JSON: %v", cmp.Or(errors.Unwrap(err), err))
	}
	return body.Bytes(), nil
}

// segment makes a name one part of a path, even a name such as "..".
func segment(name string) string { return "/" + strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }
