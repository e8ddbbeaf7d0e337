package notifytest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/webhook"
	"github.com/weir/weir/dispatcher/task"
)

func (c *Chat) options(base string) notify.Options {
	o := notify.Options{Type: c.kind, URL: task.Secret(base + "/hook/" + Token)}
	switch {
	case c.bot:
		o.URL, o.Token, o.APIURL, o.To = "", Token, base+"/api/", []string{SlackChannel}
	case c.kind == notify.DingTalk:
		o.URL, o.Secret = task.Secret(base+"/robot/send?access_token="+Token), Secret
	case c.kind == notify.WeCom:
		o.URL = task.Secret(base + "/cgi-bin/webhook/send?key=" + Token)
	case c.kind != notify.Slack:
		o.Secret = Secret
	}
	return o
}

// signed checks a signature without the senders' code, so that a slip there shows.
func signed(signature, key, message, timestamp string, unit time.Duration) bool {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	n, err := strconv.ParseInt(timestamp, 10, 64)
	fresh := err == nil && time.Since(time.Unix(0, n*int64(unit))).Abs() <= time.Hour
	return fresh && signature == base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// codeLocked answers as the bots do: with HTTP 200, whatever happened.
func (c *Chat) codeLocked(code int, message string) http.HandlerFunc {
	format := `{"errcode":%d,"errmsg":%q}`
	if c.kind == notify.Feishu {
		format = `{"code":%d,"msg":%q}`
	}
	body := fmt.Sprintf(format, code, message)
	if code != 0 {
		return c.refuseLocked(http.StatusOK, body)
	}
	return Reply(http.StatusOK, body)
}

func (c *Chat) feishuLocked(r *http.Request, body []byte) http.HandlerFunc {
	var m struct {
		Timestamp, Sign string
		Type            string `json:"msg_type"`
		Content         struct{ Text string }
	}
	switch {
	case !strings.HasSuffix(r.URL.Path, Token):
		return c.codeLocked(19001, "param invalid: incoming webhook access token invalid")
	case len(body) > 20_000 || json.Unmarshal(body, &m) != nil || m.Type != "text" || m.Content.Text == "":
		return c.codeLocked(9499, "Bad Request")
	case !signed(m.Sign, m.Timestamp+"\n"+Secret, "", m.Timestamp, time.Second):
		return c.codeLocked(19021, "sign match fail")
	case c.atRateLocked(5, time.Second) || c.atRateLocked(100, time.Minute):
		return c.codeLocked(11232, "frequency limited")
	}
	c.acceptLocked(Received{Text: m.Content.Text})
	return c.codeLocked(0, "success")
}

func botText(body []byte) string {
	var m struct {
		MsgType string
		Text    struct{ Content string }
	}
	if json.Unmarshal(body, &m) != nil || m.MsgType != "text" {
		return ""
	}
	return m.Text.Content
}

func (c *Chat) dingTalkLocked(r *http.Request, body []byte) http.HandlerFunc {
	query, text := r.URL.Query(), botText(body)
	timestamp := query.Get("timestamp")
	if c.atRateLocked(20, time.Minute) {
		c.blockedUntil = time.Now().Add(10 * time.Minute)
	}
	switch {
	case query.Get("access_token") != Token:
		return c.codeLocked(400101, "token does not exist")
	case !signed(query.Get("sign"), Secret, timestamp+"\n"+Secret, timestamp, time.Millisecond):
		return c.codeLocked(310000, "sign not match")
	case len(body) > 20_000:
		return c.codeLocked(460101, "message too long")
	case text == "":
		return c.codeLocked(40035, "missing parameter")
	case time.Now().Before(c.blockedUntil):
		return c.codeLocked(410100, "send too fast")
	}
	c.acceptLocked(Received{Text: text})
	return c.codeLocked(0, "ok")
}

func (c *Chat) weComLocked(r *http.Request, body []byte) http.HandlerFunc {
	text := botText(body)
	switch {
	case r.URL.Query().Get("key") != Token:
		return c.codeLocked(93000, "invalid webhook url")
	case text == "" || len(text) > 2048:
		return c.codeLocked(40058, "text.content is empty or exceeds 2048")
	case c.atRateLocked(20, time.Minute):
		return c.codeLocked(45009, "api freq out of limit")
	}
	c.acceptLocked(Received{Text: text})
	return c.codeLocked(0, "ok")
}

func (c *Chat) webhookLocked(r *http.Request, body []byte) http.HandlerFunc {
	verifier, _ := standard.NewWebhookRaw([]byte(Secret)) // fails only on an empty key
	var p webhook.Payload
	switch {
	case !strings.HasSuffix(r.URL.Path, Token):
		return c.refuseLocked(http.StatusNotFound, "no route for "+r.URL.Path)
	case verifier.Verify(body, r.Header) != nil:
		return c.refuseLocked(http.StatusUnauthorized, "bad signature")
	case len(body) > 25<<20:
		return c.refuseLocked(http.StatusRequestEntityTooLarge, "body too large")
	case json.Unmarshal(body, &p) != nil:
		return c.refuseLocked(http.StatusBadRequest, "bad JSON")
	}
	got := Received{ID: r.Header.Get(standard.HeaderWebhookID), Subject: p.Subject, Text: p.Text, Event: p.Event, Fields: p.Fields, Links: p.Links}
	if p.File != nil {
		got.FileName, got.File = p.File.Name, p.File.Content
	}
	c.acceptLocked(got)
	return Reply(http.StatusNoContent, "")
}
