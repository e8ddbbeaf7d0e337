// Package feishu sends text to a Feishu or Lark custom bot.
package feishu
