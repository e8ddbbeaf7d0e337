package powerjob

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/redact"
)

const (
	// unlimited stands in for no time limit, which weir does not have.
	unlimited   = 24 * time.Hour
	maxAttempts = 1000
)

var (
	exportSuffix = regexp.MustCompile(`(_EXPORT_\d+)+$`)
	notInName    = regexp.MustCompile(`[^\pL\pM\pN_-]+`)
	notInEnv     = regexp.MustCompile(`[^A-Z0-9]+`)
)

// Import returns the weir.yaml for a file of PowerJob jobs, and a line for each
// thing that did not carry over as it was. zone is the IANA time zone of the
// PowerJob server, which its files do not record.
func Import(data []byte, zone string) (config []byte, warnings []string, err error) {
	if zone == "" {
		return nil, nil, errors.New("a time zone is needed, since PowerJob uses its server's and does not record it; the official image has Asia/Shanghai")
	}
	location, err := schedule.LoadZone(zone)
	if err != nil {
		return nil, nil, err
	}
	jobs, err := read(data)
	if err != nil {
		return nil, nil, err
	}
	f := &file{zone: location, sourceOf: map[string]string{}, jobNames: names{}, sourceNames: names{}, variables: names{}}
	for _, job := range jobs {
		f.add(job)
	}
	config, err = f.write()
	return config, f.warnings, err
}

// file is the weir.yaml being made.
type file struct {
	zone     *time.Location
	entries  []*entry
	sources  []source
	warnings []string
	// sourceOf maps a data source's name or JDBC address to its name here.
	sourceOf                         map[string]string
	jobNames, sourceNames, variables names
}

// entry is what becomes of one job.
type entry struct {
	file *file
	from exported
	name string
	// comments go above the job.
	comments []string
	job      *jobYAML // nil for a deleted job
	schedule *scheduleYAML
	disabled bool
}

// names hands out each name once.
type names map[string]int

func (n names) claim(name string) string {
	for base := name; n[name] > 0; {
		n[base]++
		name = fmt.Sprintf("%s_%d", base, n[base])
	}
	n[name] = 1
	return name
}

func slug(text, fallback string) string {
	return cmp.Or(strings.Trim(fmt.Sprintf("%.50s", notInName.ReplaceAllString(text, "-")), "-"), fallback)
}

func (f *file) add(from exported) {
	original := norm.NFC.String(exportSuffix.ReplaceAllString(from.JobName, ""))
	e := &entry{file: f, from: from, name: slug(original, "job")}
	f.entries = append(f.entries, e)
	if from.Status.is("DELETED", 99) {
		e.warn("%s is deleted in PowerJob, so it is left out", e.name)
		return
	}
	if from.JobDescription != "" {
		e.comments = append(e.comments, plain(masked(from.JobDescription)))
	}
	if e.name = f.jobNames.claim(e.name); e.name != original {
		e.warn("renamed from %.100q", original)
	}
	e.job = &jobYAML{}
	e.convertTiming()
	e.convertLimits(e.convertProcessor())
	e.noteDropped()
}

func (e *entry) warn(format string, args ...any) {
	line := plain(fmt.Sprintf(format, args...))
	e.comments = append(e.comments, "Note: "+line)
	e.file.warnings = append(e.file.warnings, e.name+": "+line)
}

// span converts a count of units, within what weir takes.
func span(count number, unit time.Duration) time.Duration {
	return time.Duration(min(max(int64(count), 0), int64(task.MaxDelay/unit))) * unit
}

