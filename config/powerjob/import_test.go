package powerjob_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/config"
	"github.com/weir/weir/config/powerjob"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/schedule/cron"
	"github.com/weir/weir/jobs/httpcall"
)

const (
	zone     = "Asia/Shanghai"
	official = "tech.powerjob.official.processors.impl."
)

var variable = regexp.MustCompile(`: set (\w+) to `)

func sample(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func convert(t *testing.T, data []byte) ([]byte, []string) {
	t.Helper()
	text, warnings, err := powerjob.Import(data, zone)
	if err != nil {
		t.Fatal(err)
	}
	return text, warnings
}

// load reads an import as weir does, with the variables that its warnings ask for.
func load(t *testing.T, text []byte, warnings []string) *config.Config {
	t.Helper()
	for _, match := range variable.FindAllStringSubmatch(strings.Join(warnings, "\n"), -1) {
		if t.Setenv(match[1], "1"); strings.Contains(match[1], "DATABASE_URL") {
			t.Setenv(match[1], "sqlite:test.db")
		}
	}
	path := filepath.Join(t.TempDir(), "weir.yaml")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := config.Load(path)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return c
}

func job(fields map[string]string) []byte {
	fields["jobName"] = "j"
	data, _ := json.Marshal(fields)
	return data
}

func TestBroadcastNoteNamesItsCounterpart(t *testing.T) {
	if text, _ := convert(t, job(map[string]string{"executeType": "BROADCAST"})); !bytes.Contains(text, []byte("broadcast: true")) {
		t.Errorf("got:\n%s", text)
	}
}

func TestSamplesLoadAndMatchTheirReviewedOutput(t *testing.T) {
	for _, name := range []string{"all", "one"} {
		text, warnings := convert(t, sample(t, name+".json"))
		if want := sample(t, name+".yaml"); !bytes.Equal(text, want) {
			t.Errorf("%s.json gives:\n%s\nwant:\n%s", name, text, want)
		}
		if notes := bytes.Count(text, []byte("# Note: ")); notes != len(warnings) {
			t.Errorf("%s has %d notes and %d warnings", name, notes, len(warnings))
		}
		if shown := fmt.Sprint(string(text), warnings); strings.Contains(shown, "s3cret") {
			t.Errorf("%s shows a secret:\n%s", name, shown)
		}
		load(t, text, warnings)
	}
}

func TestCronKeepsItsMeaning(t *testing.T) {
	for file, want := range map[string]string{"all.json": "Fri 2027-08-13 18:00", "one.json": "Sun 2027-01-03 06:15"} {
		text, warnings := convert(t, sample(t, file))
		schedules := load(t, text, warnings).Schedules
		s := schedules["close-books"]
		if file == "one.json" {
			s = schedules["warm-cache"]
		}
		expr, err := cron.Parse(s.Cron, s.Dialect)
		if err != nil {
			t.Fatal(err)
		}
		next := expr.Next(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), time.UTC)
		if got := next.Format("Mon 2006-01-02 15:04"); got != want {
			t.Errorf("%s first fires on %s, want %s", s.Cron, got, want)
		}
	}
}

func TestImportedRequestSendsTheSameBytes(t *testing.T) {
	sent := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent <- r.Method + " " + r.URL.Path + " " + string(body)
	}))
	defer server.Close()
	for _, body := range []string{`{"a":"{tenant} {{b}} ${c} $${d}"}`, "{not json", " two\n\tlines \n\n", "null", "a\u2028b\r\n"} {
		params, _ := json.Marshal(map[string]string{"url": server.URL + "/{job}", "method": "put", "body": body + " "})
		text, warnings := convert(t, job(map[string]string{"processorInfo": official + "HttpProcessor", "jobParams": string(params)}))
		j := load(t, text, warnings).Jobs["j"]
		handler, err := httpcall.New(httpcall.Options{URL: j.URL, Method: j.Method, Headers: j.Headers, Body: j.Body})
		if err == nil {
			err = dispatchertest.Call(t, handler, nil).Err
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		if got, want := <-sent, "PUT /{job} "+body+" "; got != want {
			t.Errorf("sent %q, want %q", got, want)
		}
	}
}

func TestFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	data := sample(t, "one.json")
	want, _ := convert(t, data)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(data)
	for name, variant := range map[string][]byte{
		"BOM": append([]byte("\uFEFF"), data...), "UTF-16": utf16, "CRLF": bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")),
		"loose values": []byte(strings.NewReplacer("1893456000000", "1893456000000.0", `"CRON"`, `" cron "`).Replace(string(data))),
		"envelope":     fmt.Appendf(nil, `{"success":true,"code":"0","data":%s}`, data), "list": fmt.Appendf(nil, " [%s]", data),
	} {
		if got, _ := convert(t, variant); !bytes.Equal(got, want) {
			t.Errorf("%s gives:\n%s", name, got)
		}
	}
}

func TestBadFileSaysWhy(t *testing.T) {
	for want, data := range map[string]string{
		"line 2 is not valid JSON": "{\n,}",
		"line 1 is not valid JSON": "",
		"not UTF-8":                "{\"jobName\":\"\xb1\xa8\"}",
		`refusal, and no jobs: "x`: `{"success":false,"message":"x"}`,
		"duplicate object member":  `{"jobName":"a","enable":false,"enable":true}`,
		"has no jobs":              `{"success":true,"data":null}`,
		"neither jobName":          `{"nodes":[]}`,
		"job 1: ":                  `[{"jobName":"a","instanceRetryNum":"many"}]`,
		"exceeded max depth":       strings.Repeat("[", 100_000),
		"larger than":              strings.Repeat(" ", powerjob.MaxBytes+1),
		"more than 20000 jobs":     "[" + strings.Repeat(`{"jobName":"a"},`, powerjob.MaxJobs) + "{}]",
	} {
		if _, _, err := powerjob.Import([]byte(data), zone); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gives %v, want %q", data, err, want)
		}
	}
	for _, bad := range []string{"", "Mars/Olympus"} {
		if _, _, err := powerjob.Import(sample(t, "one.json"), bad); err == nil {
			t.Errorf("the zone %q was taken", bad)
		}
	}
}

func FuzzImportLoads(f *testing.F) {
	f.Add(sample(f, "one.json"))
	f.Add(sample(f, "all.json"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, warnings, err := powerjob.Import(data, zone); err == nil {
			load(t, text, warnings)
		}
	})
}

func FuzzScriptSurvives(f *testing.F) {
	for _, script := range []string{"a\n  b\n", " a\nb", "a\n\n", "a\n\n\tb \nc", "echo ${A} $${B} '#' \"\\\"", "~", "a\n---\nb", "a\u0085b", "007"} {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		script = string([]rune(script))
		text, warnings := convert(t, job(map[string]string{"processorInfo": official + "script.ShellProcessor", "jobParams": script}))
		j := load(t, text, warnings).Jobs["j"]
		if changed := variable.MatchString(strings.Join(warnings, "\n")); j.Type != "" && !changed && j.Shell != script && j.Shell != strings.TrimSpace(script)+"\n" {
			t.Errorf("%q became %q:\n%s", script, j.Shell, text)
		}
	})
}
