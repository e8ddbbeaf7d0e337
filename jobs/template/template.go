package template

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A name may hold what a column of a tenant list may.
const namePattern = ` *[\pL_][\pL\pN_ .-]*`

var (
	placeholder = regexp.MustCompile(`\{\{` + namePattern + `\}\}|\{` + namePattern + `\}`)
	unclosed    = regexp.MustCompile(`\{[\pL_][\pL\pN_.-]*([{/]|$)`)
)

// Template is parsed text. The zero Template is the empty text.
type Template struct{ parts []part }

// part is literal text, or else the name of a placeholder.
type part struct{ text, name string }

// Parse reads a template.
func Parse(text string) (Template, error) {
	var t Template
	done := 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		if err := t.addText(text[done:at[0]]); err != nil {
			return Template{}, err
		}
		if inner := text[at[0]+1 : at[1]-1]; inner[0] == '{' {
			t.parts = append(t.parts, part{text: inner})
		} else {
			t.parts = append(t.parts, part{name: strings.TrimSpace(inner)})
		}
		done = at[1]
	}
	if err := t.addText(text[done:]); err != nil {
		return Template{}, err
	}
	return t, nil
}

func (t *Template) addText(text string) error {
	if open := unclosed.FindString(text); open != "" {
		return fmt.Errorf("%q lacks its closing brace", open)
	}
	t.parts = append(t.parts, part{text: text})
	return nil
}

// Names returns the names of the placeholders, each once, in order.
func (t Template) Names() []string {
	var names []string
	for _, p := range t.parts {
		if p.name != "" && !slices.Contains(names, p.name) {
			names = append(names, p.name)
		}
	}
	return names
}

// NamesIn returns the names in those of the texts that can be parsed.
func NamesIn(texts ...string) []string {
	var names []string
	for _, text := range texts {
		if t, err := Parse(text); err == nil {
			names = append(names, t.Names()...)
		}
	}
	return names
}

// Check refuses a placeholder that is neither built in nor among known, which
// lists the tenants' params and the caller's extra names.
func (t Template) Check(known ...string) error {
	for _, name := range t.Names() {
		if !IsBuiltin(name) && !slices.Contains(known, name) {
			return unknown(name)
		}
	}
	return nil
}

// Expand fills in the placeholders. Each value, and none of the template's own
// text, goes through escape, which may be nil.
func (t Template) Expand(vars Vars, escape func(string) string) (string, error) {
	return t.Fill(func(name string) (string, error) {
		value, err := vars.Lookup(name)
		if err != nil || escape == nil {
			return value, err
		}
		return escape(value), nil
	})
}

// Fill replaces each placeholder, in order, with what value returns for its name.
func (t Template) Fill(value func(name string) (string, error)) (string, error) {
	var out strings.Builder
	for _, p := range t.parts {
		text := p.text
		if p.name != "" {
			var err error
			if text, err = value(p.name); err != nil {
				return "", err
			}
		}
		out.WriteString(text)
	}
	return out.String(), nil
}
