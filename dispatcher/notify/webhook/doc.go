// Package webhook posts messages as JSON, signed as the Standard Webhooks
// specification says, so that a receiver can check them with a stock library.
package webhook
