package httpcall

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weir/weir/jobs/template"
)

// Nothing is dialled: the templates are only filled in.
func FuzzPayloadChangesNeitherHostNorShape(f *testing.F) {
	f.Add("https://a.example/a/{payload.x}?t={payload.x}", `{"a": "\"{payload.x}", "b": [1]}`, `"/../@b.example`)
	f.Add("http://a.example:80?{payload.x}", `["{{x}}{payload.x}"]`, `\`)
	f.Fuzz(func(t *testing.T, url, text, value string) {
		quoted, _ := json.Marshal(value)
		data := data{"payload.x": quoted}
		vars := template.Vars{Extra: data.texts()}
		if a, err := parseAddress(url); err == nil && a.host != "" {
			if u, err := a.expand(vars); err == nil && strings.ToLower(u.Host) != a.host {
				t.Errorf("%q with %q calls %q", url, value, u.Host)
			}
		}
		if b, err := parseBody(text, ""); err == nil && b.is("json") {
			if got, err := b.expand(vars, data); err == nil && !json.Valid([]byte(got)) {
				t.Errorf("%q with %q sends %q", text, value, got)
			}
		}
	})
}
