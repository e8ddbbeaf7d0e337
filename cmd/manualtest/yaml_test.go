package manualtest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/weir/weir/cmd/cli"
)

var (
	variable = regexp.MustCompile(`\$\{(\w+)\}`)
	csvName  = regexp.MustCompile(`csv: ([\w-]+\.csv)`)
)

// configs returns each weir.yaml that the manual shows or ships, by where it stands.
func configs(t *testing.T) map[string]string {
	shipped := files(t, ".yaml")
	// The manifest's first document is the ConfigMap.
	var configMap struct{ Data map[string]string }
	if err := yaml.NewDecoder(strings.NewReader(shipped["docs/deploy/kubernetes.yaml"])).Decode(&configMap); err != nil {
		t.Fatal(err)
	}
	all := map[string]string{"docs/deploy/weir.yaml": shipped["docs/deploy/weir.yaml"], "docs/deploy/kubernetes.yaml": configMap.Data["weir.yaml"]}
	for page, text := range files(t, ".md") {
		for i, block := range fenced.FindAllStringSubmatch(text, -1) {
			if block[1] == "yaml" {
				all[fmt.Sprintf("%s, block %d", page, i+1)] = block[2]
			}
		}
	}
	return all
}

// plausible returns a value of the kind that a variable's name suggests. Check connects to none of them.
func plausible(name string) string {
	switch {
	case strings.Contains(name, "REDIS"):
		return "redis://redis.example/0"
	case strings.Contains(name, "DATABASE"):
		return "postgres://db.example/shop"
	case strings.Contains(name, "URL"), strings.HasSuffix(name, "WEBHOOK"):
		return "https://hooks.example/" + name
	}
	return "value-of-" + name
}

func TestEveryConfigPassesWeirCheck(t *testing.T) {
	for name, config := range configs(t) {
		t.Run(name, func(t *testing.T) {
			if config == "" {
				t.Fatal("it is empty")
			}
			for _, found := range variable.FindAllStringSubmatch(config, -1) {
				t.Setenv(found[1], plausible(found[1]))
			}
			dir, texts := t.TempDir(), map[string]string{"weir.yaml": config}
			for _, found := range csvName.FindAllStringSubmatch(config, -1) {
				if texts[found[1]] = "2099-05-01,holiday\n"; strings.Contains(found[1], "tenant") {
					texts[found[1]] = "tenant,timezone,recipients\nglobex,UTC,ops@globex.example\n"
				}
			}
			for file, text := range texts {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			var said bytes.Buffer
			if status := cli.Run(t.Context(), []string{"check", "-c", filepath.Join(dir, "weir.yaml")}, cli.Options{Stdout: &said, Stderr: &said}); status != 0 {
				t.Errorf("exit status %d:\n%s", status, &said)
			}
		})
	}
}
