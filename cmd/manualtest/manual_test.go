package manualtest

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repository = os.DirFS("../..")

	fenced    = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	inline    = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// files returns the text of each file that has the extension, by its path.
func files(t *testing.T, extension string) map[string]string {
	texts := map[string]string{}
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "testdata"):
			return fs.SkipDir
		case path.Ext(name) == extension:
			text, err := fs.ReadFile(repository, name)
			texts[name] = string(text)
			return err
		}
		return nil
	})
	if err != nil || len(texts) == 0 {
		t.Fatalf("found %d %s files: %v", len(texts), extension, err)
	}
	return texts
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestEveryGoSampleIsPartOfACompiledFile(t *testing.T) {
	var sources []string
	for _, source := range files(t, ".go") {
		sources = append(sources, squeeze(source))
	}
	for page, text := range files(t, ".md") {
		for _, block := range fenced.FindAllStringSubmatch(text, -1) {
			sample := squeeze(block[2])
			if block[1] == "go" && !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, sample) }) {
				t.Errorf("%s: copy this into an Example, or into samples_test.go:\n%s", page, block[2])
			}
		}
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for page, text := range pages {
		prose := inline.ReplaceAllString(fenced.ReplaceAllString(text, ""), "")
		for _, found := range link.FindAllStringSubmatch(prose, -1) {
			file, anchor, _ := strings.Cut(found[1], "#")
			if strings.Contains(file, "://") {
				continue
			}
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

// anchors names a page's headings as GitHub does.
func anchors(page string) (names []string) {
	for _, found := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return names
}
