package deliver

import (
	"encoding/json"
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func FuzzSplitFindsEveryAddress(f *testing.F) {
	f.Add("a@x.example", "b+c@x.example")
	f.Add(`{"a, b" <c@d>;`, `"\`)
	plain := regexp.MustCompile(`^[\w.+-]+@[\w.-]+$`)
	f.Fuzz(func(t *testing.T, a, b string) {
		if got := split(a + b); slices.Contains(got, "") {
			t.Errorf("%q gives %q", a+b, got)
		}
		want := []string{a, b}
		if _, err := mail.ParseAddressList(a + "," + b); err != nil || !plain.MatchString(a) || !plain.MatchString(b) {
			return
		}
		asJSON, _ := json.Marshal(want)
		for _, list := range []string{string(asJSON), strings.Join(want, " ; "), "{" + strings.Join(want, ",") + "}"} {
			if got := split(list); !slices.Equal(got, want) {
				t.Errorf("%q gives %q", list, got)
			}
		}
	})
}
