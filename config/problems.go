package config

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/weir/weir/config/internal/problem"
	"github.com/weir/weir/config/internal/strict"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/schedule"
)

// under gives each error of another package its whole path, from that of the section it checked.
func under(section strict.Path, err error) error {
	var placed []error
	for _, err := range split(err) {
		path, cause := locate(err)
		if option, ok := errors.AsType[*notify.OptionError](err); ok {
			path, cause = strict.Path{option.Key}, errors.New(option.Problem)
		}
		placed = append(placed, &dispatcher.SettingError{Path: section.With(path...), Err: cause})
	}
	return errors.Join(placed...)
}

// split takes apart what errors.Join put together.
func split(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	switch {
	case err == nil:
		return nil
	case !ok:
		return []error{err}
	}
	var all []error
	for _, inner := range joined.Unwrap() {
		all = append(all, split(inner)...)
	}
	return all
}

// locate returns the key that an error is about, if it says, and the error without it.
func locate(err error) (strict.Path, error) {
	if e, ok := errors.AsType[*dispatcher.SettingError](err); ok {
		return e.Path, e.Err
	}
	e, ok := errors.AsType[*schedule.Error](err)
	if !ok {
		return nil, err
	}
	var path strict.Path
	if e.Tenant != "" {
		path = strict.Path{"tenants", e.Tenant}
	}
	if e.Tenant != "" && errors.Is(err, schedule.ErrNoZone) {
		return path.With("timezone"), fmt.Errorf("for schedule %q, %w", e.Schedule, e.Err)
	}
	if e.Schedule != "" {
		path = path.With("schedules", e.Schedule)
	}
	if e.Field != "" {
		path = path.With(e.Field)
	}
	return path, e.Err
}

// report records each of the errors in err at its own place, or else at fallback.
func (l *loader) report(fallback strict.Path, err error) {
	for _, err := range split(err) {
		if list, ok := errors.AsType[Problems](err); ok {
			l.doc.Problems.Add(list...)
		} else if one, ok := errors.AsType[Problem](err); ok {
			l.doc.Problems.Add(one)
		} else if path, cause := locate(err); path != nil {
			l.doc.Report(path, "%v", cause)
		} else {
			l.doc.Report(fallback, "%v", cause)
		}
	}
}

func (l *loader) warn(at strict.Path, format string, args ...any) {
	if len(l.Warnings) < problem.Max {
		l.Warnings = append(l.Warnings, l.doc.Describe(at, format, args...))
	}
}

// refer checks that a name, unless it is empty, is a key of known.
func (l *loader) refer[V any](at strict.Path, kind, name string, known map[string]V) {
	if _, ok := known[name]; !ok && name != "" && !l.doc.Problems.Full() {
		l.doc.Report(at, "%s", problem.Unknown(kind, name, slices.Collect(maps.Keys(known))))
	}
}

// sorted goes through a map in the order of its keys.
func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, name := range slices.Sorted(maps.Keys(m)) {
			if !yield(name, m[name]) {
				return
			}
		}
	}
}
