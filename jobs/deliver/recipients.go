package deliver

import (
	"errors"
	"fmt"
	"net/mail"
	"regexp"
	"strconv"
	"strings"

	"github.com/weir/weir/jobs/template"
)

const maxRecipients = 1000

var (
	errNoRecipients = errors.New("there are no recipients")
	// entry is the text between separators that stand outside quotes.
	entry = regexp.MustCompile(`(?:"(?:[^"\\]|\\.)*"|[^,;\r\n，；、])+`)
)

// split reads a list as people type it, as JSON, or as PostgreSQL prints a text[].
func split(list string) []string {
	list = strings.TrimSpace(list)
	if n := len(list); n >= 2 && (list[0] == '[' && list[n-1] == ']' || list[0] == '{' && list[n-1] == '}') {
		list = list[1 : n-1]
	}
	var entries []string
	for _, text := range entry.FindAllString(list, -1) {
		text = strings.TrimSpace(text)
		if inner, err := strconv.Unquote(text); err == nil {
			text = inner
		}
		if text != "" {
			entries = append(entries, text)
		}
	}
	return entries
}

// recipients returns each recipient of a target once, or nil for a channel with one fixed destination.
func (r route) recipients(t Target, vars template.Vars) ([]string, error) {
	if !r.takesTo {
		return nil, nil
	}
	list := strings.Join(r.own, ",")
	if t.To != "" {
		var err error
		if list, err = expand(t.To, vars, func(value string) string { return strings.Join(split(value), ",") }); err != nil {
			return nil, fmt.Errorf("to: %w", err)
		}
	}
	var found []string
	seen := map[string]bool{}
	for _, to := range split(list) {
		if key := identity(to); !seen[key] {
			seen[key], found = true, append(found, to)
		}
		if len(found) > maxRecipients {
			return nil, fmt.Errorf("to: there are more than %d recipients; send to a mailing list instead", maxRecipients)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("to: %w in %s", errNoRecipients, t.To)
	}
	return found, nil
}

// identity is the same for every spelling of one recipient.
func identity(to string) string {
	if address, err := mail.ParseAddress(to); err == nil {
		return strings.ToLower(address.Address)
	}
	return to
}

func expand(text string, vars template.Vars, escape func(string) string) (string, error) {
	parsed, err := template.Parse(text)
	if err != nil {
		return "", err
	}
	return parsed.Expand(vars, escape)
}
