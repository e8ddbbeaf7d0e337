package httpcall

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/internal/attempt"
)

// data holds the values of the placeholders that read the payload or the results.
type data map[string]json.RawMessage

// isData reports whether a placeholder reads the payload or the results.
func isData(name string) bool {
	root, _, _ := strings.Cut(name, ".")
	return root == "payload" || root == "results"
}

// readData returns the data among names.
func readData(ctx context.Context, in attempt.Input, names []string) (data, error) {
	values, roots := data{}, data{"payload": in.JSON()}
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
		values[name] = value
	}
	return values, nil
}

// texts returns each value as text. A field that is a string loses its quotes, and one
// that is null is empty. All else stays JSON.
func (d data) texts() map[string]string {
	texts := map[string]string{}
	for name, value := range d {
		var text string
		if !strings.Contains(name, ".") || json.Unmarshal(value, &text) != nil {
			text = string(value)
		}
		texts[name] = text
	}
	return texts
}
