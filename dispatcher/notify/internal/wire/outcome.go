package wire

import (
	"fmt"
	"strings"

	"github.com/weir/weir/dispatcher/notify"
)

const maxNamed = 3

// Outcome gathers what became of each recipient of a message.
type Outcome struct {
	all     notify.Error
	reasons []string
}

// Add records one recipient; a nil err is a delivery.
func (o *Outcome) Add(recipient string, err error) {
	if err == nil {
		o.all.Delivered = append(o.all.Delivered, recipient)
		return
	}
	o.reasons = append(o.reasons, fmt.Sprintf("%s: %v", Line(recipient, maxReason), err))
	if after, ok := notify.Retryable(err); ok {
		o.all.Pending = append(o.all.Pending, recipient)
		o.all.Retry, o.all.After = true, max(o.all.After, after)
	} else {
		o.all.Refused = append(o.all.Refused, recipient)
	}
}

// Err is nil if everyone got the message.
func (o *Outcome) Err() error {
	if len(o.reasons) == 0 {
		return nil
	}
	o.all.Reason = strings.Join(o.reasons[:min(len(o.reasons), maxNamed)], "; ")
	if more := len(o.reasons) - maxNamed; more > 0 {
		o.all.Reason += fmt.Sprintf("; and %d more", more)
	}
	return &o.all
}
