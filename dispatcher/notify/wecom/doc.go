// Package wecom sends text to a WeCom group bot.
package wecom
