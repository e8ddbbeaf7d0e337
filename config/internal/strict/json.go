package strict

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// appendJSON writes a value as JSON. An unquoted scalar is a number only if JSON
// spells it so, and then keeps every digit; 007 and 2027-01-25 stay text.
func (d *Document) appendJSON(out []byte, node *yaml.Node, path Path) []byte {
	node = resolve(node)
	switch {
	case isNull(node) || !d.untagged(node, path):
		return append(out, "null"...)
	case node.Kind == yaml.MappingNode:
		out = append(out, '{')
		for i, e := range d.entries(node, path) {
			if i > 0 {
				out = append(out, ',')
			}
			out = append(appendString(out, e.key.Value), ':')
			out = d.appendJSON(out, e.value, append(path, e.key.Value))
		}
		return append(out, '}')
	case node.Kind == yaml.SequenceNode:
		out = append(out, '[')
		for i, item := range node.Content {
			if i > 0 {
				out = append(out, ',')
			}
			out = d.appendJSON(out, item, append(path, strconv.Itoa(i)))
		}
		return append(out, ']')
	}
	text, _ := d.text(node, path)
	switch word := strings.ToLower(text); {
	case isPlain(node) && jsonNumber.MatchString(text):
		return append(out, text...)
	case isPlain(node) && (word == "true" || word == "false"):
		return append(out, word...)
	}
	return appendString(out, text)
}

func appendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return append(out, quoted...)
}
