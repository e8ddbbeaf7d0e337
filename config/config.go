package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/config/internal/problem"
	"github.com/weir/weir/config/internal/strict"
	"github.com/weir/weir/config/tenants"
	"github.com/weir/weir/dispatcher/schedule"
)

type (
	// Problem is one fault or warning, with its file, line and column.
	Problem = problem.Problem
	// Problems is the error of a load. It prints one Problem on each line.
	Problems = problem.List
)

// Config is a weir.yaml that has been checked, with the CSV files that it names.
type Config struct {
	File
	// Path is the file's absolute path, with any symlinks left in.
	Path string
	// Version is a digest of the file's text, before variables are expanded.
	Version string
	// Inputs is the files that were read.
	Inputs Inputs
	// Warnings is what deserves a look and stops nothing.
	Warnings []Problem
	// BadRows is the rows of tenants_from that were passed over while serving.
	BadRows []Problem

	// name is the path as the user gave it, for messages.
	name string
	// fileWarnings is the Warnings that hold whoever the tenants are.
	fileWarnings []Problem
	schedules    []schedule.Schedule
	calendars    map[string]*schedule.Calendar
	// declared and listed are the tenants of weir.yaml and of tenants_from.
	declared, listed []tenants.Tenant
	// lastGood is the listed tenants before these, until a new list has been read.
	lastGood []tenants.Tenant
	// unusable has the tenants with a bad row and no good one before it.
	unusable    map[string]bool
	awaitsQuery bool
}

// restartKeys are read once, when the process starts.
var restartKeys = []string{"listen", "public_url", "tls", "metrics", "data_dir", "store", "namespace", "shutdown_grace", "orphan_after", "replica", "files", "outbox"}

// Load reads and checks a file. An error is a [Problems]. The tenants of a query
// are not there yet: see [Config.AwaitsQuery].
func Load(path string) (*Config, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, Problems{problem.At(problem.Place{File: path}, "%v", err)}
	}
	return load(&Config{Path: absolute, name: path, Inputs: Inputs{}}, nil)
}

// Reload reads the same file again, for a process that is serving c. Unlike Load
// it refuses an empty file and a change that needs a restart, and a tenant whose
// row is bad keeps the settings that it has in c. The files that it read are
// returned even with an error.
func (c *Config) Reload() (*Config, Inputs, error) {
	inputs := Inputs{}
	next, err := load(&Config{Path: c.Path, name: c.name, Inputs: inputs}, c)
	return next, inputs, err
}

// loader fills in a Config, and gathers its problems in doc.
type loader struct {
	*Config
	doc *strict.Document
	// serving is the Config that this one is to replace, or nil.
	serving *Config
}

func load(c, serving *Config) (*Config, error) {
	data, err := c.Inputs.read(c.Path, maxYAML)
	if err != nil {
		return nil, Problems{problem.At(problem.Place{File: c.name}, "%v", err)}
	}
	doc, err := strict.Parse(c.name, data, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(data)
	c.Version = hex.EncodeToString(digest[:6])
	l := &loader{Config: c, doc: doc, serving: serving}
	if doc.Empty() {
		if serving != nil {
			return nil, Problems{doc.Describe(nil, "the file is empty")}
		}
		l.warn(nil, "the file is empty")
	}
	if serving != nil {
		c.lastGood = serving.latestList()
	}
	doc.Decode(&c.File)
	l.fillIn()
	l.checkRestart()
	l.checkServer()
	l.checkTokens()
	l.checkStorage()
	l.checkJobs()
	l.readCalendars()
	l.readSchedules()
	l.readTenants()
	c.fileWarnings = slices.Clone(c.Warnings)
	return l.finish()
}

// fillIn sets the defaults that are this package's own, and makes paths absolute.
func (l *loader) fillIn() {
	l.Listen, l.Namespace = cmp.Or(l.Listen, "127.0.0.1:7700"), cmp.Or(l.Namespace, "weir")
	l.PublicURL = strings.TrimRight(l.PublicURL, "/")
	l.DataDir = l.resolve(cmp.Or(l.DataDir, "weir-data"))
	l.TLS = TLS{Cert: l.resolve(l.TLS.Cert), Key: l.resolve(l.TLS.Key)}
	if l.TenantsFrom != nil {
		l.TenantsFrom.CSV = l.resolve(l.TenantsFrom.CSV)
	}
	for name, c := range l.Calendars {
		l.Calendars[name] = Calendar{CSV: l.resolve(c.CSV)}
	}
	for name, j := range l.Jobs {
		if j.Type == TypeCommand {
			j.Dir = l.resolve(cmp.Or(j.Dir, "."))
			l.Jobs[name] = j
		}
	}
}

func (c *Config) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.Path), path)
}

// shown returns a resolved path as the user would write it beside that of weir.yaml.
func (c *Config) shown(path string) string {
	if relative, err := filepath.Rel(filepath.Dir(c.Path), path); err == nil && filepath.IsLocal(relative) {
		return filepath.Join(filepath.Dir(c.name), relative)
	}
	return path
}

func (l *loader) readCSV(at strict.Path, path string) ([]byte, bool) {
	if path == "" {
		l.doc.Report(at, "is missing")
		return nil, false
	}
	data, err := l.Inputs.read(path, maxCSV)
	if err != nil {
		l.report(at, fmt.Errorf("cannot read %s: %w", l.shown(path), err))
	}
	return data, err == nil
}

func (l *loader) checkRestart() {
	if l.serving == nil {
		return
	}
	for _, key := range strict.Differences(&l.serving.File, &l.File) {
		if slices.Contains(restartKeys, key) {
			l.doc.Report(strict.Path{key}, "a change to this needs a restart")
		}
	}
	if o := l.Outbox; o != nil && l.serving.Outbox != nil && l.Sources[o.Source] != l.serving.Sources[o.Source] {
		l.doc.Report(strict.Path{"sources", o.Source}, "a change to the source of the outbox needs a restart")
	}
	if len(l.Tokens) == 0 && len(l.serving.Tokens) > 0 {
		// A file that was cut short must not unlock the API.
		l.doc.Report(strict.Path{"tokens"}, "removing every token needs a restart")
	}
}
