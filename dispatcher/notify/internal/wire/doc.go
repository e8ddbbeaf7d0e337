// Package wire is what the senders share: an HTTP client whose errors are
// classed and free of secrets, text cut to a limit, and outcomes by recipient.
package wire
