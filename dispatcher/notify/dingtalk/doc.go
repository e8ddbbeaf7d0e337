// Package dingtalk sends text to a DingTalk group bot.
package dingtalk
