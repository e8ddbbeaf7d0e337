package powerjob

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/command"
	"github.com/weir/weir/jobs/httpcall"
	"github.com/weir/weir/jobs/redact"
	sqlsource "github.com/weir/weir/jobs/source"
)

const (
	official = "tech.powerjob.official.processors.impl."
	// processorTimeout is the default of the HTTP and SQL processors, in seconds.
	processorTimeout = 60
)

var (
	// braces is what an http job would take for a placeholder.
	braces      = regexp.MustCompile(`\{ *[\pL_][\pL\pN_ .-]*\}`)
	downloaded  = regexp.MustCompile(`^(https?|ftp)://`)
	sqlVariable = regexp.MustCompile(`(^|[\s=(,<>])@\pL`)
	jdbcDriver  = regexp.MustCompile(`^jdbc:(\w+):`)

	errParams = errors.New("its jobParams are not the JSON that the processor takes")
)

// convertProcessor fills in what the job does, and returns the processor's own time limit, if any.
func (e *entry) convertProcessor() time.Duration {
	var (
		limit time.Duration
		err   error
	)
	switch kind, info := e.from.ProcessorType, strings.TrimSpace(e.from.ProcessorInfo); {
	case kind.is("SHELL", 2):
		err = e.convertScript(e.from.ProcessorInfo)
	case kind.is("PYTHON", 3):
		err = e.convertScript(e.from.ProcessorInfo, "python", "-c")
	case info == official+"script.ShellProcessor":
		err = e.convertScript(e.from.JobParams)
	case info == official+"script.PythonProcessor":
		err = e.convertScript(e.from.JobParams, "python", "-c")
	case info == official+"HttpProcessor":
		limit, err = e.convertHTTP()
	case strings.HasPrefix(info, official+"sql."):
		limit, err = e.convertSQL()
	case e.isSQLBean(info):
		e.warn("the bean %.100s is taken for PowerJob's SQL processor, by its params", info)
		limit, err = e.convertSQL()
	default:
		e.convertJava(info)
		return 0
	}
	switch {
	case err != nil:
		e.warn("it has no type, so its tasks wait until you give it one: %s", masked(err.Error()))
	case e.schedule == nil:
		e.warn("instanceParams replaced its params in PowerJob; a payload does not")
	}
	return limit
}

func (e *entry) convertJava(info string) {
	e.warn("write %s in Go and register it under this name; until then its tasks wait", masked(info))
	switch params := e.from.JobParams; {
	case params == "":
	case e.schedule == nil || len(params) > task.MaxPayload/8:
		e.warn("its jobParams are not carried over; send them as the payload")
	default:
		e.schedule.Payload = map[string]text{"params": e.value("jobParams, which anyone who can read its tasks will see", params)}
	}
}

// convertScript makes a command job, for the shell unless an interpreter is given.
func (e *entry) convertScript(script string, interpreter ...text) error {
	if downloaded.MatchString(script) {
		return errors.New("PowerJob downloaded its script from a URL; save the script, and name it in a job of type command")
	}
	if trimmed := strings.TrimSpace(script); trimmed == "true" || trimmed == "false" {
		script = trimmed + "\n" // else it would read as a switch
	}
	if (command.Options{Shell: script}).Validate() != nil {
		return errors.New("its script is empty, or is not text")
	}
	if value := e.value("script", script); interpreter == nil {
		e.job.Shell = value
	} else {
		e.job.Command = append(slices.Clone(interpreter), value)
	}
	e.job.Type = "command"
	e.warn("the script runs where weir does, with a clean environment; give it variables under env")
	return nil
}

