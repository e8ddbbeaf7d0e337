package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/config/internal/strict"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/jobs/outbox"
	"github.com/weir/weir/jobs/source"
)

func (l *loader) checkStorage() {
	if l.Store != "" {
		store, err := l.OpenStore()
		if l.report(strict.Path{"store"}, err); err == nil {
			store.Close()
		}
	}
	if warning := l.FilesWarning(); warning != "" && l.Store != "" && l.Replica != (Replica{}) {
		l.warn(strict.Path{"replica"}, "%s", warning)
	}
	if l.Replica.NeverLead && l.Store == "" {
		l.doc.Report(strict.Path{"replica", "never_lead"}, "needs a Redis store; on the embedded one nothing would ever run")
	}
	_, err := dispatcher.New(dispatcher.Options{Store: memstore.New(), OrphanAfter: l.OrphanAfter})
	l.report(strict.Path{"orphan_after"}, err)
	for name, s := range sorted(l.Sources) {
		at := strict.Path{"sources", name}
		if name == "" || source.IsURL(name) {
			l.doc.Report(strict.Path{"sources"}, "give each source a plain name, like main: {url: ...}")
			continue
		}
		l.report(nil, under(at, source.Options{URL: s.URL, Dir: filepath.Dir(l.Path)}.Validate()))
	}
	if o := l.Outbox; o != nil {
		at := strict.Path{"outbox"}
		l.report(nil, under(at, outbox.Options{Table: o.Table}.Validate()))
		l.refer(at.With("source"), "source", o.Source, l.Sources)
		if !strings.HasPrefix(strings.TrimSpace(l.Sources[o.Source].URL.Reveal()), "postgres") {
			l.doc.Report(at.With("source"), "must name a PostgreSQL source")
		}
	}
}

// finish has every package check its share of the whole, and returns the outcome of the load.
func (l *loader) finish() (*Config, error) {
	for i, route := range l.Alerts.Routes {
		for _, lane := range route.Lanes {
			l.refer(strict.Path{"alerts", "routes", strconv.Itoa(i), "lanes"}, "lane", lane, l.lanes())
		}
	}
	parts, err := l.NewParts()
	l.report(nil, err)
	assembly, err := l.Assemble(parts)
	l.report(nil, assembly.Settings.Validate())
	l.report(nil, err)

	l.warnOfStrangers()
	l.checkParams()
	l.warnOfHiddenParams()
	l.warnOfMistypedColumns()
	blamed := map[string]bool{}
	for r := range l.refusals(parts, assembly) {
		// One tenant is enough to show what is wrong with a job.
		if !blamed[r.job] {
			blamed[r.job] = true
			l.doc.Report(strict.Path{"jobs", r.job}, "%v", r)
		}
	}
	if err := l.doc.Problems.Err(); err != nil {
		return nil, err
	}
	if !l.awaitsQuery {
		l.lastGood = nil
	}
	slices.SortStableFunc(l.Warnings, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return l.Config, nil
}
