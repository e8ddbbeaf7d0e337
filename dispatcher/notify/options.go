package notify

import (
	"crypto/tls"
	"net/http"

	"github.com/weir/weir/dispatcher/task"
)

// Type is the service behind a channel.
type Type string

// The types.
const (
	Slack    Type = "slack"
	Feishu   Type = "feishu" // and Lark
	DingTalk Type = "dingtalk"
	WeCom    Type = "wecom"
	Webhook  Type = "webhook"
	Mail     Type = "mail"
)

// TLS is how the connection to a mail server is encrypted.
type TLS string

// The choices.
const (
	StartTLS    TLS = "starttls" // upgraded after the greeting, or refused
	ImplicitTLS TLS = "implicit" // from the first byte
	NoTLS       TLS = "none"     // a password is then sent only to localhost
)

// Options describes a channel. A setting that its Type does not use is refused.
type Options struct {
	Type Type
	// URL is the address of a webhook or chat bot. Slack needs it or a Token.
	URL task.Secret
	// Secret signs each request to Feishu, DingTalk or a webhook.
	Secret task.Secret
	// Keyword starts each message, for a Feishu or DingTalk bot that filters on one.
	Keyword string
	// Token is a Slack bot token, which can also send files.
	Token task.Secret
	// APIURL is where Token is used: https://slack.com/api/.
	APIURL string
	// To is who gets a message that names nobody: mail addresses, or Slack channel ids.
	To []string

	// Host and From are needed for mail. Port is 587, or 465 with ImplicitTLS, or 25 with NoTLS.
	Host     string
	Port     int
	Username string
	Password task.Secret
	From     string
	// TLS is StartTLS, or ImplicitTLS on port 465.
	TLS TLS

	// MaxFile is the largest attachment in bytes: 15 MiB for mail, which stays
	// under the usual 25 MB once encoded, 16 MiB for a webhook, 1 GB for Slack.
	MaxFile int64

	// Transport replaces http.DefaultTransport, and TLSConfig the checks on a mail server.
	Transport http.RoundTripper
	TLSConfig *tls.Config
}

// OptionError is a wrong setting of a channel.
type OptionError struct {
	// Key is the setting's name in weir.yaml.
	Key     string
	Problem string
}

func (e *OptionError) Error() string { return e.Key + " " + e.Problem }
