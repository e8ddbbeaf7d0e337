package redact_test

import (
	"slices"
	"testing"

	"github.com/weir/weir/jobs/redact"
)

func TestFind(t *testing.T) {
	for text, want := range map[string][]string{
		"https://x.example/run?day=1&access_token=abc123&b=2":               {"abc123"},
		"https://bob:p@ss@x.example/run":                                    {"p@ss"},
		"https://x.example/services/T01/B02/aB3dE5gH7jK9mN1pQ3sT5vX7":       {"aB3dE5gH7jK9mN1pQ3sT5vX7"},
		"https://x.example/hook/3f2b8c1e-9d4a-4f6b-8a1c-2e7d5b9c0a14":       {"3f2b8c1e-9d4a-4f6b-8a1c-2e7d5b9c0a14"},
		`{"user":"bob","password":"two words","appKey":"k1"}`:               {"two words", "k1"},
		`curl -d "{\"secret\":\"s3\"}" -H 'Authorization: Basic Ym9i' host`: {"s3", "Ym9i"},
		"PGPASSWORD=hunter2 psql; tool --api-token xyz":                     {"hunter2", "xyz"},
		"mysqldump -uroot -phunter2 shop; curl -u bob:pw host":              {"hunter2", "pw"},
		"alter role app password 'hunter2'":                                 {"hunter2"},
		"<login><password>hunter2</password></login>":                       {"hunter2"},
		"TOKEN=$TOKEN run --password ${PW} ?key={key}":                      nil,
		"monkey=1 design=flat /quarterlyreport2027 mkdir -p /tmp/x":         nil,
	} {
		var got []string
		for _, span := range redact.Find(text) {
			got = append(got, text[span.Start:span.End])
		}
		if !slices.Equal(got, want) {
			t.Errorf("Find(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestHiderMasksEscapedFormsAndSingleLines(t *testing.T) {
	hider := slices.Concat(redact.In("API_KEY", `a/b "c"`), redact.In("TLS_KEY", "first line\nsecond line"), redact.In("MODE", "fast")).Hider()
	got := hider.Replace(`a/b "c", a%2Fb+%22c%22, a/b \"c\", second line, fast`)
	if want := "[hidden], [hidden], [hidden], [hidden], fast"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
