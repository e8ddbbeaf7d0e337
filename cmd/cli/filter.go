package cli

import (
	"cmp"
	"encoding/csv"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// filterFlags is a filter on the command line. The flags are the API's query parameters, read by its parser.
type filterFlags struct {
	values url.Values
	task.Filter
}

// filterHelp has what the flags take, and the words of those that take more than the API does.
var filterHelp = map[string]struct{ kind, usage string }{
	"id":          {kind: "ids"},
	"state":       {kind: "states"},
	"tenant":      {"names", "Tenants, with commas between."},
	"no_tenant":   {"bool", "The tasks that have no tenant."},
	"slot_date":   {"day", "The day of the slot in its schedule's zone: 2027-01-25, today or yesterday."},
	"q":           {kind: "text"},
	"parent":      {kind: "id"},
	"since":       {kind: "time"},
	"until":       {kind: "time"},
	"ended_since": {kind: "time"},
}

func addFilterFlags(cmd *cobra.Command) *filterFlags {
	f := &filterFlags{values: url.Values{}}
	for _, param := range wire.FilterParams() {
		name, short, help := strings.ReplaceAll(param.Name, "_", "-"), "", filterHelp[param.Name]
		if name == "q" {
			name, short = "search", "q"
		}
		usage := strings.TrimSuffix(cmp.Or(help.usage, param.Doc), ".")
		flag := cmd.Flags().VarPF(&parsed{kind: cmp.Or(help.kind, "name"), parse: func(text string) error { return f.set(param, text) }},
			name, short, strings.ToLower(usage[:1])+usage[1:])
		if help.kind == "bool" {
			flag.NoOptDefVal = "true"
		}
	}
	reasons := each(task.Reasons(), func(r task.Reason) string { return string(r) })
	completeFlag(cmd, "state", cobra.FixedCompletions(each(task.States(), task.State.String), cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "reason", cobra.FixedCompletions(reasons, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func (f *filterFlags) set(param wire.FilterParam, text string) (err error) {
	values := []string{text}
	switch {
	case strings.TrimSpace(text) == "":
		// An unset shell variable must not widen what is cancelled.
		return errEmpty
	case param.Name == "tenant":
		if values, err = splitNames(text); err != nil {
			return err
		}
	case param.Name == "slot_date":
		if values[0], err = day(text); err != nil {
			return err
		}
	}
	// The same value is let through, since completion reads the flags twice.
	if earlier := f.values.Get(param.Name); earlier != "" && earlier != values[0] && !param.Repeats {
		return errTwice
	}
	f.values[param.Name] = append(f.values[param.Name], values...)
	f.Filter, err = wire.ParseFilter(f.values)
	return err
}

// splitNames reads names with commas or line ends between them, and quotes around one that holds either.
func splitNames(text string) ([]string, error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord, reader.TrimLeadingSpace, reader.LazyQuotes = -1, true, true
	rows, err := reader.ReadAll()
	names := slices.Concat(rows...)
	if slices.Contains(names, "") {
		return nil, errors.New("a name in it is empty")
	}
	return names, err
}

// day reads a date, or today or yesterday by this machine's clock.
func day(text string) (string, error) {
	if days, ok := map[string]int{"today": 0, "yesterday": -1}[strings.ToLower(text)]; ok {
		return time.Now().AddDate(0, 0, days).Format(time.DateOnly), nil
	}
	if _, err := time.Parse(time.DateOnly, text); err != nil {
		return "", errors.New("write a day like 2027-01-25, today or yesterday")
	}
	return text, nil
}

func (f *filterFlags) empty() bool { return len(wire.FilterValues(f.Filter)) == 0 }

// String says the filter in short, for a question.
func (f *filterFlags) String() string {
	var parts []string
	for _, param := range wire.FilterParams() {
		if values := f.values[param.Name]; len(values) > 3 {
			parts = append(parts, count(len(values), param.Name))
		} else if len(values) > 0 {
			parts = append(parts, strings.ReplaceAll(param.Name, "_", " ")+" "+strings.Join(values, " or "))
		}
	}
	return strings.Join(parts, ", ")
}
