package alert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/task"
)

const (
	silencesKey = "silences"
	maxSilences = 200
	maxKey      = 4 * task.MaxName
)

type silences []Silence

func (s Silence) over(now time.Time) bool { return !s.Until.IsZero() && !now.Before(s.Until) }

func (list silences) cover(key string, now time.Time) bool {
	return slices.ContainsFunc(list, func(s Silence) bool {
		return !s.over(now) && (s.Key == All || strings.HasPrefix(key+"/", s.Key+"/"))
	})
}

func (list silences) without(key string) silences {
	return slices.DeleteFunc(list, func(s Silence) bool { return s.Key == key })
}

// Silences lists those in force, oldest first.
func (m *Monitor) Silences(ctx context.Context) ([]Silence, error) { return m.editSilences(ctx, nil) }

// Silence keeps the alerts under key from the channels, in place of any silence
// with the same key. The key is an alert's, the start of one up to a slash
// ("failed", "failed/invoice"), or All. One that is still firing when the
// silence ends is sent then, and those who were told of one still hear of its end.
func (m *Monitor) Silence(ctx context.Context, key string, terms task.Terms) (Silence, error) {
	if err := m.checkSilence(ctx, key, terms); err != nil {
		return Silence{}, err
	}
	s := Silence{Key: key, Note: terms.Note, Since: time.Now()}
	if terms.For > 0 {
		s.Until = s.Since.Add(time.Duration(terms.For))
	}
	_, err := m.editSilences(ctx, func(list silences) (silences, error) {
		if list = list.without(key); len(list) >= maxSilences {
			return nil, task.Errorf(task.ErrTooLarge, "there are already %d silences; lift some first", maxSilences)
		}
		return append(list, s), nil
	})
	if err != nil {
		return Silence{}, err
	}
	m.log.Info("alert silenced", "alert", key, "for", terms.For.String(), "note", terms.Note)
	return s, nil
}

func (m *Monitor) checkSilence(ctx context.Context, key string, terms task.Terms) error {
	switch {
	case len(key) > maxKey || len(terms.Note) > task.MaxNote:
		return task.Errorf(task.ErrTooLarge, "a silence's key may have %d bytes, and its note %d", maxKey, task.MaxNote)
	case terms.For < 0 || time.Duration(terms.For) > task.MaxDelay:
		return task.Errorf(task.ErrInvalid, "a silence may last up to %s", task.Duration(task.MaxDelay))
	case strings.HasSuffix(key, "/"):
		return task.Errorf(task.ErrInvalid, "the key %q must not end with a slash", key)
	case key == All || slices.Contains(rules, ruleOf(key)):
		return nil
	}
	active, err := m.Active(ctx)
	if err == nil && !slices.ContainsFunc(active, func(a Alert) bool { return ruleOf(a.Key) == ruleOf(key) }) {
		return task.Errorf(task.ErrInvalid, "no alert has the key %q; a key is %s, or starts with one of %v", key, All, rules)
	}
	return err
}

// Unsilence lifts the silence with exactly this key.
func (m *Monitor) Unsilence(ctx context.Context, key string) error {
	_, err := m.editSilences(ctx, func(list silences) (silences, error) {
		if rest := list.without(key); len(rest) < len(list) {
			return rest, nil
		}
		return nil, task.Errorf(task.ErrNotFound, "there is no silence with the key %q", key)
	})
	if err == nil {
		m.log.Info("alert silence lifted", "alert", key)
	}
	return err
}

// editSilences reads the stored silences, changes them if edit is set, and puts the result in force.
func (m *Monitor) editSilences(ctx context.Context, edit func(silences) (silences, error)) (silences, error) {
	select {
	case m.silencing <- struct{}{}:
		defer func() { <-m.silencing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for {
		if list, err := m.tryEditSilences(ctx, edit); !errors.Is(err, task.ErrConflict) {
			return list, err
		}
	}
}

// tryEditSilences fails with task.ErrConflict if another replica changed them meanwhile.
func (m *Monitor) tryEditSilences(ctx context.Context, edit func(silences) (silences, error)) (silences, error) {
	list, old, err := recall[silences](ctx, m, silencesKey)
	if err != nil {
		return nil, err
	}
	list = slices.DeleteFunc(list, func(s Silence) bool { return s.over(time.Now()) })
	if edit != nil {
		if list, err = edit(list); err != nil {
			return nil, err
		}
		data, _ := json.Marshal(list) // plain data always encodes
		if err := m.source.RememberIf(ctx, silencesKey, old, data); err != nil {
			return nil, fmt.Errorf("store the silences: %w", err)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.silences = list
	return append(silences{}, list...), nil
}