func (e *entry) convertHTTP() (time.Duration, error) {
	var params struct {
		URL, Method, MediaType string
		Body                   scalar
		Headers                map[string]scalar
		Timeout                number
	}
	if json.Unmarshal([]byte(e.from.JobParams), &params) != nil {
		return 0, errParams
	}
	verbatim := func(text string) string { return braces.ReplaceAllString(text, "{$0}") }
	if !strings.HasPrefix(params.URL, "http") {
		params.URL = "http://" + params.URL
	}
	o := httpcall.Options{URL: task.Secret(verbatim(params.URL)), Method: strings.ToUpper(params.Method), Headers: map[string]task.Secret{}}
	for _, name := range slices.Sorted(maps.Keys(params.Headers)) {
		o.Headers[http.CanonicalHeaderKey(name)] = task.Secret(verbatim(string(params.Headers[name])))
	}
	switch o.Method {
	case http.MethodPost, http.MethodPut, http.MethodDelete:
		body := cmp.Or(string(params.Body), "{}")
		o.Body = new(verbatim(body))
		guess := "text/plain; charset=utf-8"
		if json.Valid([]byte(body)) {
			guess = "application/json"
		}
		o.Headers["Content-Type"] = cmp.Or(task.Secret(params.MediaType), o.Headers["Content-Type"], task.Secret(guess))
	default:
		if o.Method != "" && o.Method != http.MethodGet || params.Body != "" {
			e.warn("PowerJob sent it as a GET with no body, and so does weir")
		}
		o.Method = http.MethodGet
	}
	if err := o.Validate(); err != nil {
		return 0, err
	}

	e.job.Type, e.job.Method, e.job.URL = "http", o.Method, e.value("URL", o.URL.Reveal())
	e.job.Headers = map[text]text{}
	for _, name := range slices.Sorted(maps.Keys(o.Headers)) {
		if redact.IsSecretName(name) {
			e.job.Headers[text(name)] = text(e.variable(e.name+"_"+name, "the value of its header "+name))
		} else {
			e.job.Headers[text(name)] = e.value("header "+name, o.Headers[name].Reveal())
		}
	}
	if o.Body != nil {
		e.job.Body = e.value("body", *o.Body)
	}
	e.warn("any 2xx now succeeds, not only 200; most 4xx are not retried; 429, 503 and a refused connection wait without spending an attempt")
	return span(cmp.Or(params.Timeout, processorTimeout), time.Second), nil
}

type sqlParams struct {
	SQL, DataSourceName, JdbcURL string
	Timeout                      number
	ShowResult                   bool
}

// isSQLBean recognises the Spring SQL processor, which may be registered under any name.
func (e *entry) isSQLBean(info string) bool {
	var params sqlParams
	return !strings.ContainsAny(info, ".#") && json.Unmarshal([]byte(e.from.JobParams), &params) == nil &&
		params.SQL != "" && (params.DataSourceName != "" || strings.Contains(strings.ToLower(info), "sql"))
}

func (e *entry) convertSQL() (time.Duration, error) {
	var params sqlParams
	if json.Unmarshal([]byte(e.from.JobParams), &params) != nil {
		return 0, errParams
	}
	if _, err := sqlsource.Parse(params.SQL); err != nil {
		// The parser's error quotes the SQL, where a credential may be cut in half.
		return 0, errors.New("its SQL is empty, has an open quotation or a $1, or begins or ends a transaction")
	}
	if driver := jdbcDriver.FindStringSubmatch(params.JdbcURL); driver != nil && driver[1] != "postgresql" && driver[1] != "sqlite" {
		e.warn("its database is %.20s, and weir reaches only PostgreSQL and SQLite", driver[1])
	}
	if sqlVariable.MatchString(params.SQL) {
		e.warn("weir reads @name in SQL as a parameter; check the query")
	}
	if params.ShowResult {
		e.warn("showResult is dropped; the task's result holds the first row and the count of rows changed")
	}
	e.job.Type, e.job.Source, e.job.Query = "sql", e.source(params), e.value("SQL", params.SQL)
	return span(cmp.Or(params.Timeout, processorTimeout), time.Second), nil
}

// source returns the name of the job's database, which jobs that had one in common still share.
func (e *entry) source(params sqlParams) text {
	name := cmp.Or(params.DataSourceName, "default")
	key, was := "bean "+name, fmt.Sprintf("its data source %.100q", name)
	if params.JdbcURL != "" {
		// Two jobs may log in to one address as different users, so they do not share.
		key, name, was = "job "+e.name, e.name, "its jdbcUrl, with the user and password"
	}
	f := e.file
	if f.sourceOf[key] == "" {
		name = f.sourceNames.claim(slug(name, "default"))
		f.sourceOf[key] = name
		f.sources = append(f.sources, source{name, text(e.variable(name+"_database_url", "the postgres:// or sqlite: URL of "+was))})
	}
	return text(f.sourceOf[key])
}
