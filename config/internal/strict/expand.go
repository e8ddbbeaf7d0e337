package strict

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

var (
	// reference matches an escape, a variable with its default, or a broken start of one.
	reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}|\$\{`)
	quotation = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// expand replaces each ${VAR} and ${VAR:-default}. What a variable holds is not expanded again.
func (d *Document) expand(text string) (string, []error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	var faults []error
	grown := 0
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return "${"
		}
		name, fallback, hasFallback := strings.Cut(strings.TrimSuffix(match[2:], "}"), ":-")
		value, set := "", false
		if name != "" {
			value, set = d.lookup(name)
		}
		switch grown += len(value); {
		case name == "" || strings.Contains(fallback, "${"):
			faults = append(faults, errors.New("write a variable as ${NAME} or ${NAME:-default}, and a literal ${ as $${"))
		case grown > MaxText:
			faults = append(faults[:0], errTooLarge)
		case value != "":
			d.used[name] = value
			return value
		case !set && !hasFallback:
			faults = append(faults, fmt.Errorf("the environment variable %s is not set", name))
		}
		return fallback
	}), faults
}

// vanishes reports whether a value is nothing but empty variables with no default. Tools such
// as Docker Compose pass an unset variable on as an empty one, which must not bring a key's default.
func (d *Document) vanishes(node *yaml.Node) bool {
	if !strings.Contains(node.Value, "${") || strings.Contains(node.Value, ":-") {
		return false
	}
	text, faults := d.expand(node.Value)
	return text == "" && faults == nil
}

// mask takes out of a message whatever came from the variables under node.
// Messages quote values whole, in part, or in another letter case.
func (d *Document) mask(node *yaml.Node, message string) string {
	const telling = 4 // a shorter value, unquoted, cannot be told from the message's own words
	names := map[string]bool{}
	d.variables(node, names)
	for name, value := range d.used {
		if len(value) >= 2*telling && strings.Contains(message, value) {
			names[name] = true
		}
	}
	longestFirst := func(a, b string) int { return cmp.Or(len(d.used[b])-len(d.used[a]), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(names), longestFirst) {
		value, label := d.used[name], "${"+name+"}"
		if len(value) >= telling {
			message = strings.ReplaceAll(message, value, label)
		}
		message = quotation.ReplaceAllStringFunc(message, func(quoted string) string {
			text, err := strconv.Unquote(quoted)
			if err == nil && !strings.Contains(text, label) && overlap(text, value) {
				return `"` + label + `"`
			}
			return quoted
		})
	}
	return message
}

// overlap reports whether text is part of value, holds it, or was cut off inside it.
func overlap(text, value string) bool {
	text, value = strings.ToLower(text), strings.ToLower(value)
	start := value[:min(len(value), 4)]
	return text != "" && (strings.Contains(value, text) || strings.Contains(text, start))
}

// variables collects the names of those that were expanded at or under node.
func (d *Document) variables(node *yaml.Node, names map[string]bool) {
	if len(d.used) == 0 {
		return
	}
	node = resolve(node)
	if strings.Contains(node.Value, "${") {
		for _, match := range reference.FindAllStringSubmatch(node.Value, -1) {
			if _, used := d.used[match[1]]; used {
				names[match[1]] = true
			}
		}
	}
	for _, inner := range node.Content {
		d.variables(inner, names)
	}
}
