package httpcall

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/setting"
	"github.com/weir/weir/jobs/redact"
	"github.com/weir/weir/jobs/template"
)

// Options describes the request of an http job. Only URL is needed.
//
// Beside the usual names, its templates take {payload} and {results}, or a part
// of them such as {payload.order.id} and {results.fetch.body}.
type Options struct {
	// URL is a template, such as https://{shard}.example.com/run or {hook_url}.
	URL task.Secret
	// Method is POST by default.
	Method string
	// Headers are sent beside the Weir- ones. Each value is a template.
	Headers map[string]task.Secret
	// Body is a template. Nil sends the payload, or nothing with GET and HEAD.
	Body *string
	// PublicOnly refuses loopback and private addresses, and uses no proxy. Nil
	// is true if a placeholder is part of the host, since tenants may have typed it.
	PublicOnly *bool
}

var methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

// Validate reports every mistake in o, each under its key in weir.yaml.
func (o Options) Validate() error {
	_, err := compile(o)
	return err
}

// Downstream returns the host that the job calls, with its port if the URL has
// one. It is empty where the host differs from task to task: use the job's name
// then, since a job with no downstream has no breaker.
func (o Options) Downstream() string {
	a, _ := parseAddress(o.URL.Reveal())
	return a.host
}

// call is compiled Options.
type call struct {
	method  string
	address address
	headers map[string]template.Template
	body    *body // nil sends the payload
	// names are the placeholders of all the templates.
	names   []string
	secrets redact.Secrets
	client  *http.Client
}

func compile(o Options) (*call, error) {
	var errs []error
	refuse := func(key, format string, args ...any) { errs = append(errs, setting.Errorf(key, format, args...)) }
	c := &call{
		method:  strings.ToUpper(cmp.Or(o.Method, http.MethodPost)),
		headers: map[string]template.Template{},
		secrets: redact.In("", o.URL.Reveal()),
	}
	if !slices.Contains(methods, c.method) {
		refuse("method", "%q is not one of %s", o.Method, strings.Join(methods, ", "))
	}
	var err error
	if c.address, err = parseAddress(o.URL.Reveal()); err != nil {
		refuse("url", "%w", err)
	}
	c.names = slices.Concat(c.address.origin.Names(), c.address.rest.Names())

	contentType := ""
	for _, typed := range slices.Sorted(maps.Keys(o.Headers)) {
		name, value := http.CanonicalHeaderKey(typed), strings.TrimSpace(o.Headers[typed].Reveal())
		parsed, err := template.Parse(value)
		_, repeated := c.headers[name]
		switch key := "headers." + typed; {
		case !httpguts.ValidHeaderFieldName(name):
			refuse(key, "is not the name of a header")
		case repeated:
			refuse(key, "is given twice")
		case strings.HasPrefix(name, "Weir-"), name == "Content-Length", name == "Transfer-Encoding":
			refuse(key, "is set by weir")
		case !httpguts.ValidHeaderFieldValue(value):
			refuse(key, "holds a line break or a control character")
		case err != nil:
			refuse(key, "%w", errBrace)
		case (name == "Host" || name == "Content-Type") && len(parsed.Names()) > 0:
			refuse(key, "takes no placeholder")
		case name == "Content-Type":
			contentType = value
		}
		c.headers[name] = parsed
		c.names = append(c.names, parsed.Names()...)
		if len(parsed.Names()) == 0 {
			c.secrets = append(c.secrets, redact.In(name, value)...)
		}
	}
	if o.Body != nil {
		if c.body, err = parseBody(*o.Body, contentType); err != nil {
			refuse("body", "%w", err)
		} else {
			c.names = append(c.names, c.body.text.Names()...)
		}
		c.secrets = append(c.secrets, redact.In("", *o.Body)...)
	}
	c.client = clientFor(o.PublicOnly, c.address.host == "")
	return c, errors.Join(errs...)
}

// errBrace stands in for the template's own error, which would quote a secret.
var errBrace = errors.New("a placeholder lacks its closing brace")

// Params lists the placeholders that neither the payload nor a predecessor fills in.
func (o Options) Params() []string {
	texts := []string{o.URL.Reveal()}
	for _, value := range o.Headers {
		texts = append(texts, value.Reveal())
	}
	if o.Body != nil {
		texts = append(texts, *o.Body)
	}
	return slices.DeleteFunc(template.NamesIn(texts...), isData)
}