// convertLimits takes the processor's own time limit, or zero.
func (e *entry) convertLimits(processorLimit time.Duration) {
	limit := span(e.from.InstanceTimeLimit, time.Millisecond)
	if limit > 0 && processorLimit > 0 && limit != processorLimit {
		e.warn("timeout is the shorter of the run's limit, %s, and the processor's, %s", task.Duration(limit), task.Duration(processorLimit))
		limit = min(limit, processorLimit)
	}
	if limit = cmp.Or(limit, processorLimit); limit == 0 {
		limit = unlimited
		e.warn("it had no time limit; weir needs one, so timeout is %s", task.Duration(limit))
	}
	e.job.Timeout = task.Duration(limit).String()
	e.job.Retry.Attempts = 1 + min(max(e.from.InstanceRetryNum, 0), maxAttempts-1)
	if e.from.InstanceRetryNum >= maxAttempts {
		e.warn("its %d retries are cut to %d attempts", e.from.InstanceRetryNum, maxAttempts)
	}
	if e.from.TaskRetryNum > 0 {
		e.warn("taskRetryNum %d is dropped; retry.attempts counts whole runs", e.from.TaskRetryNum)
	}
	if e.job.MaxRunning = min(max(e.from.MaxInstanceNum, 0), task.MaxCapacity); e.job.MaxRunning > 0 {
		fate := "waits"
		if e.schedule != nil && e.schedule.Overlap == "skip" {
			fate = "is skipped if it is scheduled, and otherwise waits"
		}
		e.warn("a run past maxInstanceNum failed in PowerJob; here it %s", fate)
	}
}

var nothing = regexp.MustCompile(`^([\s\[\]{},:0."]|"\w+"\s*:|null)*$`)

func (e *entry) noteDropped() {
	from := e.from
	switch kind := from.ExecuteType; {
	case kind == "", kind.is("STANDALONE", 1):
	case kind.is("BROADCAST", 2):
		e.warn("it ran on every worker (BROADCAST); here it runs once, or on every replica with broadcast: true")
	default:
		e.warn("it was split into subtasks (MAP or MAP_REDUCE); a Go handler does that with run.Spawn")
	}
	var dropped []string
	for _, setting := range []struct {
		name     string
		value    scalar
		defaults []scalar
	}{
		{"concurrency", from.Concurrency, []scalar{"5"}},
		{"minCpuCores", from.MinCPUCores, nil}, {"minMemorySpace", from.MinMemorySpace, nil}, {"minDiskSpace", from.MinDiskSpace, nil},
		{"designatedWorkers", from.DesignatedWorkers, nil}, {"maxWorkerCount", from.MaxWorkerCount, nil},
		{"dispatchStrategy", from.DispatchStrategy, []scalar{"1", "HEALTH_FIRST"}}, {"dispatchStrategyConfig", from.DispatchStrategyConfig, nil},
		{"notifyUserIds", from.NotifyUserIDs, nil}, {"alarmConfig", from.AlarmConfig, nil}, {"logConfig", from.LogConfig, nil},
		{"advancedRuntimeConfig", from.AdvancedRuntimeConfig, nil}, {"tag", from.Tag, nil}, {"extra", from.Extra, nil},
	} {
		if !nothing.MatchString(string(setting.value)) && !slices.Contains(setting.defaults, setting.value) {
			dropped = append(dropped, setting.name)
		}
	}
	if len(dropped) > 0 {
		e.warn("not carried over: %s", strings.Join(dropped, ", "))
	}
}

// variable returns a reference to a new environment variable, and says what it must hold.
func (e *entry) variable(name, holds string) string {
	name = strings.Trim(notInEnv.ReplaceAllString(strings.ToUpper(name), "_"), "_")
	if name == "" || name[0] <= '9' {
		name = "JOB_" + name
	}
	name = e.file.variables.claim(name)
	e.warn("set %s to %s", name, holds)
	return "${" + name + "}"
}

// value returns text as weir.yaml must spell it, with a variable for each credential.
func (e *entry) value(where, original string) text {
	var out strings.Builder
	done := 0
	for i, secret := range redact.Find(original) {
		before := original[done:secret.Start]
		if strings.HasSuffix(before, "$") {
			continue // the name of one of the script's own variables
		}
		out.WriteString(literal(before))
		out.WriteString(e.variable(e.name+"_secret", fmt.Sprintf("credential %d in its %s", i+1, where)))
		done = secret.End
	}
	return text(out.String() + literal(original[done:]))
}

// literal keeps weir from expanding a ${.
func literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// masked is for text that goes into a comment.
func masked(text string) string {
	text = fmt.Sprintf("%.2000s", text)
	return redact.In("", text).Hider().Replace(text)
}
