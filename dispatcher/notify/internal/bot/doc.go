// Package bot sends text to the group bots of Feishu (and Lark), DingTalk and WeCom.
// They differ only in their limits, their codes, and how a request is laid out and signed.
package bot
