package httpcall

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/url"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/attempt"
	"github.com/weir/weir/jobs/template"
)

const jsonType = "application/json"

// body is the template of a request's body. Values are escaped for its content type.
type body struct {
	text        template.Template
	contentType string
	// quoted says, for each placeholder of a JSON body in turn, whether it stands in a string.
	quoted []bool
}

func parseBody(text, contentType string) (*body, error) {
	parsed, err := template.Parse(text)
	if err != nil {
		return nil, errBrace
	}
	filled := strings.TrimSpace(sample(parsed, "0"))
	guess := "text/plain; charset=utf-8"
	if strings.IndexAny(strings.TrimSpace(text), "{[") == 0 && (filled == "0" || strings.IndexAny(filled, "{[") == 0) {
		guess = jsonType
	}
	b := &body{text: parsed, contentType: cmp.Or(contentType, guess)}
	if !b.is("json") || len(parsed.Names()) == 0 && contentType != "" {
		return b, nil
	}
	if !json.Valid([]byte(filled)) {
		return nil, errors.New("is not valid JSON; for another format, set the Content-Type header")
	}
	// Valid JSON holds no NUL, so that can mark the placeholders.
	marked, inString := sample(parsed, "\x00"), false
	for i := 0; i < len(marked); i++ {
		switch marked[i] {
		case '\\':
			i++
		case '"':
			inString = !inString
		case 0:
			b.quoted = append(b.quoted, inString)
		}
	}
	return b, nil
}

func (b *body) is(format string) bool {
	return strings.Contains(strings.ToLower(b.contentType), format)
}

func (b *body) expand(vars template.Vars) (string, error) {
	switch {
	case b.is("json"):
		return b.expandJSON(vars)
	case b.is("x-www-form-urlencoded"):
		return b.text.Expand(vars, url.QueryEscape)
	case b.is("xml"), b.is("html"):
		return b.text.Expand(vars, html.EscapeString)
	}
	return b.text.Expand(vars, nil)
}

func (b *body) expandJSON(vars template.Vars) (string, error) {
	var bare error
	next := 0
	text, err := b.text.Expand(vars, func(value string) string {
		if next++; b.quoted[next-1] {
			quoted, _ := json.Marshal(value) // a string always encodes
			return string(quoted[1 : len(quoted)-1])
		}
		if !json.Valid([]byte(value)) {
			bare = fmt.Errorf("the value of placeholder %d is text; put quotes around the placeholder", next)
		}
		return value
	})
	return text, cmp.Or(err, bare)
}

// sample returns a template's text with filler in place of each placeholder.
func sample(t template.Template, filler string) string {
	vars := template.Vars{Period: task.Period{End: time.Unix(0, 0)}, Extra: map[string]string{}}
	for _, name := range t.Names() {
		vars.Extra[name] = ""
	}
	text, _ := t.Expand(vars, func(string) string { return filler }) // every name has a value
	return text
}

// isData reports whether a placeholder reads the payload or the results.
func isData(name string) bool {
	root, _, _ := strings.Cut(name, ".")
	return root == "payload" || root == "results"
}

// data returns the values of the names that read the payload or the results.
func data(ctx context.Context, in attempt.Input, names []string) (map[string]string, error) {
	values := map[string]string{}
	roots := map[string]json.RawMessage{"payload": in.JSON()}
	for _, name := range names {
		if !isData(name) {
			continue
		}
		path := strings.Split(name, ".")
		if roots[path[0]] == nil {
			results, err := in.Results(ctx)
			if err != nil {
				return nil, err
			}
			roots[path[0]] = results
		}
		value := roots[path[0]]
		for i, field := range path[1:] {
			var object map[string]json.RawMessage
			if json.Unmarshal(value, &object) != nil || object[field] == nil {
				return nil, task.Permanent(fmt.Errorf("{%s}: %s has no field %q", name, strings.Join(path[:i+1], "."), field))
			}
			value = object[field]
		}
		// A field that is a string gives its text. All else stays JSON, which
		// Unmarshal shows by leaving text alone.
		text := string(value)
		if len(path) > 1 {
			_ = json.Unmarshal(value, &text)
		}
		values[name] = text
	}
	return values, nil
}
