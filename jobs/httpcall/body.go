package httpcall

import (
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"html"
	"net/url"
	"strings"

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

func (b *body) expand(vars template.Vars, data data) (string, error) {
	switch {
	case b.is("json"):
		return b.expandJSON(vars, data)
	case b.is("x-www-form-urlencoded"):
		return b.text.Expand(vars, url.QueryEscape)
	case b.is("xml"), b.is("html"):
		return b.text.Expand(vars, html.EscapeString)
	}
	return b.text.Expand(vars, nil)
}

func (b *body) expandJSON(vars template.Vars, data data) (string, error) {
	next := 0
	return b.text.Fill(func(name string) (string, error) {
		value, err := vars.Lookup(name)
		switch next++; {
		case err != nil:
			return "", err
		case b.quoted[next-1]:
			quoted, _ := jsontext.AppendQuote(nil, value) // what is not UTF-8 becomes U+FFFD
			return string(quoted[1 : len(quoted)-1]), nil
		case isData(name):
			// A string stays one, even if its text would pass for a number or an object.
			return string(data[name]), nil
		case !json.Valid([]byte(value)):
			return "", fmt.Errorf("the value of {%s} is text; put quotes around the placeholder", name)
		}
		return value, nil
	})
}

// sample returns a template's text with filler in place of each placeholder.
func sample(t template.Template, filler string) string {
	text, _ := t.Fill(func(string) (string, error) { return filler, nil })
	return text
}
