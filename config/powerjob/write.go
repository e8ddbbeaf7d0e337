package powerjob

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/weir/weir/dispatcher/schedule/cron"
)

const heading = `# Imported from PowerJob. Read each note, then run "weir check".
# "jitter: 0s" keeps PowerJob's exact times; remove it to spread a flood.
`

type jobYAML struct {
	Type       string        `yaml:"type,omitempty"`
	Method     string        `yaml:"method,omitempty"`
	URL        text          `yaml:"url,omitempty"`
	Headers    map[text]text `yaml:"headers,omitempty"`
	Body       text          `yaml:"body,omitempty"`
	Command    []text        `yaml:"command,omitempty"`
	Shell      text          `yaml:"shell,omitempty"`
	Source     text          `yaml:"source,omitempty"`
	Query      text          `yaml:"query,omitempty"`
	Timeout    string        `yaml:"timeout"`
	MaxRunning number        `yaml:"max_running,omitempty"`
	Retry      struct {
		Attempts number `yaml:"attempts"`
	} `yaml:"retry,flow"`
}

type scheduleYAML struct {
	Job        text            `yaml:"job"`
	Cron       text            `yaml:"cron,omitempty"`
	Dialect    cron.Dialect    `yaml:"dialect,omitempty"`
	At         []text          `yaml:"at,omitempty,flow"`
	Every      string          `yaml:"every,omitempty"`
	Window     text            `yaml:"window,omitempty"`
	Days       []string        `yaml:"days,omitempty,flow"`
	FixedDelay string          `yaml:"fixed_delay,omitempty"`
	StartAt    text            `yaml:"start_at,omitempty"`
	EndAt      text            `yaml:"end_at,omitempty"`
	Jitter     string          `yaml:"jitter"`
	Overlap    string          `yaml:"overlap,omitempty"`
	Payload    map[string]text `yaml:"payload,omitempty"`
}

type source struct {
	name string
	URL  text `yaml:"url"`
}

// text is a string from the file. It is written as a block only where that
// survives being indented, or commented out, line by line.
type text string

func (t text) MarshalYAML() (any, error) {
	s := string(t)
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	odd := strings.ContainsFunc(s, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) })
	if odd || strings.TrimSpace(s) != strings.TrimSuffix(s, "\n") || s == "\n" || s == "<<" {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node, nil
}

// plain makes text fit for one line of a comment or a terminal.
func plain(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// section is one top-level key of the file.
type section struct {
	body bytes.Buffer
	// live says that the body holds more than comments.
	live bool
	err  error
}

func (s *section) put[V any](name string, value V, commented bool) {
	encoded, err := yaml.Dump(map[text]V{text(name): value}, yaml.WithIndent(2), yaml.WithLineWidth(-1))
	if err != nil {
		s.err = fmt.Errorf("write %s: %w", name, err)
	}
	indent := "  "
	if commented {
		indent += "# "
	}
	for line := range bytes.Lines(encoded) {
		s.body.WriteString(indent)
		s.body.Write(line)
	}
	s.live = s.live || !commented
}

func (f *file) write() ([]byte, error) {
	var sources, jobs, schedules section
	for _, s := range f.sources {
		sources.put(s.name, s, false)
	}
	for _, e := range f.entries {
		for _, comment := range e.comments {
			fmt.Fprintf(&jobs.body, "  # %s\n", comment)
		}
		if e.job != nil {
			jobs.put(e.name, e.job, false)
		}
		jobs.body.WriteString("\n")
		if e.schedule != nil {
			schedules.put(e.name, e.schedule, e.disabled)
		}
	}
	out := fmt.Appendf(nil, "%stimezone: %s\n", heading, f.zone)
	for i, s := range []*section{&sources, &jobs, &schedules} {
		key := []string{"sources", "jobs", "schedules"}[i]
		switch {
		case s.err != nil:
			return nil, s.err
		case s.body.Len() == 0:
			continue
		case !s.live:
			key = "# " + key
		}
		out = fmt.Appendf(out, "\n%s:\n%s\n", key, bytes.TrimRight(s.body.Bytes(), "\n"))
	}
	return out, nil
}
