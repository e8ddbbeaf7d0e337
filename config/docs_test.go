package config_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/weir/weir/config"
)

var (
	update = flag.Bool("update", false, "rewrite docs/weir.schema.json")
	fenced = regexp.MustCompile("(?ms)^```yaml\n(.*?)^```")
)

// docSamples returns the YAML of the manual, by page and line.
func docSamples(t testing.TB) map[string]string {
	pages, _ := filepath.Glob("../docs/*.md")
	readme, _ := filepath.Glob("../README.md")
	samples := map[string]string{}
	for _, page := range append(pages, readme...) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, at := range fenced.FindAllSubmatchIndex(text, -1) {
			line := bytes.Count(text[:at[0]], []byte("\n")) + 1
			samples[fmt.Sprintf("%s:%d", filepath.Base(page), line)] = string(text[at[2]:at[3]])
		}
	}
	if len(samples) == 0 {
		t.Fatal("found no samples")
	}
	return samples
}

func compileSchema(t *testing.T) *jsonschema.Schema {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(config.Schema()))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("weir.json", document); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("weir.json")
}

func validate(t *testing.T, schema *jsonschema.Schema, text string) error {
	// Editors read YAML 1.2, in which a date is text.
	text = regexp.MustCompile(`(?m)([:,] )(\d{4}-\d\d-\d\d[^,}\n]*)`).ReplaceAllString(text, `$1'$2'`)
	var value map[string]any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return schema.Validate(value)
}

func TestEverySampleInTheManualFitsTheSchema(t *testing.T) {
	schema := compileSchema(t)
	for name, sample := range docSamples(t) {
		t.Run(name, func(t *testing.T) {
			if err := validate(t, schema, sample); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestSchemaRefusesWrongKeysAndValues(t *testing.T) {
	schema := compileSchema(t)
	for _, text := range []string{"lanez: {}", "lanes: {core: {capacity: many}}", "jobs: {j: {priority: urgent}}", "tokens: [{rol: admin}]"} {
		if validate(t, schema, text) == nil {
			t.Errorf("the schema accepts %s", text)
		}
	}
}

func TestPublishedSchemaIsCurrent(t *testing.T) {
	const path = "../docs/weir.schema.json"
	if *update {
		write(t, path, string(config.Schema()))
	}
	if published, _ := os.ReadFile(path); !bytes.Equal(published, config.Schema()) {
		t.Error("it is out of date; run: go test ./config -run Published -update")
	}
}
