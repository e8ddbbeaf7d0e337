package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// Sender makes one attempt to deliver a message. See Retryable for its errors.
type Sender interface {
	Send(ctx context.Context, m Message) error
}

// SenderFunc is a function that serves as a Sender.
type SenderFunc func(ctx context.Context, m Message) error

// Send calls f.
func (f SenderFunc) Send(ctx context.Context, m Message) error { return f(ctx, m) }

// Message is something to tell people. All of it is plain text.
type Message struct {
	// ID stays the same on every attempt, so that a receiver can drop a repeat.
	// Mail's Message-ID and a webhook's id come from it. Empty mints one.
	ID string
	// Subject is the first line, which must stand alone.
	Subject string
	Text    string
	Links   []Link
	// To replaces the channel's own recipients: addresses for mail, channel ids
	// for Slack with a token. The other channels refuse it.
	To []string
	// File is refused by a channel that cannot carry it.
	File *File
	// Event, such as "alert.firing", and Fields are for programs. Only a webhook carries them.
	Event  string
	Fields map[string]string
}

// Link is a page that a message points to.
type Link struct {
	Label string `json:"label"`
	URL   string `json:"url"`
}

// File is an attachment.
type File struct {
	Name        string
	ContentType string
	Size        int64
	// Open starts from the first byte each time that it is called.
	Open func(ctx context.Context) (io.ReadCloser, error)
}

// Error is a message that did not reach all of its recipients.
type Error struct {
	// Reason holds no secret.
	Reason string
	// Retry says that another attempt could help, and After how long the
	// service asked us to wait first; zero leaves that to the caller.
	Retry bool
	After time.Duration
	// Where a message has recipients, these say what became of each. Trying
	// again with To set to Pending gives nobody a second copy. If all three are
	// empty, nobody got it.
	Delivered, Pending, Refused []string
}

func (e *Error) Error() string { return e.Reason }

// Permanent returns an Error that no retry would mend.
func Permanent(format string, args ...any) *Error {
	return &Error{Reason: fmt.Sprintf(format, args...)}
}

// Temporary returns an Error that a retry could mend.
func Temporary(format string, args ...any) *Error {
	return &Error{Reason: fmt.Sprintf(format, args...), Retry: true}
}

// Retryable reports whether another attempt could mend err, and how long to
// wait at least. An error that is not an *Error is worth another attempt.
func Retryable(err error) (after time.Duration, ok bool) {
	if e, known := errors.AsType[*Error](err); known {
		return e.After, e.Retry
	}
	return 0, err != nil
}
