package httpcall

import (
	"errors"

	"github.com/weir/weir/dispatcher/task"
)

// Options describes the request of an http job. Only URL is needed.
type Options struct {
	// URL is a template, such as https://{shard}.example.com/run or {hook_url}.
	URL task.Secret
	// Method is POST by default.
	Method string
	// Headers are sent beside the Weir- ones. Each value is a template.
	Headers map[string]task.Secret
	// Body is a template. Nil sends the payload, or nothing with GET and HEAD.
	Body *string
}

// Validate reports every setting that is wrong.
func (o Options) Validate() error {
	if o.URL == "" {
		return errors.New("url: an http job needs one")
	}
	return nil
}
