package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/jobs/internal/setting"
	"github.com/weir/weir/jobs/source"
	"github.com/weir/weir/jobs/template"
)

const (
	defaultFilename = "{job}-{date}"
	defaultMaxBytes = 2 << 30
)

// Options is a job of type "report" in weir.yaml. Enumerated values ignore case.
type Options struct {
	source.Access
	// Query is one statement. Give it or Sheets.
	Query string
	// Sheets are several queries on one snapshot. CSV has room for only one.
	Sheets []Sheet
	// Chart is drawn beside the rows of Query, in XLSX.
	Chart *Chart
	// Format is csv, xlsx, html or json: the extension of Filename, else csv.
	Format string
	// Filename is a template: "{job}-{date}". The format's extension is added if it lacks it.
	Filename string
	// OnEmpty says what a result with no rows gives: "send" a file with only its
	// header, which is the default; "skip" the file and its delivery; or "fail".
	OnEmpty string
	// MaxRows fails a report with more rows in all. By default only MaxBytes does.
	MaxRows int64
	// MaxBytes fails a report whose file would be larger: 2 GiB.
	MaxBytes int64
	// BOM, unless false, starts a CSV with the mark that makes Excel read it as UTF-8.
	BOM *bool
}

// Sheet is one table of a report.
type Sheet struct {
	Name  string
	Query string
	// Chart is drawn beside the rows, in XLSX.
	Chart *Chart
}

// Chart is a native chart in a workbook.
type Chart struct {
	// Type is column, bar, line, area or pie: column.
	Type  string
	Title string
	// X is the column that labels the points: the first.
	X string
	// Y lists the columns to draw: all others that hold numbers.
	Y []string
}

// Validate reports every mistake in o, each under its key in weir.yaml.
func (o Options) Validate() error {
	_, err := o.compile()
	return err
}

// compile returns the Job that o describes, still without its databases and files.
func (o Options) compile() (*Job, error) {
	j := &Job{
		Access:   o.Access,
		sheets:   o.Sheets,
		onEmpty:  strings.ToLower(cmp.Or(o.OnEmpty, "send")),
		maxRows:  o.MaxRows,
		maxBytes: cmp.Or(o.MaxBytes, defaultMaxBytes),
		bom:      o.BOM == nil || *o.BOM,
		named:    len(o.Sheets) > 0,
	}
	errs := []error{o.Access.Validate()}
	refuse := func(key, format string, args ...any) { errs = append(errs, setting.Errorf(key, format, args...)) }

	implied, stem := splitExtension(cmp.Or(o.Filename, defaultFilename))
	j.format = strings.ToLower(cmp.Or(o.Format, implied, "csv"))
	if _, ok := formats[j.format]; !ok {
		refuse("format", "%q is not one of csv, xlsx, html, json", o.Format)
	} else if implied != "" && implied != j.format {
		refuse("filename", "ends in .%s, but the format is %s", implied, j.format)
	}
	var err error
	if j.filename, err = template.Parse(stem); err != nil {
		refuse("filename", "%w", err)
	}
	if strings.ContainsAny(stem, `/\`) {
		refuse("filename", "is a name and not a path; each tenant and job has a folder of its own")
	}
	if !slices.Contains([]string{"send", "skip", "fail"}, j.onEmpty) {
		refuse("on_empty", "%q is not one of send, skip, fail", o.OnEmpty)
	}
	if o.MaxRows < 0 {
		refuse("max_rows", "must not be negative")
	}
	if o.MaxBytes < 0 {
		refuse("max_bytes", "must not be negative")
	}
	if o.BOM != nil && j.format != "csv" {
		refuse("bom", "applies only to csv")
	}
	switch {
	case !j.named:
		j.sheets = []Sheet{{Name: "Report", Query: o.Query, Chart: o.Chart}}
	case o.Query != "":
		refuse("sheets", "give query or sheets, not both")
	case o.Chart != nil:
		refuse("chart", "with sheets, a chart goes inside its sheet")
	case len(o.Sheets) > 1 && j.format == "csv":
		refuse("sheets", "a csv file holds one table; set format to xlsx, html or json")
	}
	for i := range j.sheets {
		errs = append(errs, j.compileSheet(i))
	}
	return j, errors.Join(errs...)
}

func (j *Job) compileSheet(i int) error {
	sheet, at := j.sheets[i], ""
	if j.named {
		at = fmt.Sprintf("sheets.%d.", i)
	}
	var errs []error
	refuse := func(key, format string, args ...any) { errs = append(errs, setting.Errorf(at+key, format, args...)) }

	statement, err := source.ParseOne(sheet.Query)
	if err != nil {
		refuse("query", "%w", err)
	}
	j.Statements = append(j.Statements, statement)
	switch {
	case strings.TrimSpace(sheet.Name) == "":
		refuse("name", "a name is needed")
	case slices.ContainsFunc(j.sheets[:i], func(s Sheet) bool { return strings.EqualFold(s.Name, sheet.Name) }):
		refuse("name", "another sheet is called %q", sheet.Name)
	case j.format == "xlsx" && !isSheetName(sheet.Name):
		refuse("name", `Excel allows 31 characters, none of : \ / ? * [ ], and no ' at either end`)
	}
	if sheet.Chart != nil {
		if j.format != "xlsx" {
			refuse("chart", "needs format: xlsx")
		}
		if _, ok := sheet.Chart.kind(); !ok {
			refuse("chart.type", "%q is not one of column, bar, line, area, pie", sheet.Chart.Type)
		}
	}
	return errors.Join(errs...)
}

// splitExtension returns the format that a file name ends in, if any, and the rest of it.
func splitExtension(name string) (format, stem string) {
	stem, extension, _ := strings.CutLast(name, ".")
	if format = strings.ToLower(extension); formats[format].start != nil {
		return format, stem
	}
	return "", name
}
