// Package slack sends to Slack: text through an incoming webhook, or text and
// files through a bot token with the scopes chat:write and files:write.
package slack
