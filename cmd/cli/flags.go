package cli

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/dispatcher/task"
)

var (
	errEmpty = errors.New("it is empty")
	errTwice = errors.New("it can be given only once")
)

// parsed is a flag that is checked as it is read, so that a bad value is wrong usage.
type parsed struct {
	kind, text string
	parse      func(string) error
}

func (p *parsed) String() string { return p.text }
func (p *parsed) Type() string   { return p.kind }

func (p *parsed) Set(text string) error {
	p.text = text
	return p.parse(text)
}

// single is a flag of text that is neither empty nor given twice. An unset shell variable must not
// choose the default server or drop a key, nor a second --tenant silently replace the first.
type single struct {
	pflag.Value
	given bool
}

func (s *single) Set(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errEmpty
	case s.given && text != s.String(): // completion reads the flags twice
		return errTwice
	}
	s.given = true
	return s.Value.Set(text)
}

// makeSingle guards the flags of text of cmd and of the commands under it.
func makeSingle(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Value.Type() == "string" && f.Name != "note" {
			f.Value = &single{Value: f.Value}
		}
	})
	for _, sub := range cmd.Commands() {
		makeSingle(sub)
	}
}

// textFlag adds a flag for a value that can read itself, such as a task.Duration.
func textFlag(cmd *cobra.Command, value encoding.TextUnmarshaler, name, kind, usage string) {
	cmd.Flags().Var(&parsed{kind: kind, parse: func(text string) error { return value.UnmarshalText([]byte(text)) }}, name, usage)
}

// choiceFlag adds a flag that takes one of some words, in any case. Its default is what value holds.
func choiceFlag[S ~string](cmd *cobra.Command, value *S, name, short, usage string, choices ...string) {
	cmd.Flags().VarP(&parsed{kind: "word", text: string(*value), parse: func(text string) error {
		*value = S(strings.ToLower(text))
		return oneOf(string(*value), choices)
	}}, name, short, usage+": "+strings.Join(choices, ", "))
	completeFlag(cmd, name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func oneOf(word string, choices []string) error {
	if slices.Contains(choices, word) {
		return nil
	}
	return fmt.Errorf("use one of %s%s", strings.Join(choices, ", "), suggest(word, choices))
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err) // the flag is not there
	}
}

// configFlag adds -c, for [app.load].
func (a *app) configFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&a.configPath, "config", "c", "", "the config `file` (default "+defaultConfig+")")
}

func (a *app) configFile() string { return cmp.Or(a.configPath, defaultConfig) }

// outputFlag adds -o, for [app.show].
func (a *app) outputFlag(cmd *cobra.Command) {
	choiceFlag(cmd, &a.output, "output", "o", "how to print the result", "table", "json")
}

// payloadFlag adds --payload, for [app.payload].
func payloadFlag(cmd *cobra.Command, text *string, usage string) {
	cmd.Flags().StringVarP(text, "payload", "p", "", usage+": `JSON`, @FILE, or @- for standard input")
}

func (a *app) payload(text string) (json.RawMessage, error) {
	if text == "" {
		return nil, nil
	}
	path, inFile := strings.CutPrefix(text, "@")
	data := []byte(text)
	if inFile {
		var err error
		if data, err = a.readText(path, task.MaxPayload); err != nil {
			return nil, err
		}
	}
	var payload json.RawMessage
	switch err := json.Unmarshal(data, &payload); {
	case err != nil && inFile:
		return nil, fmt.Errorf("%s is not JSON: %w", path, err)
	case err != nil:
		return nil, usagef("--payload is not JSON: %w", err)
	}
	return payload, nil
}
