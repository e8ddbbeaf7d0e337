package wire

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"

	"github.com/weir/weir/dispatcher/notify"
)

const (
	ellipsis = "…"
	// headRoom is what links must leave for the first line.
	headRoom = 300
)

// cut escapes text one character at a time, drops control characters, and
// stops within limit bytes, so that it splits neither a character nor an escape.
func cut(text string, limit int, escape func(string) string) string {
	var out strings.Builder
	fits := 0
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			continue
		}
		out.WriteString(escape(string(r)))
		if out.Len() > limit {
			return out.String()[:fits] + ellipsis
		}
		if out.Len() <= limit-len(ellipsis) {
			fits = out.Len()
		}
	}
	return out.String()
}

// Line is text on one line of at most limit bytes.
func Line(text string, limit int) string {
	return cut(strings.Join(strings.Fields(text), " "), limit, func(s string) string { return s })
}

// Style is how a service wants its text.
type Style struct {
	// Limit is in bytes, after escaping.
	Limit  int
	Escape func(string) string
	Link   func(notify.Link) string
	// Between separates links.
	Between string
}

// Render lays m out after an optional keyword. The text is cut before a link is dropped.
func (s Style) Render(keyword string, m notify.Message) string {
	links, separator := "", "\n"
	for _, link := range m.Links {
		if more := links + separator + s.Link(link); len(more) <= s.Limit-headRoom {
			links, separator = more, s.Between
		}
	}
	text := strings.TrimSpace(keyword + " " + m.Subject + "\n" + m.Text)
	return cut(text, s.Limit-len(links), s.Escape) + links
}

// TextOnly refuses what a channel with one fixed audience and no files would lose.
func TextOnly(m notify.Message) error {
	if m.File != nil {
		return notify.Permanent("this channel cannot carry a file")
	}
	return NoRecipients(m)
}

// NoRecipients refuses a message that was meant for particular people.
func NoRecipients(m notify.Message) error {
	if len(m.To) > 0 {
		return notify.Permanent("this channel has a fixed audience, so it takes no recipients")
	}
	return nil
}

// ID is m's id in characters that any header can hold.
func ID(m notify.Message) string {
	if m.ID == "" {
		return rand.Text()
	}
	sum := sha256.Sum256([]byte(m.ID))
	return hex.EncodeToString(sum[:16])
}
