package bot

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strconv"
	"time"

	"github.com/weir/weir/dispatcher/notify/internal/wire"
)

const (
	// fits20KB is text for a body of 20,000 bytes, since JSON makes six bytes of one at worst.
	fits20KB = 3000

	busy              = -1
	feishuThrottled   = 11232
	dingTalkThrottled = 410100
	weComThrottled    = 45009
)

// The services.
var (
	Feishu   = Service{maxText: fits20KB, passing: []int{feishuThrottled}, request: feishuRequest}
	DingTalk = Service{maxText: fits20KB, passing: []int{dingTalkThrottled, busy}, request: dingTalkRequest}
	// WeCom takes DingTalk's request, and has no secret.
	WeCom = Service{maxText: 2048, passing: []int{weComThrottled, busy}, request: dingTalkRequest}
)

func feishuRequest(text, secret string) wire.Request {
	var r struct {
		Timestamp string `json:"timestamp,omitempty"`
		Sign      string `json:"sign,omitempty"`
		Type      string `json:"msg_type"`
		Content   struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	r.Type, r.Content.Text = "text", text
	if secret != "" {
		r.Timestamp = strconv.FormatInt(time.Now().Unix(), 10)
		r.Sign = sign(r.Timestamp+"\n"+secret, "")
	}
	body, _ := json.Marshal(r) // strings always encode
	return wire.Request{Body: body}
}

func dingTalkRequest(text, secret string) wire.Request {
	var r struct {
		Type string `json:"msgtype"`
		Text struct {
			Content string `json:"content"`
		} `json:"text"`
	}
	r.Type, r.Text.Content = "text", text
	body, _ := json.Marshal(r) // strings always encode
	if secret == "" {
		return wire.Request{Body: body}
	}
	now := strconv.FormatInt(time.Now().UnixMilli(), 10)
	return wire.Request{Body: body, Query: url.Values{"timestamp": {now}, "sign": {sign(secret, now+"\n"+secret)}}}
}

func sign(key, message string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
